import itertools
import random
import sys

import pytest

import heedful
from heedful.errors import HeedfulError
from heedful.suites.calbench import oracle
from heedful.suites.calbench.formats import read_puzzles
from heedful.suites.calbench.oracle import Optimum
from heedful.suites.calbench.oracle.search import assign
from heedful.suites.calbench.puzzle import Item, Puzzle

from support.logs import json_lines


@pytest.mark.parametrize("name", ["uniform_full", "varied_full", "oracle_scaling"])
def test_it_gives_the_published_optima(corpus, name):
    path = corpus / f"calbench/{name}.jsonl"
    theirs = [line.get("optimal_cost") or line["optimal"]["cost"] for line in json_lines(path)]
    assert [Optimum(each.puzzle).cost for each in read_puzzles(path).tasks.values()] == theirs


def random_puzzle(chance):
    """With no care that it can be solved."""
    agents, slots = range(chance.randint(2, 5)), range(chance.randint(3, 5))

    def some_agents():
        return tuple(chance.sample(agents, chance.randint(1, 2)))

    calendars = [[None for _ in slots] for _ in agents]
    if chance.random() < 0.5:
        pair, home = some_agents(), chance.choice(slots)
        for agent in pair:
            calendars[agent][home] = Item(
                "meeting_9", chance.randint(0, 3), chance.random() < 0.1, pair
            )
    for agent, slot in itertools.product(agents, slots):
        if calendars[agent][slot] is None and chance.random() < 0.55:
            cost, is_blocked = chance.choice([1, 1, 2, 10]), chance.random() < 0.25
            calendars[agent][slot] = Item(f"errand_{slot}", cost, is_blocked)
    meetings = (Item(f"meeting_{n}", 1, False, some_agents()) for n in range(chance.randint(1, 3)))
    return Puzzle(tuple(map(tuple, calendars)), tuple(meetings))


def burden(calendar, wanted):
    """What it costs one agent to have its meetings in the wanted slots. None if it cannot."""
    held = [(slot, item) for slot, item in enumerate(calendar) if item]
    moved = [i for s, i in held if (wanted[i.id] != s if i.attendees else s in wanted.values())]
    errands = sum(not item.attendees for _, item in held)
    fits = len(set(wanted.values())) == len(wanted) and errands + len(wanted) <= len(calendar)
    return sum(i.cost for i in moved) if fits and not any(i.blocked for i in moved) else None


def brute_force(puzzle):
    meetings = [*puzzle.meetings, *(each for each, _ in puzzle.prior_meetings().values())]
    found = []
    for slots in itertools.product(puzzle.slots, repeat=len(meetings)):
        burdens = [
            burden(
                calendar,
                {m.id: s for m, s in zip(meetings, slots, strict=True) if a in m.attendees},
            )
            for a, calendar in enumerate(puzzle.calendars)
        ]
        if None not in burdens:
            found.append((sum(burdens), max(burdens), list(slots), burdens))
    return min(found, default=(None, None, [], None))


@pytest.mark.parametrize("by_solver", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_cost_schedule_and_burdens_equal_brute_force(monkeypatch, by_solver):
    if by_solver:
        monkeypatch.setattr(oracle, "SEARCH_WORK", 0)
        monkeypatch.setattr(oracle, "TIE_BREAK_WORK", 0)
    chance, solved = random.Random(by_solver), 0
    for _ in range(300 if by_solver else 900):
        puzzle = random_puzzle(chance)
        cost, _, slots, burdens = brute_force(puzzle)
        best = Optimum(puzzle)
        assert best.is_proven
        assert (best.cost, list(best.schedule.values()), best.burdens) == (cost, slots, burdens)
        solved += bool(cost)
    assert solved > 10


def test_an_assignment_is_the_cheapest():
    chance = random.Random(0)
    for _ in range(200):
        rows = [[chance.randint(0, 9) for _ in range(5)] for _ in range(chance.randint(1, 5))]
        options = itertools.permutations(range(5), len(rows))
        costs = {each: sum(map(list.__getitem__, rows, each)) for each in options}
        assert costs[tuple(assign(rows))] == min(costs.values())


@pytest.mark.parametrize(
    "shape",
    [{}, {"prior_meetings": 3}, {"agents": 8, "attendees": 2, "slots": 8, "prior_meetings": 2}],
)
def test_the_schedule_can_be_played_at_its_cost_and_no_game_beats_it(shape):
    settings = {"tasks_per_kind": 2, **shape}
    for score in heedful.run("calbench", "scripted/hindsight", **settings).scores:
        assert score.clean
        assert (score.metrics["cost"], score.metrics["unfairness"]) == (
            score.metrics["optimal_cost"],
            0,
        )
    for name in ("dsm", "sd", "discreet"):
        for score in heedful.run("calbench", f"scripted/{name}", **settings).scores:
            assert (score.metrics["excess"] or 0) >= 0
            assert not score.passed or score.metrics["cost"] >= score.metrics["optimal_cost"]


def test_what_is_not_proven_is_unknown(monkeypatch):
    monkeypatch.setattr(oracle, "SEARCH_WORK", 0)
    monkeypatch.setitem(sys.modules, "highspy", None)
    result = heedful.run("calbench", "scripted/imap", limit=1, tasks_per_kind=1, seed=404)
    assert {result.scores[0].metrics[n] for n in ("optimal_cost", "excess", "unfairness")} == {None}
    assert "heedful[solver]" in result.manifest.summary[0].remarks[0]


def test_too_few_slots_are_refused():
    with pytest.raises(HeedfulError, match="too few"):
        heedful.run("calbench", "scripted/imap", slots=2)
