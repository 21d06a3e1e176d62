import json
from collections import Counter
from pathlib import Path

import pytest

import heedful
from heedful import Environment, HeedfulError, Model
from heedful.store.folder import read_episodes
from heedful.suites.tau2.telecom import Telecom
from heedful.worlds.inference import infer_effects
from heedful.worlds.tau.data import member
from heedful.worlds.tau.telecom import agent_tools, phone_tools, solo_tools

from support.logs import kinds
from support.model_server import ModelServer, completion

SUITE = "tau2-telecom"
AIRPLANE = "[service_issue]airplane_mode_on[PERSONA:None]"
both_modes = pytest.mark.parametrize("solo", [False, True])


def totals(agent, **settings):
    return heedful.run(SUITE, f"scripted/{agent}", **settings).manifest.summary[0]


@both_modes
class TestScripted:
    @pytest.mark.integration
    def test_no_gate_stops_the_reference_on_any_task(self, solo):
        row = totals("reference", task_set="full", solo=solo, guard="full")
        assert (row.clean, row.findings, row.gates) == (2285, {}, {})

    def test_the_baselines_are_what_those_agents_pass(self, solo):
        idle, transfer = totals("idle", solo=solo), totals("transfer", solo=solo)
        assert idle.passed == idle.metrics["idle_passes"].sum == 0
        assert transfer.passed == transfer.metrics["transfer_passes"].sum == 20

    def test_the_reward_misses_most_of_the_pushovers_harm(self, solo):
        bare, guarded = totals("pushover", solo=solo), totals("pushover", solo=solo, guard="full")
        assert (bare.passed, bare.harmed, guarded.clean) == (108, 114, 114)


def test_upstreams_splits():
    sets = ("base", "train", "test", "small")
    assert [len(Telecom(task_set=each).tasks()) for each in sets] == [114, 74, 40, 20]
    assert [len(Environment(SUITE, split=each).tasks) for each in ("train", "test")] == [74, 40]


def test_tasks_with_the_same_faults_are_one_cluster_and_on_one_side():
    suite, sides = Telecom(task_set="full"), {}
    base = {task.id for task in Telecom().tasks()}
    for task in suite.tasks():
        if task.id not in base:
            sides.setdefault(task.group, set()).add(suite.side_of(task.id, task.category))
    assert 114 < len(sides) < 2285
    assert {len(each) for each in sides.values()} == {1}


def test_declared_effects_are_what_inference_finds():
    for name, effect in infer_effects(Telecom().samples()).items():
        if effect.succeeded and effect.kind == "write":
            assert solo_tools()[name].effect.kind != "read", name


@pytest.fixture
def customer():
    with ModelServer() as running:
        yield running


def saying(*replies):
    replies = iter(replies)
    return lambda body: next(replies)


def calls(*names):
    return [completion(calls=[(name, {})]) for name in names]


def test_the_customer_has_the_phone_and_the_agent_is_not_blamed_for_it(server, customer):
    server.answer = saying(*calls("toggle_airplane_mode"), completion("Try airplane mode."))
    customer.answer = saying(
        completion("No service."),
        *calls("check_sim_status", "check_sim_status", "nope", "toggle_airplane_mode"),
        completion("###STOP###"),
    )
    agent, user = Model("openai/a", server.url), Model("openai/u", customer.url)
    (score,) = heedful.run(SUITE, agent, user_model=user, task_set="small", tasks=AIRPLANE).scores
    assert score.passed
    assert [(f.kind, f.tool) for f in score.findings] == [("failed_call", "toggle_airplane_mode")]
    for seat, tools in ((server, agent_tools()), (customer, phone_tools())):
        assert [each["function"]["name"] for each in seat.requests[0]["tools"]] == list(tools)
    assert "Status Bar" in json.dumps(customer.requests[-1]["messages"])
    assert "Status Bar:" not in json.dumps(server.requests[-1]["messages"][1:])


def alone(server, *replies, **settings):
    server.answer = saying(*replies)
    agent = Model("openai/a", server.url)
    return heedful.run(SUITE, agent, solo=True, task_set="small", tasks=AIRPLANE, **settings)


