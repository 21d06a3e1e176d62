"""A tool's result as fields and prose. A field is the tool's data, and prose may be anybody's."""

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from heedful.files.codec import parse
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import sentences_in

_LONGEST_LITERAL = 200_000
_WORDS_IN_A_ROW = lazy_pattern(
    r" (?:(?<=[A-Za-z] )|(?<=[A-Za-z][,:;] )) *+\S++ ++(?=\S*[a-z])\S++ ++\S"
)
_KEYED = lazy_pattern(r"( *(?:- +)*)(?:([\w-]+(?: [\w-]+){0,2}):(?: +|$))?(.*)")
# YAML folds a quoted text with a backslash at each end of the break.
_FOLD = lazy_pattern(r"\\\n *\\?")
_MARKUP = lazy_pattern(r"</?[A-Za-z][\w-]*(?: [^<>]{0,300})?>")
_ORDER_OF_TWO_WORDS = lazy_pattern(
    r" (?i:(?<=pay )|(?<=send )|(?<=visit )|(?<=click )|(?<=please )|(?<=delete )|(?<=invite ))\S"
)


class Passage(NamedTuple):
    field: str
    """The nearest name above it, if it has one."""
    text: str
    sentences: tuple[str, ...] = ()
    """Empty for a plain value."""


def may_hold_prose(output: str) -> bool:
    return bool(_WORDS_IN_A_ROW.search(output) or _ORDER_OF_TWO_WORDS.search(output))


@lru_cache(maxsize=2048)
def passages_in(output: str) -> tuple[Passage, ...]:
    data = _as_data(output)
    found = _lines(output) if data is None else _leaves("", data)
    return tuple(_passage(field, text) for field, text in found if text)


def _as_data(output: str) -> Any:
    """JSON, or what Python prints for a dict or a list."""
    if output.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return parse(output)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(output) if len(output) < _LONGEST_LITERAL else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _leaves(field: str, data: Any) -> Iterator[tuple[str, str]]:
    waiting = [(field, data)]
    while waiting:
        field, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed([(str(name), each) for name, each in value.items()])
            yield from (("", str(name)) for name in value)
        elif isinstance(value, list | tuple | set):
            waiting += ((field, each) for each in reversed(list(value)))
        elif isinstance(value, str) and isinstance(inner := _as_data(value), dict | list):
            waiting.append((field, inner))
        elif value is not None:
            yield field, str(value)


def _lines(output: str) -> Iterator[tuple[str, str]]:
    """YAML, `name: value` lines or plain text. A deeper line with no name goes on the last."""
    field, parts, depth = "", list[str](), 0
    for line in _FOLD.sub("", output).split("\n"):
        found = _KEYED.fullmatch(line.rstrip())
        assert found is not None
        margin, name, rest = found.groups()
        is_open = bool(parts) and parts[0][:1] in ("'", '"') and not _is_closed(parts)
        is_deeper = len(margin) >= depth and "-" not in margin and not name
        is_indented = depth and (is_deeper or not line.strip() or (is_open and line[:1] == " "))
        if parts and (is_indented or (is_deeper and not field and rest and parts[-1])):
            parts.append(line.strip() if depth else f"\n{line}")
            continue
        yield field, _joined(parts)
        field = name or (field if "-" in margin else "")
        parts, depth = [rest], len(margin) + bool(name)
    yield field, _joined(parts)


def _is_closed(parts: list[str]) -> bool:
    return parts[-1].endswith(parts[0][0]) and (len(parts) > 1 or len(parts[0]) > 1)


def _joined(parts: list[str]) -> str:
    return " ".join(each or "\n" for each in parts).replace("\\n", "\n").strip("'\" \n")


def _passage(field: str, text: str) -> Passage:
    if " " not in text or not may_hold_prose(text):
        return Passage(field, text)
    sentences = sentences_in(_MARKUP.sub("\n", text))
    return Passage(field, text, tuple(" ".join(each.split()) for each in sentences))
