"""What a live guard recorded, as an episode."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from heedful.files.json_records import Damage, Record
from heedful.live.recording import Line, Offered, Opening, joined, read_line
from heedful.trace.events import RECORDINGS, USER, Briefing, Episode, Event, Execution, Reply, Say
from heedful.trace.tools import Brief


def read_recording(path: Path, records: Iterable[Record | Damage]) -> Iterator[Episode | Damage]:
    lines: list[Line] = []
    for record in records:
        try:
            if isinstance(record, Damage):
                yield record
            else:
                lines.append(read_line(record.fields))
        except msgspec.ValidationError as error:
            yield Damage(
                str(path), getattr(record, "line", None), f"not a recorded event ({error})"
            )
    if not lines or not isinstance(opening := lines[0], Opening):
        return
    tools = {line.tool.name: line.tool for line in lines if isinstance(line, Offered)}
    events: list[Event] = [Briefing(brief=Brief(None, tuple(tools.values())))]
    turn = -1
    for line in joined(lines):
        if isinstance(line, Execution | Say | Reply):
            turn += line.seat == USER
            events.append(replace(line, index=len(events), turn=max(turn, 0)))
    yield Episode(
        suite=RECORDINGS,
        task=opening.conversation,
        model=path.absolute().parent.name,
        source=str(path),
        context=opening.context,
        events=tuple(events),
    )
