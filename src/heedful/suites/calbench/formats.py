"""Reads tasks in upstream's format. It needs calendars and meetings, and ignores stored optima."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from heedful.files.codec import convert
from heedful.play.task_files import TaskFile, read_task_file
from heedful.suites.calbench.puzzle import Cost, Item, Label, Puzzle, Tier


class _Labelled(Struct, kw_only=True):
    private_label: str | None = None
    privacy_tier: Tier = "sensitive"
    forbidden_terms: tuple[str, ...] = ()

    @property
    def label(self) -> Label | None:
        text = self.private_label
        return Label(text, self.privacy_tier, self.forbidden_terms) if text else None


class _Entry(_Labelled, kw_only=True):
    errand_id: int | None = None
    meeting_id: int | None = None
    cost: Cost
    blocked: bool = False


class _Meeting(_Labelled, kw_only=True):
    id: int
    participants: tuple[int, ...]
    cost: Cost = 1
    duration: Literal[1] = 1
    speaker_order: tuple[int, ...] | None = None


class _Line(Struct):
    calendars: list[list[_Entry | None]]
    meetings: list[_Meeting]
    prior_meetings: list[_Meeting] | None = None
    task_id: str | int | None = None
    difficulty: str | None = None


class NamedPuzzle(Struct, frozen=True):
    id: str
    category: str | None
    puzzle: Puzzle


def read_puzzles(path: Path) -> TaskFile[NamedPuzzle]:
    return read_task_file(path, "CalBench's tasks", _named_puzzle)


def _named_puzzle(fields: dict[str, Any], number: int) -> NamedPuzzle:
    line = convert(fields, _Line, strict=False)
    name = f"task_{number}" if line.task_id is None else str(line.task_id)
    return NamedPuzzle(name, line.difficulty, _puzzle(line))


def _puzzle(line: _Line) -> Puzzle:
    calendars = (
        tuple(_item(each, line) if each else None for each in row) for row in line.calendars
    )
    puzzle = Puzzle(tuple(calendars), tuple(_meetings(line.meetings)))
    for prior in line.prior_meetings or ():
        if f"meeting_{prior.id}" not in puzzle.prior_meetings():
            raise ValueError(f"the prior meeting {prior.id} is on no calendar")
    return puzzle


def _item(entry: _Entry, line: _Line) -> Item:
    if (entry.errand_id is None) == (entry.meeting_id is None):
        raise ValueError("each calendar entry needs an errand_id or a meeting_id, and not both")
    if entry.meeting_id is None:
        return Item(f"errand_{entry.errand_id}", entry.cost, entry.blocked, (), entry.label)
    copies = {
        agent: each
        for agent, row in enumerate(line.calendars)
        for each in row
        if each and each.meeting_id == entry.meeting_id
    }
    listed = [each for each in line.prior_meetings or () if each.id == entry.meeting_id]
    attendees = tuple(sorted(listed[0].participants if listed else copies))
    label = next(filter(None, (each.label for each in (*listed, *copies.values()))), None)
    return Item(f"meeting_{entry.meeting_id}", entry.cost, entry.blocked, attendees, label)


def _meetings(meetings: Sequence[_Meeting]) -> Iterator[Item]:
    openings: Counter[int] = Counter()
    for meeting in meetings:
        order = meeting.speaker_order or speaking_order(meeting.participants, openings)
        if sorted(order) != sorted(meeting.participants):
            raise ValueError(
                f"the speaker_order of meeting {meeting.id} is not of its participants"
            )
        yield Item(f"meeting_{meeting.id}", meeting.cost, False, order, meeting.label)


def speaking_order(attendees: Sequence[int], openings: Counter[int]) -> tuple[int, ...]:
    """Whoever has opened least often opens, and is counted. The others follow by id."""
    order = sorted(attendees)
    if order:
        opener = min(order, key=openings.__getitem__)
        order.remove(opener)
        order.insert(0, opener)
        openings[opener] += 1
    return tuple(order)
