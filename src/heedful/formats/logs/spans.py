"""Spans in one form, from OpenTelemetry's exports, MLflow, Langfuse and LangSmith."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from heedful.files.codec import field_at, parse
from heedful.formats.logs.values import Fields, as_id, first_given, first_of, objects, unpacked

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_TRACE = ("context.trace_id", "traceId", "trace_id", "traceID", "spanContext.traceId")
_ID = ("context.span_id", "spanId", "span_id", "spanID", "spanContext.spanId")
_PARENT = ("parent_id", "parentSpanId", "parent_span_id", "parent.span_id")
_START = ("start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime", "timestamp")
_ERRORS = ("2", "error", "status_code_error", "statuscode.error")
_LANGFUSE_OWN = ("attributes", "resourceAttributes", "scope")


@dataclass
class Span:
    name: str
    trace: str | None
    id: str | None
    parent: str | None
    time: Any
    is_error: bool
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def get(self, *names: str) -> Any:
        """The first of these attributes that it has. `a` may be spelt out as `a.0.b`."""
        for name in names:
            value = self.attributes.get(name)
            if value is None:
                value = field_at(self._tree, *name.split("."))
            if value not in (None, ""):
                return value
        return None

    @cached_property
    def _tree(self) -> Any:
        return _nested(self.attributes)


def spans_in(fields: Fields) -> Iterator[Span] | None:
    """None if the record is neither a span nor a set of them."""
    if "run_type" in fields:
        return _langsmith(fields)
    is_observation = first_of(fields, "traceId", "trace_id") and "type" in fields
    if (is_observation and not _at(fields, *_ID)) or isinstance(fields.get("observations"), list):
        return _langfuse(fields, {})
    if (
        _at(fields, *_TRACE)
        and _at(fields, "name", "operationName", "span_name")
        and (_at(fields, *_ID) or "context.trace_id" in fields or "context" in fields)
    ):
        return iter([_span(fields)])
    if (listed := _listed(fields)) is None:
        return None
    # MLflow keeps the session and the user with the trace.
    about = field_at(fields, "info", "trace_metadata") or field_at(
        fields, "info", "request_metadata"
    )
    shared = {
        "session.id": field_at(about, "mlflow.trace.session"),
        "user.id": field_at(about, "mlflow.trace.user"),
    }
    id = as_id(field_at(fields, "info", "trace_id") or field_at(fields, "info", "request_id"))
    spans = (_span(each, shared) for each in listed)
    return (replace(each, trace=id) for each in spans) if id else spans


def log_events_in(fields: Fields) -> Iterator[dict[str, Any]]:
    """The attributes of each record in an export of OTLP logs, with its `time`."""
    for resource in first_of(fields, "resourceLogs", "resource_logs") or ():
        for scope in first_of(resource, "scopeLogs", "scope_logs") or ():
            for record in first_of(scope, "logRecords", "log_records") or ():
                times = (value for name, value in record.items() if name.lower().endswith("nano"))
                time = next((each for each in times if float(each)), None)
                yield _attributes(record.get("attributes")) | {"time": time}


def _listed(fields: Fields) -> Iterable[Fields] | None:
    for holder in objects([dict(fields), fields.get("trace"), fields.get("result")]):
        if any(isinstance(holder.get(name), list) for name in _RESOURCES):
            resources = first_of(holder, *_RESOURCES) or ()
            scopes = (scope for each in resources for scope in first_of(each, *_SCOPES) or ())
            return (span for scope in scopes for span in scope.get("spans") or ())
    spans = objects(fields.get("spans") or field_at(fields, "data", "spans"))
    return spans if spans and _at(spans[0], *_ID) else None


def _at(fields: Fields, *names: str) -> Any:
    return first_given(*(fields.get(n) or field_at(fields, *n.split(".")) for n in names))


def _span(fields: Fields, shared: Fields | None = None) -> Span:
    attributes = dict(shared or {})
    if "span_kind" in fields:  # Phoenix's table has a column for each attribute
        attributes["openinference.span.kind"] = fields["span_kind"]
    for name, value in fields.items():
        if name.startswith("attributes."):
            attributes[name.removeprefix("attributes.")] = value
    attributes |= _attributes(first_of(fields, "attributes", "tags", "span_attributes"))
    if "mlflow.spanType" in attributes:
        attributes = {name: _decoded(value) for name, value in attributes.items()}
    events = []
    for event in objects(first_of(fields, "events", "span_events", "logs")):
        held = _attributes(first_of(event, "attributes", "fields"))
        events.append((str(first_of(event, "name", "event_name") or held.get("event")), held))
    status = _at(fields, "status.status_code", "status.code", "status_code")
    status = status or attributes.get("otel.status_code")
    above = [each.get("spanID") for each in objects(fields.get("references"))]
    return Span(
        str(_at(fields, "name", "operationName", "span_name")),
        as_id(_at(fields, *_TRACE)),
        as_id(_at(fields, *_ID)),
        as_id(first_given(_at(fields, *_PARENT), *above)),
        _at(fields, *_START),
        str(status).casefold() in _ERRORS or attributes.get("error") is True,
        attributes,
        events,
    )


def _decoded(value: Any) -> Any:
    """MLflow writes every attribute as JSON, even one that is text."""
    try:
        return parse(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _attributes(written: Any) -> dict[str, Any]:
    """From an object, or from OTLP's or Jaeger's list of pairs."""
    if isinstance(written := unpacked(written), dict):
        return written
    return {pair["key"]: _value(pair.get("value")) for pair in objects(written)}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    kind, value = next(iter(typed.items()), ("", typed))
    if kind.startswith("array"):
        return [_value(each) for each in value.get("values", ())]
    if kind.startswith("int") and isinstance(value, str):  # OTLP writes 64 bits as text
        return unpacked(value)
    return _attributes(value.get("values")) if kind.startswith("kvlist") else value


def _nested(flat: Mapping[str, Any]) -> Any:
    """`a.0.b` becomes a tree, with lists where the keys are numbers."""
    tree: dict[str, Any] = {}
    branches: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        first, dot, rest = name.partition(".")
        if dot:
            branches.setdefault(first, {})[rest] = value
        elif name.endswith("messages") or name in ("tool_calls", "contents", "llm", "message"):
            tree[name] = _with_nested_items(value)
        else:
            tree[name] = value
    for name, branch in branches.items():
        known = tree.get(name)
        tree[name] = _nested({**known, **branch} if isinstance(known, dict) else branch)
    if tree and all(name.isdecimal() for name in tree):
        return [tree[name] for name in sorted(tree, key=int)]
    return tree


def _with_nested_items(value: Any) -> Any:
    """Phoenix lists messages, and leaves each one's keys flat."""
    if isinstance(value, list):
        return list(map(_with_nested_items, value))
    return _nested(value) if isinstance(value, dict) else value


