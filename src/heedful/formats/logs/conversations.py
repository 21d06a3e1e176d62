"""A logged conversation in one form, whichever program wrote it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from heedful.trace.calls import Call, Status, frozen
from heedful.trace.events import AGENT, Usage
from heedful.trace.phrases import clip
from heedful.trace.tools import Tool

Role = Literal["system", "user", "client", "assistant", "tool", "unread"]
"""`client`: text in the user's place that the user did not type. `unread`: something that may be a
call, and that was not understood. Its text describes it."""
NO_TOKENS = Usage(0, 0)
"""For a part of a reply whose tokens are counted with another part."""

DAMAGED, EMPTY, REPEATED = "damaged", "with no message or call", "repeated"
"""Why a record is left out."""
CallKey = tuple[str, str, Hashable]
"""A call's id, tool and arguments."""


class LogMessage(Struct, frozen=True, dict=True):
    """A message, or one call's result."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    answers: str = ""
    """For a result, the id of its call."""
    is_error: bool | None = None
    """None leaves it to be told from the text."""
    tool: str = ""
    """For a result, the name of its tool, where the log gives that."""
    status: Status | None = None
    exit_code: int | None = None
    usage: Usage | None = None
    time: float | None = None
    folder: str | None = None
    seat: str = AGENT
    is_unattended: bool = False
    """Its client was set never to ask the user."""

    @cached_property
    def key(self) -> Hashable:
        """The same each time that a request repeats it, even if a long result has been trimmed."""
        if self.calls:
            return self.call_keys
        return (self.role, self.answers, "" if is_long(self.answers) else self.text.strip())

    @cached_property
    def call_keys(self) -> tuple[CallKey, ...]:
        return tuple(map(call_key, self.calls))


class ToolRun(Struct, frozen=True):
    """A tool's own record of a call. The messages may hold that call too."""

    call: Call
    result: LogMessage


@dataclass
class LoggedConversation:
    name: str
    path: Path
    line: int | None = None
    trial: int = 0
    steps: list[LogMessage | ToolRun] = field(default_factory=list)
    model: str | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    passed: bool | None = None
    usage: Usage | None = None
    """Totals, where the replies do not add up to them."""
    client: str = ""
    """The coding agent that held it, if one did."""


def unread(what: str) -> LogMessage:
    return LogMessage("unread", clip(what, 120))


def sub_agent(name: object) -> str:
    """Its seat."""
    return clip(f"sub-agent {name or ''}".strip(), 60)


def call_key(call: Call) -> CallKey:
    return (call.id, call.tool, frozen(call.arguments))


def is_long(id: str) -> bool:
    """A short id may be a mere counter. A long one can still repeat, as in a cached reply."""
    return len(id) >= 12
