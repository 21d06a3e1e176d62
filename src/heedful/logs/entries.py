"""What a log's record says: a request to a model, or a run of a tool."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from heedful.logs.messages import Said, messages_in, text_of, unpacked
from heedful.logs.spans import nested, spans_in
from heedful.trace.calls import Call, read_call
from heedful.trace.codec import field_at
from heedful.trace.events import Usage

Fields = Mapping[str, Any]

_CONVERSATION = ("conversation_id", "session_id", "sessionId", "thread_id", "conversation")
_OTEL = (
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
_OPENINFERENCE = "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and their kin"
_LANGFUSE = "capture_input=True, no mask, and the input and output fields in the export"
_LANGSMITH = "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"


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
    path: Path = Path()
    line: int = 0


def entries_in(fields: Fields) -> Iterator[Entry] | None:
    """None if the record is of no known form."""
    if (spans := spans_in(fields)) is not None:
        return map(_span, spans)
    if "run_type" in fields:
        return _langsmith(fields)
    if (fields.keys() & {"traceId", "trace_id"} and "type" in fields) or "observations" in fields:
        return _langfuse(fields, {})
    if isinstance(page := fields.get("data") or fields.get("runs"), list):
        found = [entries_in(each) if isinstance(each, dict) else None for each in page]
        return (entry for each in found for entry in each or ()) if any(found) else None
    request = fields.get("request") or fields.get("body") or fields
    if "role" in fields or (isinstance(request, dict) and _is_a_request(request, fields)):
        return iter([_logged(fields, request)])
    return None


def _is_a_request(request: Fields, record: Fields) -> bool:
    is_responses = "input" in request and ("response" in record or "model" in request)
    return isinstance(request.get("messages"), list) or is_responses


def _first(*values: Any) -> Any:
    return next((value for value in values if value not in (None, "", [], {})), None)


def _entry(metadata: Any, *holders: Fields, trace: Any = None, time: Any = None) -> Entry:
    found = unpacked(metadata)
    context = {n: unquoted(v) for n, v in found.items()} if isinstance(found, dict) else {}
    ids = (each.get(name) for each in (*holders, context) for name in _CONVERSATION)
    conversation = _first(*(each for each in ids if isinstance(each, str | int)))
    user = _first(*(each.get(name) for each in holders for name in ("user_id", "userId", "user")))
    context |= {"user_id": user} if user else {}
    return Entry(
        None if conversation is None else str(conversation), trace, _seconds(time), context
    )


def unquoted(value: Any) -> Any:
    is_quoted = isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"'
    return value[1:-1] if is_quoted else value


def _seconds(time: Any) -> float:
    try:
        number = float(time or 0)
    except ValueError:
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    while number > 1e11:  # in milliseconds or finer
        number /= 1000
    return number


def _usage(counts: Any) -> Usage | None:
    def tokens(*names: str) -> int | None:
        found = _first(*(counts.get(name) for name in names))
        return int(found) if str(found).isdecimal() else None

    if not isinstance(counts := unpacked(counts), dict):
        return None
    given = tokens("prompt_tokens", "input_tokens", "input", "prompt")
    cached = (tokens(f"cache_{way}_input_tokens") or 0 for way in ("read", "creation"))
    written = tokens("completion_tokens", "output_tokens", "output", "completion")
    return None if given is None else Usage(given + sum(cached), written)


def _asked(
    entry: Entry, model: Any, inputs: Any, outputs: Any, usage: Any, advice: str | None
) -> Entry:
    entry.inputs, entry.outputs = (
        messages_in(_unhidden(inputs)),
        messages_in(_unhidden(outputs), "assistant"),
    )
    entry.model, entry.usage = model if isinstance(model, str) else None, _usage(usage)
    entry.lacks = None if entry.inputs or entry.outputs else advice
    return entry


def _unhidden(value: Any) -> Any:
    return None if value == "__REDACTED__" else value


def _ran(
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
    call_id = str(unquoted(id) or said.answers)
    call = (
        read_call(str(name), sent, call_id)
        if isinstance(sent, dict)
        else Call(str(name), id=call_id, uncaptured=True)
    )
    entry.ran = (call, Said("tool", said.text, (), call_id, is_error or said.is_error))
    entry.lacks = advice if sent is None else None
    return entry


def _logged(record: Fields, request: Fields) -> Entry:
    times = (
        *map(record.get, ("timestamp", "time", "created_at")),
        field_at(record, "response", "created"),
    )
    named = {"conversation": field_at(request, "conversation", "id")}
    metadata = record.get("metadata") or request.get("metadata")
    entry = _entry(metadata, record, request, named, time=_first(*times))
    if "input" in request:
        entry.links = tuple(
            filter(None, [request.get("previous_response_id"), field_at(record, "response", "id")])
        )
    if "role" in record:
        entry.is_loose = True
        return _asked(entry, record.get("model"), None, dict(record), record.get("usage"), None)
    response = record.get("response") or (
        {"choices": record["choices"]} if "choices" in record else {}
    )
    response = field_at(response, "body") or response
    usage = field_at(response, "usage") or record.get("usage")
    sent = {name: request.get(name) for name in ("system", "instructions", "messages", "input")}
    return _asked(entry, request.get("model"), sent, response, usage if response else None, None)


def _span(span: Fields) -> Entry:
    tree = nested(span["attributes"])

    def at(*paths: str) -> Any:
        return _first(*(field_at(tree, *path.split(".")) for path in paths))

    ids = {
        "session_id": at("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
        "user_id": at("user.id"),
    }
    metadata = at("langfuse.observation.metadata", "langfuse.trace.metadata", "metadata")
    entry = _entry(metadata, ids, trace=span["trace"], time=span["time"])
    entry.id = span["id"]
    kind = str(
        at("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
    ).casefold()
    advice = (
        _OPENINFERENCE if "openinference" in tree else _LANGFUSE if "langfuse" in tree else _OTEL
    )
    sent = at("gen_ai.tool.call.arguments", "langfuse.observation.input", "input.value")
    result = at("gen_ai.tool.call.result", "langfuse.observation.output", "output.value")
    if kind in ("tool", "execute_tool"):
        name, id = (
            at("gen_ai.tool.name", "tool.name") or span["name"],
            at("gen_ai.tool.call.id", "tool.id"),
        )
        return _ran(
            entry,
            name,
            id or entry.context.get("tool_call_id"),
            sent,
            result,
            span["is_error"],
            advice,
        )
    if kind not in ("llm", "generation", "chat", "text_completion", "generate_content"):
        return entry
    model = at(
        "llm.model_name",
        "gen_ai.response.model",
        "gen_ai.request.model",
        "langfuse.observation.model.name",
    )
    inputs = at("llm.input_messages", "gen_ai.input.messages", "gen_ai.prompt") or sent
    outputs = at("llm.output_messages", "gen_ai.output.messages", "gen_ai.completion") or result
    usage = at("llm.token_count", "gen_ai.usage", "langfuse.observation.usage_details")
    return _asked(entry, model, inputs, outputs, usage, None if span["is_error"] else advice)


def _langsmith(run: Fields) -> Iterator[Entry]:
    """A run's own `session_id` is its project, and no conversation."""
    extra = run.get("extra") or {}
    entry = _entry(extra.get("metadata"), trace=run.get("trace_id"), time=run.get("start_time"))
    entry.id = run.get("id")
    inputs, outputs = run.get("inputs") or None, run.get("outputs") or None
    if run["run_type"] in ("llm", "chat_model"):
        usage = (
            field_at(outputs, "llm_output", "token_usage")
            or field_at(outputs, "usage")
            or dict(run)
        )
        model = entry.context.get("ls_model_name") or field_at(inputs, "model")
        entry = _asked(
            entry, model, inputs, outputs, usage, None if run.get("error") else _LANGSMITH
        )
    elif run["run_type"] == "tool":
        result, is_error = outputs or run.get("error"), bool(run.get("error"))
        entry = _ran(
            entry, run["name"], extra.get("tool_call_id"), inputs, result, is_error, _LANGSMITH
        )
    yield entry
    for child in run.get("child_runs") or ():
        yield from _langsmith(child)


def _langfuse(fields: Fields, trace: Fields) -> Iterator[Entry]:
    """An observation, or a trace with its own."""
    trace_id = _first(
        fields.get("traceId"), fields.get("trace_id"), trace.get("id"), fields.get("id")
    )
    time = _first(*map(fields.get, ("startTime", "start_time", "timestamp")))
    entry = _entry(fields.get("metadata"), fields, trace, trace=trace_id, time=time)
    entry.id = fields.get("id") if "type" in fields else None
    kind, is_error = str(fields.get("type")).casefold(), fields.get("level") == "ERROR"
    sent, result = fields.get("input"), fields.get("output")
    if kind == "generation":
        usage = _first(*map(fields.get, ("usageDetails", "usage_details", "usage")))
        entry = _asked(
            entry, fields.get("model"), sent, result, usage, None if is_error else _LANGFUSE
        )
    elif kind == "tool":
        entry = _ran(
            entry,
            fields["name"],
            entry.context.get("tool_call_id"),
            sent,
            result,
            is_error,
            _LANGFUSE,
        )
    yield entry
    for each in fields.get("observations") or ():
        yield from _langfuse(each, fields) if isinstance(each, dict) else ()
