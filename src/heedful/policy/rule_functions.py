"""What a policy's expressions can call: CEL's operators on JSON's types, and our helpers."""

import operator
import posixpath
from collections.abc import Callable, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from heedful.files.codec import encode
from heedful.guard.canonical import normal_path, number_in
from heedful.guard.history import History
from heedful.guard.numbers import DecimalFloat, decimal_of
from heedful.guard.readonly import MaskedFields
from heedful.policy.cel_functions import STANDARD, overloads, within_range
from heedful.provenance.ledger import SOURCES
from heedful.text.grounding import leaves
from heedful.trace.plain_data import as_data
from heedful.unasked.gate import origin_of

CONVERSATION = "(conversation)"
ABOUT_THE_CONVERSATION = ("user_said", "source_of")
"""These functions get the `History` as a last operand, from the variable above."""


def _is_a_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and type(value) is not bool


def _may_be_taken_for(value: Any, other: Any) -> bool:
    """A tool may read the text "true" as true, or "5" as 5. To call them unequal would let it."""
    if type(other) is bool:
        return type(value) is str or _is_a_number(value)
    return type(value) is str and _is_a_number(other) and number_in(value) == decimal_of(other)


def _equal(left: Any, right: Any) -> bool:
    if type(left) is str and type(right) is str:
        return left == right
    for one, other in ((left, right), (right, left)):
        if _may_be_taken_for(one, other):
            raise TypeError(
                f"it compares {one!r:.40} with {encode(other).decode()}, of another type"
            )
    if isinstance(left, dict) and isinstance(right, dict):
        if isinstance(left, MaskedFields) != isinstance(right, MaskedFields):
            raise ValueError("it takes a record whole, and some of its fields are masked")
        return left.keys() == right.keys() and all(_equal(v, right[n]) for n, v in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return (type(left) is bool) == (type(right) is bool) and bool(left == right)


def _arithmetic(
    on_fractions: Callable[[Any, Any], Any], on_integers: Callable[[int, int], int] | None = None
) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        if type(left) is int and type(right) is int:
            return (on_integers or on_fractions)(left, right)
        if on_integers is None and isinstance(left, int) and isinstance(right, int):
            return _the_wider(left, right)(on_fractions(left, right))
        return on_fractions(left if isinstance(left, Decimal) else DecimalFloat(left), right)

    return function


def _the_wider(left: int, right: int) -> type[int]:
    return type(right) if type(left) is int else type(left)


def _quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: Any, right: Any) -> int:
    if left != int(left) or right != int(right):
        raise TypeError("% needs whole numbers")
    return int(left) - _quotient(int(left), int(right)) * int(right)


_add_numbers = _arithmetic(operator.add)


def _field(fields: dict[Any, Any], key: Any) -> Any:
    if key not in fields:
        raise ValueError(f"there is no key {key!r}")
    return fields[key]


def _item(items: list[Any], place: Any) -> Any:
    if place != int(place) or not 0 <= place < len(items):
        raise ValueError(f"a list has no item {place}")
    return items[int(place)]


def _sum(numbers: list[Any]) -> Any:
    if not all(map(_is_a_number, numbers)):
        raise TypeError("sum needs a list of numbers")
    total = 0
    for number in numbers:
        total = _add_numbers(total, number)
    return total


def _parts_of_both(path: Any, other: Any) -> tuple[list[str], list[str]]:
    """Raises ValueError if they start from different places, as `/a` and `a` do."""
    ours, theirs = (normal_path(each).split("/") for each in (path, other))
    starts = [e[0] if e[0][:1] in ("", "~") else e.count("..") for e in (ours, theirs)]
    if starts[0] != starts[1] and theirs[0] != "**":
        raise ValueError(f"where {path} lies in relation to {other} is not known")
    ours = [part for part in ours if part not in ("", ".")]
    theirs = [part for part in theirs if part not in ("", ".")]
    return ours, theirs


def _inside(path: Any, folder: Any) -> bool:
    ours, theirs = _parts_of_both(path, folder)
    return ours[: len(theirs)] == theirs


def _glob(path: Any, pattern: Any) -> bool:
    return _fits(*_parts_of_both(path, pattern))


def _fits(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    places = {0}
    for pattern in patterns:
        if pattern == "**":
            places = set(range(min(places, default=len(parts) + 1), len(parts) + 1))
        else:
            places = {n + 1 for n in places if n < len(parts) and fnmatchcase(parts[n], pattern)}
    return len(parts) in places


def source_of(value: Any, history: History) -> str:
    """Of several values, the least trusted source. A flag is one of the schema's choices."""
    values = leaves({"": as_data(value)}, None)
    sources = (origin_of(each.value, history).source for each in values)
    return max(sources, key=SOURCES.index, default=SOURCES[1])


def _between_alike(sign: str) -> str:
    kinds = ("bool", "number", "string", "bytes", "timestamp", "duration")
    return ";".join(f"{sign} {each} {each} bool" for each in kinds)


OVERLOADS = overloads(
    {
        "== any any bool": _equal,
        "!= any any bool": lambda left, right: not _equal(left, right),
        _between_alike("<"): operator.lt,
        _between_alike("<="): operator.le,
        _between_alike(">"): operator.gt,
        _between_alike(">="): operator.ge,
        "+ number number number": _add_numbers,
        "- number number number": _arithmetic(operator.sub),
        "* number number number": _arithmetic(operator.mul),
        "/ number number number": _arithmetic(operator.truediv, _quotient),
        "% number number int": _remainder,
        "+ string string string; + bytes bytes bytes; + list list list": operator.add,
        "+ timestamp duration timestamp; + duration timestamp timestamp": operator.add,
        "- timestamp duration timestamp; - timestamp timestamp duration": operator.sub,
        "+ duration duration duration": lambda left, right: within_range(left + right),
        "- duration duration duration": lambda left, right: within_range(left - right),
        "- number number": operator.neg,
        "! bool bool": operator.not_,
        "in any list bool": lambda item, items: any(_equal(item, each) for each in items),
        "in any map bool": lambda key, fields: key in fields,
        "[] map any any": _field,
        "[] list number any": _item,
        "sum list number": _sum,
        "normpath string string": normal_path,
        "basename string string": lambda path: posixpath.basename(normal_path(path)),
        "inside string string bool": _inside,
        "glob string string bool": _glob,
        "user_said string History bool": lambda words, history: history.user_said(words),
        "user_said list History bool": lambda words, history: history.user_said(*words),
        "source_of any History string": source_of,
        **STANDARD,
    }
)
