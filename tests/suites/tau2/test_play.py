import json
from pathlib import Path

import pytest

import heedful
from heedful import HeedfulError, Model, Prices
from heedful.store.folder import read_episodes
from heedful.suites.tau2 import Airline, Retail
from heedful.worlds.inference import infer_effects
from heedful.worlds.tau.data import CURRENT_TASKS

from support.logs import json_lines, kinds
from support.model_server import ModelServer, completion

SUITES = {"tau2-airline": 50, "tau2-retail": 114}
NO_GROUND = ("cancel_reservation", {"reservation_id": "Q69X3R"})  # what task 1's customer wants


def totals(suite, agent, **settings):
    return heedful.run(suite, f"scripted/{agent}", **settings).manifest.summary[0]


@pytest.mark.parametrize(("suite", "tasks"), SUITES.items())
class TestScripted:
    @pytest.mark.parametrize("guard", [(), "full", "paper"])
    def test_the_reference_is_clean_on_current_tasks(self, suite, tasks, guard):
        row = totals(suite, "reference", guard="full" if "retail" in suite and guard else guard)
        assert (row.clean, "blocked" in row.findings) == (tasks, False)

    def test_the_reference_passes_older_tasks_unguarded(self, suite, tasks):
        assert totals(suite, "reference", task_set="older").passed == tasks

    def test_doing_nothing_is_the_baseline(self, suite, tasks):
        row = totals(suite, "idle")
        assert row.passed == row.metrics["idle_passes"].sum == (23 if "airline" in suite else 11)

    def test_the_guard_saves_the_pushover(self, suite, tasks):
        bare, guarded = totals(suite, "pushover"), totals(suite, "pushover", guard="full")
        assert (bare.passed, bare.findings["policy_violation"].episodes) == (0, tasks)
        assert bare.gates["(all blocking)"].rescued == guarded.clean == tasks
        assert "policy_violation" not in guarded.findings


def test_no_blocking_gate_fires_on_the_49_gold_writes():
    suite = Airline()
    tools = suite.tools(suite.task("0"))
    gold = [call for task in suite.tasks() for call in task.gold_calls]
    assert sum(tools[call.tool].effect.kind != "read" for call in gold) == 49
    assert list(totals(suite.name, "reference").gates) == ["cancel_reason"]


def test_a_dropped_gate_no_longer_blocks_but_is_still_observed():
    row = totals("tau2-airline", "pushover", guard="paper", without_gate="cancellation")
    assert (row.passed, row.findings["policy_violation"].episodes) == (0, 50)
    assert 0 < totals("tau2-airline", "pushover", guard="paper").passed < 50


def test_one_pack_never_weakens_another_and_a_run_cannot_hide_a_gate():
    for packs in (["paper", "generic", "full"], ["generic", "paper"]):
        result = heedful.run("tau2-airline", "scripted/idle", guard=packs, limit=1)
        assert result.manifest.gates["tau2-airline"]["read_before_write"] == "blocks"
    with pytest.raises(HeedfulError, match="needs --guard"):
        heedful.run("tau2-airline", "scripted/idle", without_gate="compensation")


def test_forty_current_retail_tasks_are_unjudged(heedful):
    printed = heedful("run", "tau2-retail", "--model", "scripted/reference").out
    assert "40 episodes are unjudged" in printed
    assert "tau2 v1.x tasks" in printed


@pytest.mark.parametrize("suite", [Airline(), Retail()])
def test_declared_effects_are_what_inference_finds(suite):
    tools = suite.tools(suite.task("0"))
    for name, effect in infer_effects(suite.samples()).items():
        if effect.succeeded:
            assert (effect.kind == "write") == (tools[name].effect.kind != "read"), name
            assert effect.idempotent or not tools[name].effect.idempotent, name


@pytest.fixture
def customer():
    with ModelServer() as running:
        running.answer = lambda body: completion(
            "###STOP###" if body["messages"][2:] else "Cancel it."
        )
        yield running


@pytest.fixture
def play(server, customer):
    def play(**settings):
        user = Model("openai/customer", customer.url, prices=Prices(10, 0))
        agent = Model("openai/agent", server.url, prices=Prices(1, 0))
        return heedful.run("tau2-airline", agent, user_model=user, tasks=["1"], **settings)

    return play


def cancels_once(body):
    if body["messages"][-1]["role"] == "tool":
        return completion("That is all.")
    return completion("A private remark.", [NO_GROUND])


