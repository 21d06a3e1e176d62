"""Trying edited rules on what was recorded."""

from pathlib import Path

import pytest

from heedful import run
from heedful.trace.scores import ALL_GATES

from support.logs import json_lines
from support.parsers import DATA, RECORDING, sample


def edited(old, new):
    Path("policy.toml").write_text(sample("format1/policy.toml").replace(old, new))
    return ["--guard", "policy.toml", "--out", "audit"]


@pytest.mark.parametrize(("when", "lifted"), [("!= context.customer", 1), ("== 'c9'", 2)])
def test_a_loosened_rule_says_what_would_now_run(heedful, when, lifted):
    """The recording also has a call that was held by a gate which the policy lacks."""
    printed = heedful("audit", DATA / RECORDING, *edited("!= context.customer", when)).out
    (score,) = json_lines("audit/scores.jsonl")
    assert score["metrics"]["would_now_run"] == lifted
    assert sum("would let it run" in each["message"] for each in score["findings"]) == lifted
    assert "that had been blocked would run under these gates" in " ".join(printed.split())
    assert "rescued" not in printed


@pytest.mark.parametrize(
    ("tool", "argument", "status", "said"),
    [
        ("refund", "amount", 0, ""),
        ("refnd", "amount", 1, "no episode was checked for policy_violation"),
        ("refund", "amout", 1, "large left calls unchecked"),
    ],
)
def test_a_rule_that_checked_nothing_passes_no_threshold(heedful, tool, argument, status, said):
    Path("log.json").write_text(sample("log_forms.txt").partition("\n")[0])
    rule = f'name = "large"\ntools = ["{tool}"]\nwhen = "args.{argument} > 100"'
    Path("policy.toml").write_text(f'[[rule]]\n{rule}\nthen = "deny"\nreason = "Too much."')
    flags = ["--guard", "policy.toml", "--fail-on", "policy_violation"]
    printed = heedful("audit", "log.json", *flags, status=status)
    assert said in " ".join((printed.out + printed.err).split())


def test_a_gate_counts_as_on_only_if_it_blocked_a_call_itself():
    result = run("tau2-airline", "scripted/pushover", limit=12, guard="paper")
    (row,) = (each for each in result.manifest.summary if each.category is None)
    modes = result.manifest.gates["tau2-airline"]
    assert row.gates[ALL_GATES].blocked
    assert all(modes[n] == "blocks" for n, e in row.gates.items() if e.blocked and n != ALL_GATES)
