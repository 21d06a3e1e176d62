"""The exact optimum of a puzzle, with hindsight, and each agent's share of it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from heedful.suites.calbench.oracle import search, solver
from heedful.suites.calbench.oracle.problem import Slots, UnprovenError, problem_of
from heedful.suites.calbench.puzzle import Item, Puzzle

SEARCH_WORK = 150_000
TIE_BREAK_WORK = 1_000_000


class Optimum:
    """For these of the puzzle's meetings, or for all. What is not proven is None."""

    def __init__(self, puzzle: Puzzle, meetings: Sequence[Item] | None = None) -> None:
        self._agents = puzzle.agents
        self._problem = problem_of(puzzle, puzzle.meetings if meetings is None else meetings)
        self._found: Slots | None = None
        self.is_proven = True
        try:
            self._found = self._cheapest() if self._problem.has_room else None
        except UnprovenError:
            self.is_proven = False
        self.cost = None if self._found is None else self._problem.cost_of(self._found)
        """Also None if the meetings cannot all be booked."""

    def _cheapest(self) -> Slots | None:
        with suppress(UnprovenError):
            return search.Search(self._problem, SEARCH_WORK).cheapest({})
        return solver.cheapest(self._problem)

    @cached_property
    def _fairest(self) -> Slots | None:
        if not self._found:
            return self._found
        with suppress(UnprovenError):
            return search.fairest(self._problem, self._found, TIE_BREAK_WORK)
        with suppress(UnprovenError):
            return solver.fairest(self._problem, self._found)
        return None

    @property
    def burdens(self) -> list[int] | None:
        if self._fairest is None:
            return None
        paid = self._problem.burdens(self._fairest)
        return [paid[agent] for agent in self._agents]

    @property
    def schedule(self) -> dict[str, int]:
        """The last slot of each meeting, the prior ones too."""
        slots = self._fairest or self._found or ()
        return {each.id: slot for each, slot in zip(self._problem.meetings, slots, strict=False)}


def optimum_of(puzzle: Puzzle, meetings: tuple[Item, ...] | None = None) -> Optimum:
    return _kept(puzzle, puzzle.meetings if meetings is None else meetings)


_kept = lru_cache(maxsize=256)(Optimum)


def lower_bound(puzzle: Puzzle) -> int:
    """Quick at any size, and exact where all the meetings overlap."""
    problem = problem_of(puzzle, puzzle.meetings)
    return problem.cost_of(search.Search(problem, work=10**12).relaxed({}) or ())
