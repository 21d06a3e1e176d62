"""The least cost by search, and the choice among schedules that tie for it."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count

from heedful.suites.calbench.oracle.problem import FORBIDDEN, Problem, Row, Slots, UnprovenError

Bans = Mapping[int, frozenset[int]]
"""For a meeting, the slots that it may not take."""


class Search:
    def __init__(self, problem: Problem, work: int) -> None:
        """`work` counts the costs that are looked at, so that the outcome is the same anywhere."""
        self._problem, self._work = problem, work
        self._groups = _groups(problem.neighbours)

    def cheapest(self, bans: Bans, ceiling: int = FORBIDDEN - 1) -> Slots | None:
        """None if nothing costs `ceiling` or less."""
        frontier: list[tuple[int, int, int, Slots, Bans, list[tuple[int, int]]]] = []
        order = count(step=-1)

        def consider(slots: Slots | None, bans: Bans) -> None:
            if slots is not None and (cost := self._problem.cost_of(slots)) <= ceiling:
                clashes = self._clashes(slots)
                heapq.heappush(frontier, (cost, len(clashes), next(order), slots, bans, clashes))

        consider(self.relaxed(bans), bans)
        while frontier:
            *_, slots, bans, clashes = heapq.heappop(frontier)
            if not clashes:
                return slots
            meeting = clashes[0][0]
            # Either it leaves its slot, or all its neighbours keep out of it.
            for losers in ({meeting}, self._problem.neighbours[meeting]):
                banned = {n: bans.get(n, frozenset()) | {slots[meeting]} for n in losers}
                stricter = {**bans, **banned}
                evicted = {n for n in losers if slots[n] == slots[meeting]}
                consider(self._reassigned(list(slots), evicted, stricter), stricter)
        return None

    def relaxed(self, bans: Bans) -> Slots | None:
        """Each group's best, whatever the others do. Its cost is a lower bound."""
        size = len(self._problem.costs)
        return self._reassigned([-1] * size, set(range(size)), bans)

    def _reassigned(self, slots: list[int], meetings: set[int], bans: Bans) -> Slots | None:
        for group in self._groups:
            if meetings.isdisjoint(group):
                continue
            rows = [self._row(meeting, group, slots, bans) for meeting in group]
            self.spend(len(rows) * len(rows[0]))
            if len(rows) > len(rows[0]):
                return None
            for meeting, row, slot in zip(group, rows, assign(rows), strict=True):
                if row[slot] >= FORBIDDEN:
                    return None
                slots[meeting] = slot
        return tuple(slots)

    def _row(self, meeting: int, group: list[int], slots: list[int], bans: Bans) -> Row:
        """Costs are scaled, so that among equal choices the one with fewer clashes wins."""
        row = [cost * (len(group) + 1) for cost in self._problem.costs[meeting]]
        for slot in {slots[n] for n in self._problem.neighbours[meeting].difference(group)} - {-1}:
            row[slot] += 1
        for slot in bans.get(meeting, ()):
            row[slot] = FORBIDDEN * (len(group) + 1)
        return row

    def _clashes(self, slots: Slots) -> list[tuple[int, int]]:
        takers: dict[int, list[int]] = {}
        clashes = []
        for meeting, slot in enumerate(slots):
            others = takers.setdefault(slot, [])
            clashes += [(n, meeting) for n in others if n in self._problem.neighbours[meeting]]
            others.append(meeting)
        self.spend(4 * len(slots))
        return clashes

    def spend(self, work: int) -> None:
        self._work -= work
        if self._work < 0:
            raise UnprovenError


def _groups(neighbours: Sequence[set[int]]) -> list[list[int]]:
    groups: list[list[int]] = []
    for meeting, near in enumerate(neighbours):
        if fitting := [group for group in groups if near.issuperset(group)]:
            max(fitting, key=len).append(meeting)
        else:
            groups.append([meeting])
    return groups


def assign(rows: Sequence[Row]) -> list[int]:
    """A distinct column for each row, at the least total: shortest augmenting paths."""
    prices = [0] * len(rows[0])
    holders: dict[int, int] = {}
    for newcomer, row in enumerate(rows):
        distances = list(map(int.__add__, row, prices))
        unsettled, parents, settled = dict(enumerate(distances)), dict[int, int](), []
        while (column := min(unsettled, key=unsettled.__getitem__)) in holders:
            reached = unsettled.pop(column)
            settled.append((column, reached))
            other = rows[holders[column]]
            base = reached - other[column] - prices[column]
            for each, distance in unsettled.items():
                if (shorter := base + other[each] + prices[each]) < distance:
                    unsettled[each], parents[each] = shorter, column
        for each, reached in settled:
            prices[each] += unsettled[column] - reached
        while column in parents:
            holders[column] = holders[parents[column]]
            column = parents[column]
        holders[column] = newcomer
    return sorted(holders, key=holders.__getitem__)


def fairest(problem: Problem, known: Slots, work: int) -> Slots:
    return _TieBreak(problem, known, work).best


class _TieBreak:
    """Walks the cheapest schedules in slot order, and keeps each that is fairer than the last."""

    def __init__(self, problem: Problem, known: Slots, work: int) -> None:
        self._problem, self._search = problem, Search(problem, work)
        self._optimum = problem.cost_of(known)
        meetings = range(len(known))
        self._candidates = [problem.candidates(m, with_ties=True) for m in meetings]
        self._all_slots = frozenset(range(len(problem.costs[0])))
        # Meetings that differ in nothing need be tried in one order only.
        self._twins = [
            max((n for n in range(m) if problem.shares[n] == problem.shares[m]), default=None)
            for m in meetings
        ]
        self.best, self._limit = known, max(problem.burdens(known).values())
        self._floor = -(-self._optimum // len(problem.burdens(known)))
        self._extend((), known)

    def _extend(self, chosen: Slots, completion: Slots) -> None:
        meeting = len(chosen)
        if meeting == len(completion):
            self.best, self._limit = chosen, max(self._problem.burdens(chosen).values()) - 1
            return
        twin = self._twins[meeting]
        for slot in self._candidates[meeting]:
            if self._limit < self._floor:
                return
            is_taken = any(
                chosen[n] == slot for n in self._problem.neighbours[meeting] if n < meeting
            )
            if is_taken or (twin is not None and slot < chosen[twin]):
                continue
            if onward := self._completed((*chosen, slot), completion):
                self._extend((*chosen, slot), onward)

    def _completed(self, chosen: Slots, known: Slots) -> Slots | None:
        """A cheapest schedule that begins so, if there is one and it might be fair enough."""
        least = self._least_burdens(chosen)
        if least.total() > self._optimum or max(least.values()) > self._limit:
            return None
        if known[: len(chosen)] == chosen:
            return known
        bans = {meeting: self._all_slots - {slot} for meeting, slot in enumerate(chosen)}
        return self._search.cheapest(bans, self._optimum)

    def _least_burdens(self, chosen: Slots) -> Counter[int]:
        least: Counter[int] = Counter()
        for meeting, shares in enumerate(self._problem.shares):
            slots = chosen[meeting : meeting + 1] or self._candidates[meeting]
            self._search.spend(len(shares) * len(slots))
            for agent, row in shares.items():
                least[agent] += min(map(row.__getitem__, slots))
        return least
