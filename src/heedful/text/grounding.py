"""Whether an argument's value can be found in a text. The match is lexical, and linear."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from heedful.files.codec import parse
from heedful.trace.calls import ROUNDING
from heedful.trace.tools import Tool

_TOKEN = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![^\W_])[0-9]++(?:\.[0-9]++)?")
_GROUPED_NUMBER = re.compile(r"(?<![0-9,])[0-9]{1,3}(?:,[0-9]{3})++(?:\.[0-9]++)?")
_ISO_DATE = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBER_WORDS = {
    **dict(zip(("zero", "one", "two", "three", "four", "five", "six"), range(7), strict=True)),
    **dict(zip(("seven", "eight", "nine", "ten", "eleven", "twelve"), range(7, 13), strict=True)),
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "hundred": 100,
}


class Leaf(NamedTuple):
    parameter: str
    value: str | int | float


def tokens_in(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


class Source:
    """A text that values may come from."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = f" {' '.join(tokens_in(text))} "

    def holds(self, value: str | int | float) -> bool:
        if not isinstance(value, str):
            return self._holds_number(abs(value))
        if f" {' '.join(tokens_in(value))} " in self._tokens:
            return True
        if (date := _ISO_DATE.fullmatch(value)) is None:
            return False
        year, month, day = map(int, date.groups())
        has_month = f" {_MONTHS[month - 1]}" in self._tokens
        return has_month and self._holds_number(year) and self._holds_number(day)

    def _holds_number(self, number: float) -> bool:
        if number > 1e300:  # an integer may be too large for a float
            return False
        at = bisect_left(self.numbers, number - ROUNDING)
        return at < len(self.numbers) and self.numbers[at] <= number + ROUNDING

    @cached_property
    def numbers(self) -> list[float]:
        written = _NUMBER.findall(self._text) + _GROUPED_NUMBER.findall(self._text)
        spelt = [value for word, value in _NUMBER_WORDS.items() if f" {word} " in self._tokens]
        return sorted([*(float(each.replace(",", "")) for each in written), *spelt])


@lru_cache(maxsize=2048)
def source_of(text: str) -> Source:
    """JSON is read first, so that an escaped line break does not join the words around it."""
    try:
        return Source(" ".join(map(str, scalars(parse(text), with_keys=True))))
    except (ValueError, RecursionError):
        return Source(text)


def leaves(arguments: Mapping[str, Any], tool: Tool | None) -> Iterator[Leaf]:
    """The values that had to come from somewhere: no defaults, flags or bare punctuation."""
    for name, given in arguments.items():
        if given != _schema(tool, name).get("default"):
            for value in scalars(given):
                is_number = isinstance(value, int | float) and not isinstance(value, bool)
                if is_number or (isinstance(value, str) and _TOKEN.search(value)):
                    yield Leaf(name, value)


def is_in_schema(leaf: Leaf, tool: Tool | None) -> bool:
    """Such as one of the choices that a parameter's description lists."""
    schema = _schema(tool, leaf.parameter)
    described = " ".join(map(str, scalars(schema)))
    return isinstance(leaf.value, str) and source_of(described).holds(leaf.value)


def ungrounded(arguments: Mapping[str, Any], tool: Tool | None, texts: Iterable[str]) -> list[Leaf]:
    sources = list(map(source_of, texts))
    found = leaves(arguments, tool)
    return [leaf for leaf in found if not any(source.holds(leaf.value) for source in sources)]


def _schema(tool: Tool | None, parameter: str) -> Mapping[str, Any]:
    schema = tool.parameters.get("properties", {}).get(parameter) if tool else None
    return schema if isinstance(schema, Mapping) else {}  # `true` is a schema too


def scalars(value: Any, *, with_keys: bool = False) -> Iterator[Any]:
    if isinstance(value, str | int | float):
        yield value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if with_keys:
                yield key
            yield from scalars(item, with_keys=with_keys)
    elif isinstance(value, Sequence):
        for item in value:
            yield from scalars(item, with_keys=with_keys)
    else:
        yield value
