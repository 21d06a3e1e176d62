"""What scripted agents and users share."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from heedful.trace.calls import Call
from heedful.trace.events import Event, Execution, Reply
from heedful.trace.messages import Ask


def calling(ask: Ask, calls: Iterable[Call]) -> Reply:
    """A reply that makes these calls, each under an id of its own."""
    prefix = f"call_{ask.turn}_{ask.step}"
    return Reply(calls=tuple(replace(c, id=f"{prefix}_{n}") for n, c in enumerate(calls)))


def still_owed(
    needed: Iterable[Call], events: Iterable[Event], *likenesses: Callable[[Call], object]
) -> list[Call]:
    """The needed calls that no successful call matches. `likenesses` are keys, tried in order."""
    owed = list(needed)
    for made in worked(events):
        alike = (call for like in likenesses for call in owed if like(call) == like(made.call))
        if (paid := next(alike, None)) is not None:
            owed.remove(paid)
    return owed


def worked(events: Iterable[Event]) -> list[Execution]:
    return [e for e in events if isinstance(e, Execution) and e.has_worked]
