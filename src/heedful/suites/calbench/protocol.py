"""The typed messages of the baselines. Each travels as the JSON text of an ordinary message."""

import msgspec
from msgspec import Struct

from heedful.files.codec import encode

BEST_SCORE = 11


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
