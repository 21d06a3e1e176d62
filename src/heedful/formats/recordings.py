"""What a live guard recorded, as an episode."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from heedful.files.json_records import Damage, read_records
from heedful.formats import Format, Sample
from heedful.live.recording import Line, Offered, Opening, joined, read_line
from heedful.trace.drafts import Draft, Read
from heedful.trace.events import RECORDINGS, USER, Briefing, Episode, Event, Execution, Reply, Say
from heedful.trace.tools import Brief


class Recordings(Format):
    name = "its own recordings"

    def matches(self, sample: Sample) -> bool:
        return "heedful_recording" in sample.fields

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        for path in paths:
            yield from _read_file(path)


def _read_file(path: Path) -> Iterator[Read]:
    lines: list[Line] = []
    for record in read_records(path):
        if isinstance(record, Damage):
            yield record
            continue
        try:
            lines.append(read_line(record.fields))
        except msgspec.ValidationError as error:
            yield Damage(str(path), record.line, f"not a recorded event ({error})")
    if not lines or not isinstance(opening := lines[0], Opening):
        return
    tools = {line.tool.name: line.tool for line in lines if isinstance(line, Offered)}
    events: list[Event] = [Briefing(brief=Brief(None, tuple(tools.values())))]
    turn = -1
    for line in joined(lines):
        if isinstance(line, Execution | Say | Reply):
            if line.seat == USER:
                turn += 1
            events.append(replace(line, index=len(events), turn=max(turn, 0)))
    episode = Episode(
        suite=RECORDINGS,
        task=opening.conversation,
        model=path.absolute().parent.name,
        source=str(path),
        context=opening.context,
        events=tuple(events),
    )
    yield Draft.of(episode)