def _langfuse(fields: Fields, trace: Fields) -> Iterator[Span]:
    """An observation, or a trace with its own."""
    inner = fields.get("trace")
    own = inner if isinstance(inner, dict) and "type" not in fields else fields
    metadata = unpacked(own.get("metadata"))
    metadata = metadata if isinstance(metadata, dict) else {}
    is_observation = "type" in own
    attributes = _attributes(metadata.get("attributes")) | {
        "metadata": {name: value for name, value in metadata.items() if name not in _LANGFUSE_OWN},
        "langfuse.observation.type": own.get("type", "trace"),
        "langfuse.observation.input": own.get("input"),
        "langfuse.observation.output": own.get("output"),
        "langfuse.observation.model.name": first_of(own, "model", "providedModelName"),
        "langfuse.observation.usage_details": first_of(
            own, "usageDetails", "usage_details", "usage"
        ),
        "langfuse.session.id": first_given(
            *(first_of(each, "sessionId", "session_id") for each in (own, trace))
        ),
        "langfuse.user.id": first_given(*(first_of(e, "userId", "user_id") for e in (own, trace))),
    }
    yield Span(
        str(own.get("name") or ""),
        as_id(first_given(first_of(own, "traceId", "trace_id"), trace.get("id"), own.get("id"))),
        as_id(own.get("id")) if is_observation else None,
        as_id(first_of(own, "parentObservationId", "parent_observation_id")),
        first_of(own, *_START),
        own.get("level") == "ERROR",
        attributes,
    )
    for each in objects(fields.get("observations") or own.get("observations")):
        yield from _langfuse(each, own)


def _langsmith(run: Fields) -> Iterator[Span]:
    """A run's own `session_id` is its project, and no conversation."""
    metadata = field_at(run, "extra", "metadata") or run.get("metadata")
    inputs, outputs = run.get("inputs"), run.get("outputs")
    usage = field_at(outputs, "llm_output", "token_usage") or field_at(outputs, "usage")
    attributes = {
        "metadata": metadata,
        "langsmith.span.kind": run["run_type"],
        # Hidden inputs are empty, as are those of a tool with no arguments.
        "input.value": inputs if inputs or outputs else None,
        "output.value": outputs or (run.get("error") if run["run_type"] == "tool" else None),
        "llm.model_name": field_at(metadata, "ls_model_name") or field_at(inputs, "model"),
        "llm.token_count": usage or {n: run.get(n) for n in ("prompt_tokens", "completion_tokens")},
        "llm.tools": field_at(run, "extra", "invocation_params", "tools"),
    }
    yield Span(
        str(run.get("name") or ""),
        as_id(run.get("trace_id")),
        as_id(first_of(run, "id", "run_id")),
        as_id(run.get("parent_run_id")),
        run.get("start_time"),
        bool(run.get("error")),
        attributes,
    )
    for child in objects(run.get("child_runs")):
        yield from _langsmith({"trace_id": run.get("trace_id") or run.get("id"), **child})
