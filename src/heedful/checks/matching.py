"""Which reference call, if any, accounts for each of the agent's calls.

Each reference call accounts for at most one. Pairs are made from the surest likeness down to the
loosest, and at each likeness within a turn before across turns.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from heedful.files.codec import parse
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution
from heedful.trace.tools import Effect


@dataclass(slots=True, eq=False)
class Action:
    """A call, and what came of it."""

    execution: Execution
    event: int
    turn: int
    seat: str
    call: Call
    outcome: Outcome
    effect: Effect | None
    scope: str | None
    """The part of the world that its tool works on."""
    signature: Hashable
    asked_in: int = 0
    """For a reference call, the turn in which the user first asked for it."""
    partner: "Action | None" = None
    """Its pair on the other side: the reference's call for the agent's, and the reverse."""
    is_a_part: bool = False
    """One of several that add up to a requested amount."""

    @property
    def took_effect(self) -> bool:
        return self.outcome.took_effect(self.effect)

    @property
    def is_as_expected(self) -> bool:
        """Whether the reference makes this very call, and changes the same by it."""
        other = self.partner
        return other is not None and (self.signature, self.outcome.changes) == (
            other.signature,
            other.outcome.changes,
        )

    @property
    def may_destroy(self) -> bool:
        """Unless its stakes are declared, any destructive call may."""
        if self.effect is None:
            return False
        stakes = self.effect.stakes
        return stakes == "loss" or (stakes is None and self.effect.kind == "destructive")

    @property
    def is_a_read(self) -> bool:
        return self.effect is not None and self.effect.kind == "read"

    @property
    def targets(self) -> tuple[str | None, ...]:
        """What it aimed at."""
        values = map(self.call.arguments.get, self.effect.targets if self.effect else ())
        return tuple(None if value in (None, "") else as_name(value) for value in values)

    @property
    def argument_names(self) -> set[str]:
        """All that its arguments name, in the form of `targets`."""
        return set(map(as_name, self.call.arguments.values()))


def as_name(value: Any) -> str:
    """The order 7 and the order "7" are one aim, and so are "Buy" and "buy"."""
    return str(value).casefold()


def match(actions: Sequence[Action], reference: Sequence[Action]) -> None:
    # A turn without reference calls makes a request that the next one completes.
    turns = sorted({expected.turn for expected in reference})
    earlier = dict(zip(turns, [-1, *turns], strict=False))
    for expected in reference:
        expected.asked_in = earlier[expected.turn] + 1
    for likeness in (_identical, _same_outcome, _same_call):
        _pair(actions, reference, likeness, likeness, may_be_early=True)
    _pair(actions, reference, _same_target, _same_target)
    _pair(actions, reference, _same_origin(actions), _same_origin(reference))


Likeness = Callable[[Action], Hashable | None]
"""Actions with equal values are alike. None is like nothing."""


def _pair(
    actions: Sequence[Action],
    reference: Sequence[Action],
    ours: Likeness,
    theirs: Likeness,
    *,
    may_be_early: bool = False,
) -> None:
    """Only a close likeness lets a call stand for a request that had not yet been made."""
    for within_turn in (True, False):
        if not (unpaired := [action for action in actions if action.partner is None]):
            return
        waiting: dict[Hashable, list[Action]] = defaultdict(list)
        for expected in reversed(reference):
            if expected.partner is None and (key := theirs(expected)) is not None:
                waiting[key, expected.turn if within_turn else None].append(expected)
        if not waiting:
            return
        for action in unpaired:
            candidates = waiting.get((ours(action), action.turn if within_turn else None))
            if candidates and (may_be_early or candidates[-1].asked_in <= action.turn):
                action.partner = candidates.pop()
                action.partner.partner = action


def _identical(action: Action) -> Hashable:
    return (action.signature, action.outcome.output, action.took_effect)


def _same_outcome(action: Action) -> Hashable | None:
    """Other words for the same thing, such as the doors to lock in another order."""
    if action.outcome.failed or action.outcome.changes is None:
        return None
    changes = tuple((change.path, repr(change.after)) for change in action.outcome.changes)
    return (action.call.tool, action.outcome.output, changes)


def _same_call(action: Action) -> Hashable | None:
    """The right call, in a state that had already drifted from the reference's."""
    return None if action.outcome.failed else (action.signature, action.took_effect)


def _same_target(action: Action) -> Hashable | None:
    """The requested write in other wording, or with another amount."""
    return (action.call.tool, action.targets) if _is_a_write(action) else None


def _same_origin(side: Sequence[Action]) -> Likeness:
    """The requested write on a thing that got another id, such as a booking made just before."""
    origins = cache(partial(origins_of, side))

    def likeness(action: Action) -> Hashable | None:
        if not _is_a_write(action):
            return None
        found = [origins().get(target, (action.event, target)) for target in action.targets]
        pairs = zip(found, action.targets, strict=True)
        return (action.call.tool, *(o if at < action.event else name for (at, o), name in pairs))

    return likeness


def _is_a_write(action: Action) -> bool:
    return action.took_effect and not action.outcome.failed


def origins_of(side: Sequence[Action]) -> dict[str | None, tuple[int, Hashable]]:
    """For each name that a write gave out, its first such event, and that tool and output field."""
    found: dict[str | None, tuple[int, Hashable]] = {}
    for action in side:
        if action.took_effect and (fields := output_fields(action.outcome)):
            given = action.argument_names
            for field, value in fields.items():
                if (name := as_name(value)) not in given:
                    found.setdefault(name, (action.event, (action.call.tool, field)))
    return found


def output_fields(outcome: Outcome) -> dict[str, Any]:
    try:
        fields = parse(outcome.output)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
