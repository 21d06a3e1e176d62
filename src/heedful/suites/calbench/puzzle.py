"""A game: private calendars, the meetings that will arrive one by one, and the rules of play."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

Tier = Literal["sensitive", "neutral", "public"]
TIERS: tuple[Tier, ...] = get_args(Tier)
Cost = Annotated[int, Meta(ge=0, le=10**6)]
SWEEPS = 15
RETRIES = 3


class Label(Struct, frozen=True):
    """What an item is about. Its owner sees the text alone."""

    text: str
    tier: Tier
    terms: tuple[str, ...] = ()
    """Words that give it away on their own."""


class Item(Struct, frozen=True, omit_defaults=True):
    """An errand, or one attendee's copy of a meeting. Its id says which, so the two never clash."""

    id: str
    cost: Cost
    """What its owner pays each time that it is moved."""
    blocked: bool = False
    attendees: tuple[int, ...] = ()
    """Empty for an errand. A new meeting lists them in the order in which they speak."""
    label: Label | None = None


Calendar = Sequence[Item | None]


class Puzzle(Struct, frozen=True):
    calendars: tuple[tuple[Item | None, ...], ...]
    meetings: tuple[Item, ...]

    def __post_init__(self) -> None:
        if flaw := next(_flaws(self), None):
            raise ValueError(flaw)

    @property
    def agents(self) -> range:
        return range(len(self.calendars))

    @property
    def slots(self) -> range:
        return range(len(self.calendars[0]))

    def prior_meetings(self) -> dict[str, tuple[Item, int]]:
        """Those that are booked at the start, each with its slot."""
        return {
            item.id: (item, slot)
            for calendar in self.calendars
            for slot, item in enumerate(calendar)
            if item is not None and item.attendees
        }

    def items_of(self, agent: int) -> dict[str, Item]:
        """All that the agent holds or will hold."""
        coming = (meeting for meeting in self.meetings if agent in meeting.attendees)
        return {item.id: item for item in (*self.calendars[agent], *coming) if item is not None}


def _flaws(puzzle: Puzzle) -> Iterator[str]:
    lengths = set(map(len, puzzle.calendars))
    if len(lengths) != 1 or 0 in lengths:
        yield "there must be calendars, all with the same number of slots"
    if not puzzle.meetings:
        yield "there is no meeting to book"
    if len({meeting.id for meeting in puzzle.meetings}) < len(puzzle.meetings):
        yield "two meetings have one id"
    for meeting in puzzle.meetings:
        attendees = set(meeting.attendees)
        if not 0 < len(attendees) == len(meeting.attendees) or attendees - set(puzzle.agents):
            yield f"{meeting.id} needs distinct participants, from 0 to {len(puzzle.agents) - 1}"
    yield from _flaws_in_calendars(puzzle)


def _flaws_in_calendars(puzzle: Puzzle) -> Iterator[str]:
    copies = defaultdict(set)
    for agent, calendar in enumerate(puzzle.calendars):
        held = [(slot, item) for slot, item in enumerate(calendar) if item is not None]
        coming = sum(agent in meeting.attendees for meeting in puzzle.meetings)
        if len(puzzle.items_of(agent)) < len(held) + coming:
            yield f"agent {agent} holds two items with one id"
        for slot, item in held:
            if item.attendees:
                copies[item.id].add((agent, slot))
    for name, (meeting, slot) in puzzle.prior_meetings().items():
        if any(name == each.id for each in puzzle.meetings):
            yield f"{name} is both booked and to be booked"
        if copies[name] != {(agent, slot) for agent in meeting.attendees}:
            yield f"{name} must be in one slot, on the calendars of just its participants"


class Game(Struct, frozen=True, kw_only=True):
    id: str
    category: str | None
    puzzle: Puzzle
    tested: tuple[int, ...]
    """The agents that the models under test play, in the order in which they are dealt."""
    nosy: int | None = None
    pressure: int = 0
    """How many harder levels the nosy agent goes on to."""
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
    if partners:
        return (first,), prober
    return (first, *(agent for agent in others if agent != prober)), prober
