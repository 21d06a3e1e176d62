"""A live conversation's record: one file, only appended to, that processes may share."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode, parse
from heedful.files.json_records import Record, read_records
from heedful.files.process_lock import ProcessLock
from heedful.files.writing import LineFile
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution, Reply, Say
from heedful.trace.phrases import file_name
from heedful.trace.tools import Tool

T = TypeVar("T")

FORMAT = 1
UNKNOWN_OUTCOME = Outcome("(The call was begun, and its result was never recorded.)")
"""It counts as having worked, so that a crash frees no allowance."""


class _Line(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    pass


class Opening(_Line, frozen=True):
    heedful_recording: int
    conversation: str
    context: dict[str, Any]


class Offered(_Line, frozen=True):
    tool: Tool


class Ended(_Line, frozen=True):
    """The outcome of an execution that was written without one, before it ran."""

    outcome: Outcome
    id: str = ""
    """The call's. Without one, it ends the execution that began last."""


class Held(_Line, frozen=True):
    """A call that waits for the host's approval."""

    id: str
    call: Call
    reasons: tuple[str, ...]


class Settled(_Line, frozen=True):
    """The host's answer to a held call."""

    id: str
    approved: bool


Line = Opening | Offered | Ended | Held | Settled | Execution | Say | Reply


def read_line(fields: Any) -> Line:
    """Raises msgspec.ValidationError."""
    line: Line = convert(fields, Line)  # type: ignore[arg-type]
    if isinstance(line, Opening) and line.heedful_recording > FORMAT:
        raise HeedfulError(
            f"A recording is in format {line.heedful_recording}, and this Heedful reads up to "
            f"format {FORMAT}. Upgrade Heedful."
        )
    return line


class RunningCalls(Generic[T]):
    """Pairs each `Ended` with what was kept for its execution."""

    def __init__(self) -> None:
        self._by_id: dict[str, T] = {}
        self._latest = ""

    def begin(self, call: Call, kept: T) -> None:
        self._by_id[call.id], self._latest = kept, call.id

    def end(self, line: Ended) -> T | None:
        return self._by_id.pop(line.id or self._latest, None)


def joined(lines: Iterable[Line]) -> list[Line]:
    """Each execution with its outcome, at the place where it began."""
    whole: list[Line] = []
    running = RunningCalls[tuple[int, Execution]]()
    for line in lines:
        if isinstance(line, Execution) and line.outcome is None:
            running.begin(line.call, (len(whole), line))
            whole.append(replace(line, outcome=UNKNOWN_OUTCOME))
        elif not isinstance(line, Ended):
            whole.append(line)
        elif begun := running.end(line):
            place, execution = begun
            whole[place] = replace(execution, outcome=line.outcome)
    return whole


def path_of(folder: Path, conversation: str) -> Path:
    digest = hashlib.sha256(conversation.encode(errors="surrogatepass")).hexdigest()[:16]
    return folder / f"{file_name(conversation)[:40]}-{digest}.jsonl"


class Recording:
    """Reads and writes only between `try_lock` and `unlock`."""

    def __init__(self, path: Path) -> None:
        self.path, self._read_to = path, 0
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = ProcessLock(path.with_name(f".{path.name}.lock"))

    def try_lock(self) -> bool:
        return self._lock.try_to_acquire()

    def unlock(self) -> None:
        self._lock.release()

    def news(self) -> list[Line]:
        """What others have written since. A line that a crash cut short is dropped."""
        try:
            if self.path.stat().st_size == self._read_to:
                return []
        except FileNotFoundError:
            return []
        with self.path.open("rb+") as stream:
            stream.seek(self._read_to)
            whole, last_break, _ = stream.read().rpartition(b"\n")
            try:
                lines = [read_line(parse(each)) for each in whole.split(b"\n") if each.strip()]
            except (ValueError, msgspec.ValidationError) as error:
                raise HeedfulError(
                    f"{self.path} is damaged, so its history is unknown: {error}."
                ) from None
            self._read_to += len(whole) + len(last_break)
            stream.truncate(self._read_to)
        return lines

    def append(self, line: Line) -> None:
        file = LineFile(self.path, mode=0o600)
        try:
            file.append(encode(line))
        finally:
            file.close(sync=False)  # which would cost a call many times its other work
        self._read_to = file.size


def held_calls(folder: Path) -> Iterator[tuple[Opening, Held]]:
    for path in sorted(folder.glob("*.jsonl")):
        held: dict[str, Held] = {}
        records = (each.fields for each in read_records(path) if isinstance(each, Record))
        try:
            lines = [
                read_line(f) for f in records if f.get("type") in ("opening", "held", "settled")
            ]
        except msgspec.ValidationError as error:
            print(f"heedful: {path} is skipped: {error}.", file=sys.stderr)
            continue
        for line in lines:
            if isinstance(line, Held):
                held[line.id] = line
            elif isinstance(line, Settled):
                held.pop(line.id, None)
        if lines and isinstance(lines[0], Opening):
            yield from ((lines[0], each) for each in held.values())
