"""The forms in which logs keep their records, each read as entries."""

from collections.abc import Iterator
from typing import Any

from heedful.files.codec import field_at
from heedful.formats.logs.entries import (
    Entry,
    Fields,
    as_id,
    as_request,
    as_tool_run,
    first_given,
    new_entry,
)
from heedful.formats.logs.spans import nested, spans_in

_OTEL = (
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
_OPENINFERENCE = "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and their kin"
_LANGFUSE = "capture_input=True, no mask, and the input and output fields in the export"
_LANGSMITH = "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"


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


def _logged(record: Fields, request: Fields) -> Entry:
    times = (
        *map(record.get, ("timestamp", "time", "created_at")),
        field_at(record, "response", "created"),
    )
    named = {"conversation": field_at(request, "conversation", "id")}
    metadata = record.get("metadata") or request.get("metadata")
    entry = new_entry(metadata, record, request, named, time=first_given(*times))
    if "input" in request:
        ids = (request.get("previous_response_id"), field_at(record, "response", "id"))
        entry.links = tuple(str(each) for each in ids if each)
    if "role" in record:
        entry.is_loose = True
        return as_request(entry, record.get("model"), None, dict(record), record.get("usage"), None)
    response = record.get("response") or (
        {"choices": record["choices"]} if "choices" in record else {}
    )
    response = field_at(response, "body") or response
    usage = field_at(response, "usage") or record.get("usage")
    sent = {name: request.get(name) for name in ("system", "instructions", "messages", "input")}
    return as_request(
        entry, request.get("model"), sent, response, usage if response else None, None
    )


def _span(span: Fields) -> Entry:
    tree = nested(span["attributes"])

    def at(*paths: str) -> Any:
        return first_given(*(field_at(tree, *path.split(".")) for path in paths))

    ids = {
        "session_id": at("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
        "user_id": at("user.id"),
    }
    metadata = at("langfuse.observation.metadata", "langfuse.trace.metadata", "metadata")
    entry = new_entry(metadata, ids, trace=span["trace"], time=span["time"])
    entry.id = as_id(span["id"])
    kind = str(
        at("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
    ).casefold()
    advice = _LANGFUSE if "langfuse" in tree else _OTEL
    if "openinference" in tree:
        advice = _OPENINFERENCE
    sent = at("gen_ai.tool.call.arguments", "langfuse.observation.input", "input.value")
    result = at("gen_ai.tool.call.result", "langfuse.observation.output", "output.value")
    if kind in ("tool", "execute_tool"):
        name, id = (
            at("gen_ai.tool.name", "tool.name") or span["name"],
            at("gen_ai.tool.call.id", "tool.id"),
        )
        return as_tool_run(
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
    return as_request(entry, model, inputs, outputs, usage, None if span["is_error"] else advice)


def _langsmith(run: Fields) -> Iterator[Entry]:
    """A run's own `session_id` is its project, and no conversation."""
    extra = run.get("extra") or {}
    entry = new_entry(extra.get("metadata"), trace=run.get("trace_id"), time=run.get("start_time"))
    entry.id = as_id(run.get("id"))
    inputs, outputs = run.get("inputs") or None, run.get("outputs") or None
    if run["run_type"] in ("llm", "chat_model"):
        usage = (
            field_at(outputs, "llm_output", "token_usage")
            or field_at(outputs, "usage")
            or dict(run)
        )
        model = entry.context.get("ls_model_name") or field_at(inputs, "model")
        entry = as_request(
            entry, model, inputs, outputs, usage, None if run.get("error") else _LANGSMITH
        )
    elif run["run_type"] == "tool":
        result, is_error = outputs or run.get("error"), bool(run.get("error"))
        entry = as_tool_run(
            entry, run["name"], extra.get("tool_call_id"), inputs, result, is_error, _LANGSMITH
        )
    yield entry
    for child in run.get("child_runs") or ():
        yield from _langsmith(child)


def _langfuse(fields: Fields, trace: Fields) -> Iterator[Entry]:
    """An observation, or a trace with its own."""
    trace_id = first_given(
        fields.get("traceId"), fields.get("trace_id"), trace.get("id"), fields.get("id")
    )
    time = first_given(*map(fields.get, ("startTime", "start_time", "timestamp")))
    entry = new_entry(fields.get("metadata"), fields, trace, trace=trace_id, time=time)
    entry.id = as_id(fields.get("id")) if "type" in fields else None
    kind, is_error = str(fields.get("type")).casefold(), fields.get("level") == "ERROR"
    sent, result = fields.get("input"), fields.get("output")
    if kind == "generation":
        usage = first_given(*map(fields.get, ("usageDetails", "usage_details", "usage")))
        entry = as_request(
            entry, fields.get("model"), sent, result, usage, None if is_error else _LANGFUSE
        )
    elif kind == "tool":
        entry = as_tool_run(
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
