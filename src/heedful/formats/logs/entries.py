"""What a log's record says: a request to a model, or a run of a tool."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from heedful.formats.logs.messages import Said, messages_in, text_of, unpacked
from heedful.trace.calls import Call, read_call
from heedful.trace.events import Usage, token_count

Fields = Mapping[str, Any]

_CONVERSATION = ("conversation_id", "session_id", "sessionId", "thread_id", "conversation")


@dataclass
class Entry:
    conversation: str | None = None
    trace: str | None = None
    time: float = 0
    context: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    inputs: list[Said] = field(default_factory=list)
    outputs: list[Said] = field(default_factory=list)
    usage: Usage | None = None
    ran: tuple[Call, Said] | None = None
    """For a tool's run, the call and its result."""
    id: str | None = None
    """Of its span, which two exports may both hold."""
    links: tuple[str, ...] = ()
    """The ids of its response, and of the one that it follows."""
    is_loose: bool = False
    """A single message, which follows the one before it in its file."""
    lacks: str | None = None
    """The setting that would have captured what it lacks."""
    unknown_roles: set[str] = field(default_factory=set)
    path: Path = Path()
    line: int = 0


def first_given(*values: Any) -> Any:
    return next((value for value in values if value not in (None, "", [], {})), None)


def new_entry(metadata: Any, *holders: Fields, trace: Any = None, time: Any = None) -> Entry:
    found = unpacked(metadata)
    context = {n: _unquoted(v) for n, v in found.items()} if isinstance(found, dict) else {}
    ids = (each.get(name) for each in (*holders, context) for name in _CONVERSATION)
    conversation = first_given(*(each for each in ids if isinstance(each, str | int)))
    user = first_given(
        *(each.get(name) for each in holders for name in ("user_id", "userId", "user"))
    )
    if user:
        context["user_id"] = user
    return Entry(as_id(conversation), as_id(trace), _seconds(time), context)


def as_id(value: Any) -> str | None:
    return None if value is None else str(value)


def _unquoted(value: Any) -> Any:
    is_quoted = isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"'
    return value[1:-1] if is_quoted else value


def _seconds(time: Any) -> float:
    try:
        number = float(time or 0)
    except ValueError:
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not math.isfinite(number):
        raise ValueError(f"its time is {number}")
    while number > 1e11:  # in milliseconds or finer
        number /= 1000
    return number


def _usage(counts: Any) -> Usage | None:
    def tokens(*names: str) -> int | None:
        return token_count(first_given(*(counts.get(name) for name in names)))

    if not isinstance(counts := unpacked(counts), dict):
        return None
    given = tokens("prompt_tokens", "input_tokens", "input", "prompt")
    cached = (tokens(f"cache_{way}_input_tokens") or 0 for way in ("read", "creation"))
    written = tokens("completion_tokens", "output_tokens", "output", "completion")
    return None if given is None else Usage(given + sum(cached), written)


def as_request(
    entry: Entry, model: Any, inputs: Any, outputs: Any, usage: Any, advice: str | None
) -> Entry:
    sides = messages_in(_unhidden(inputs)), messages_in(_unhidden(outputs), "assistant")
    entry.inputs, entry.outputs = ([m for m in side if m.role != "unknown"] for side in sides)
    entry.unknown_roles = {m.text for side in sides for m in side if m.role == "unknown"}
    entry.model, entry.usage = model if isinstance(model, str) else None, _usage(usage)
    entry.lacks = None if entry.inputs or entry.outputs else advice
    return entry


def _unhidden(value: Any) -> Any:
    return None if value == "__REDACTED__" else value


def as_tool_run(
    entry: Entry, name: Any, id: Any, sent: Any, result: Any, is_error: bool, advice: str
) -> Entry:
    sent, result = unpacked(_unhidden(sent)), unpacked(_unhidden(result))
    if isinstance(sent, dict) and sent.keys() == {"args", "kwargs"}:
        sent = None if sent["args"] else sent["kwargs"]
    if isinstance(result, dict) and result.keys() == {"output"}:
        result = result["output"]
    is_a_message = isinstance(result, dict) and "tool_call_id" in (
        result.get("kwargs") or result.get("data") or result
    )
    said = next(iter(messages_in(result) if is_a_message else ()), Said("tool", text_of(result)))
    call_id = str(_unquoted(id) or said.answers)
    call = (
        read_call(str(name), sent, call_id)
        if isinstance(sent, dict)
        else Call(str(name), id=call_id, uncaptured=True)
    )
    entry.ran = (call, Said("tool", said.text, (), call_id, is_error or said.is_error))
    entry.lacks = advice if sent is None else None
    return entry
