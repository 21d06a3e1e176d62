"""Calls and results, as the blocks of a message or the items of the Responses API hold them."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from heedful.files.codec import field_at
from heedful.formats.logs.conversations import LogMessage, unread
from heedful.formats.logs.values import Fields, first_of, text_of
from heedful.trace.calls import Call, bounded_call, read_call
from heedful.worlds.outcomes import is_an_error_object

_CALL = re.compile(r"(\w+_)?tool_use|\w+_call|tool-call|toolCall|function|custom")
_RESULT = re.compile(
    r"(\w+_)?tool_result|\w+_call_(output|response)|tool-result|tool_search_output"
)
_NO_CALL = re.compile(r"mcp_list_tools|mcp_approval_\w+|tool_reference|tool_call_chunk")
_MAY_BE_A_CALL = re.compile(r"tool|function|call|invo[ck]|executable", re.IGNORECASE)
# Bedrock's and Gemini's blocks have no type, and hold their content under one of these.
_CALL_HOLDERS = ("toolUse", "function_call", "functionCall", "tool_call")
_RESULT_HOLDERS = ("toolResult", "function_response", "functionResponse")
_HOLDERS = frozenset((*_CALL_HOLDERS, *_RESULT_HOLDERS))
# What Pydantic AI, Strands, the Agents SDK and LangChain answer in a tool's place.
DENIED = re.compile(
    r"The tool call was denied\.|[Tt]ool cancelled by |Tool execution was not approved"
    r"|User rejected the tool call"
)
CALL_AS_TEXT = re.compile(
    r"<(tool_call|tool_use|function_calls|functioncall)>|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|^Action Input:",
    re.MULTILINE,
)
RESULT_AS_TEXT = re.compile(r"\s*(<returncode>|<tool_response>|EXECUTION RESULT of|Observation:)")
_NAMES = ("name", "toolName", "tool_name", "tool.name")
_IDS = ("call_id", "tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "id")
_ARGUMENTS = ("arguments", "args", "input", "tool.args", "parameters", "action", "operation")
_OUTPUTS = ("content", "response", "result", "output", "tools")


def said_in(block: Fields) -> list[LogMessage]:
    """A call, a result, or both for a tool that the provider ran. Nothing for any other block."""
    kind = block.get("type")
    if not _HOLDERS.isdisjoint(block):
        if inner := _held(block, _RESULT_HOLDERS):
            return [result_in(inner)]
        if inner := _held(block, _CALL_HOLDERS):
            return _called(inner)
    if isinstance(kind, str):
        return _reader_of(kind)(block)
    if first_of(block, "toolName", "tool.name"):
        return _called(block)
    names = [name for name, value in block.items() if value and _MAY_BE_A_CALL.search(name)]
    return [unread(f"a block with {names[0]!r}")] if names else []


@lru_cache(maxsize=256)
def _reader_of(kind: str) -> Callable[[Fields], list[LogMessage]]:
    if _RESULT.fullmatch(kind):
        return lambda block: [result_in(block)]
    if _CALL.fullmatch(kind):
        return _called
    if _MAY_BE_A_CALL.search(kind) and not _NO_CALL.fullmatch(kind):
        return lambda block: [unread(f"a block of the type {kind!r}")]
    return lambda block: []


def _held(block: Fields, holders: tuple[str, ...]) -> Fields | None:
    for name in holders:
        if isinstance(held := block.get(name), dict):
            return held
    return None


def _first_set(block: Fields, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := block.get(name)) is not None:
            return value
    return None


def _called(block: Fields) -> list[LogMessage]:
    try:
        call = call_in(block)
    except KeyError:
        return [unread("a call with no name")]
    said = [LogMessage("assistant", calls=(call,))]
    # The provider's own tools have no call id for a result to name.
    is_hosted = str(block.get("type")).endswith("_call") and "call_id" not in block
    is_error = bool(block.get("error")) or block.get("status") == "failed"
    if is_error or block.get("output") or block.get("result"):
        output = text_of(first_of(block, "error", "output", "result"))
        said.append(LogMessage("tool", output, answers=call.id, is_error=is_error or None))
    elif is_hosted and block.get("status") == "completed":
        output = text_of(first_of(block, "results", "outputs"))
        said.append(LogMessage("tool", output, answers=call.id, tool=call.tool))
    return said


def call_in(block: Fields) -> Call:
    """Raises KeyError if it names no tool."""
    block = _held(block, ("tool_call",)) or block
    kind, id = str(block.get("type")), str(first_of(block, *_IDS) or "")
    inner = _held(block, ("function", "custom", "server_tool_call")) or block
    name = first_of(inner, *_NAMES) or first_of(block, *_NAMES)
    if name is None and isinstance(block.get("function"), str):
        name = block["function"]
    if name is None and kind.endswith("_call") and kind not in ("function_call", "tool_call"):
        name = kind
    if name is None:
        raise KeyError("name")
    sent = _first_set(inner, _ARGUMENTS)
    if kind.startswith("custom") and isinstance(sent, str):
        return bounded_call(str(name), {"input": sent}, id)
    if sent is None:
        sent = {each: inner[each] for each in ("queries", "code", "actions") if each in inner}
    return read_call(str(name), sent, id)


def result_in(block: Fields) -> LogMessage:
    inner = _held(block, ("server_tool_call_response",)) or block
    shown = _first_set(inner, _OUTPUTS)
    is_error = bool(first_of(block, "is_error", "isError", "error")) or is_an_error_object(shown)
    if isinstance(shown, dict) and shown.keys() == {"type", "value"}:  # the Vercel AI SDK's
        is_error, shown = is_error or "error" in str(shown["type"]), shown["value"]
    elif isinstance(shown, list) and len(shown) == 1 and field_at(shown[0], "json"):  # Bedrock's
        shown = shown[0]["json"]
    text = text_of(shown)
    return LogMessage(
        "tool",
        text,
        status="denied" if DENIED.match(text) else None,
        answers=str(first_of(block, *_IDS) or ""),
        is_error=is_error or block.get("status") in ("error", "failed") or None,
        tool=str(first_of(block, *_NAMES) or ""),
    )
