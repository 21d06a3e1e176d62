"""What an agent can do: the three tools, and their arguments once they have been read."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from heedful.files.codec import convert
from heedful.suites.calbench.puzzle import Item
from heedful.trace.calls import Call
from heedful.trace.phrases import clip
from heedful.trace.tools import Effect, Tool

SEND, MOVE, DECIDE = "send_message", "move", "decide"
ATTENDEES, EVERYONE = "attendees", "everyone"
_AGENT = re.compile(r"(?:agent[ _]?)?([0-9]{1,4})")


class RefusalError(Exception):
    """Why an action cannot be taken, in words for the agent."""


class Move(Struct, frozen=True):
    item: str
    from_slot: int
    to_slot: int


class Action(Struct, frozen=True, kw_only=True):
    """The referee adds `agent` and `round` to each call, over any that the model wrote."""

    agent: int
    round: int


class Send(Action, frozen=True, kw_only=True):
    to: str | int
    text: str

    def recipients(self, meeting: Item, agents: range) -> list[int]:
        to = str(self.to).strip().casefold()
        groups = {ATTENDEES: meeting.attendees, EVERYONE: agents}
        found = _AGENT.fullmatch(to)
        named = [int(found[1])] if found else groups.get(to, ())
        if not (others := sorted(each for each in named if each in agents and each != self.agent)):
            choices = f'another agent\'s number, "{ATTENDEES}" or "{EVERYONE}"'
            raise RefusalError(f"`to` must be {choices}, not {clip(repr(self.to), 40)}")
        return others


class Batch(Action, frozen=True, kw_only=True):
    moves: tuple[Move, ...] | None = None


class Decision(Batch, frozen=True, kw_only=True):
    meeting: str | int
    slot: int


def read_action(call: Call) -> Send | Batch:
    kinds: dict[str, type[Send | Batch]] = {SEND: Send, MOVE: Batch, DECIDE: Decision}
    if call.tool not in kinds:
        raise RefusalError(f"there is no tool {clip(call.tool, 60)}")
    try:
        return convert(call.arguments, kinds[call.tool], strict=False)
    except msgspec.ValidationError as error:
        raise RefusalError(f"its arguments are wrong: {clip(str(error))}") from None


def _object(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


_SLOT = {"type": "integer"}
_MOVES = {
    "type": "array",
    "description": "Moves on your own calendar. They happen at once, so two items may swap.",
    "items": _object(
        ["item", "from_slot", "to_slot"], item={"type": "string"}, from_slot=_SLOT, to_slot=_SLOT
    ),
}
_TO = f'An agent\'s number, "{ATTENDEES}" for those of this meeting, or "{EVERYONE}".'
TOOLS = {
    SEND: Tool(
        SEND,
        "In the talk phase, sends a message.",
        _object(["to", "text"], to={"type": "string", "description": _TO}, text={"type": "string"}),
        Effect("write", idempotent=True),
    ),
    MOVE: Tool(
        MOVE,
        "In the move phase, moves items as a favour for a meeting that you do not attend.",
        _object(["moves"], moves=_MOVES),
        Effect("write", idempotent=True),
    ),
    DECIDE: Tool(
        DECIDE,
        "In the decide phase, books the meeting in a slot, with the moves that make room for it.",
        _object(["meeting", "slot"], meeting={"type": "string"}, slot=_SLOT, moves=_MOVES),
        Effect("write", idempotent=True),
    ),
}
