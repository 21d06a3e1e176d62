"""Writing that a kill or a full disk cannot turn into the loss of what was already saved."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.codec import parse

_BLOCK = 2**16
PRIVATE, ORDINARY = 0o600, 0o666
StrPath = str | PathLike[str]


class LineFile:
    """Appends whole lines. Each is with the operating system before `append` returns."""

    def __init__(self, path: Path) -> None:
        opener = partial(os.open, mode=PRIVATE)
        self._stream = open(path, "ab", buffering=0, opener=opener)  # noqa: SIM115
        self.size = self._stream.tell()

    def append(self, line: bytes) -> None:
        rest = memoryview(line + b"\n")
        try:
            while rest:
                rest = rest[self._stream.write(rest) :]
        except OSError:
            self._stream.truncate(self.size)  # or the next line would be joined to half of this
            raise
        self.size += len(line) + 1

    def close(self) -> None:
        with self._stream:
            os.fsync(self._stream.fileno())


def mend_last_line(path: Path) -> None:
    """Removes a half-written last line, and ends one that lacks only its line break."""
    with path.open("ab+") as stream:
        start = stream.seek(0, os.SEEK_END)
        tail = b""
        while start and b"\n" not in tail:
            end, start = start, max(start - _BLOCK, 0)
            stream.seek(start)
            tail = stream.read(end - start) + tail
        if unended := tail.rpartition(b"\n")[2]:
            try:
                parse(unended)
            except (ValueError, RecursionError):
                stream.truncate(start + len(tail) - len(unended))
            else:
                stream.write(b"\n")


def write_whole(path: Path, parts: Iterable[bytes], mode: int = PRIVATE) -> None:
    """The old file stays as it is until the new one is complete, whoever else is writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=mode)) as stream:
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, parts: Iterable[bytes]) -> None:
    """For a file that the user named. It is replaced once the new one is whole.

    A link stays a link, and the file keeps who may read it.
    """
    try:
        if path.exists() and not path.is_file():
            raise HeedfulError(f"{path} is not a file. Name the file to write.")
        mode = path.stat().st_mode & 0o777 if path.exists() else None
        write_whole(target := path.resolve(), parts, ORDINARY if mode is None else mode)
        if mode is not None:
            target.chmod(mode)
    except OSError as error:
        raise HeedfulError(f"{path} cannot be written: {error.strerror or error}.") from None


def shared_file(path: Path, initial: bytes | None) -> bytes | None:
    """Its content. If it has yet to be made, the first process to give `initial` decides that."""
    while True:
        with suppress(FileNotFoundError):
            return path.read_bytes()
        if initial is None:
            return None
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".part-{os.urandom(8).hex()}")
        try:
            with open(draft, "xb", opener=partial(os.open, mode=PRIVATE)) as file:
                file.write(initial)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(draft, path)
        finally:
            draft.unlink(missing_ok=True)
