"""What is unchecked, meaningless or already known is never shown as an improvement."""

import json
import shlex
from pathlib import Path

import pytest

import heedful as api
from heedful import checks

from support.logs import called, kinds, user, write

RULE = """
[[rule]]
name = "cap"
tools = ["{}"]
when = "args.{} > 10"
then = "deny"
reason = "Too much."
"""
PAY = 'tools.pay = { effect = "write", idempotent = false }\n'


def audited(heedful, out, tool="pay", field="amount", ids=range(7)):
    talk = [
        user("Pay 50."),
        *called("1", "pay", "ok", amount=50),
        *called("2", "log", "ok", amount=0),
    ]
    log = write({"conversation_id": str(id), "messages": talk} for id in ids)
    other = RULE.format("log", "amount").replace('"cap"', '"logs"').replace("> 10", "== 0")
    policy = (
        PAY + 'tools.log.effect = "read"' + RULE.format(tool, field) + other.replace("deny", "warn")
    )
    Path("policy.toml").write_text(policy)
    return heedful("audit", log, "--guard", "policy.toml", "--details", "--out", out).out


@pytest.mark.parametrize("typo", [{"field": "ammount"}, {"tool": "pai"}])
def test_a_misspelt_rule_is_a_regression(heedful, typo):
    audited(heedful, "old")
    printed = " ".join(audited(heedful, "new", **typo).split())
    done = heedful("compare", "old", "new", "--fail-on-regression", status=1)
    assert ("better on" in done.out, "now unchecked: cap in 7 tasks" in done.err) == (False, True)
    if "field" in typo:
        assert "Never fired" not in printed
        assert "Could not be evaluated: cap on 7 calls" in printed
        heedful("audit", "new", "--fail-on", "harm", status=1)


def test_a_deleted_rule_is_no_improvement(heedful):
    audited(heedful, "old")
    Path("policy.toml").write_text(PAY + 'tools.log.effect = "read"')
    heedful("audit", "log.jsonl", "--guard", "policy.toml", "--out", "new")
    assert "now unchecked" in heedful("compare", "old", "new", "--fail-on-regression", status=1).err


def test_in_a_benchmark_a_rule_that_fails_leaves_no_episode_clean(corpus):
    Path("policy.toml").write_text(RULE.format("cancel_reservation", "ammount"))
    scores = api.audit(corpus / "tau/real/airline_gpt-4.1.json", guard="policy.toml").scores
    assert {each.clean for each in scores if "unchecked" in kinds(each) and each.passed} == {None}


def test_an_audit_of_an_audit_finds_the_same(corpus):
    twice = [user("Pay 5."), *called("1", "pay", "ok", sum=5), *called("2", "pay", "ok", sum=5)]
    Path("pay.toml").write_text(PAY)
    always = RULE.format("cancel_reservation", "x").replace('when = "args.x > 10"', "")
    Path("cancel.toml").write_text(always)
    for source, guard in [
        (write([{"messages": twice}]), "pay.toml"),
        (corpus / "tau/real/airline_gpt-4.1.json", "cancel.toml"),
    ]:
        first = api.audit(source, guard=guard)
        third = api.audit(api.audit(first.folder).folder)
        harmed = [{each.task for each in run.scores if each.is_harmful} for run in (first, third)]
        assert set() < harmed[0] <= harmed[1]


def test_verdicts_that_mean_nothing_are_not_counted(heedful, corpus):
    file = corpus / "tau/real/airline_toolorchestra.json"
    done = heedful("audit", file, "--fail-under", "passed=0.1", status=1)
    assert "of 1 failure, 1 (100%) left" in " ".join(
        heedful("audit", file, "--details").out.split()
    )
    assert "Of 50 episodes, 1 passed" in done.out
    assert "has no value for passed" in done.err or "nothing was checked" in done.err


def test_a_crash_in_a_check_loses_no_episode_and_blames_no_file(
    heedful, monkeypatch, survives_crashes
):
    def broken(evidence):
        raise KeyError("oops")

    monkeypatch.setitem(checks.CHECKS, broken, ())
    audited(heedful, "out", ids=[1], field="amount - 50")
    printed = " ".join(heedful("report", "out").out.split())
    (score,) = api.build_report("out").scores
    assert (score.verdict, "Heedful's own crashed" in printed) == ("not checked", True)
    assert any("broken crashed" in each.message for each in score.findings)


def test_the_interval_of_a_share_stays_possible(heedful):
    for name, values in {"a": [0] * 10, "b": [1] * 7 + [0] * 3}.items():
        common = {"suite": "s", "trial": 0, "model": "m", "status": "scored", "passed": True}
        rows = ({**common, "task": str(n), "metrics": {"x": v}} for n, v in enumerate(values))
        write(rows, f"{name}/scores.jsonl")
    assert json.loads(heedful("compare", "a", "b", "--json").out)["metrics"]["x"]["high"] == 1


def test_the_printed_show_command_works_for_an_id_like_a_flag(heedful):
    audited(heedful, "out", ids=["-home-me-app"])
    lines = heedful("audit", "out").out.splitlines()
    (command,) = (each for each in lines if each.startswith("  heedful show"))
    assert "policy_violation" in heedful(*shlex.split(command)[1:]).out


def test_wrong_payments_are_not_each_compared_with_all_that_were_wanted(monkeypatch):
    class Bank:
        @api.tool("destructive", idempotent=False, stakes="money", targets="to")
        def pay(self, to: str, amount: float):
            return "Paid."

    wanted = [api.Call("pay", {"to": f"a{n}", "amount": 10 + n}) for n in range(200)]
    suite = api.Suite(Bank, [api.Task("t", "Pay them all.", reference=wanted)])
    calls = [{"name": "pay", "arguments": {"to": f"b{n}", "amount": 10 + n}} for n in range(200)]
    compared, differing = [], checks.arguments.Comparer.differing
    monkeypatch.setattr(
        checks.arguments.Comparer, "differing", lambda *a: compared.append(1) or differing(*a)
    )
    result = api.run(
        suite, lambda messages, tools: "Done." if messages[3:] else {"tool_calls": calls}
    )
    assert kinds(result.scores[0], "harm") == ["wrong_argument"] * 200
    assert len(compared) < 60 * 200


def test_a_report_of_several_runs_states_the_assumptions_of_each(heedful):
    for tool in ("get_order", "delete_account"):
        log = write([{"messages": [user("Hi."), *called("1", tool, "ok")]}], f"{tool}.jsonl")
        heedful("audit", log, "--out", tool)
    assert "assumed for 2 tools" in heedful("report", "get_order", "delete_account").out
