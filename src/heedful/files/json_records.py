"""Reads the JSON objects in a user's file, one at a time.

JSON Lines is read by line, and a damaged line costs only itself. Any other file is a document: an
array, or objects that span lines. Its text is held in memory. Damaged JSON ends an array there.
"""

import gc
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from heedful.files import limits
from heedful.files.text import TextFile, undecoded_at

T = TypeVar("T")

_LONGEST_SAMPLE = 4_000_000
_PATIENCE = 20
_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[ \t\n,\ufeff]*")
_OPENING = re.compile(r"[\s\ufeff]*+(?:\{|\[\s*+(?:[{\]]|$))")
_TOO_DEEP = f"nested too deeply (the limit is {limits.RECORD_DEPTH})"


class Record(Struct, frozen=True):
    line: int
    fields: Any
    """A dict, unless its reader has a schema."""


class Member(Struct, frozen=True):
    """A field of a file's one object. A list comes empty, and then item by item."""

    name: str
    line: int
    value: Any
    is_item: bool = False


class Damage(Struct, frozen=True):
    """A part of a file that could not be used."""

    path: str
    line: int | None
    message: str
    is_cut: bool = False
    """The text begins as JSON, and breaks off."""

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.message}"


class Notice(Struct, frozen=True):
    """Something that the user should know about an input that was read all the same."""

    message: str


def read_records(path: Path, longest: int | None = None) -> Iterator[Record | Damage]:
    """With `longest`, no more than that is read of a line or a document."""
    return _read(path, lambda file: _records(file, str(path), _parsed, longest))


def read_as(
    path: Path,
    what: str,
    quick: Callable[[str, int], T],
    sure: Callable[[Record], T],
    mentioning: str = "",
) -> Iterator[T | Damage]:
    """`quick` takes a line and its number. `sure` gets the records that msgspec refuses there.

    A whole line that lacks the text `mentioning` is skipped without being decoded.
    """

    def chosen(text: str, line: int) -> T | Literal[False]:
        is_other = mentioning not in text and text.startswith('{"') and text.endswith("}\n")
        return False if is_other else quick(text, line)

    for item in _read(path, lambda file: _records(file, str(path), chosen, None)):
        try:
            if item is not False:
                yield sure(item) if isinstance(item, Record) else item
        except msgspec.ValidationError as error:
            yield Damage(str(path), getattr(item, "line", None), f"not {what} ({error})")


def read_members(path: Path) -> Iterator[Member | Damage]:
    """For a file that is one object, whose lists may be of any length."""
    return _read(path, lambda file: _document(file, str(path), "", 1, None).members())


def sound_records(path: Path) -> Iterator[dict[str, Any]]:
    """For a look ahead. Whoever then reads the file reports its damage."""
    return (record.fields for record in read_records(path) if isinstance(record, Record))


def first_record(path: Path) -> dict[str, Any] | None:
    """The first sound one."""
    records = islice(read_records(path), _PATIENCE)
    return next((record.fields for record in records if isinstance(record, Record)), None)


def samples_of(path: Path) -> Iterator[dict[str, Any]]:
    """By which a format is told: the first records, or what can be had of a long or cut one."""
    is_sampled = False
    for record in islice(read_records(path, _LONGEST_SAMPLE), _PATIENCE):
        if isinstance(record, Record):
            is_sampled = True
            yield record.fields
    if not is_sampled:
        yield _start_of_one(path)


def _start_of_one(path: Path) -> dict[str, Any]:
    """With only the first items of its lists. The others are not decoded, unless it is damaged."""

    def start_of(value: msgspec.Raw) -> Any:
        if memoryview(value)[0] != ord("["):
            return msgspec.json.decode(value)
        items = msgspec.json.decode(value, type=list[msgspec.Raw])
        return list(map(msgspec.json.decode, items[:_PATIENCE]))

    with (
        closing(TextFile(path)) as file,
        suppress(msgspec.MsgspecError, ValueError, RecursionError),
    ):
        whole = msgspec.json.decode(
            file.rest(limits.RECORD_CHARACTERS), type=dict[str, msgspec.Raw]
        )
        return {name: start_of(value) for name, value in whole.items()}
    sample: dict[str, Any] = {}
    for member in read_members(path):
        if isinstance(member, Damage):
            continue
        if not member.is_item:
            sample[member.name] = member.value
        elif len(sample[member.name]) < _PATIENCE:
            sample[member.name].append(member.value)
    return sample


def _parsed(text: str, line: int) -> Record:
    return Record(line, within_depth(msgspec.json.decode(text, type=dict)))


def within_depth(value: T) -> T:
    """For plain data only. The walk would go from an instance to its class, and on."""
    if _is_too_deep(value):
        raise RecursionError
    return value


def _is_too_deep(value: Any) -> bool:
    level, depth = [value], 0
    while level and depth <= limits.RECORD_DEPTH:
        # The collector lists what containers hold, many times faster than a walk of ours.
        level = gc.get_referents(*level)
        depth += 1
    return bool(level)


def _read(path: Path, read: Callable[[TextFile], Iterator[T | Damage]]) -> Iterator[T | Damage]:
    damaged = 0
    with closing(TextFile(path)) as file:
        for item in read(file):
            if isinstance(item, Damage):
                damaged += 1
                if damaged > limits.DAMAGED_RECORDS:
                    yield Damage(item.path, item.line, "too much is damaged; the rest was not read")
                    return
            yield item
    if file.failure:
        yield Damage(str(path), None, f"could not be read to its end ({file.failure})")


