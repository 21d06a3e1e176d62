"""Readers of production logs, and of the guard's own recordings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from heedful.files.json_records import Damage, Notice, Record, read_records
from heedful.formats.logs.entries import Entry
from heedful.formats.logs.episodes import episode_of
from heedful.formats.logs.forms import entries_in
from heedful.formats.logs.grouping import EntryGroups
from heedful.formats.logs.joining import conversations
from heedful.formats.recordings import read_recording
from heedful.trace.drafts import MALFORMED, Draft, Read, cause_of
from heedful.trace.events import Episode
from heedful.trace.phrases import clip, count

FORMATS = (
    "OpenAI and Anthropic message logs",
    "OpenTelemetry and OpenInference spans",
    "Langfuse and LangSmith exports",
)


def is_a_recording(first: dict[str, Any]) -> bool:
    return "heedful_recording" in first


def is_a_log(first: dict[str, Any]) -> bool:
    try:
        return is_a_recording(first) or entries_in(first) is not None
    except MALFORMED:
        return False


def read_logs(paths: Sequence[Path]) -> Iterator[Read]:
    """Together, since one conversation's traces may be spread over several files."""
    lacking, roles = Counter[str](), set[str]()
    with closing(EntryGroups()) as lots:
        for item in chain.from_iterable(map(_read_file, paths)):
            if isinstance(item, Entry):
                lots.add(item)
                roles |= item.unknown_roles
                lacking.update([item.lacks] if item.lacks else [])
            else:
                yield Draft.of(item) if isinstance(item, Episode) else item
        for advice, number in lacking.items():
            spans = count(number, "span lacks", "spans lack")
            yield Notice(f"{spans} messages or arguments. Turn capture on: {advice}.")
        if roles:
            named = clip(", ".join(map(repr, sorted(roles))))
            yield Notice(f"Messages with an unknown role were left out, with any calls: {named}.")
        yield from _joined(lots)


def _read_file(path: Path) -> Iterator[Entry | Episode | Damage]:
    records, is_first = read_records(path), True
    for record in records:
        if isinstance(record, Damage):
            yield record
        elif is_first and is_a_recording(record.fields):
            yield from read_recording(path, chain([record], records))
        else:
            is_first = False
            yield from _entries(record, path)


def _entries(record: Record, path: Path) -> Sequence[Entry | Damage]:
    try:
        if (found := entries_in(record.fields)) is None:
            raise ValueError("it is no request, message, span or run")
        entries = list(found)
    except MALFORMED as error:
        return [Damage(str(path), record.line, cause_of(error))]
    for entry in entries:
        entry.path, entry.line = path, record.line
    return entries


def _joined(lots: EntryGroups) -> Iterator[Read]:
    unanswered = 0
    for thread in chain.from_iterable(map(conversations, lots)):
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
