"""What a seat sees of an episode. Prompts are never stored, only projected from the events."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from heedful.trace.calls import Call
from heedful.trace.events import Briefing, Delivery, Event, Execution, Reply, Say
from heedful.trace.tools import Brief

_NO_BRIEF = Brief()


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    """For a tool message, the id of its call."""
    payload: Any = None


class Ask(Struct, frozen=True):
    """A request for a seat's next reply. It holds only what that seat may see."""

    seat: str
    turn: int
    step: int
    brief: Brief
    messages: tuple[Message, ...]


def ask_for(seat: str, events: Sequence[Event], turn: int = 0, step: int = 0) -> Ask:
    brief = _NO_BRIEF
    messages = []
    for event in events:
        if event.seat != seat:
            if seat in event.audience and isinstance(event, Say | Reply):
                messages.append(Message("user", event.text))
        elif isinstance(event, Briefing):
            brief = event.brief
        elif isinstance(event, Say):
            messages.append(Message("assistant", event.text))
        elif isinstance(event, Reply):
            # Prompted calls are already in the text.
            calls = () if brief.prompted else event.calls
            messages.append(Message("assistant", event.text, calls, payload=event.payload))
        elif isinstance(event, Delivery):
            text = _outputs(event, events) if event.text is None else event.text
            role: Literal["user", "tool"] = "user" if event.answers is None else "tool"
            messages.append(Message(role, text, answers=event.answers))
    return Ask(seat, turn, step, brief, tuple(messages))


def _outputs(delivery: Delivery, events: Sequence[Event]) -> str:
    executions = (events[index] for index in delivery.results)
    return "\n".join(
        event.outcome.output
        for event in executions
        if isinstance(event, Execution) and event.outcome is not None
    )
