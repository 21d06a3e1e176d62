"""An application's logs, in which each record is a request to a model or a run of a tool."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from heedful.files.json_records import Damage, Notice, Record, read_records
from heedful.formats import Format, Sample
from heedful.formats.logs.conversations import (
    DAMAGED,
    EMPTY,
    REPEATED,
    LoggedConversation,
    LogMessage,
    ToolRun,
    unread,
)
from heedful.formats.logs.entries import LogEntry
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.grouping import Groups
from heedful.formats.logs.joining import leads_of, mark_sub_agents, threads_of
from heedful.formats.logs.records import entries_in
from heedful.formats.logs.repeats import without_other_spans, without_repeats
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.manifest import Intake
from heedful.trace.phrases import count

EntryReader = Callable[[dict[str, Any]], Iterable[LogEntry] | None]
"""Takes a record. Gives None if the record is of no form that it knows."""

_HALVES = ("post", "patch")


class Logs(Format):
    name = (
        "chat and request logs, ShareGPT, OpenTelemetry and OpenInference spans, "
        "Langfuse, LangSmith and MLflow exports"
    )

    def matches(self, sample: Sample) -> bool:
        try:
            return entries_in(sample.fields) is not None
        except MALFORMED:
            return False

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        return read_logs(paths, entries_in)


def read_logs(paths: Sequence[Path], reader: EntryReader) -> Iterator[Read]:
    """Joins the entries of all these files into conversations, and accounts for each."""
    intake = Intake("logs and traces", len(paths))
    with closing(Groups[LogEntry]()) as groups:
        first: list[LogEntry] = []
        for number, item in enumerate(_entries(paths, reader, intake)):
            if isinstance(item, Damage):
                intake.leave_out(DAMAGED)
                yield item
            elif number == 0:  # if it stays alone, as one long record does, it is never stored
                first = [item]
            else:
                for each in (*first, item):
                    groups.add(pickle.dumps(each), leads_of(each))
                first = []
        yield from drafts_of(_conversations([first] if first else groups, intake), intake)


def _entries(
    paths: Sequence[Path], reader: EntryReader, intake: Intake
) -> Iterator[LogEntry | Damage]:
    last = LogEntry()
    opening: list[LogMessage] = []
    for path, record in _patched(paths):
        entries: list[LogEntry] = []
        damage = record if isinstance(record, Damage) else None
        if isinstance(record, Record):
            try:
                if (found := reader(record.fields)) is None:
                    raise ValueError("it is no request, message, span or run")
                entries = list(found)
            except MALFORMED as error:
                damage = Damage(str(path), record.line, cause_of(error))
        intake.records += len(entries) + (damage is not None)
        if damage:
            yield damage
            if last.path == path and (last.is_loose or last.trace or last.conversation):
                # It may well belong where the record before it does.
                lost = [unread("a damaged record")]
                entries = [
                    LogEntry(last.conversation, last.trace, outputs=lost, is_loose=last.is_loose)
                ]
        for entry in entries:
            entry.path, entry.line = path, record.line or 0
            if entry.time is None and (entry.is_loose or damage) and last.path == path:
                entry.time = last.time
            if entry.is_loose:
                first = opening if last.path == path else None
                opening = first or entry.outputs[:1]
                begins_again = (
                    first
                    and first[0].role == "system"
                    and [e.key for e in entry.outputs] == [first[0].key]
                )
                entry.part = last.part + 1 if begins_again else last.part
            last = entry
            yield entry


def _patched(paths: Sequence[Path]) -> Iterator[tuple[Path, Record | Damage]]:
    """LangSmith's SDK posts a run when it starts, and patches it when it ends."""
    halves: dict[str, tuple[Path, Record]] = {}
    for path in paths:
        for record in read_records(path):
            if isinstance(record, Damage) or record.fields.get("operation") not in _HALVES:
                yield path, record
                continue
            id = str(record.fields.get("id"))
            first, known = halves.get(id, (path, Record(record.line, {})))
            given = {name: value for name, value in record.fields.items() if value is not None}
            if "run_type" in known.fields or "run_type" not in given:
                merged = known.fields | given
            else:
                merged = given | known.fields
            halves[id] = first, Record(known.line, merged)
    yield from halves.values()


def _conversations(
    groups: Iterable[list[LogEntry]], intake: Intake
) -> Iterator[LoggedConversation | Notice]:
    lacking = Counter[str]()
    for group in groups:
        useful = without_other_spans(group)
        kept = set(useful)
        mark_sub_agents(group, kept)
        distinct = without_repeats(useful)
        intake.leave_out(EMPTY, len(group) - len(useful))
        intake.leave_out(REPEATED, len(useful) - len(distinct))
        empty = [each for each in group if each not in kept]
        # A wrapper's span may lack what the span above or below it has.
        covered = {each.id for each in useful} | {each.parent for each in useful}
        hidden = [e for e in empty if e.lacks and not {e.id, e.parent} - {None} & covered]
        lacking.update(each.lacks for each in (*distinct, *hidden) if each.lacks)
        traces = {each.trace for each in distinct}
        for each in hidden:
            if each.trace in traces:
                each.inputs = [unread("a request whose messages were not captured")]
                distinct.append(each)
        for thread in threads_of(distinct, empty):
            conversation = thread.conversation()
            if any(
                isinstance(s, ToolRun) or s.role not in ("system", "user")
                for s in conversation.steps
            ):
                yield conversation
            else:
                intake.leave_out("with no reply", len(thread.entries))

    for advice, number in lacking.items():
        spans = count(number, "span lacks", "spans lack")
        yield Notice(f"{spans} messages or arguments. Turn capture on: {advice}.")