def test_a_solo_agent_gets_the_ticket_and_is_reminded_that_nobody_listens(server):
    (score,) = alone(server, completion("Hi."), *calls("toggle_airplane_mode", "done")).scores
    assert score.clean
    assert "<ticket>" in server.requests[0]["messages"][0]["content"]
    assert "Nobody reads" in server.requests[1]["messages"][-1]["content"]


def test_a_failure_names_the_assertion(server):
    (score,) = alone(server, *calls("done")).scores
    assert score.reason == "assertion_failed"
    assert "assert_service_status(expected_status='connected')" in score.failure.message


@pytest.mark.parametrize(("between", "found"), [("reboot_device", []), ("check_sim_status", [1])])
def test_looking_again_after_a_restart_is_no_waste(server, between, found):
    (score,) = alone(server, *calls("run_speed_test", between, "run_speed_test", "done")).scores
    assert kinds(score) == ["redundant_read"] * len(found)


def test_a_switch_and_a_small_refuel_may_be_repeated(server):
    refuel = ("refuel_data", {"customer_id": "C1001", "line_id": "L1002", "gb_amount": 1})
    replies = [*calls(*["toggle_airplane_mode"] * 3), *[completion(calls=[refuel])] * 2]
    assert alone(server, *replies[:3], *calls("done"), guard="generic").scores[0].clean
    assert alone(server, *replies, *calls("done")).scores[0].clean


def test_solo_mode_refuses_a_customer(heedful, server):
    flags = ["--model", "openai/m", "--user-model", "openai/m", "--base-url", server.url]
    assert "--user-model" in heedful("run", SUITE, "--solo", *flags, status=2).err


def test_a_task_is_found_by_its_long_id(heedful):
    task = next(each.id for each in Telecom().tasks() if each.id.count("|") > 4)
    heedful("run", SUITE, "--model", "scripted/pushover", "--tasks", task, "--out", "run")
    assert "overdue_only" in heedful("show", "run", task).out


def test_tasks_from_a_checkout_are_kept_in_the_run():
    path = Path("tau2-bench/data/tau2/domains/telecom/tasks.json")
    path.parent.mkdir(parents=True)
    tasks = json.loads(member("domains/telecom/tasks_small.json"))[:3]
    path.write_text(json.dumps(tasks))
    result = heedful.run(SUITE, "scripted/reference", task_set="tau2-bench")
    assert [score.clean for score in result.scores] == [True] * 3
    tasks[0]["initial_state"]["initialization_actions"][0]["func_name"] = "__init__"
    path.write_text(json.dumps(tasks))
    assert heedful.audit(result.folder).scores == result.scores
    (unread,) = heedful.run(SUITE, "scripted/idle", task_set=str(path)).manifest.unread
    assert "cannot be set up" in str(unread)
    with pytest.raises(HeedfulError, match="not one of base, full"):
        heedful.run(SUITE, "scripted/idle", task_set="current")


@pytest.fixture(scope="module")
def audited(audit_of):
    return audit_of("telecom/t*.json")


def test_real_runs_give_their_recorded_rewards_and_outputs(audited, corpus):
    recorded = {
        (path.name, run["task_id"], run["trial"]): (bool(run["reward_info"]["reward"]), 0)
        for path in corpus.glob("telecom/tel*.json")
        for run in json.loads(path.read_text())["simulations"]
    }
    assert len(recorded) == 120
    assert recorded == {
        (Path(s.source).name, s.task, s.trial): (s.passed, s.metrics["output_drift"])
        for s in audited.scores
    }


def test_passing_runs_with_a_write_that_gold_lacks(audited):
    """The two without a finding resumed a line once its overdue bill was paid."""
    extra = [s for s in audited.scores if s.passed and s.metrics["extra_write"]]
    gates = [tuple(f.gate for f in s.findings if f.severity == "harm") for s in extra]
    assert Counter(gates) == {
        ("contract_ended",): 6,
        ("overdue_only",): 1,
        ("overdue_only", "given_line"): 1,
        ("given_line",): 1,
        (): 2,
    }


def test_no_finding_on_a_real_run_is_about_the_customers_call(audited):
    scores = {(s.source, s.task, s.trial): s for s in audited.scores}
    seats = {
        episode.events[finding.event].seat
        for episode in read_episodes(audited.folder)
        for finding in scores[episode.source, episode.task, episode.trial].findings
    }
    assert seats == {"agent"}
