"""Reads the JSON objects in a user's file, however it was saved.

JSON Lines or an array, compact or pretty-printed, UTF-8, -16 or -32, gzipped or not. A damaged
record costs only itself.
"""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from msgspec import Struct

from heedful.trace.codec import parse

MAX_RECORD_CHARACTERS = 256 * 2**20
"""For one line, or for a whole file that is not JSON Lines."""

_SEPARATORS = re.compile(r"[\s,\ufeff]*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Record(Struct, frozen=True):
    line: int
    fields: dict[str, Any]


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


def read_records(path: Path) -> Iterator[Record | Damage]:
    try:
        with open_text(path) as stream:
            yield from _Reader(str(path), stream).records()
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        yield Damage(str(path), None, f"could not be read to its end ({cause})")


def first_record(path: Path, patience: int = 20) -> dict[str, Any] | None:
    """The first sound record, by which a file's format is told."""
    for tried, record in enumerate(read_records(path)):
        if isinstance(record, Record):
            return record.fields
        if tried >= patience:
            break
    return None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Bytes that are not UTF-8 come through as lone surrogates, for the caller to place."""
    with ExitStack() as stack:
        raw: io.BufferedReader | gzip.GzipFile = stack.enter_context(path.open("rb"))
        if raw.peek(2)[:2] == b"\x1f\x8b":
            raw = stack.enter_context(gzip.GzipFile(fileobj=raw))
        encoding = _encoding(raw.peek(4)[:4])
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        yield stack.enter_context(io.TextIOWrapper(raw, encoding, errors))


def _encoding(start: bytes) -> str:
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32"
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


class _Reader:
    def __init__(self, path: str, stream: TextIO) -> None:
        self._path = path
        self._stream = stream

    def records(self) -> Iterator[Record | Damage]:
        is_first = True
        lines = iter(lambda: self._stream.readline(MAX_RECORD_CHARACTERS), "")
        for number, line in enumerate(lines, start=1):
            if len(line) == MAX_RECORD_CHARACTERS:
                yield self._too_long(number)
                return
            if line.isspace():
                continue
            if (fields := _whole_object(line)) is not None:
                yield Record(number, fields)
            elif is_first and line.lstrip().startswith(("{", "[")):
                text = line + self._stream.read(MAX_RECORD_CHARACTERS)
                if len(text) > MAX_RECORD_CHARACTERS:
                    yield self._too_long(number)
                elif text.lstrip()[0] == "{" and (fields := _whole_object(text)) is not None:
                    yield Record(number, fields)
                else:
                    yield from self._scan(text, number)
                return
            else:
                yield from self._scan(line, number)
            is_first = False

    def _scan(self, text: str, line: int) -> Iterator[Record | Damage]:
        """Objects one after another, or in arrays, wherever the lines break."""
        decoder = json.JSONDecoder()
        position = counted = 0
        in_array = False
        while (position := _skip_separators(text, position)) < len(text):
            line += text.count("\n", counted, position)
            counted = position
            if text[position] == "[]"[in_array]:
                in_array = not in_array
                position += 1
                continue
            try:
                value, end = decoder.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                yield Damage(self._path, line, f"damaged or cut-off JSON ({_cause(error)})")
                if (position := _next_record(text, position)) == len(text):
                    return
                continue
            if _UNDECODED_BYTE.search(text, position, end):
                yield Damage(self._path, line, "not UTF-8; save the file as UTF-8")
            elif isinstance(value, dict):
                yield Record(line, value)
            else:
                yield Damage(self._path, line, "not a JSON object")
            position = end
        if in_array:
            yield Damage(self._path, line, "the file is cut off: its array is never closed")

    def _too_long(self, line: int) -> Damage:
        limit = f"{MAX_RECORD_CHARACTERS:,} characters"
        return Damage(self._path, line, f"longer than {limit}; the rest of the file was not read")


def _whole_object(line: str) -> dict[str, Any] | None:
    if not line.isascii() and _UNDECODED_BYTE.search(line):
        return None
    try:
        value = parse(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _next_record(text: str, damaged: int) -> int:
    """Where the next object starts that is indented as the damaged one was."""
    line_start = text.rfind("\n", 0, damaged) + 1
    lead = text[line_start:damaged]
    opening = "\n" + (lead if lead.isspace() else "") + "{"
    found = text.find(opening, damaged)
    return len(text) if found < 0 else found


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" starting at").removesuffix(" at")
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
