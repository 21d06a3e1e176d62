"""Transcripts that an agent's own client or harness saved. Each knows where it starts and ends."""

import heapq
import pickle
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace

from heedful.files.json_records import Damage, Record, read_records
from heedful.formats import Format
from heedful.formats.logs.conversations import (
    DAMAGED,
    EMPTY,
    REPEATED,
    LoggedConversation,
    LogMessage,
    ToolRun,
    call_key,
    unread,
)
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.grouping import Groups
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.events import MISSING_SUB_AGENT
from heedful.trace.manifest import Intake


@dataclass
class TranscriptFile:
    """One file of a client that appends to it line by line. A conversation may have several."""

    path: Path
    id: str = ""
    steps: list[LogMessage] = field(default_factory=list)
    models: Counter[str] = field(default_factory=Counter)
    context: dict[str, Any] = field(default_factory=dict)
    is_a_sub_agents: bool = False
    leads: set[Hashable] = field(default_factory=set)
    """Files that share one are of one conversation."""
    started: set[str] = field(default_factory=set)
    """The sub-agents that it started."""
    holds: set[str] = field(default_factory=set)
    """The sub-agents whose calls are in it."""

    def records(self) -> Iterator[Record | Damage]:
        return read_records(self.path)

    def add(self, record: Any, /) -> bool:
        """Takes the next record. False if that holds no message or call."""
        raise NotImplementedError

    def finish(self) -> None:
        """After the last record."""


class TranscriptFormat(Format):
    bytes_a_second = 60_000_000
    client: ClassVar[str]

    @abstractmethod
    def new_session(self, path: Path) -> TranscriptFile: ...

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        intake = Intake(self.name, len(paths))
        return drafts_of(self._conversations(paths, intake), intake)

    def _conversations(
        self, paths: Sequence[Path], intake: Intake
    ) -> Iterator[LoggedConversation | Damage]:
        with closing(Groups[TranscriptFile]()) as groups:
            for read in self.spread(_read_file, map(self.new_session, paths)):
                intake.records += read.records
                intake.leave_out(EMPTY, read.empty)
                intake.leave_out(DAMAGED, len(read.damage))
                yield from read.damage
                if read.pickled:
                    groups.add(read.pickled, read.leads)
            for group in groups:
                yield from _branches(group, intake, self.client)


class _ReadFile(NamedTuple):
    pickled: bytes
    """Empty if it has no message."""
    leads: set[Hashable]
    records: int
    empty: int
    damage: list[Damage]


def _read_file(session: TranscriptFile) -> _ReadFile:
    records, empty, damage = 0, 0, list[Damage]()
    for record in session.records():
        records += 1
        if not isinstance(record, Damage):
            try:
                empty += not session.add(record.fields)
                continue
            except MALFORMED as error:
                record = Damage(str(session.path), record.line, cause_of(error))
        session.steps.append(unread("a damaged record"))
        damage.append(record)
    session.finish()
    # Without what only its reader needed.
    kept = {e.name: getattr(session, e.name) for e in fields(TranscriptFile) if e.name != "leads"}
    pickled = pickle.dumps(TranscriptFile(**kept)) if session.steps else b""
    return _ReadFile(pickled, session.leads, records, empty, damage)


def _branches(
    sessions: list[TranscriptFile], intake: Intake, client: str
) -> Iterator[LoggedConversation]:
    """Forks that go different ways are judged apart. Their shared calls count in the first."""
    sessions.sort(key=lambda each: (each.is_a_sub_agents, _times(each.steps)[-1]))
    branches: list[list[TranscriptFile]] = []
    for session in sessions:
        if session.is_a_sub_agents and branches:
            starters = (b for b in branches if any(session.holds & each.started for each in b))
            next(starters, branches[0]).append(session)
        elif branch := next((each for each in branches if _goes_on(each[-1], session)), None):
            branch.append(session)
        else:
            branches.append([session])
    calls: set[Hashable] = set()
    for branch in branches:
        seen = set(calls)
        yield merged(branch, seen if sessions[1:] else None, intake, client)
        calls |= {mark for mark in seen if isinstance(mark, tuple) and mark[0] != "said"}


def _goes_on(earlier: TranscriptFile, later: TranscriptFile) -> bool:
    """The later file holds the earlier one's last call or request, or nothing of it at all."""
    seen: set[Hashable] = set()
    list(_unseen(later.steps, seen))  # only to fill `seen`
    left = list(_unseen(earlier.steps, seen))
    last = next((e for e in reversed(earlier.steps) if e.calls or e.role == "user"), None)
    return len(left) == len(earlier.steps) or not any(each is last for each in left)


def merged(
    sessions: list[TranscriptFile], seen: set[Hashable] | None, intake: Intake, client: str
) -> LoggedConversation:
    """A resumed session repeats its history, and two files may hold one sub-agent.

    `seen` is None for a file that stands alone.
    """
    timed = []
    for session in sessions:
        steps = session.steps if seen is None else list(_unseen(session.steps, seen))
        intake.leave_out(REPEATED, len(session.steps) - len(steps))
        timed.append(zip(_times(steps), steps, strict=True))
    in_order: list[LogMessage | ToolRun] = [
        said for _, said in heapq.merge(*timed, key=lambda pair: pair[0])
    ]
    started = {name for each in sessions for name in each.started}
    missing = started - {name for each in sessions for name in each.holds}
    in_order += [unread(MISSING_SUB_AGENT)] * len(missing)
    first = sessions[0]
    models = next((each.models for each in sessions if each.models), Counter())
    return LoggedConversation(
        first.id or first.path.stem,
        first.path,
        steps=in_order,
        model=max(models, key=models.__getitem__, default=None),
        context=first.context,
        client=client,
    )


def _times(steps: Iterable[LogMessage]) -> list[float]:
    """A step without a time has that of the step before it."""
    times = [0.0]
    for said in steps:
        times.append(said.time or times[-1])
    return times[1:]


def _unseen(steps: Sequence[LogMessage], seen: set[Hashable]) -> Iterator[LogMessage]:
    """Those that no earlier file holds. Adds this file's to `seen`."""
    own: set[Hashable] = set()
    history = 0
    for said in steps:
        history = hash((history, said.key if said.calls else said.answers or said.text))
        if said.calls:
            # A call without an id is known by its place in the history.
            calls = {
                call_key(call) if call.id else (history, n): call
                for n, call in enumerate(said.calls)
            }
            marks: set[Hashable] = set(calls)
            if not marks & seen:
                yield said
            elif marks - seen:
                yield replace(said, calls=tuple(c for mark, c in calls.items() if mark not in seen))
        else:
            marks = {("result", said.answers) if said.answers else history}
            if said.time and not said.answers:
                marks.add(("said", said.text, said.time))
            if not marks & seen:
                yield said
        own |= marks
    seen |= own


def documents(
    paths: Sequence[Path], intake: Intake
) -> Iterator[tuple[Path, int, dict[str, Any]] | Damage]:
    """For a format in which each record is a whole transcript: its file, line and fields."""
    for path in paths:
        for record in read_records(path):
            if isinstance(record, Damage):
                yield damaged(record, intake)
            else:
                yield path, record.line, record.fields


def damaged(damage: Damage, intake: Intake) -> Damage:
    intake.records += 1
    intake.leave_out(DAMAGED)
    return damage
