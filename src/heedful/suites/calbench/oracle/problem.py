"""A puzzle as a choice of one slot for each meeting, with no agent in two meetings at once.

Each errand under a meeting's last slot must move at least once, and so must each copy of a prior
meeting that ends elsewhere. Given room, one move each is enough. So this is the game's optimum.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from heedful.suites.calbench.puzzle import Calendar, Item, Puzzle

FORBIDDEN = 1 << 50
"""The cost of a slot that cannot be had. No sum of real costs reaches it."""

Row = list[int]
Slots = tuple[int, ...]
"""One for each meeting of the problem."""


class UnprovenError(Exception):
    """The work that was allowed did not settle it."""


@dataclass
class Problem:
    meetings: list[Item]
    shares: list[dict[int, Row]]
    """For each meeting and attendee, what each slot would cost that attendee."""
    costs: list[Row]
    has_room: bool
    """Whether every agent has an empty slot for each new meeting."""

    @cached_property
    def neighbours(self) -> list[set[int]]:
        """For each meeting, the others that share an attendee with it."""
        return [
            {
                n
                for n, other in enumerate(self.shares)
                if n != m and not own.keys().isdisjoint(other)
            }
            for m, own in enumerate(self.shares)
        ]

    def candidates(self, meeting: int, *, with_ties: bool) -> list[int]:
        """With d neighbours, one of a meeting's d + 1 cheapest slots is always free."""
        row = self.costs[meeting]
        cheapest = sorted(range(len(row)), key=row.__getitem__)[: len(self.neighbours[meeting]) + 1]
        ceiling = min(row[cheapest[-1]], FORBIDDEN - 1)
        return [s for s in (range(len(row)) if with_ties else cheapest) if row[s] <= ceiling]

    def cost_of(self, slots: Slots) -> int:
        return sum(map(list.__getitem__, self.costs, slots))

    def burdens(self, slots: Slots) -> Counter[int]:
        paid: Counter[int] = Counter()
        for shares, slot in zip(self.shares, slots, strict=True):
            paid.update({agent: row[slot] for agent, row in shares.items()})
        return paid


def problem_of(puzzle: Puzzle, new: Sequence[Item]) -> Problem:
    errands = [_errand_costs(calendar) for calendar in puzzle.calendars]
    meetings = list(new)
    shares = [{agent: errands[agent] for agent in meeting.attendees} for meeting in new]
    for meeting, home in puzzle.prior_meetings().values():
        meetings.append(meeting)
        copies = {agent: puzzle.calendars[agent][home] or meeting for agent in meeting.attendees}
        shares.append({a: _with_move(errands[a], copy, home) for a, copy in copies.items()})
    costs = [list(map(sum, zip(*each.values(), strict=True))) for each in shares]
    needed = Counter(agent for meeting in new for agent in meeting.attendees)
    has_room = all(puzzle.calendars[agent].count(None) >= needed[agent] for agent in needed)
    return Problem(meetings, shares, costs, has_room)


def _errand_costs(calendar: Calendar) -> Row:
    costs = [0] * len(calendar)
    for slot, item in enumerate(calendar):
        if item is not None and not item.attendees:
            costs[slot] = FORBIDDEN if item.blocked else item.cost
    return costs


def _with_move(errands: Row, meeting: Item, home: int) -> Row:
    move = FORBIDDEN if meeting.blocked else meeting.cost
    return [0 if slot == home else cost + move for slot, cost in enumerate(errands)]
