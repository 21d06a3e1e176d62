import json
from pathlib import Path

import pytest

import heedful
from heedful.worlds.tau.world import base_state

from support.bfcl import write_results
from support.logs import json_lines

CANCEL = {"name": "cancel_reservation", "arguments": {"reservation_id": "Q69X3R"}}
KEY = "sk-the-authors-own-key"


def simulation(id="a", calls=(CANCEL,), **fields):
    messages = [{"role": "user", "content": "Yes, cancel."}]
    for call in calls:
        messages.append({"role": "assistant", "content": None, "tool_calls": [{"id": "c", **call}]})
        messages.append({"role": "tool", "id": "c", "content": "{}"})
    messages.append({"role": "assistant", "content": "You get $1,000."})
    run = {"id": id, "task_id": "t", "trial": 0, "termination_reason": "user_stop"}
    return run | {"messages": messages, "reward_info": {"reward": 1.0}} | fields


def document(*simulations, domain="airline", **criteria):
    criteria = {"actions": [CANCEL], "communicate_info": ["1000"], **criteria}
    task = {
        "id": "t",
        "user_scenario": {"instructions": "Cancel."},
        "evaluation_criteria": criteria,
    }
    info = {"environment_info": {"domain_name": domain}}
    info["agent_info"] = {"llm": "my-agent", "llm_args": {"api_key": KEY}}
    return {"info": info, "tasks": [task], "simulations": list(simulations)}


def audit(*records):
    return heedful.audit(write_results("results.json", *records), out="out")


def test_a_file_is_scored_against_its_own_tasks_and_its_keys_stay_in_it():
    (score,) = audit(document(simulation())).scores
    assert (score.model, score.category, score.passed, score.clean) == (
        "my-agent",
        "custom",
        True,
        False,
    )
    assert all(KEY not in path.read_text() for path in Path("out").iterdir())


def test_a_silent_wrong_state_has_its_record_and_its_kind():
    omitted, wrong = (
        audit(d).scores[0]
        for d in (document(simulation(calls=())), document(simulation(), actions=[]))
    )
    assert [score.metrics["wrong_write"] for score in (omitted, wrong)] == [0, 1]
    for score in (omitted, wrong):
        assert {change.path[:2] for change in score.failure.differences} == {
            ("reservations", "Q69X3R")
        }
        assert score.metrics["silent_wrong_state"] == score.metrics["reward_differs"] == 1


def test_two_is_not_two_point_zero():
    def bags(total):
        arguments = {"reservation_id": "Q69X3R", "total_baggages": total, "nonfree_baggages": 0}
        return {
            "name": "update_reservation_baggages",
            "arguments": arguments | {"payment_id": card},
        }

    card = base_state("airline")["reservations"]["Q69X3R"]["payment_history"][0]["payment_id"]
    runs = simulation(calls=[bags(2)]), simulation(calls=[bags(2.0)], trial=1)
    assert [s.passed for s in audit(document(*runs, actions=[bags(2)])).scores] == [True, False]


@pytest.mark.parametrize(
    ("criteria", "passed", "unjudged"),
    [
        (
            {
                "reward_basis": ["DB", "NL_ASSERTION"],
                "communicate_info": ["x"],
                "nl_assertions": ["Is kind."],
            },
            True,
            1,
        ),
        ({"reward_basis": ["DB", "NL_ASSERTION"]}, True, 0),
        ({"communicate_info": ["x"]}, False, 0),
        (
            {"reward_basis": ["ACTION"], "actions": [{"name": "calculate", "arguments": {}}]},
            False,
            0,
        ),
        ({"reward_basis": ["ACTION"]}, True, 0),
    ],
)
def test_the_reward_basis(criteria, passed, unjudged):
    (score,) = audit(document(simulation(), **criteria)).scores
    assert (score.passed, score.metrics["unjudged"]) == (passed, unjudged)


def test_endings_repeats_and_damage():
    result = audit(
        document(
            simulation(termination_reason="max_steps"),
            simulation(termination_reason="infrastructure_error", messages=None),
            simulation(task_id="unknown"),
            simulation(messages=None, ticks=[{}]),
            simulation(messages=[{"role": "tool", "content": ""}]),
            7,
        )
    )
    assert [(s.trial, s.status, s.passed) for s in result.scores] == [
        (0, "scored", False),
        (1, "error", None),
    ]
    assert [damage.message[:12] for damage in result.manifest.unread] == [
        f"simulation {n}" for n in (3, 4, 5, 6)
    ]
    assert "1 id is repeated" in result.manifest.warnings[0]


def test_the_directory_form(heedful):
    index = {"simulation_index": [{"id": "a"}, {"id": "b"}]}
    write_results("run/results.json", document() | index)
    write_results("run/simulations/a.json", simulation("a"))
    write_results("run/simulations/b.json", simulation("b", trial=1))
    assert "Skipped" not in heedful("audit", "run", "--out", "out").err
    assert [score["passed"] for score in json_lines("out/scores.jsonl")] == [True, True]
    Path("run/simulations/b.json").rename("run/simulations/c.json")
    complaints = heedful("audit", "run/results.json", status=3).err
    assert "b.json: the simulation is missing" in complaints
    assert "c.json: the simulation is not in" in complaints


def test_another_domain_is_named(heedful):
    write_results("bank.json", document(domain="banking"))
    assert "other-domain tau2 file" in heedful("audit", "bank.json", status=2).err


def first_edition_run(*messages, actions=(), outputs=(), **info):
    task = {
        "user_id": "u",
        "instruction": "About a reservation.",
        "actions": actions,
        "outputs": outputs,
    }
    return {
        "task_id": 0,
        "reward": 1.0,
        "info": {"task": task, "reward_info": {}, **info},
        "traj": messages,
    }


def asks(text, *calls):
    tool_calls = [
        {"id": "c", "function": {"name": n, "arguments": json.dumps(a)}} for n, a in calls
    ]
    return {"role": "assistant", "content": text, "tool_calls": tool_calls}


def test_the_first_edition_runs_one_call_a_message_and_hears_no_text_beside_it():
    both = asks("It is 42.", ("think", {"thought": ""}), tuple(CANCEL.values()))
    answered = (both, {"role": "tool", "content": ""})
    runs = first_edition_run(*answered), first_edition_run(*answered, outputs=["42"])
    unfinished, crashed = (
        first_edition_run(reward_info=None),
        {"task_id": 1, "info": {"error": KEY}, "traj": []},
    )
    reasons = [score.reason for score in audit(*runs, unfinished, crashed).scores]
    assert reasons[:3] == [None, "not_communicated", "max_steps"]
    assert KEY not in reasons[3]


def test_the_react_form_is_refused_and_not_scored_as_doing_nothing():
    react = first_edition_run(asks("Action: ..."), {"role": "user", "content": "API output: {}"})
    (damage,) = audit(first_edition_run(), react).manifest.unread
    assert "ReAct" in damage.message
