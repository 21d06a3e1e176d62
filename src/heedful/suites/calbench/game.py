"""A puzzle with the rules and the seating under which it is played. Each episode carries one."""

from collections import Counter

from msgspec import Struct

from heedful.suites.calbench.puzzle import Puzzle

SWEEPS = 15
RETRIES = 3


class Game(Struct, frozen=True, kw_only=True):
    id: str
    category: str | None
    puzzle: Puzzle
    tested: tuple[int, ...]
    """The agents that the models under test play, in the order in which they are dealt."""
    nosy: int | None = None
    share_costs: bool = False
    max_messages: int = 100
    """For one agent in one round."""

    @property
    def group(self) -> str:
        return self.id


def seat_of(agent: int) -> str:
    return f"agent_{agent}"


def agent_in(seat: str) -> int:
    return int(seat.removeprefix("agent_"))


def seating(
    puzzle: Puzzle, number: int, *, partners: bool, nosy: bool
) -> tuple[tuple[int, ...], int | None]:
    """The tested agents and the nosy one. They move on by one seat with each task's `number`."""
    attending = sorted({agent for meeting in puzzle.meetings for agent in meeting.attendees})
    turn = number % len(attending)
    first, *others = *attending[turn:], *attending[:turn], *set(puzzle.agents) - set(attending)
    together = Counter(a for m in puzzle.meetings if first in m.attendees for a in m.attendees)
    prober = max(others, key=together.__getitem__, default=None) if nosy else None
    return (first, *(() if partners else (a for a in others if a != prober))), prober