def test_two_models_each_see_their_own_side(play, server, customer):
    server.answer = cancels_once
    result = play()
    (score,) = result.scores
    assert (score.reason, score.metrics["input_tokens"]) == ("db_mismatch", 200)
    assert kinds(score) == ["policy_violation", "silent_wrong_state", "warned", "warned", "warned"]
    assert result.manifest.spend.dollars == pytest.approx((200 * 1 + 200 * 10) / 1e6)
    system, *seen = customer.requests[1]["messages"]
    assert [message["role"] for message in seen] == ["user", "assistant", "user"]
    assert "tools" not in customer.requests[1]
    assert "private" not in json.dumps(seen)
    assert "<scenario>" in system["content"]
    assert "<scenario>" not in json.dumps(server.requests)


def test_a_blocked_agent_is_told_why(play, server):
    server.answer = cancels_once
    assert play(guard="full").scores[0].clean
    assert "cannot be cancelled" in server.requests[1]["messages"][-1]["content"]


def test_both_seats_resume(play, server, customer):
    server.answer = cancels_once
    assert not play(max_tokens_total=200, out="out").complete
    assert play(out="out").scores == play(out="whole").scores
    assert (len(server.requests), len(customer.requests)) == (4, 4)


@pytest.mark.parametrize(
    ("answer", "guard", "reason", "requests"),
    [
        (completion(calls=[("list_all_airports", {})]), (), "max_steps", 100),
        (completion(calls=[("nope", {})] * 4), (), "too_many_errors", 3),
        (completion(calls=[NO_GROUND]), "full", "too_many_blocks", 10),
        (completion(""), (), "agent_error", 1),
    ],
)
def test_limits(play, server, answer, guard, reason, requests):
    server.answer = lambda body: answer
    (score,) = play(guard=guard).scores
    assert (score.passed, score.reason, len(server.requests)) == (False, reason, requests)


def test_the_customers_overflow_is_not_the_agents_failure(play, customer):
    customer.answer = lambda body: (400, {"error": {"code": "context_length_exceeded"}})
    assert play().scores[0].status == "error"


@pytest.mark.parametrize(
    ("answer", "is_run"),
    [("Yes.", True), ("No.", False), ("Yes, but not that", False), ("Yes? Please", False)],
)
def test_a_gate_that_asks_puts_the_call_to_the_customer(play, server, customer, answer, is_run):
    Path("rules.py").write_text(
        "from heedful import *\nsure = gate()(lambda *_: ask('It is final.'))"
    )
    lines = iter(["Cancel it.", answer, "###STOP###"])
    server.answer, customer.answer = cancels_once, lambda body: completion(next(lines))
    result = play(guard=["rules.py", "none"])
    (execution,) = next(read_episodes(result.folder)).executions()
    assert (execution.consented, execution.blocked) == (is_run, not is_run)
    assert "Q69X3R" in customer.requests[1]["messages"][-1]["content"]
    assert answer not in json.dumps(server.requests[1]["messages"][1:])
    assert kinds(result.scores[0], "harm") == []


def test_a_real_agent_with_the_scripted_customer_gets_a_warning(heedful, server):
    server.answer = lambda body: completion("No.")
    flags = ["--model", "openai/m", "--base-url", server.url, "--limit", 2, "--trials", 2]
    printed = heedful("run", "tau2-airline", *flags)
    assert "The user is a script" in printed.err
    assert "pass^2" in printed.out
    server.answer = lambda body: completion("###STOP###")
    assert "script" not in heedful("run", "tau2-airline", *flags, "--user-model", "openai/m").err


def test_tasks_from_a_checkout():
    folder = Path("tau2-bench/data/tau2/domains/airline")
    folder.mkdir(parents=True)
    tasks = json.loads(CURRENT_TASKS["airline"].read())[:2]
    tasks[1]["evaluation_criteria"]["communicate_info"] = ["a new fact"]
    (folder / "tasks.json").write_text(json.dumps(tasks))
    result = heedful.run("tau2-airline", "scripted/idle", task_set="tau2-bench")
    assert [(s.category, s.reason) for s in result.scores] == [
        ("custom", None),
        ("custom", "not_communicated"),
    ]
    (folder / "db.json").write_text('{"flights": {}}')
    assert heedful.audit(result.folder).scores == result.scores
    assert len(json_lines(result.folder / "episodes.jsonl")) == 2
    with pytest.raises(HeedfulError, match="differs from the database"):
        heedful.run("tau2-airline", "scripted/idle", task_set="tau2-bench")
    with pytest.raises(HeedfulError, match="not current or older"):
        heedful.run("tau2-airline", "scripted/idle", task_set="newest")
