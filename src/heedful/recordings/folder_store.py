"""A folder as a store: a file of lines for each conversation, which processes may share."""

import math
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from heedful.files.codec import parse_if_json
from heedful.files.process_lock import ProcessLock
from heedful.files.state import make_private_folder
from heedful.files.writing import shared_file, write_whole
from heedful.recordings.places import WRITING_LOCK
from heedful.recordings.stores import CHECKPOINT, DamagedError, StoreError, identity_of

_Stamp = tuple[int, int, int]


class FolderStore:
    is_private, is_remote = False, False

    def __init__(self, folder: Path) -> None:
        self.folder, self.address = folder.absolute(), str(folder.resolve())

    def log(self, name: str) -> "_File":
        return _File(self.folder / f"{name}.jsonl")

    def lock(self, name: str, *, is_a_key: bool = False) -> "_Lock":
        # A key's file goes with its lock, since there is no end to the keys.
        return _Lock(self.folder / f".{name}{'' if is_a_key else '.jsonl'}.lock", is_a_key)

    def openings(
        self, *, having: bytes = b"", before: float | None = None, since: float = 0
    ) -> Iterator[bytes]:
        for path in sorted(self._changed(since, math.inf if before is None else before)):
            with _or_store_error(self.folder), suppress(FileNotFoundError), path.open("rb") as file:
                opening = file.readline(2**20)
                if b'"heedful_recording"' in opening and (not having or _has(file, having)):
                    yield opening

    def _changed(self, since: float, before: float) -> Iterator[Path]:
        with (
            _or_store_error(self.folder),
            suppress(FileNotFoundError),
            os.scandir(self.folder) as entries,
        ):
            for each in entries:
                with suppress(FileNotFoundError):
                    if each.name.endswith(".jsonl") and since <= each.stat().st_mtime < before:
                        yield Path(each.path)

    def remove(self, name: str) -> None:
        with _or_store_error(self.folder):
            (self.folder / f"{name}.jsonl").unlink(missing_ok=True)
        with suppress(OSError):
            (self.folder / f".{name}.jsonl.lock").unlink()

    def setting(self, name: str, initial: bytes | None = None) -> bytes | None:
        with _or_store_error(self.folder):
            if initial is not None:
                make_private_folder(self.folder)
            return shared_file(self.folder / f".{name}", initial)

    def change_setting(self, name: str, value: bytes) -> None:
        with _or_store_error(self.folder):
            write_whole(self.folder / f".{name}", [value])

    def drop_setting(self, name: str, value: bytes) -> None:
        with _or_store_error(self.folder), _Lock(self.folder / WRITING_LOCK, False):
            if self.setting(name) == value:
                (self.folder / f".{name}").unlink()

    def settings(self, prefix: str) -> dict[str, bytes]:
        names = (path.name[1:] for path in sorted(self.folder.glob(f".{prefix}*")))
        return {name: value for name in names if (value := self.setting(name))}


@contextmanager
def _or_store_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _store_error(folder, error) from None


def _store_error(folder: Path, error: OSError) -> StoreError:
    return StoreError(f"The folder {folder.name} cannot be used: {error.strerror or error}.")


class _Lock:
    def __init__(self, path: Path, is_removed: bool) -> None:
        self._lock, self._path, self._is_removed = ProcessLock(path), path, is_removed

    def try_to_acquire(self) -> bool:
        return bool(self._taken_by(self._lock.try_to_acquire))

    def __enter__(self) -> None:
        self._taken_by(self._lock.acquire)

    def _taken_by(self, take: Callable[[], bool | None]) -> bool | None:
        try:
            try:
                return take()
            except FileNotFoundError:
                make_private_folder(self._path.parent)
                return take()
        except OSError as error:
            raise _store_error(self._path.parent, error) from None

    def release(self, *exception: object) -> None:
        self._lock.release(remove=self._is_removed)

    __exit__ = release

    def check(self) -> None:
        pass