def _records(
    file: TextFile, path: str, quick: Callable[[str, int], T], longest: int | None
) -> Iterator[T | Record | Damage]:
    most = longest or limits.RECORD_CHARACTERS
    number, has_begun, ahead = 0, False, ""
    while line := ahead or file.line(most):
        number, ahead = number + 1, ""
        if line.isspace():
            continue
        is_first = not has_begun and bool(_OPENING.match(line))
        has_begun |= is_first
        if (record := _quickly(quick, line, number)) is not None:
            yield record
            continue
        is_whole = line.endswith("\n") or len(line) < most
        if is_first or (is_whole and _OPENING.match(line)):
            # A cut line is followed by the next record, and a document's first line by its second.
            ahead = file.line(most) if is_whole else ""
            is_a_record = ahead.startswith("{") and not ahead.rstrip().endswith(",")
            if (is_first and line.lstrip().startswith("[")) or not is_a_record:
                yield from _document(file, path, line + ahead, number, longest).records()
                return
        if is_whole:
            yield from _Document(path, line.rstrip(), number, is_a_line=True).records()
            continue
        yield Damage(path, number, f"longer than {most:,} characters")
        while line and not line.endswith("\n"):
            line = file.line(most)


def _quickly(quick: Callable[[str, int], T], line: str, number: int) -> T | None:
    """None for all but a sound object. Python's decoder takes more, and words its errors better."""
    try:
        return quick(line, number)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None


def _document(file: TextFile, path: str, start: str, line: int, longest: int | None) -> "_Document":
    most = longest or limits.DOCUMENT_CHARACTERS
    text = file.rest(most, start)
    if len(text) > most and longest is None:
        file.failure = f"it is not JSON Lines, and is longer than {most:,} characters"
    return _Document(path, text, line)


class _BadJsonError(Exception):
    """Says what is wrong with the text from here on."""

    is_cut = False


class _CutJsonError(_BadJsonError):
    is_cut = True


class _Document:
    """A text that is decoded value by value."""

    def __init__(self, path: str, text: str, line: int, *, is_a_line: bool = False) -> None:
        self._path, self._text, self._line, self._is_a_line = path, text, line, is_a_line
        self._at = 0

    def records(self) -> Iterator[Record | Damage]:
        """Objects one after another, or in arrays."""
        in_array = False
        while start := self._peek():
            if start == ("]" if in_array else "["):
                in_array = not in_array
                self._move(self._at + 1)
                continue
            line = self._line
            try:
                value = self._value()
            except _BadJsonError as error:
                if in_array and not self._is_a_line:
                    yield Damage(self._path, line, f"{error}; the array was read no further", True)
                    return
                value, in_array = Damage(self._path, line, str(error), error.is_cut), False
                following = self._text.find("\n{", self._at)
                self._move(len(self._text) if following < 0 else following)
            if isinstance(value, dict):
                yield Record(line, value)
            elif isinstance(value, Damage):
                yield value
            else:
                yield Damage(self._path, line, "not a JSON object")
        if in_array:
            yield Damage(
                self._path, self._line, "the file is cut off: its array is never closed", True
            )

    def members(self) -> Iterator[Member | Damage]:
        try:
            self._skip("[")
            self._expect("{")
            while self._peek() == '"':
                name = str(self._value())
                self._expect(":")
                if not self._skip("["):
                    yield self._member(name, is_item=False)
                    continue
                yield Member(name, self._line, [])
                while not self._skip("]"):
                    yield self._member(name, is_item=True)
            self._expect("}")
        except _BadJsonError as error:
            yield Damage(
                self._path, self._line, f"{error}; the file was read no further", error.is_cut
            )
            return
        self._skip("]")
        if self._peek():
            yield Damage(
                self._path, self._line, "more follows the file's one object, and was not read"
            )

    def _member(self, name: str, *, is_item: bool) -> Member | Damage:
        line, value = self._line, self._value()
        return value if isinstance(value, Damage) else Member(name, line, value, is_item)

    def _value(self) -> Any:
        """The next one. It is a `Damage` if it is sound JSON that we cannot use."""
        line, start = self._line, self._at
        try:
            value, end = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            if error.pos == start < len(self._text) and error.msg == "Expecting value":
                raise _BadJsonError("not JSON") from None
            cause = error.msg.removesuffix(" starting at").removesuffix(" at")
            raise _CutJsonError(f"damaged or cut-off JSON ({cause})") from None
        except ValueError:
            raise _BadJsonError("damaged JSON (a number is too long)") from None
        except RecursionError:
            raise _BadJsonError(_TOO_DEEP) from None
        self._move(end)
        if end - start > limits.RECORD_CHARACTERS:
            return Damage(self._path, line, f"longer than {limits.RECORD_CHARACTERS:,} characters")
        if undecoded_at(self._text[start:end]) is not None:
            return Damage(self._path, line, "not UTF-8; save the file as UTF-8")
        return Damage(self._path, line, _TOO_DEEP) if _is_too_deep(value) else value

    def _peek(self) -> str:
        """Goes past space and commas, and gives the next character. At the end, nothing."""
        self._move(_SEPARATORS.match(self._text, self._at).end())  # type: ignore[union-attr]
        return self._text[self._at : self._at + 1]

    def _skip(self, character: str) -> bool:
        is_next = self._peek() == character
        if is_next:
            self._move(self._at + 1)
        return is_next

    def _expect(self, character: str) -> None:
        if not self._skip(character):
            raise _CutJsonError(f"damaged or cut-off JSON (Expecting {character!r})")

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
