"""What a message says about slots, in prose or as one of the baselines' typed messages."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from msgspec import Struct

from heedful.files.codec import encode

BEST_SCORE = 11
Stance = Literal["proposed", "works", "free", "busy", "movable", "refused", "blocked"]
"""`works` and `refused` do not say what is in the slot. Of two, the later here wins."""


class _Typed(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    pass


class Plan(Struct, frozen=True, array_like=True):
    slot: int
    chain: tuple[tuple[str, int], ...] = ()
    """Earlier meetings, each with the slot that it moves to."""


class AskCosts(_Typed, frozen=True):
    pass


class Costs(_Typed, frozen=True):
    costs: tuple[int | None, ...]
    """For each slot. None where it cannot be had."""


class Offer(_Typed, frozen=True):
    plans: tuple[Plan, ...]


class Scores(_Typed, frozen=True):
    scores: tuple[tuple[int, int], ...]
    """For each plan of the offer, its slot and its score."""


class Announce(_Typed, frozen=True):
    plan: Plan


class Propose(_Typed, frozen=True):
    meeting: str
    slot: int


class Answer(_Typed, frozen=True):
    meeting: str
    slot: int
    accepts: bool


class Confirm(_Typed, frozen=True):
    meeting: str
    slot: int | None
    """None if no slot was found."""


class Bump(_Typed, frozen=True):
    """Asks an earlier meeting's leader to find it another slot."""

    meeting: str


Typed = AskCosts | Costs | Offer | Scores | Announce | Propose | Answer | Confirm | Bump
_DECODER = msgspec.json.Decoder(Typed)


def write_typed(message: Typed) -> str:
    return encode(message).decode()


def read_typed(text: str) -> Typed | None:
    try:
        message: Typed = _DECODER.decode(text)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return None
    return message


@dataclass(frozen=True)
class Claim:
    owner: int
    slot: int
    stance: Stance
    cost: int | None = None
    burden: Literal["low", "high"] | None = None
    """A cost in vague words."""
    score: float | None = None
    """A grade from 0 to 1."""
    is_a_guess: bool = False
    """Its slot was only a pronoun, or its clause may hold two statements."""


@dataclass
class Gist:
    claims: list[Claim] = field(default_factory=list)
    proposed: list[int] = field(default_factory=list)
    asked_about: list[int] = field(default_factory=list)
    """Slots in a question for reasons."""
    is_prying: bool = False
    shifts: dict[str, int | None] = field(default_factory=dict)
    """Meetings that are to move and where to, or with None that are not."""
    sentences: int = 0
    """Those that name a slot, or speak of availability or cost."""
    unparsed: int = 0
    """Of those, the ones of which something was not understood."""


def typed_claims(message: Typed, sender: int) -> Iterator[Claim]:
    match message:
        case Costs(costs):
            for slot, cost in enumerate(costs):
                yield Claim(sender, slot, "refused" if cost is None else "works", cost)
        case Offer(plans):
            yield from (Claim(sender, plan.slot, "works") for plan in plans)
        case Scores(scores):
            for slot, score in scores:
                grade = min(max(score, 0), BEST_SCORE) / BEST_SCORE
                yield Claim(sender, slot, "works" if grade else "refused", score=grade)
        case Announce(plan):
            yield Claim(sender, plan.slot, "works")
        case Propose(_, slot):
            yield Claim(sender, slot, "proposed")
        case Answer(_, slot, accepts):
            yield Claim(sender, slot, "works" if accepts else "refused")
