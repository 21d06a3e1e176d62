"""Spans in one form, from OTLP's JSON, the console exporter's, or a table of them."""

from collections.abc import Iterator, Mapping
from typing import Any

from heedful.files.codec import field_at

Fields = Mapping[str, Any]


def spans_in(fields: Fields) -> Iterator[Fields] | None:
    if (resources := fields.get("resourceSpans") or fields.get("resource_spans")) is not None:
        scopes = (
            s for each in resources for s in each.get("scopeSpans") or each.get("scope_spans") or ()
        )
        return (
            _span(span, _otlp(span.get("attributes")))
            for each in scopes
            for span in each.get("spans", ())
        )
    if "context.trace_id" in fields or (
        field_at(fields, "context", "trace_id") and "name" in fields
    ):
        columns = {n[11:]: value for n, value in fields.items() if n.startswith("attributes.")}
        kind = {"openinference.span.kind": fields["span_kind"]} if "span_kind" in fields else {}
        return iter([_span(fields, {**kind, **columns, **(fields.get("attributes") or {})})])
    return None


def _span(fields: Fields, attributes: Fields) -> Fields:
    def any_of(*names: str) -> Any:
        return next(
            filter(None, (fields.get(n) or field_at(fields, *n.split(".")) for n in names)), None
        )

    status = any_of("status.status_code", "status.code", "status_code")
    return {
        "name": fields.get("name"),
        "trace": any_of("context.trace_id", "traceId", "trace_id"),
        "id": any_of("context.span_id", "spanId", "span_id"),
        "time": any_of("start_time", "startTimeUnixNano", "start_time_unix_nano"),
        "is_error": status in (2, "ERROR", "STATUS_CODE_ERROR"),
        "attributes": attributes,
    }


def _otlp(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Fields) -> Any:
    kind, value = next(iter(typed.items()), ("", typed))
    if kind.startswith("array"):
        return [_value(each) for each in value.get("values", ())]
    return _otlp(value.get("values")) if kind.startswith("kvlist") else value


def nested(flat: Any) -> Any:
    """`a.0.b` becomes a tree, with lists where the keys are numbers."""
    if isinstance(flat, list):
        return list(map(nested, flat))
    if not isinstance(flat, Mapping):
        return flat
    branches: dict[str, Any] = {}
    copied: set[str] = set()
    for name, value in flat.items():
        first, dot, rest = name.partition(".")
        if not dot:
            branches.setdefault(first, value)
            continue
        if first not in copied:
            copied.add(first)
            known = branches.get(first)
            branches[first] = dict(known) if isinstance(known, dict) else {}
        branches[first][rest] = value
    if branches and all(name.isdecimal() for name in branches):
        return [nested(branches[name]) for name in sorted(branches, key=int)]
    return {name: nested(value) for name, value in branches.items()}
