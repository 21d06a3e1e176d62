"""A log's records as entries: requests with their responses, messages, and exports of spans."""

import re
from collections.abc import Iterator

from heedful.files.codec import encode, field_at
from heedful.formats.logs.blocks import said_in
from heedful.formats.logs.conventions import entry_of
from heedful.formats.logs.conversations import unread
from heedful.formats.logs.definitions import tools_in
from heedful.formats.logs.entries import LogEntry, as_request, new_entry
from heedful.formats.logs.spans import spans_in
from heedful.formats.logs.values import (
    Fields,
    as_id,
    as_verdict,
    first_given,
    first_of,
    objects,
    unpacked,
)

_SENT = ("system", "instructions", "system_instruction", "config", "messages", "contents", "input")
_RESPONSES = ("response_body", "completion", "output", "result")
_OF_A_REQUEST = (
    *_SENT,
    "request",
    "body",
    "responses_create_params",
    "conversations",
    "raw_messages",
    "tools",
)
_A_CALL = re.compile(
    rb'tool_calls\\*": ?\[ ?\{|type\\*": ?\\*"(tool_use|function_call)\\*"'
    rb'|function_?[cC]all\\*": ?\{'
)


def entries_in(fields: Fields) -> Iterator[LogEntry] | None:
    """None if the record is of no known form."""
    if (spans := spans_in(fields)) is not None:
        return map(entry_of, spans)
    if isinstance(page := fields.get("data", fields.get("runs")), list):
        found = [entries_in(each) for each in objects(page)]
        if any(found) or (not page and fields.keys() & {"meta", "cursors", "total"}):
            return (entry for each in found for entry in each or [LogEntry()])
    request = unpacked(first_of(fields, "request", "body", "responses_create_params")) or fields
    if isinstance(request, dict) and (request := _as_a_request(request, fields)):
        return iter([_request(fields, request)])
    if "role" in fields or _is_an_item(fields):
        return iter([_message(fields)])
    return None


def _as_a_request(request: Fields, record: Fields) -> Fields | None:
    if any("from" in each or "role" in each for each in objects(request.get("conversations"))):
        return {**request, "messages": request["conversations"]}  # ShareGPT's
    # A client that prompts for its calls may keep them in their native form too.
    messages = unpacked(first_given(request.get("raw_messages"), request.get("messages")))
    if "role" in request:
        return None
    if isinstance(messages, list) or request.get("messages") == []:
        return {**request, "messages": messages}
    is_responses = "input" in request and ("response" in record or "model" in request)
    is_gemini = any("parts" in each for each in objects(request.get("contents")))
    return request if is_responses or is_gemini else None


def _is_an_item(record: Fields) -> bool:
    """Of the Responses API, in which a call and its result have no role."""
    return "call_id" in record and "type" in record and bool(said_in(record))


def _new_entry(record: Fields, request: Fields) -> LogEntry:
    time = first_of(record, "timestamp", "time", "created_at")
    named = {"conversation": field_at(request, "conversation", "id")}
    metadata = record.get("metadata") or request.get("metadata")
    time = time or field_at(record, "response", "created")
    return new_entry(metadata, record, request, named, time=time)


def _message(record: Fields) -> LogEntry:
    entry = _new_entry(record, {})
    entry.is_loose = True
    return as_request(entry, record.get("model"), None, dict(record), record.get("usage"), None)


def _request(record: Fields, request: Fields) -> LogEntry:
    entry = _new_entry(record, request)
    held = (unpacked(record.get(name)) for name in _RESPONSES)
    response = unpacked(record.get("response")) or first_given(
        *(e for e in held if isinstance(e, dict))
    )
    response = response or ({"choices": record["choices"]} if "choices" in record else {})
    response = field_at(response, "body") or response
    entry.response = as_id(field_at(response, "id"))
    entry.follows = as_id(request.get("previous_response_id"))
    entry.tools = tools_in(first_of(request, "tools", "functions", "toolConfig", "config"))
    entry.passed = as_verdict(first_of(record, "passed", "resolved", "reward"))
    counts = (field_at(response, name) for name in ("usage", "usage_metadata", "usageMetadata"))
    usage = first_given(*counts, record.get("usage")) if response else None
    model = first_of(request, "model", "modelId") or field_at(response, "model")
    sent = {name: request.get(name) for name in _SENT}
    entry = as_request(entry, model, sent, response, usage, None)
    rest = response or {name: value for name, value in record.items() if name not in _OF_A_REQUEST}
    if not any(each.calls or each.role == "unread" for each in entry.outputs) and _A_CALL.search(
        encode(rest)
    ):
        entry.outputs = [unread("a reply with calls in an unknown form, such as a stream")]
    return entry
