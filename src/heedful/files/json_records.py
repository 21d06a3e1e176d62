"""Reads the JSON objects in a user's file, however it was saved, and one at a time.

JSON Lines or an array, compact or pretty-printed. A damaged record costs only itself.
"""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from heedful.files import limits
from heedful.files.json_cursor import BadValueError, Cursor, check_depth, is_undecoded
from heedful.files.text import text_in

T = TypeVar("T")

_LONGEST_QUICK_LINE = 2**20
_LONGEST_SAMPLE = 4_000_000
_PATIENCE = 20
_LINE_BREAK = re.compile("\n")


class Record(Struct, frozen=True):
    line: int
    fields: dict[str, Any]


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

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.message}"


class Notice(Struct, frozen=True):
    """Something that the user should know about an input that was read all the same."""

    message: str


def read_records(path: Path, longest: int | None = None) -> Iterator[Record | Damage]:
    return _read(path, lambda reader: reader.records(_parsed), longest)


def read_as(
    path: Path, what: str, quick: Callable[[str, int], T], sure: Callable[[Record], T]
) -> Iterator[T | Damage]:
    """`quick` takes a line and its number. `sure` gets the records that msgspec refuses there."""
    for item in _read(path, lambda reader: reader.records(quick)):
        try:
            yield sure(item) if isinstance(item, Record) else item
        except msgspec.ValidationError as error:
            yield Damage(str(path), getattr(item, "line", None), f"not {what} ({error})")


def read_members(path: Path) -> Iterator[Member | Damage]:
    """For a file that is one object, whose lists may be of any length."""
    return _read(path, _Reader.members)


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
    check_depth(fields := msgspec.json.decode(text))
    return Record(line, fields)


def _read(
    path: Path, read: Callable[["_Reader"], Iterator[T | Damage]], longest: int | None = None
) -> Iterator[T | Damage]:
    damaged = 0
    with closing(text_in(path)) as pieces:
        cursor = Cursor(pieces, longest or limits.RECORD_CHARACTERS)
        for item in read(_Reader(str(path), cursor)):
            if not isinstance(item, Damage):
                yield item
            elif (damaged := damaged + 1) > limits.DAMAGED_RECORDS:
                yield Damage(item.path, item.line, "too much is damaged; the rest was not read")
                return
            elif cursor.failure is None or cursor.peek():  # or else the failure is what cut it
                yield item
    if cursor.failure:
        yield Damage(str(path), cursor.line, f"could not be read to its end ({cursor.failure})")


class _Reader:
    def __init__(self, path: str, cursor: Cursor) -> None:
        self._path, self._cursor = path, cursor
        self._has_lines = False
        """Whether the last record stood on a line of its own."""
        self._last: dict[str, Any] = {}

    def records(self, quick: Callable[[str, int], T]) -> Iterator[T | Record | Damage]:
        """Objects one after another, or in arrays, wherever the lines break."""
        cursor, in_array, tried = self._cursor, False, 0
        while start := cursor.peek():
            if start == "[]"[in_array]:
                in_array = not in_array
                cursor.advance()
                continue
            if start == "{" and tried != cursor.line:
                tried = cursor.line
                if (found := self._whole_line(quick)) is not None:
                    yield found
                    continue
            line = cursor.line
            try:
                value = self._take()
            except BadValueError as error:
                in_array &= self._recover(start)
                yield Damage(self._path, line, str(error))
            else:
                is_object = isinstance(value, dict)
                yield Record(line, value) if is_object else self._damage("not a JSON object", line)
        if in_array:
            yield self._damage("the file is cut off: its array is never closed")

    def members(self) -> Iterator[Member | Damage]:
        cursor = self._cursor
        if cursor.peek() == "[":
            cursor.advance()
        try:
            self._expect("{")
            while cursor.peek() == '"':
                name = self._take()
                self._expect(":")
                if cursor.peek() != "[":
                    yield Member(name, cursor.line, self._take())
                elif not (yield from self._items(name)):
                    return
            self._expect("}")
        except BadValueError as error:
            yield self._damage(str(error))
            return
        if cursor.peek() == "]":
            cursor.advance()
        if cursor.peek():
            yield self._damage("more follows the file's one object, and was not read")

    def _items(self, name: str) -> Generator[Member | Damage, None, bool]:
        """Says whether the list's end was found."""
        cursor, self._last = self._cursor, {}
        yield Member(name, cursor.line, [])
        cursor.advance()
        while (start := cursor.peek()) != "]":
            line = cursor.line
            try:
                yield Member(name, line, self._take(), is_item=True)
            except BadValueError as error:
                self._has_lines = False
                can_go_on = self._recover(start)
                yield Damage(self._path, line, str(error))
                if not can_go_on:
                    return False
        cursor.advance()
        return True

    def _whole_line(self, quick: Callable[[str, int], T]) -> T | None:
        cursor = self._cursor
        text = (cursor.rest_of_line(_LONGEST_QUICK_LINE) or "").rstrip(", ")
        if text.endswith("}") and len(text) <= cursor.longest and not is_undecoded(text):
            with suppress(msgspec.MsgspecError, ValueError, RecursionError, BadValueError):
                found = quick(text, cursor.line)
                cursor.advance(len(text))
                self._has_lines = True
                return found
        return None

    def _take(self) -> Any:
        value, length = self._cursor.value()
        self._cursor.advance(length)
        if isinstance(value, dict):
            self._has_lines, self._last = False, value
        return value

    def _expect(self, character: str) -> None:
        if self._cursor.peek() != character:
            raise BadValueError(f"damaged or cut-off JSON (Expecting {character!r})")
        self._cursor.advance()

    def _recover(self, start: str) -> bool:
        """Goes to the next record after a damaged one, and says whether there is one."""
        cursor = self._cursor
        if self._has_lines or (start != "{" and cursor.indent == ""):
            return cursor.find(_LINE_BREAK, 1) and bool(cursor.peek())
        if cursor.indent is not None or not self._last:
            return cursor.find(re.compile(f"\n{cursor.indent or ''}(?={{)"), 256)
        # With no line breaks to go by, a record is known by having the last one's fields.
        opening = re.escape(json.dumps(next(iter(self._last))[:100])[:-1])
        while cursor.find(re.compile(rf", ?(?={{{opening})|\n(?={{)"), 1024):
            with suppress(BadValueError):
                if cursor.indent == "" or cursor.value()[0].keys() == self._last.keys():
                    return True
        return False

    def _damage(self, message: str, line: int | None = None) -> Damage:
        return Damage(self._path, line or self._cursor.line, message)
