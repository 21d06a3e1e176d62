"""What a live guard recorded, as an episode."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import parse
from heedful.files.json_records import Damage, Record, read_records
from heedful.files.state import file_name, name_of
from heedful.files.writing import StrPath, write_whole
from heedful.formats import Format, Sample
from heedful.guard.commands import coding_tool
from heedful.recordings.lines import Amended, Line, Offered, Opening, joined, with_approvals
from heedful.recordings.opening import is_a_database, open_store
from heedful.recordings.recording import opened, take_secrets
from heedful.recordings.stores import Store
from heedful.redaction.vault import Vault
from heedful.shell.coding_tools import HOOK
from heedful.trace.drafts import Draft, Read
from heedful.trace.events import RECORDINGS, USER, Briefing, Episode, Event, Execution, Reply, Say
from heedful.trace.tools import Brief

_ORIGIN = ".origin"


class Recordings(Format):
    name = "its own recordings"

    def matches(self, sample: Sample) -> bool:
        return "heedful_recording" in sample.fields

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        for path in paths:
            yield from _read(path, list(read_records(path)))


def recorded_episode(store: Store, conversation: str) -> Episode | None:
    (log := store.log(name_of(conversation))).news()
    records: list[Record | Damage] = [
        Record(n, parse(each)) for n, each in enumerate(log.seen(), 1)
    ]
    drafts = (each for each in _read(Path(conversation), records) if isinstance(each, Draft))
    return next((each.build() for each in drafts), None)


def _read(path: Path, records: list[Record | Damage]) -> Iterator[Read]:
    lines: list[Line] = []
    vault = Vault()
    for record in records:
        take_secrets(None if isinstance(record, Damage) else record.fields, vault)
    for record in records:
        if isinstance(record, Damage):
            yield record
            continue
        try:
            lines.append(opened(record.fields, vault))
        except msgspec.ValidationError as error:
            yield Damage(str(path), record.line, f"not a recorded event ({error})")
    if not lines or not isinstance(opening := lines[0], Opening):
        return
    tools = {line.tool.name: line.tool for line in lines if isinstance(line, Offered)}
    if opening.context.get(HOOK):  # a hook does not write down the tools that every client has
        calls = (line.call for line in lines if isinstance(line, Execution))
        tools = {call.tool: coding_tool(call) for call in calls} | tools
    events: list[Event] = [Briefing(brief=Brief(None, tuple(tools.values())), must_ask=True)]
    turn, gained, masked = -1, dict[str, Any](), list(opening.mask)
    for line in joined(with_approvals(lines)):
        if isinstance(line, Amended):
            gained, masked = gained | line.context, [*masked, *line.mask]
        elif isinstance(line, Execution) and gained:
            line, gained = replace(line, gained=gained), {}
        if isinstance(line, Execution | Say | Reply):
            if line.seat == USER:
                turn += 1
            events.append(replace(line, index=len(events), turn=max(turn, 0)))
    episode = Episode(
        suite=RECORDINGS,
        task=opening.conversation,
        model=path.absolute().parent.name,
        source=_source_of(path),
        context=opening.context,
        masked=tuple(masked),
        events=tuple(events),
    )
    yield Draft.of(episode)


def _source_of(path: Path) -> str:
    origin = path.with_name(_ORIGIN)
    return f"{origin.read_text(encoding='utf-8')}/{path.stem}" if origin.exists() else str(path)


def as_files(path: StrPath) -> AbstractContextManager[Path]:
    return _copied_from_a_database(str(path)) if is_a_database(path) else nullcontext(Path(path))


@contextmanager
def _copied_from_a_database(url: str) -> Iterator[Path]:
    """A passing folder with its recordings as they are stored, masks and all."""
    store = open_store(url)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, file_name(store.address.rpartition("/")[2]))
        write_whole(folder / _ORIGIN, [store.address.encode()])
        for opening in store.openings():
            log = store.log(name := name_of(parse(opening)["conversation"]))
            log.news()
            (folder / f"{name}.jsonl").write_bytes(b"\n".join([*log.seen(), b""]))
        if not any(folder.glob("*.jsonl")):
            raise HeedfulError(f"There is nothing to audit in {store.address}.")
        yield folder
