"""Data on its way into an expression, where CEL's library would misread some of it."""

import re
from collections.abc import Iterator
from typing import Any

from heedful.trace.codec import encode

_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_INTEGERS = range(-(2**63), 2**64)


def texts_with(part: str, value: Any) -> list[str]:
    """Keys too. There are seldom any, and the encoder tells that far faster than a walk."""
    if encode(part)[1:-1] not in encode(value):
        return []
    return [text for text in _texts_in(value) if part in text]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def whole(arguments: dict[str, Any]) -> dict[str, Any]:
    """The library ends a string at its first NUL, so a rule would not see what the tool gets."""
    if texts_with("\0", arguments):
        raise ValueError("an argument holds a NUL character")
    return arguments


def readable(value: Any) -> Any:
    """For what the caller cannot put right, such as a past call."""
    if isinstance(value, str):
        return _UNREADABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {readable(name): readable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(readable, value))
    if isinstance(value, int) and value not in _INTEGERS:
        return float(max(-1e308, min(value, 1e308)))
    return value
