"""Which reference call, if any, accounts for each of the agent's calls.

Each reference call accounts for at most one. Pairs are made from the surest likeness down to the
loosest, and at each likeness within a turn before across turns.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from heedful.trace.calls import Call, Outcome
from heedful.trace.codec import parse
from heedful.trace.tools import Effect, Tool


@dataclass(slots=True, eq=False)
class Action:
    """A call that ran."""

    event: int
    turn: int
    seat: str
    call: Call
    outcome: Outcome
    tool: Tool | None
    signature: Hashable
    asked_in: int = 0
    """For a reference call, the turn in which the user first asked for it."""
    partner: "Action | None" = None
    """Its pair on the other side: the reference's call for the agent's, and the reverse."""

    @property
    def effect(self) -> Effect | None:
        return self.tool.effect if self.tool else None

    @property
    def scope(self) -> str | None:
        return self.tool.scope if self.tool else None

    @property
    def took_effect(self) -> bool:
        return self.outcome.took_effect(self.effect)

    @property
    def is_a_read(self) -> bool:
        return self.effect is not None and self.effect.kind == "read"

    @property
    def targets(self) -> tuple[str | None, ...]:
        """What it aimed at."""
        values = map(self.call.arguments.get, self.effect.targets if self.effect else ())
        return tuple(None if value in (None, "") else _as_name(value) for value in values)

    @property
    def argument_names(self) -> set[str]:
        """All that its arguments name, in the form of `targets`."""
        return set(map(_as_name, self.call.arguments.values()))


def _as_name(value: Any) -> str:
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
                waiting[key, within_turn and expected.turn].append(expected)
        if not waiting:
            return
        for action in unpaired:
            candidates = waiting.get((ours(action), within_turn and action.turn))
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

    def likeness(action: Action) -> Hashable | None:
        if not _is_a_write(action):
            return None
        earlier = [other for other in side if other.event < action.event and other.took_effect]
        return (action.call.tool, *(_origin(target, earlier) for target in action.targets))

    return likeness


def _is_a_write(action: Action) -> bool:
    return action.took_effect and not action.outcome.failed


def _origin(target: str | None, earlier: Sequence[Action]) -> Hashable:
    """The tool and output field that gave a target its name, or else the name itself."""
    for action in earlier:
        for name, value in _output_fields(action.outcome).items():
            if _as_name(value) == target and target not in action.argument_names:
                return (action.call.tool, name)
    return target


def _output_fields(outcome: Outcome) -> dict[str, Any]:
    try:
        fields = parse(outcome.output)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
