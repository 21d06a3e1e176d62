"""The text of a user's file: UTF-8, -16 or -32, with any line ends, gzipped or not."""

import codecs
import gzip
import io
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files import limits

_BLOCK = 2**18


class UnreadableFileError(Exception):
    """Says why, in a few words."""


def text_in(path: Path) -> Generator[str, None, None]:
    """In pieces. Bytes that are not UTF-8 come as lone surrogates, for the caller to place."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            is_packed = file.peek(2)[:2] == b"\x1f\x8b"
            raw = stack.enter_context(gzip.GzipFile(fileobj=file)) if is_packed else file
            decoder, size = _decoder(raw.peek(4)[:4]), 0
            while block := raw.read1(_BLOCK):
                size += len(block)
                if is_packed and size > max(limits.GZIP_BYTES, limits.GZIP_RATIO * file.tell()):
                    raise UnreadableFileError(
                        f"it unpacks to over {limits.GZIP_RATIO} times its size"
                    )
                yield decoder.decode(block)
            yield decoder.decode(b"", final=True)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UnreadableFileError(getattr(error, "strerror", None) or str(error)) from None


def read_text(path: Path, what: str = "text") -> str:
    """All of a small file. `what` names its format."""
    text = ""
    try:
        for piece in text_in(path):
            if len(text := text + piece) > limits.SETTINGS_CHARACTERS:
                raise UnreadableFileError(
                    f"it is longer than {limits.SETTINGS_CHARACTERS:,} characters"
                )
    except UnreadableFileError as error:
        raise HeedfulError(f"{path} cannot be read: {error}.") from None
    try:
        text.encode()
    except UnicodeError as error:
        line = text.count("\n", 0, getattr(error, "start", 0)) + 1
        raise HeedfulError(f"{path}:{line}: not {what} in UTF-8; save the file as UTF-8.") from None
    return text


def _decoder(start: bytes) -> io.IncrementalNewlineDecoder:
    encoding, errors = "utf-8-sig", "surrogatepass"
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        encoding = "utf-32"
    elif start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        encoding = "utf-16"
    elif b"\0" in start[:2]:
        encoding = "utf-16-be" if start[0] == 0 else "utf-16-le"
    else:
        errors = "surrogateescape"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
