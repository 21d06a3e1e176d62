"""The ways in which logs write ids, times, token counts, scores and nested data."""

import ast
import math
import re
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from heedful.files.codec import encode, jsonable, parse_if_json
from heedful.trace.calls import MAX_ARGUMENT_SIZE
from heedful.trace.events import Usage, token_count

Fields = Mapping[str, Any]

_OF_A_TEXT_BLOCK = {"type", "text", "content", "index", "annotations", "citations", "logprobs"}
_OF_A_TEXT_BLOCK |= {"cache_control", "_meta", "meta", "providerOptions", "extras"}
_OTHER_BLOCKS = "(?i)image|audio|video|file|document|resource|tool|search|reasoning|thinking"
_INPUT = ("prompt_tokens", "input_tokens", "input", "prompt", "prompt_token_count")
_OUTPUT = ("completion_tokens", "output_tokens", "output", "completion", "candidates_token_count")
_CAMEL_INPUT = ("promptTokens", "inputTokens", "promptTokenCount")
_CAMEL_OUTPUT = ("completionTokens", "outputTokens", "candidatesTokenCount")
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")


def first_given(*values: Any) -> Any:
    return next((value for value in values if value or value == 0), None)


def first_of(fields: Fields, *names: str) -> Any:
    for name in names:
        if name in fields and ((value := fields[name]) or value == 0):
            return value
    return None


def objects(value: Any) -> list[dict[str, Any]]:
    """Those in a list. Anything else holds none."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def as_id(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def unpacked(value: Any) -> Any:
    """Spans hold JSON as text."""
    return parse_if_json(value) if isinstance(value, str) else value


def from_repr(value: Any) -> Any:
    """LangChain logs a tool's arguments as Python prints a dict. Only literals are read."""
    if not (isinstance(value, str) and value.startswith("{") and len(value) < MAX_ARGUMENT_SIZE):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_if_json(encode(jsonable(ast.literal_eval(value))).decode())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def seconds(time: Any) -> float | None:
    if not time:
        return None
    if isinstance(time, str) and time[4:5] == "-":
        moment = datetime.fromisoformat(time)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    number = float(time)
    if not math.isfinite(number):
        raise ValueError(f"its time is {number}")
    while number > 1e11:  # in milliseconds or finer
        number /= 1000
    return number


def usage_in(counts: Any) -> Usage | None:
    if not isinstance(counts := unpacked(counts), dict):
        return None
    if (given := token_count(first_of(counts, *_INPUT, *_CAMEL_INPUT))) is None:
        return None
    cached = sum([token_count(counts[name]) or 0 for name in _CACHED if name in counts])
    return Usage(given + cached, token_count(first_of(counts, *_OUTPUT, *_CAMEL_OUTPUT)))


def added(first: Usage | None, second: Usage | None) -> Usage | None:
    if first is None or second is None:
        return first or second
    return Usage(
        (first.input or 0) + (second.input or 0), (first.output or 0) + (second.output or 0)
    )


def as_verdict(score: Any) -> bool | None:
    """Partial credit is neither a pass nor a failure."""
    return bool(score) if isinstance(score, int | float) and score in (0, 1) else None


def words_of(parts: list[Any]) -> str:
    """The text among a message's blocks."""
    texts = []
    for part in parts:
        part = part.get("message_content", part) if isinstance(part, dict) else part
        if isinstance(part, dict) and not part.get("thought"):
            is_text = str(part.get("type", "text")).casefold().endswith("text")
            part = (part.get("text") or part.get("content")) if is_text else None
        if isinstance(part, str):
            texts.append(part)
    return "\n".join(texts)


def text_of(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    is_blocks = isinstance(content, list) and all(map(_is_a_block, content))
    return (is_blocks and words_of(content)) or encode(content).decode()


def _is_a_block(part: Any) -> bool:
    """As against a row of a tool's result, which may have a `type` and a `text` too."""
    if not isinstance(part, dict) or "type" not in part:
        return isinstance(part, dict) and part.keys() == {"text"}
    if str(part["type"]).casefold().endswith("text"):
        return part.keys() <= _OF_A_TEXT_BLOCK or str(part.get("id")).startswith(("lc_", "msg_"))
    return bool(re.search(_OTHER_BLOCKS, str(part["type"])))
