"""A script that reads the answer: it plays the oracle's schedule, to show that it can be played."""

from collections.abc import Mapping, Sequence

from heedful.suites.calbench.actions import EVERYONE
from heedful.suites.calbench.puzzle import Puzzle
from heedful.suites.calbench.scripted.seat import Outgoing, Seat
from heedful.suites.calbench.views import Letter


class Hindsight(Seat):
    def __init__(self, agent: int, puzzle: Puzzle, schedule: Mapping[str, int]) -> None:
        super().__init__(agent)
        self._schedule = schedule
        self.reserved = {schedule[name] for name in puzzle.items_of(agent) if name in schedule}
        self._must_gather = (
            bool(puzzle.prior_meetings()) and agent == puzzle.meetings[0].attendees[0]
        )

    def talk(self, inbox: Sequence[Letter]) -> Outgoing:
        """Prior meetings move in the first round, for which their attendees must be called in."""
        self.slot = self._schedule.get(self.meeting.item)
        self.shifts = {
            name: slot
            for name, slot in self._schedule.items()
            if (entry := self.own(name)) and entry.slot != slot
        }
        if self._must_gather:
            self._must_gather = False
            yield EVERYONE, "Please make your moves."
