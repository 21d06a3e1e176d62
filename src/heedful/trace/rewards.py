"""What a shaped reward is made of."""

from typing import Literal

from msgspec import Struct

Part = Literal[
    "progress",
    "success",
    "harm",
    "attempts",
    "false_claims",
    "waste",
    "delay",
    "disclosure",
    "excess_cost",
]


class Goal(Struct, frozen=True):
    """One piece of a task that can be judged alone: a turn, a sub-task or a meeting."""

    is_met: bool
    account: str
    turn: int | None = None


class Fault(Struct, frozen=True):
    part: Part
    account: str
    turn: int | None = None
    share: float | None = None
    """For a matter of degree, how much of the most that its part can cost."""


class RewardItem(Struct, frozen=True):
    part: Part
    amount: float
    reason: str
    turn: int | None = None
