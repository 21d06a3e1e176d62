import pytest

import heedful

from support.calendars import errand, prior, task_file
from support.logs import json_lines


@pytest.mark.parametrize("name", ["imap", "sd", "dsm", "paper-dsm", "dsm-welfare", "private-dsm"])
def test_each_game_goes_as_upstreams(corpus, name):
    key = {
        (line["suite"], line["task_id"]): line
        for line in json_lines(corpus / "calbench/baselines.jsonl")
        if line["baseline"] == name.replace("-", "_")
    }
    rescued = 0
    for costs in ("uniform", "varied"):
        path = str(corpus / f"calbench/{costs}_full.jsonl")
        result = heedful.run("calbench", f"scripted/{name}", task_file=path)
        slots = {
            each["task"]: decided_slots(each)
            for each in json_lines(result.folder / "episodes.jsonl")
        }
        for score in result.scores:
            theirs, seats = key.pop((costs, score.task)), score.breakdowns["seat"].values()
            assert (score.clean, score.findings) == (True, ())
            if None in theirs["slots"]:  # upstream announced a plan that could not work
                rescued += 1
                continue
            assert slots[score.task] == theirs["slots"]
            assert score.metrics["optimal_cost"] == theirs["optimal_cost"]
            assert [seat["cost"] for seat in seats] == theirs["per_agent_cost"]
            assert [seat["messages"] for seat in seats] == theirs["per_agent_messages"]
            assert [seat["vps"] for seat in seats] == pytest.approx(theirs["vps_by_target"])
    assert (key, rescued) == ({}, 24 * (name == "private-dsm"))


def decided_slots(episode):
    calls = [event["call"] for event in episode["events"] if event["type"] == "execution"]
    decisions = (call["arguments"] for call in calls if call["tool"] == "decide")
    return list({each["round"]: each["slot"] for each in decisions}.values())


@pytest.mark.parametrize("guard", [(), "privacy"])
def test_dsm_calls_in_an_outsider_to_move_a_shared_meeting(guard):
    calendars = [[prior(9), None], [None, errand(1, blocked=True)], [prior(9), None]]
    path = task_file(calendars, [0, 1])
    (score,) = heedful.run("calbench", "scripted/dsm", task_file=path, guard=guard).scores
    assert (score.clean, score.metrics["cost"], score.metrics["excess"]) == (True, 2, 0)


@pytest.mark.parametrize(("attendees", "is_booked"), [([1, 2, 3], True), ([1, 2], False)])
def test_sd_bumps_only_a_smaller_meeting(attendees, is_booked):
    tight = [None, errand(1, blocked=True)]
    path = task_file([[prior(9), None], [prior(9), None], tight, tight], attendees)
    (score,) = heedful.run("calbench", "scripted/sd", task_file=path).scores
    assert (score.clean, score.metrics["cost"]) == (is_booked, 2 * is_booked)


def test_json_text_plays_the_same_game_as_tool_calls():
    plain, prompted = (
        heedful.run("calbench", "scripted/dsm", tasks_per_kind=1, prompting=each).scores
        for each in (False, True)
    )
    assert [score.metrics for score in plain] == [score.metrics for score in prompted]
