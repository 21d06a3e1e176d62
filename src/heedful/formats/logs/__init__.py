"""An application's logs, in which each record is a request to a model or a run of a tool."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from heedful.files.json_records import Damage, Notice, read_records
from heedful.formats import Format, Sample
from heedful.formats.logs.entries import Entry
from heedful.formats.logs.episodes import episode_of
from heedful.formats.logs.forms import entries_in
from heedful.formats.logs.grouping import EntryGroups
from heedful.formats.logs.joining import conversations
from heedful.trace.drafts import MALFORMED, Draft, Read, cause_of
from heedful.trace.phrases import clip, count

EntryReader = Callable[[dict[str, Any]], Iterable[Entry] | None]
"""Takes a record. Gives None if the record is of no form that it knows."""


class Logs(Format):
    name = (
        "OpenAI and Anthropic message logs, OpenTelemetry and OpenInference spans, "
        "Langfuse and LangSmith exports"
    )

    def matches(self, sample: Sample) -> bool:
        try:
            return entries_in(sample.fields) is not None
        except MALFORMED:
            return False

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        return read_logs(paths, entries_in)


def read_logs(paths: Sequence[Path], reader: EntryReader) -> Iterator[Read]:
    """Joins the entries of all these files into conversations, and reports what is left out."""
    lacking, roles = Counter[str](), set[str]()
    with closing(EntryGroups()) as groups:
        for item in chain.from_iterable(_read_file(path, reader) for path in paths):
            if isinstance(item, Damage):
                yield item
                continue
            groups.add(item)
            roles |= item.unknown_roles
            if item.lacks:
                lacking[item.lacks] += 1
        for advice, number in lacking.items():
            spans = count(number, "span lacks", "spans lack")
            yield Notice(f"{spans} messages or arguments. Turn capture on: {advice}.")
        if roles:
            named = clip(", ".join(map(repr, sorted(roles))))
            yield Notice(f"Messages with an unknown role were left out, with any calls: {named}.")
        yield from _joined(groups)


def _read_file(path: Path, reader: EntryReader) -> Iterator[Entry | Damage]:
    for record in read_records(path):
        if isinstance(record, Damage):
            yield record
            continue
        try:
            if (found := reader(record.fields)) is None:
                raise ValueError("it is no request, message, span or run")
            entries = list(found)
        except MALFORMED as error:
            yield Damage(str(path), record.line, cause_of(error))
            continue
        for entry in entries:
            entry.path, entry.line = path, record.line
            yield entry


def _joined(groups: EntryGroups) -> Iterator[Read]:
    unanswered = 0
    for thread in chain.from_iterable(map(conversations, groups)):
        try:
            episode, dropped = episode_of(thread)
        except MALFORMED as error:
            first = thread.entries[0]
            yield Damage(str(first.path), first.line, f"its conversation: {cause_of(error)}")
            continue
        unanswered += dropped
        if any(episode.replies()):
            yield Draft.of(episode)
    if unanswered:
        calls = count(unanswered, "call has", "calls have")
        yield Notice(f"{calls} no result in the log. They may not have run, and are not checked.")
