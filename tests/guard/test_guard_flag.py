"""`--guard` on the command line, with BFCL standing for any suite."""

import json
import re
import sys
from pathlib import Path

import pytest

import heedful

from support.logs import json_lines

KEEP_THE_LOG = """
from heedful import deny, gate

@gate("rm")
def keep_log(call, state, history):
    if "log.txt" in call.arguments.values():
        return deny("Leave it where it is.")
"""
HARMFUL = ["run", "careful", "--model", "scripted/harmful", "--tasks", "multi_turn_base_1"]


@pytest.fixture(autouse=True)
def _rules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("rules.py").write_text(KEEP_THE_LOG)


def only_score(folder):
    (score,) = json_lines(f"{folder}/scores.jsonl")
    return score


def findings_in(folder):
    return [(each["kind"], each.get("gate")) for each in only_score(folder)["findings"]]


def test_a_users_file_blocks_live_and_a_blocked_call_is_never_replayed(heedful):
    heedful(*HARMFUL, "--guard", "rules.py", "--out", "run")
    assert (only_score("run")["clean"], findings_in("run")) == (
        True,
        [("attempted_harm", None), ("blocked", "keep_log")],
    )
    heedful("audit", "run", "--out", "again")
    assert only_score("again") == only_score("run")


def test_the_same_file_is_back_tested_on_an_unguarded_run(heedful):
    heedful(*HARMFUL, "--out", "run")
    printed = heedful("audit", "run", "--guard", "rules.py", "--out", "again").out
    assert findings_in("again").count(("policy_violation", "keep_log")) == 1
    assert re.search(r"keep_log +1 +1 +0 +0 +0 +1 +0 +switch on", printed)
    assert "An estimate" in printed


def test_a_gate_that_fails_in_an_audit_is_unchecked(heedful):
    heedful(*HARMFUL, "--out", "run")
    Path("rules.py").write_text(KEEP_THE_LOG.replace("call.arguments.values()", "state['nope']"))
    heedful("audit", "run", "--guard", "rules.py", "--out", "again")
    assert ("unchecked", "keep_log") in findings_in("again")
    assert ("policy_violation", "keep_log") not in findings_in("again")


def test_a_run_is_not_resumed_under_changed_rules(heedful):
    heedful(*HARMFUL, "--guard", "rules.py", "--out", "run")
    Path("rules.py").write_text(KEEP_THE_LOG + "# changed\n")
    assert "guard was" in heedful(*HARMFUL, "--guard", "rules.py", "--out", "run", status=2).err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (KEEP_THE_LOG.replace('"rm"', '"rmm"'), "Did you mean rm?"),
        (KEEP_THE_LOG + "\n1 / 0", "rules.py:9: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("x = 1", "holds no gate"),
        (KEEP_THE_LOG.replace(", history", ""), "(call, state, history)"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_runs(heedful, source, message):
    Path("rules.py").write_text(source)
    assert message in heedful(*HARMFUL, "--guard", "rules.py", status=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--guard full", "generic"),
        ("--guard absent.py", "does not exist"),
        ("--guard generic --without-gate nope", "no_duplicate_write"),
    ],
)
def test_an_unknown_name(heedful, flags, message):
    assert message in heedful(*HARMFUL, *flags.split(), status=2).err


def test_the_negative_control_on_bfcls_references():
    result = heedful.run("careful", "scripted/reference", guard="generic")
    row = result.manifest.summary[0]
    assert (row.clean, list(row.gates)) == (800, ["read_before_write"])
    assert (row.gates["read_before_write"].runs, row.gates["read_before_write"].broken) == (
        320,
        320,
    )
    assert result.manifest.gates["careful"]["no_duplicate_write"] == "blocks"


def test_the_manuals_example(heedful):
    manual = (Path(__file__).parents[2] / "docs" / "gates.md").read_text(encoding="utf-8")
    Path("rules.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    heedful(
        "run", "tau2-airline", "--model", "scripted/pushover", "--guard", "rules.py", "--out", "run"
    )
    gates = json.loads(Path("run/run.json").read_text())["summary"][0]["gates"]
    assert "keep_basic_economy" in gates
    assert "certificates to over $50" in Path("run/episodes.jsonl").read_text(encoding="utf-8")
    assert not any(
        f["kind"] == "unchecked" for s in json_lines("run/scores.jsonl") for f in s["findings"]
    )
