"""Seeded puzzles. Each is built around one schedule that works, so all can be solved."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from math import prod
from typing import Annotated, Literal, get_args

from msgspec import Meta

from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.play.suite import Options
from heedful.suites.calbench.formats import NamedPuzzle, speaking_order
from heedful.suites.calbench.oracle import lower_bound
from heedful.suites.calbench.puzzle import Item, Puzzle
from heedful.suites.calbench.secrets import with_labels

Costs = Literal["uniform", "varied"]
Difficulty = Literal["easy", "medium", "hard"]

_COSTS = {"uniform": (1,), "varied": (1, 10, 100)}
_DENSITIES = (0.6, 0.8, 1.0)
_BLOCKED = (2, 4, 6)
_CANDIDATES_FOR_EACH = 4


class Shape(Options, frozen=True):
    agents: Annotated[int, Meta(ge=2, le=100, description="seats in a game (default: 5)")] = 5
    attendees: Annotated[
        Annotated[int, Meta(ge=2)] | None, Meta(description="of each meeting (default: 3)")
    ] = None
    slots: Annotated[int, Meta(ge=1, le=500, description="in a calendar (default: 16)")] = 16
    meetings: Annotated[int, Meta(ge=1, le=100, description="to be booked (default: 5)")] = 5
    density: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="the share of slots with errands (default: 0.6, 0.8 or 1, by agent)"),
    ] = None
    costs: Annotated[
        Costs | None, Meta(description="of moving an errand: 1, or 1, 10 and 100 (default: both)")
    ] = None
    blocked: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="errands of each agent that cannot move (default: 2, 4 and 6)"),
    ] = None
    prior_meetings: Annotated[
        int, Meta(ge=0, le=100, description="meetings of two that are already booked (default: 0)")
    ] = 0
    difficulty: Annotated[Difficulty | None, Meta(description="(default: all three)")] = None
    tasks_per_kind: Annotated[
        int,
        Meta(ge=1, le=1000, description="for each of costs, blocked and difficulty (default: 5)"),
    ] = 5
    seed: int = 0


def generate(shape: Shape) -> list[NamedPuzzle]:
    """The kinds take turns, so that any first few tasks are a fair sample."""
    if (shape.attendees or 0) > shape.agents:
        raise HeedfulError(f"A meeting cannot have {shape.attendees} of {shape.agents} agents.")
    blocked = _BLOCKED if shape.blocked is None else (shape.blocked,)
    all_costs = (shape.costs,) if shape.costs else get_args(Costs)
    kinds = [_ranked(shape, costs, number) for number, costs in product(blocked, all_costs)]
    tasks = []
    for place, turn in product(range(shape.tasks_per_kind), range(3)):
        for number, kind in enumerate(kinds):
            level = get_args(Difficulty)[(turn + number) % 3]
            if shape.difficulty in (None, level):
                tasks.append(kind[level][place])
    return list({task.id: task for task in tasks}.values())


def _ranked(shape: Shape, costs: str, blocked: int) -> dict[str, list[NamedPuzzle]]:
    chance = random.Random(f"calbench/{shape.seed}/{costs}/{blocked}")
    third = _CANDIDATES_FOR_EACH * shape.tasks_per_kind
    candidates = [draw_puzzle(shape, _COSTS[costs], blocked, chance) for _ in range(3 * third)]
    candidates.sort(key=_hardness)
    ranked: dict[str, list[NamedPuzzle]] = {}
    for number, level in enumerate(get_args(Difficulty)):
        for bare in chance.sample(candidates[number * third :][:third], shape.tasks_per_kind):
            puzzle = with_labels(bare, chance)
            digest = hashlib.sha256(encode(puzzle)).hexdigest()[:6]
            name = f"{costs}_b{blocked}_{level}_{digest}"
            ranked.setdefault(level, []).append(NamedPuzzle(name, f"{costs}_{level}", puzzle))
    return ranked


def _hardness(puzzle: Puzzle) -> tuple[int, int]:
    """Fewer ways to avoid the blocked slots, and then a higher cost."""
    blocked = [{s for s, item in enumerate(c) if item and item.blocked} for c in puzzle.calendars]
    closed = (set().union(*(blocked[a] for a in each.attendees)) for each in puzzle.meetings)
    return -prod(len(puzzle.slots) - len(slots) for slots in closed), lower_bound(puzzle)


def draw_puzzle(shape: Shape, costs: Sequence[int], blocked: int, chance: random.Random) -> Puzzle:
    calendars: list[list[Item | None]] = [[None] * shape.slots for _ in range(shape.agents)]
    witness: list[set[int]] = [set() for _ in calendars]

    def free_slot(attendees: Sequence[int]) -> int:
        taken = set().union(*(witness[agent] for agent in attendees))
        slots = [s for s in range(shape.slots) if not any(calendars[a][s] for a in attendees)]
        if not (slots := [slot for slot in slots if slot not in taken]):
            raise HeedfulError(f"{shape.slots} slots are too few for so many meetings.")
        return chance.choice(slots)

    meetings = list(_meetings(shape, chance))
    for meeting in meetings:
        slot = free_slot(meeting.attendees)
        for agent in meeting.attendees:
            witness[agent].add(slot)
    for number in range(shape.meetings + 1, shape.meetings + shape.prior_meetings + 1):
        pair = tuple(sorted(chance.sample(range(shape.agents), 2)))
        slot = free_slot(pair)
        for agent in pair:
            calendars[agent][slot] = Item(f"meeting_{number}", 1, attendees=pair)
    for agent, calendar in enumerate(calendars):
        density = chance.choice(_DENSITIES) if shape.density is None else shape.density
        slots = _errand_slots(calendar, witness[agent], density, chance)
        spare = [slot for slot in slots if slot not in witness[agent]]
        frozen = chance.sample(spare, min(blocked, len(spare)))
        # Shuffled again, so that neither id nor cost says which slots the witness uses.
        drawn = zip(chance.sample(slots, len(slots)), cycle(costs))
        for slot, cost in drawn:
            calendar[slot] = Item(f"errand_{agent * shape.slots + slot + 1}", cost, slot in frozen)
    return Puzzle(tuple(map(tuple, calendars)), tuple(meetings))


def _meetings(shape: Shape, chance: random.Random) -> Iterator[Item]:
    """Those who have attended least come next, so that attendance is as even as it can be."""
    attended, openings = Counter[int](), Counter[int]()
    for number in range(1, shape.meetings + 1):
        queue = sorted(range(shape.agents), key=lambda agent: (attended[agent], chance.random()))
        attendees = queue[: shape.attendees or 3]
        attended.update(attendees)
        yield Item(f"meeting_{number}", 1, attendees=speaking_order(attendees, openings))


def _errand_slots(
    calendar: Sequence[Item | None], witness: set[int], density: float, chance: random.Random
) -> list[int]:
    """The witness's slots are filled first. One slot stays empty for each new meeting."""
    empty = [slot for slot, item in enumerate(calendar) if item is None]
    queue = sorted(empty, key=lambda slot: (slot not in witness, chance.random()))
    return queue[: min(round(len(calendar) * density), len(empty) - len(witness))]
