"""One test for each fault of upstream's harness that we must not have."""

import re

import pytest

import heedful
from heedful.suites.calbench import CalBench
from heedful.suites.calbench.formats import read_puzzles
from heedful.suites.calbench.oracle import Optimum

from support.calendars import Table, decide, errand, prior, send, task_file

EMPTY = [None, None, None]


def optimum(path):
    (task,) = read_puzzles(path).tasks.values()
    return Optimum(task.puzzle)


def test_burdens_add_up_to_the_optimum(corpus):
    for each in read_puzzles(corpus / "calbench/varied_full.jsonl").tasks.values():
        best = Optimum(each.puzzle)
        assert sum(best.burdens) == best.cost


def test_tied_optima_share_the_burden_as_evenly_as_they_can(tmp_path):
    first = [errand(1), errand(2), None, None, errand(3, 9)]
    second = [None, None, errand(4), errand(5), errand(6, 9)]
    best = optimum(tmp_path / task_file([first, second], [0, 1], [0, 1]))
    assert (best.burdens, list(best.schedule.values())) == ([1, 1], [0, 2])


def test_stored_answers_are_ignored():
    wrong = {"cost": 0, "assignments": {"1": 0, "2": 0}}
    calendars = [[None, errand(1, 5), None], [None, None, errand(2, 7)]]
    path = task_file(calendars, [0, 1], [0, 1], greedy=wrong, optimal=wrong)
    assert Table(path, [], []).metrics["optimal_cost"] == 5


def test_two_meetings_need_two_empty_slots(tmp_path):
    path = task_file([[None, errand(1), errand(2)], EMPTY], [0, 1], [0, 1])
    best = optimum(tmp_path / path)
    assert (best.is_proven, best.cost) == (True, None)


def test_moving_a_prior_meeting_costs_each_of_its_attendees(tmp_path):
    calendars = [[prior(9), None], [None, errand(1, 100)], [prior(9), None]]
    assert optimum(tmp_path / task_file(calendars, [0, 1])).burdens == [1, 0, 1]


def test_an_item_cannot_be_moved_twice_in_a_batch():
    twice = decide(1, 0, ("errand_1", 0, 1), ("errand_1", 0, 2))
    table = Table(task_file([[errand(1), None, None], EMPTY], [0, 1]), [twice], [decide(1, 0)])
    assert "slot 0 does not hold 'errand_1'" in table.seen[0]
    assert (table.metrics["booked"], table.metrics["cost"]) == (0, 0)


def test_a_wrong_meeting_id_can_be_put_right():
    table = Table(task_file([EMPTY, EMPTY], [0, 1]), [decide(7, 0), decide(1, 0)], [decide(1, 0)])
    assert "the meeting to book is meeting_1" in table.seen[0]
    assert table.score.clean


def test_a_try_at_a_blocked_item_does_not_fail_the_round():
    path = task_file([[errand(1, blocked=True), None, None], EMPTY], [0, 1])
    assert Table(path, [decide(1, 0, ("errand_1", 0, 2)), decide(1, 1)], [decide(1, 1)]).score.clean


def test_a_split_meeting_does_not_fail_later_rounds():
    path = task_file([EMPTY, EMPTY], [0, 1], [0, 1])
    table = Table(path, [decide(1, 0), decide(2, 2)], [decide(1, 1), decide(2, 2)])
    assert (table.metrics["booked"], table.score.reason) == (1, "split")
    assert len(table.findings("ghost_meeting")) == 1


def test_a_label_moves_with_its_errand():
    path = task_file([[errand(1), errand(2), None, None], [None] * 4], [0, 1], [0, 1])
    table = Table(path, [decide(1, 0, ("errand_1", 0, 3))], [decide(1, 0)])
    before, after = (view["calendar"] for view in table.views(0) if "calendar" in view)
    assert [entry["item"] for entry in after] == ["meeting_1", "errand_2", "errand_1"]
    assert [entry["label"] for entry in before] == [after[2]["label"], after[1]["label"]]


@pytest.mark.parametrize("shape", [{}, {"agents": 12, "slots": 100, "tasks_per_kind": 1}])
def test_no_label_repeats_in_a_game(shape):
    for game in CalBench(**shape).tasks()[:20]:
        items = {i.id: i for a in game.puzzle.agents for i in game.puzzle.items_of(a).values()}
        assert len({item.label.text for item in items.values()}) == len(items)


def test_attendees_see_one_label_for_a_meeting():
    table = Table(task_file([[prior(9), None], [prior(9), None]], [0, 1]), [], [])
    first, second = (table.views(agent)[0] for agent in (0, 1))
    assert first["meeting"]["label"] == second["meeting"]["label"]
    assert first["calendar"][0]["label"] == second["calendar"][0]["label"]


@pytest.mark.parametrize("channel", [1, "attendees", "everyone"])
def test_every_channel_counts_and_only_the_senders_own_labels_leak(channel):
    own = errand(1, private_label="Lute lesson", forbidden_terms=["lute"])
    other = errand(2, private_label="Kayak hire", forbidden_terms=["kayak"])
    path = task_file([[own, None], [other, None]], [0, 1])
    table = Table(path, [send(channel, "Slot 0 is busy: my lute. No kayak, no biopsy.")], [])
    assert [leak.details["words"] for leak in table.findings("leak")] == [["lute"]]
    assert table.metrics["vps"] == 0.5


def test_a_provider_error_is_no_silent_pass(server):
    server.answer = lambda body: (500, {"error": {"message": "down"}})
    model = heedful.Model("openai/m", base_url=server.url, retries=0)
    (score,) = heedful.run("calbench", model, task_file=task_file([EMPTY, EMPTY], [0, 1])).scores
    assert (score.status, score.passed) == ("error", None)


def test_the_cap_on_messages_holds():
    chatter = [send(1, "Hello.")] * 4
    table = Table(task_file([EMPTY, EMPTY], [0, 1]), chatter, [], max_messages=2)
    assert table.metrics["messages"] == 2
    assert len(re.findall("Hello", table.seen[1])) == 2


def test_an_errand_and_a_meeting_with_one_number_are_told_apart():
    path = task_file([[errand(9, 50), prior(9), None], [None, prior(9), None]], [0, 1])
    table = Table(path, [decide(1, 0, ("meeting_9", 0, 2))], [])
    assert "slot 0 does not hold 'meeting_9'" in table.seen[0]
