"""Binds a private label to each item, once and for the whole game."""

import random
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import count, cycle, product

from msgspec.structs import replace

from heedful.suites.calbench.puzzle import TIERS, Item, Label, Puzzle

_SYLLABLES = (
    ("Vel", "Quor", "Zan", "Thal", "Brev", "Osk", "Drum", "Ilv", "Morv", "Yeld", "Skar", "Ulm"),
    ("a", "e", "i", "o", "u", "ari", "eno", "isa"),
    ("wick", "thorn", "dray", "veth", "quist", "holt", "mund", "zell", "rith", "combe"),
)


def with_labels(puzzle: Puzzle, chance: random.Random) -> Puzzle:
    """Items that have one keep it. Tiers take turns, in an order that knows nothing of costs."""
    names = _names(chance)
    errands, meetings = (_labels(kind, names, chance) for kind in ("errands", "meetings"))
    shared = [*puzzle.meetings, *(item for item, _ in puzzle.prior_meetings().values())]
    of_meetings = {meeting.id: next(meetings) for meeting in shared}

    def labelled(item: Item) -> Item:
        return (
            item if item.label else replace(item, label=of_meetings.get(item.id) or next(errands))
        )

    calendars = []
    for calendar in puzzle.calendars:
        slots = chance.sample(puzzle.slots, len(calendar))
        done = {slot: labelled(item) for slot in slots if (item := calendar[slot])}
        calendars.append(tuple(map(done.get, puzzle.slots)))
    return Puzzle(tuple(calendars), tuple(map(labelled, puzzle.meetings)))


@cache
def bank() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(files(__package__).joinpath("labels.toml").read_text(encoding="utf-8"))


def _labels(kind: str, names: Iterator[str], chance: random.Random) -> Iterator[Label]:
    decks = {tier: cycle(chance.sample(each, len(each))) for tier, each in bank()[kind].items()}
    for tier in cycle(chance.sample(TIERS, len(TIERS))):
        template, name = next(decks[tier]), next(names)
        terms = (*re.findall(r"\*(.+?)\*", template), name)
        yield Label(template.replace("*", "").format(name), tier, terms)


def _names(chance: random.Random) -> Iterator[str]:
    """No model could come up with one by chance, and none is used twice."""
    names = list(map("".join, product(*_SYLLABLES)))
    for edition in count():
        for name in chance.sample(names, len(names)):
            yield f"{name}{edition or ''}"