class _File:
    def __init__(self, path: Path) -> None:
        self._path, self.place = path, str(path)
        self._writing = _Lock(path.with_name(WRITING_LOCK), False)
        self._read_to, self._opening = 0, b""
        self._stamp: _Stamp | None = None

    def news(self) -> list[bytes]:
        try:
            if _stamp_of(self._path.stat()) == self._stamp:
                return []
            with self._writing, self._path.open("rb+") as file:
                return self._read(file)
        except FileNotFoundError:
            if self._read_to:
                raise DamagedError(f"{self._path} was deleted while in use") from None
            return []
        except OSError as error:
            raise _store_error(self._path.parent, error) from None

    def _read(self, file: BinaryIO) -> list[bytes]:
        opening, start = file.readline(), self._read_to or _latest_checkpoint(file)
        file.seek(max(start - 1, 0))
        is_another = identity_of(opening) != identity_of(self._opening)
        if self._read_to and (is_another or file.read(1) != b"\n"):
            raise DamagedError(f"{self._path} was cut short or replaced while in use")
        file.seek(start)
        *lines, unended = file.read().split(b"\n")
        if b"\0" in unended:
            raise DamagedError(f"{self._path} is damaged: it ends in zeros, as after a power cut")
        if isinstance(parse_if_json(unended.decode(errors="replace")), dict):
            lines.append(unended)
            file.write(b"\n")
        elif unended:  # its writer was killed, and so never went on to act
            file.truncate(file.seek(-len(unended), os.SEEK_END))
        self._read_to = file.tell()
        file.seek(0)
        self._opening, self._stamp = file.readline(), _stamp_of(os.fstat(file.fileno()))
        return [each for each in lines if each.strip()]

    def seen(self) -> list[bytes]:
        if not self._read_to:
            return []
        with _or_store_error(self._path.parent), self._path.open("rb") as file:
            if len(content := file.read(self._read_to)) < self._read_to:
                raise DamagedError(f"{self._path} was cut short while in use")
        return [each for each in content.split(b"\n") if each.strip()]

    def append(self, line: bytes, *, sync: bool) -> bool:
        flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
        descriptor = None
        try:
            with self._writing:
                descriptor = os.open(
                    self._path, flags | (0 if self._read_to else os.O_CREAT), 0o600
                )
                status = os.fstat(descriptor)
                if _stamp_of(status) != self._stamp and (status.st_size or self._read_to):
                    return False
                self._write(descriptor, line + b"\n", sync=sync)
            return True
        except FileNotFoundError:
            return False
        except OSError as error:
            raise _store_error(self._path.parent, error) from None
        finally:
            if descriptor is not None:
                os.close(descriptor)

    def _write(self, descriptor: int, line: bytes, *, sync: bool) -> None:
        rest = memoryview(line)
        try:
            while rest:
                rest = rest[os.write(descriptor, rest) :]
            if sync:
                os.fsync(descriptor)
        except OSError:
            os.ftruncate(descriptor, self._read_to)
            raise
        self._read_to += len(line)
        self._opening, self._stamp = self._opening or line, _stamp_of(os.fstat(descriptor))

    def rewrite(self, parts: Sequence[bytes], change: Callable[[bytes], bytes]) -> None:
        if not self._read_to:
            return
        with (
            _or_store_error(self._path.parent),
            self._writing,
            self._path.open("rb+") as file,
            mmap.mmap(file.fileno(), 0) as content,
        ):
            for part in parts:
                end = 0
                while (place := content.find(part, end, self._read_to)) >= 0:
                    start, end = content.rfind(b"\n", 0, place) + 1, content.find(b"\n", place)
                    if (changed := change(content[start:end])) != content[start:end]:
                        content[start:end] = changed


def _stamp_of(status: os.stat_result) -> _Stamp:
    return (status.st_ino, status.st_size, status.st_mtime_ns)


def _latest_checkpoint(file: BinaryIO) -> int:
    if not os.fstat(file.fileno()).st_size:
        return 0
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\n" + CHECKPOINT, 0, max(content.rfind(b"\n"), 0)) + 1


def _has(file: BinaryIO, part: bytes) -> bool:
    file.seek(_latest_checkpoint(file))
    return part in file.read()
