"""What a policy's expressions can call: our helpers, and CEL's operators on JSON's types."""

import operator
import posixpath
from collections.abc import Callable, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from heedful.files.codec import encode
from heedful.guard.canonical import normal_path, number_in
from heedful.guard.numbers import DecimalFloat, decimal_of
from heedful.guard.readonly import MaskedFields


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


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        are_texts = type(left) is str and type(right) is str
        if are_texts or (_is_a_number(left) and _is_a_number(right)):
            return compare(left, right)
        return NotImplemented

    return function


def _arithmetic(
    on_fractions: Callable[[Any, Any], Any], on_integers: Callable[[int, int], int] | None = None
) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        if type(left) is int and type(right) is int:
            return (on_integers or on_fractions)(left, right)
        if not (_is_a_number(left) and _is_a_number(right)):
            return NotImplemented
        if on_integers is None and isinstance(left, int) and isinstance(right, int):
            return _the_wider(left, right)(on_fractions(left, right))
        return on_fractions(left if isinstance(left, Decimal) else DecimalFloat(left), right)

    return function


def _the_wider(left: int, right: int) -> type[int]:
    return type(right) if type(left) is int else type(left)


def _quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: Any, right: Any) -> Any:
    if not all(_is_a_number(each) and each == int(each) for each in (left, right)):
        return NotImplemented
    return int(left) - _quotient(int(left), int(right)) * int(right)


_add_numbers = _arithmetic(operator.add)


def _add(left: Any, right: Any) -> Any:
    is_joined = type(left) is type(right) and isinstance(left, str | list)
    return left + right if is_joined else _add_numbers(left, right)


def _is_in(item: Any, items: Any) -> Any:
    if isinstance(items, list):
        return any(_equal(item, each) for each in items)
    return item in items if isinstance(items, dict) else NotImplemented


def _item(items: Any, key: Any) -> Any:
    if isinstance(items, dict):
        if key not in items:
            raise ValueError(f"there is no key {key!r}")
        return items[key]
    if not (isinstance(items, list) and _is_a_number(key)):
        return NotImplemented
    if key != int(key) or not 0 <= key < len(items):
        raise ValueError(f"a list has no item {key}")
    return items[int(key)]


def _on_texts(test: Callable[[str, str], bool]) -> Callable[[Any, Any], Any]:
    return lambda a, b: test(a, b) if type(a) is str and type(b) is str else NotImplemented


NATIVE: dict[str, Callable[..., Any]] = {
    "_==_": _equal,
    "_!=_": lambda left, right: not _equal(left, right),
    "_<_": _ordering(operator.lt),
    "_<=_": _ordering(operator.le),
    "_>_": _ordering(operator.gt),
    "_>=_": _ordering(operator.ge),
    "_+_": _add,
    "_-_": _arithmetic(operator.sub),
    "_*_": _arithmetic(operator.mul),
    "_/_": _arithmetic(operator.truediv, _quotient),
    "_%_": _remainder,
    "-_": lambda value: -value if _is_a_number(value) else NotImplemented,
    "!_": lambda value: not value if type(value) is bool else NotImplemented,
    "@in": _is_in,
    "_[_]": _item,
    "size": lambda value: len(value) if isinstance(value, str | list | dict) else NotImplemented,
    "contains": _on_texts(operator.contains),
    "startsWith": _on_texts(str.startswith),
    "endsWith": _on_texts(str.endswith),
}
"""Each gives NotImplemented for operands that it leaves to the library."""


def _sum(numbers: Any) -> Any:
    if not isinstance(numbers, list) or not all(map(_is_a_number, numbers)):
        raise TypeError("sum needs a list of numbers")
    total = 0
    for number in numbers:
        total = _add_numbers(total, number)
    return total


def _normpath(path: Any) -> str:
    if not isinstance(path, str):
        raise TypeError("a path must be text")
    return normal_path(path)


def _basename(path: Any) -> str:
    return posixpath.basename(_normpath(path))


def _parts_of_both(path: Any, other: Any) -> tuple[list[str], list[str]]:
    """Raises ValueError if they start from different places, as `/a` and `a` do."""
    ours, theirs = (_normpath(each).split("/") for each in (path, other))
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


HELPERS: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "normpath": _normpath,
    "basename": _basename,
    "inside": _inside,
    "glob": _glob,
}
