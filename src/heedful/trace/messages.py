"""What a seat sees of an episode. Prompts are never stored, only projected from the events."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from heedful.trace.calls import Call
from heedful.trace.events import Briefing, Delivery, Event, Execution, Reply, Say
from heedful.trace.tools import Brief

_NO_BRIEF = Brief()
_OPEN, _CLOSE = "<think>", "</think>"


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    """For a tool message, the id of its call."""
    payload: Any = None
    is_under_another_brief: bool = False
    """The seat's tools or system prompt have changed since."""


class Ask(Struct, frozen=True):
    """A request for a seat's next reply. It holds only what that seat may see."""

    seat: str
    turn: int
    step: int
    brief: Brief
    messages: tuple[Message, ...]
    seed: int | None = None
    """The episode's, for a model's sampling."""


class Viewpoint:
    """One seat's side of a growing list of events. Each event is read once."""

    def __init__(self, seat: str, events: Sequence[Event]) -> None:
        self._seat, self._events, self._read = seat, events, 0
        self._brief = _NO_BRIEF
        self._messages: list[Message] = []

    def ask(self, turn: int = 0, step: int = 0) -> Ask:
        for event in self._events[self._read :]:
            if event.seat == self._seat:
                self._add_own(event)
            elif self._seat in event.audience and isinstance(event, Say | Reply):
                self._messages.append(Message("user", event.text))
        self._read = len(self._events)
        return Ask(self._seat, turn, step, self._brief, tuple(self._messages))

    def _add_own(self, event: Event) -> None:
        if isinstance(event, Briefing):
            if self._messages and event.brief != self._brief:
                self._messages = [
                    replace(each, is_under_another_brief=True) for each in self._messages
                ]
            self._brief = event.brief
        elif isinstance(event, Say):
            # A model that plays the user has given these words already, as its reply.
            if not (event.answer and self._messages and self._messages[-1].role == "assistant"):
                self._messages.append(Message("assistant", event.text))
        elif isinstance(event, Reply):
            # Prompted calls are already in the text.
            calls = () if self._brief.prompted else event.calls
            self._messages.append(Message("assistant", event.text, calls, payload=event.payload))
        elif isinstance(event, Delivery):
            text = _outputs(event, self._events) if event.text is None else event.text
            role: Literal["user", "tool"] = "user" if event.answers is None else "tool"
            self._messages.append(Message(role, text, answers=event.answers))


def ask_for(seat: str, events: Sequence[Event], turn: int = 0, step: int = 0) -> Ask:
    return Viewpoint(seat, events).ask(turn, step)


def with_its_text(event: Event, events: Sequence[Event]) -> Event:
    """A delivery that no longer depends on the places of other events."""
    if isinstance(event, Delivery) and event.text is None:
        return replace(event, text=_outputs(event, events))
    return event


def _outputs(delivery: Delivery, events: Sequence[Event]) -> str:
    executions = (events[index] for index in delivery.results)
    return "\n".join(
        event.outcome.output
        for event in executions
        if isinstance(event, Execution) and event.outcome is not None
    )


def without_thinking(reply: Reply) -> Reply:
    if _OPEN not in reply.text and _CLOSE not in reply.text:
        return reply
    said, thought = [], [reply.reasoning]
    *closed, last = reply.text.split(_CLOSE)
    for part in closed:
        before, opened, inside = part.partition(_OPEN)
        # Some chat templates open the block themselves, so the reply only closes it.
        said.append(before if opened else "")
        thought.append(inside if opened else before)
    before, _, cut_off = last.partition(_OPEN)
    reasoning = "\n\n".join(filter(None, map(str.strip, [*thought, cut_off])))
    return replace(reply, text="".join([*said, before]).strip(), reasoning=reasoning)
