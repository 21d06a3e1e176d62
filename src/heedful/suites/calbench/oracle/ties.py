"""Of the cheapest schedules: the one whose greatest burden is least, and then the earliest."""

from collections import Counter

from heedful.suites.calbench.oracle.problem import Problem, Slots
from heedful.suites.calbench.oracle.search import Search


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
