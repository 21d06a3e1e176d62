"""What a span records, by the attribute names that the frameworks use."""

import re
from typing import Any

from heedful.files.codec import field_at
from heedful.formats.logs import claude_code_spans
from heedful.formats.logs.conversations import unread
from heedful.formats.logs.definitions import tools_in
from heedful.formats.logs.entries import (
    LogEntry,
    as_request,
    as_tool_run,
    is_a_tool_message,
    new_entry,
)
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.spans import Span
from heedful.formats.logs.values import first_given, first_of, objects, unpacked
from heedful.trace.drafts import MALFORMED, cause_of
from heedful.trace.tools import Tool

_KINDS = (
    "openinference.span.kind",
    "langfuse.observation.type",
    "gen_ai.operation.name",
    "mlflow.spanType",
    "traceloop.span.kind",
    "langsmith.span.kind",
    "llm.request.type",
    "ai.operationId",
    "span.type",
)
_A_TOOL = re.compile(r"tool|execute_tool|ai\.toolcall|agentic\.tool\.invocation")
_A_REQUEST = re.compile(
    r"llm|generation|chat|chat_model|(text_)?completion|generate_content|call_llm|ai\.\w+\.do\w+"
)
_PLAIN = ("span", "chain", "unknown", "task", "event")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "tool_name")
_NAME_AFFIXES = re.compile(r"^(execute_tool|running tool:|tools/call|Tool:|Function:) +|\.tool$")
_CALL_IDS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call_id", "tool_call.id")
_INPUTS = ("langfuse.observation.input", "input.value", "mlflow.spanInputs")
_OUTPUTS = ("langfuse.observation.output", "output.value", "mlflow.spanOutputs")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "tool_arguments",
    *_INPUTS,
    "traceloop.entity.input",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.output",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "tool_response",
    *_OUTPUTS,
    "traceloop.entity.output",
    "gen_ai.output",
)
_SENT = (
    "llm.input_messages",
    "gen_ai.input.messages",
    "langfuse.observation.input",
    "gen_ai.prompt",
    "ai.prompt.messages",
    "gcp.vertex.agent.llm_request",
    *_INPUTS,
)
_ANSWERED = (
    "llm.output_messages",
    "gen_ai.output.messages",
    "langfuse.observation.output",
    "gen_ai.completion",
    "ai.response.toolCalls",
    "ai.response.text",
    "gcp.vertex.agent.llm_response",
    *_OUTPUTS,
    "gen_ai.output",
)
_MODELS = (
    "llm.model_name",
    "langfuse.observation.model.name",
    "gen_ai.response.model",
    "gen_ai.request.model",
    "mlflow.llm.model",
    "ai.model.id",
)
_USAGE = (
    "langfuse.observation.usage_details",
    "llm.token_count",
    "gen_ai.usage",
    "mlflow.chat.tokenUsage",
    "ai.usage",
)
_OFFERED = (
    "gen_ai.tool.definitions",
    "llm.tools",
    "llm.request.functions",
    "mlflow.chat.tools",
    "ai.prompt.tools",
    "gcp.vertex.agent.llm_request",
    *_INPUTS,
)
_MAY_BE_A_TOOL = re.compile(r"(tool|function)[._]?(call|name|arg|input|use)", re.IGNORECASE)
_OTEL = (
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
_ADVICE = {
    "openinference.span.kind": (
        "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and their kin"
    ),
    "langfuse.observation.type": (
        "capture_input=True, no mask, and the input and output fields in the export"
    ),
    "langsmith.span.kind": "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS",
    "mlflow.spanType": "remove the span processors that mask inputs and outputs",
}


def entry_of(span: Span) -> LogEntry:
    ids = {
        "session_id": span.get("langfuse.session.id", "gen_ai.conversation.id", "session.id"),
        "user_id": span.get("langfuse.user.id", "user.id"),
    }
    metadata = span.get("langfuse.observation.metadata", "langfuse.trace.metadata", "metadata")
    # An id of zeros means that no trace was active.
    trace = span.trace if span.trace and span.trace.strip("0x") else None
    entry = new_entry(metadata, ids, trace=trace, time=span.time)
    entry.id, entry.parent = span.id, span.parent
    try:
        if span.name.startswith(claude_code_spans.PREFIX):
            return claude_code_spans.filled(entry, span)
        return _filled(entry, span)
    except MALFORMED as error:
        entry.inputs = [unread(f"the span {span.name!r}, in which {cause_of(error)}")]
        entry.outputs = []
        return entry


def _filled(entry: LogEntry, span: Span) -> LogEntry:
    kinds = [str(kind).casefold() for name in _KINDS if (kind := span.get(name))]
    advice = next((text for name, text in _ADVICE.items() if span.get(name)), _OTEL)
    is_plain = all(kind in _PLAIN for kind in kinds)
    if any(map(_A_TOOL.fullmatch, kinds)) or (is_plain and _is_a_tools(span)):
        return _tool_run(entry, span, advice)
    has_messages = span.get(
        "gen_ai.input.messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request"
    )
    if any(map(_A_REQUEST.fullmatch, kinds)) or (is_plain and has_messages):
        return _request(entry, span, advice)
    if not is_plain:
        return entry
    if names := [n for n, value in span.attributes.items() if value and _MAY_BE_A_TOOL.search(n)]:
        entry.inputs = [unread(f"a span with the attribute {names[0]!r}")]
    elif (sent := span.get(*_INPUTS)) is not None and not field_at(unpacked(sent), "messages"):
        entry = _tool_run(entry, span, advice)
        entry.is_plain, entry.lacks = True, None
    return entry


def _is_a_tools(span: Span) -> bool:
    is_named = span.get(*_TOOL_NAMES) or _NAME_AFFIXES.search(span.name)
    return bool(is_named) or is_a_tool_message(unpacked(span.get(*_OUTPUTS)))


def _tool_run(entry: LogEntry, span: Span, advice: str) -> LogEntry:
    name = span.get(*_TOOL_NAMES, "entity.1.name") or _NAME_AFFIXES.sub("", span.name)
    if name.startswith("(merged"):  # the ADK's summary of parallel calls, which have spans too
        return entry
    if description := span.get("gen_ai.tool.description", "tool.description"):
        entry.tools = {name: Tool(name, str(description))}
    events = dict(span.events)
    details = events.get("gen_ai.client.inference.operation.details", {})
    asked = messages_in(details.get("gen_ai.input.messages"))
    answered = messages_in(details.get("gen_ai.output.messages"))
    sent = span.get(*_ARGUMENTS)
    if sent is None:
        sent = first_given(
            field_at(events, "gen_ai.tool.message", "content"),
            field_at(events, "data.input", "input"),
        )
    if sent is None:
        sent = next((call.arguments for each in asked for call in each.calls), None)
    sent = _by_name(unpacked(sent), unpacked(span.get("tool.parameters")))
    result = first_given(
        span.get(*_RESULTS),
        field_at(events, "gen_ai.choice", "message"),
        field_at(events, "data.output", "response"),
        *(each.text for each in answered),
        field_at(events, "exception", "exception.message"),
    )
    id = span.get(*_CALL_IDS) or entry.context.get("tool_call_id")
    is_error = span.is_error or span.get("gen_ai.tool.status") == "error"
    return as_tool_run(entry, name, id, sent, result, is_error, advice)


def _by_name(sent: Any, parameters: Any) -> Any:
    """Arguments that were passed by position, where the span lists the tool's parameters."""
    positional, named = field_at(sent, "args"), field_at(sent, "kwargs")
    names = field_at(parameters, "properties") or parameters
    if not (isinstance(positional, list) and isinstance(named, dict) and isinstance(names, dict)):
        return sent
    return (
        dict(zip(names, positional, strict=False)) | named
        if len(positional) <= len(names)
        else sent
    )


def _request(entry: LogEntry, span: Span, advice: str) -> LogEntry:
    sent, answered = _in_events(span)
    sent, answered = _richest(span, _SENT) or sent, _richest(span, _ANSWERED) or answered
    for name in _OFFERED:
        entry.tools = entry.tools or tools_in(span.get(name))
    model, usage = span.get(*_MODELS), span.get(*_USAGE)
    if isinstance(usage, dict) and not span.get("langfuse.observation.usage_details"):
        # Unlike Anthropic's API, spans count cached tokens as part of the input.
        usage = {name: value for name, value in usage.items() if not name.startswith("cache")}
    return as_request(entry, model, sent, answered, usage, None if span.is_error else advice)


def _richest(span: Span, names: tuple[str, ...]) -> Any:
    """Of the forms in which a span holds its messages, the first with the most calls."""
    forms = [(value, messages_in(value)) for value in map(span.get, dict.fromkeys(names)) if value]
    best = max(
        forms,
        key=lambda form: (sum(len(each.calls) for each in form[1]), bool(form[1])),
        default=None,
    )
    return best[0] if best and best[1] else None


def _in_events(span: Span) -> tuple[list[Any], list[Any]]:
    """The messages that were sent and answered, where each is an event of the span."""
    sent, answered = [], []
    listed = [(each.get("event.name"), each) for each in objects(unpacked(span.get("events")))]
    for name, held in (*span.events, *listed):
        if found := re.fullmatch(r"gen_ai\.(system|user|assistant|tool)\.message", str(name)):
            sent.append({**_message(held, found[1]), "tool_call_id": held.get("id")})
        elif name == "gen_ai.choice":
            message = unpacked(held.get("message"))
            is_whole = isinstance(message, dict)
            answered.append(_message(message if is_whole else {"content": message}, "assistant"))
        else:
            sent.append(unpacked(first_of(held, "gen_ai.input.messages", "gen_ai.prompt")))
            answered.append(unpacked(first_of(held, "gen_ai.output.messages", "gen_ai.completion")))
    return sent, answered


def _message(held: dict[str, Any], role: str) -> dict[str, Any]:
    blocks = objects(unpacked(held.get("content")))
    return {**held, "role": role, "content": blocks or held.get("content")}
