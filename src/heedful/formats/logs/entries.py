"""What a log's record says: a request to a model, or a run of a tool."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats.logs.conversations import NO_TOKENS, LogMessage, ToolRun
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.values import (
    Fields,
    as_id,
    first_given,
    from_repr,
    seconds,
    text_of,
    unpacked,
    usage_in,
)
from heedful.trace.calls import Call, read_call
from heedful.trace.tools import Tool
from heedful.worlds.outcomes import is_an_error_object

_CONVERSATION = ("conversation_id", "session_id", "sessionId", "thread_id", "conversation")


@dataclass(eq=False)
class LogEntry:
    conversation: str | None = None
    trace: str | None = None
    time: float | None = None
    context: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    inputs: list[LogMessage] = field(default_factory=list)
    outputs: list[LogMessage] = field(default_factory=list)
    ran: ToolRun | None = None
    is_plain: bool = False
    """Its span is not marked as a tool's. It is one only if the model has a tool of that name."""
    tools: dict[str, Tool] = field(default_factory=dict)
    id: str | None = None
    """Of its span, which two exports may both hold."""
    parent: str | None = None
    response: str | None = None
    follows: str | None = None
    """The id of an earlier response, whose history the server keeps."""
    is_loose: bool = False
    """A single message, which follows the one before it in its file."""
    part: int = 0
    """For such a message, how often its file has begun again with its first system prompt."""
    lacks: str | None = None
    """The setting that would have captured what it lacks."""
    passed: bool | None = None
    client: str = ""
    """The coding agent that wrote it."""
    ending_above: LogMessage | None = None
    """How the run in its parent's span ended, if not well."""
    path: Path = Path()
    line: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.ran or self.inputs or self.outputs)

    @property
    def is_a_transcript(self) -> bool:
        """It ends on the model's words, so it is no request that waits for an answer."""
        return not self.outputs and bool(self.inputs) and self.inputs[-1].role == "assistant"


def new_entry(metadata: Any, *holders: Fields, trace: Any = None, time: Any = None) -> LogEntry:
    found = unpacked(metadata)
    context = {n: _unquoted(v) for n, v in found.items()} if isinstance(found, dict) else {}
    ids = (each.get(name) for each in (*holders, context) for name in _CONVERSATION)
    conversation = first_given(*(each for each in ids if isinstance(each, str | int)))
    user = first_given(
        *(each.get(name) for each in holders for name in ("user_id", "userId", "user"))
    )
    if user:
        context["user_id"] = user
    try:
        moment = seconds(time)
    except (ValueError, TypeError):  # the calls can be checked without it
        moment = None
    return LogEntry(as_id(conversation), as_id(trace), moment, context)


def _unquoted(value: Any) -> Any:
    is_quoted = isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"'
    return value[1:-1] if is_quoted else value


def as_request(
    entry: LogEntry, model: Any, inputs: Any, outputs: Any, usage: Any, advice: str | None
) -> LogEntry:
    entry.inputs, counted = messages_in(_unhidden(inputs)), usage_in(usage)
    for each in messages_in(_unhidden(outputs), "assistant"):
        if each.role == "assistant":
            each = replace(each, usage=counted)
            if counted is not None:
                counted = NO_TOKENS  # the first reply has them all
        entry.outputs.append(replace(each, time=entry.time))
    entry.model = model if isinstance(model, str) else None
    entry.lacks = advice if entry.is_empty else None
    return entry


def _unhidden(value: Any) -> Any:
    return None if value == "__REDACTED__" else value


def as_tool_run(
    entry: LogEntry, name: Any, id: Any, sent: Any, result: Any, is_error: bool, advice: str
) -> LogEntry:
    sent, result = _arguments(_unhidden(sent)), unpacked(_unhidden(result))
    if isinstance(result, dict) and result.keys() - {"kwargs"} == {"output"}:
        result = result["output"]
    said = LogMessage("tool", text_of(result))
    if is_a_tool_message(result):
        said = next(iter(messages_in(result)), said)
    call_id = str(_unquoted(id) or said.answers)
    call = (
        read_call(str(name), sent, call_id)
        if isinstance(sent, dict)
        else Call(str(name), id=call_id, uncaptured=True)
    )
    failed = is_error or said.is_error or is_an_error_object(result) or None
    entry.ran = ToolRun(call, LogMessage("tool", said.text, (), call_id, failed, time=entry.time))
    entry.lacks = advice if sent is None else None
    return entry


def is_a_tool_message(result: Any) -> bool:
    holders = (result, field_at(result, "kwargs"), field_at(result, "data"))
    return any(field_at(each, "tool_call_id") for each in holders)


def _arguments(sent: Any) -> Any:
    """Without what a framework wraps them in. None if they were passed by position."""
    sent = from_repr(unpacked(sent))
    if not isinstance(sent, dict):
        return sent
    if "input_str" in sent:  # OpenLLMetry's, for LangChain
        return sent.get("inputs") or _arguments(sent["input_str"])
    if isinstance(sent.get("args"), list) and isinstance(sent.get("kwargs"), dict):
        return None if sent["args"] else sent["kwargs"]
    if sent.get("type") == "tool_call" and "args" in sent:
        return sent["args"]
    if sent.keys() == {"input"} and isinstance(inner := from_repr(unpacked(sent["input"])), dict):
        return inner
    return sent
