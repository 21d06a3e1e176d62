"""A place in a long JSON text, of which only a window is in memory."""

import gc
import json
import re
from collections.abc import Iterator
from typing import Any

from heedful.files import limits
from heedful.files.text import UnreadableFileError

_WINDOW = 2**18
_LONGEST_TOKEN = 16
_SEPARATORS = re.compile(r"[ \t\n,\ufeff]*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()
_TOO_DEEP = f"nested too deeply (the limit is {limits.RECORD_DEPTH})"


class BadValueError(Exception):
    """Says what is wrong with the value at the cursor."""


def is_undecoded(text: str) -> bool:
    return not text.isascii() and bool(_UNDECODED_BYTE.search(text))


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.RECORD_DEPTH + 1):
        # The collector lists what containers hold, many times faster than a walk of ours.
        if not (level := gc.get_referents(*level)):
            return
    raise BadValueError(_TOO_DEEP)


class Cursor:
    def __init__(self, pieces: Iterator[str], longest: int) -> None:
        self.line = 1
        self.indent: str | None = ""
        """The space before the cursor, if nothing else is before it on its line."""
        self.failure: UnreadableFileError | None = None
        """Why the text ended before the file did."""
        self._pieces, self.longest = pieces, longest
        self._text, self._at = "", 0

    def peek(self) -> str:
        """Goes past space and commas, and gives the next character. At the end, nothing."""
        while True:
            self._move(_SEPARATORS.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def advance(self, characters: int = 1) -> None:
        self._move(self._at + characters)

    def rest_of_line(self, most: int) -> str | None:
        while (end := self._text.find("\n", self._at, self._at + most)) < 0:
            if len(self._text) - self._at >= most:
                return None
            if not self._extend():
                return self._text[self._at :]
        return self._text[self._at : end]

    def value(self) -> tuple[Any, int]:
        """With its length. The cursor stays before it."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or self._is_at_the_edge(error.pos)
                if not (may_go_on and self._extend_value()):
                    if error.pos == self._at and error.msg == "Expecting value" and self.peek():
                        raise BadValueError("not JSON") from None
                    cause = error.msg.removesuffix(" starting at").removesuffix(" at")
                    raise BadValueError(f"damaged or cut-off JSON ({cause})") from None
            except ValueError:
                raise BadValueError("damaged JSON (a number is too long)") from None
            except RecursionError:
                raise BadValueError(_TOO_DEEP) from None
            else:
                if not (
                    isinstance(value, int | float) and self._is_at_the_edge(end) and self._extend()
                ):
                    break
        self._check_length(end)
        if is_undecoded(self._text[self._at : end]):
            raise BadValueError("not UTF-8; save the file as UTF-8")
        check_depth(value)
        return value, end - self._at

    def find(self, pattern: re.Pattern[str], longest: int) -> bool:
        """Goes to the end of the next match, or else to the end of the text."""
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - longest))
            if not self._extend():
                self._move(len(self._text))
                return False
        self._move(found.end())
        return True

    def _is_at_the_edge(self, place: int) -> bool:
        return place > len(self._text) - _LONGEST_TOKEN

    def _check_length(self, end: int) -> None:
        if end - self._at > self.longest:
            raise BadValueError(f"longer than {self.longest:,} characters")

    def _extend_value(self) -> bool:
        self._check_length(len(self._text))
        return self._extend()

    def _move(self, to: int) -> None:
        if to == self._at:
            return
        text, start = self._text, self._at
        if (last_break := text.rfind("\n", start, to)) >= 0:
            self.line += text.count("\n", start, last_break + 1)
            self.indent, start = "", last_break + 1
        if self.indent is not None and start < to:
            is_indent = to - start + len(self.indent) < 200 and text[start:to].isspace()
            self.indent = self.indent + text[start:to] if is_indent else None
        self._at = to

    def _extend(self) -> bool:
        """By three times what is left, so that a long value is parsed only a few times over."""
        parts = [self._text[self._at :]]
        wanted = max(min(3 * len(parts[0]), self.longest + 1 - len(parts[0])), _WINDOW)
        added = 0
        try:
            while added < wanted and (piece := next(self._pieces, None)) is not None:
                parts.append(piece)
                added += len(piece)
        except UnreadableFileError as error:
            self.failure = error
        if added:
            self._text, self._at = "".join(parts), 0
        return added > 0
