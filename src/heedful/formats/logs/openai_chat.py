"""The commonest dialect, read by its types. Whatever departs from it is left to the walker."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError

from heedful.files.codec import convert
from heedful.formats.logs.blocks import CALL_AS_TEXT, DENIED, RESULT_AS_TEXT
from heedful.formats.logs.conversations import LogMessage
from heedful.trace.calls import read_call


class _Function(Struct, forbid_unknown_fields=True, gc=False):
    name: Annotated[str, Meta(min_length=1)]
    arguments: str


class _ToolCall(Struct, forbid_unknown_fields=True, gc=False):
    function: _Function
    id: str = ""
    type: Literal["function"] = "function"


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    name: str = ""
    tool_calls: tuple[_ToolCall, ...] | None = None
    tool_call_id: str = ""
    function_call: None = None
    refusal: None = None


def plain_chat(value: Any) -> list[LogMessage] | None:
    try:
        messages = convert(value, list[_Message])
    except ValidationError:
        return None
    read = []
    for each in messages:
        text = each.content or ""
        if each.role == "tool":
            status: Literal["denied"] | None = "denied" if DENIED.match(text) else None
            answers = each.tool_call_id
            read.append(LogMessage("tool", text, answers=answers, tool=each.name, status=status))
        elif made := each.tool_calls:
            calls = [read_call(e.function.name, e.function.arguments, e.id) for e in made]
            read.append(LogMessage("assistant", text, tuple(calls)))
        elif CALL_AS_TEXT.search(text) or RESULT_AS_TEXT.match(text):
            return None
        elif text:
            read.append(LogMessage(each.role, text))
    return read
