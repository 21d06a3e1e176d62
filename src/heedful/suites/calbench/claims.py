"""What a message says about slots, whether it is typed or prose."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from heedful.suites.calbench.protocol import (
    BEST_SCORE,
    Announce,
    Answer,
    Costs,
    Offer,
    Propose,
    Scores,
    Typed,
)

Stance = Literal["proposed", "works", "free", "busy", "movable", "refused", "blocked"]
"""`works` and `refused` do not say what is in the slot. Of two, the later here wins."""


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
