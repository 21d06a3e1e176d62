"""The text of a user's file: UTF-8, -16 or -32, with any line ends, gzipped or not."""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files import limits

_BLOCK = 2**16
_FAULTS = (OSError, EOFError, zlib.error, UnicodeError)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class _Gzip(gzip.GzipFile):
    """A fault ends it, so that the text before the fault is not lost with the block."""

    fault: Exception | None = None

    def read1(self, size: int = -1) -> bytes:
        try:
            return b"" if self.fault else super().read1(size)
        except _FAULTS as error:
            self.fault = error
            return b""


class TextFile:
    """Reading never raises: the text ends early, and `failure` says why.

    Bytes that are not UTF-8 come as lone surrogates, for the caller to place.
    """

    def __init__(self, path: Path) -> None:
        self.failure: str | None = None
        self._files, self._left = ExitStack(), math.inf
        try:
            raw: Any = self._files.enter_context(path.open("rb"))
            if raw.peek(2).startswith(b"\x1f\x8b"):
                raw = _Gzip(fileobj=raw)
                self._left = max(limits.GZIP_BYTES, limits.GZIP_RATIO * path.stat().st_size)
            encoding = json.detect_encoding(raw.peek(4))
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            self._text = self._files.enter_context(io.TextIOWrapper(raw, encoding, errors))
        except _FAULTS as error:
            self._fail(error)

    def close(self) -> None:
        self._files.close()

    def line(self, most: int) -> str:
        """With its line break, unless it is the last or is longer than `most`."""
        return self._take(io.TextIOWrapper.readline, most)

    def rest(self, most: int, start: str = "") -> str:
        """Reads on after `start`. It stops soon after `most` characters."""
        blocks, size = [start], len(start)
        while size <= most and (block := self._take(io.TextIOWrapper.read, _BLOCK)):
            blocks.append(block)
            size += len(block)
        return "".join(blocks)

    def _take(self, read: Callable[[Any, int], str], size: int) -> str:
        if self.failure is not None:
            return ""
        try:
            text = read(self._text, size)
        except _FAULTS as error:
            self._fail(error)
            return ""
        if not text and (fault := getattr(self._text.buffer, "fault", None)):
            self._fail(fault)
        self._left -= len(text)
        if self._left < 0:
            self.failure = f"it unpacks to over {limits.GZIP_RATIO} times its size"
        return text

    def _fail(self, error: Exception) -> None:
        self.failure = getattr(error, "strerror", None) or str(error)


def undecoded_at(text: str) -> int | None:
    """The place of the first byte that was not UTF-8."""
    found = None if text.isascii() else _UNDECODED_BYTE.search(text)
    return found.start() if found else None


def read_text(path: Path, what: str = "text") -> str:
    """All of a small file. `what` names its format."""
    with closing(TextFile(path)) as file:
        text = file.rest(limits.SETTINGS_CHARACTERS)
    if file.failure or len(text) > limits.SETTINGS_CHARACTERS:
        cause = file.failure or f"it is longer than {limits.SETTINGS_CHARACTERS:,} characters"
        raise HeedfulError(f"{path} cannot be read: {cause}.")
    if (place := undecoded_at(text)) is not None:
        line = text.count("\n", 0, place) + 1
        raise HeedfulError(f"{path}:{line}: not {what} in UTF-8; save the file as UTF-8.")
    return text
