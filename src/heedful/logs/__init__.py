"""Readers of production logs, and of the guard's own recordings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from heedful.logs.entries import Entry, entries_in
from heedful.logs.episodes import episode_of
from heedful.logs.joining import conversations
from heedful.logs.recordings import read_recording
from heedful.trace.events import Episode
from heedful.trace.json_files import Damage, Notice, Record, read_records
from heedful.trace.phrases import count

FORMATS = (
    "OpenAI and Anthropic message logs",
    "OpenTelemetry and OpenInference spans",
    "Langfuse and LangSmith exports",
)
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def is_a_recording(first: dict[str, Any]) -> bool:
    return "heedful_recording" in first


def is_a_log(first: dict[str, Any]) -> bool:
    try:
        return is_a_recording(first) or entries_in(first) is not None
    except _MALFORMED:
        return False


def read_logs(paths: Sequence[Path]) -> Iterator[Episode | Damage | Notice]:
    """Together, since one conversation's traces may be spread over several files."""
    entries: list[Entry] = []
    for path in paths:
        for place, record in enumerate(read_records(path)):
            if isinstance(record, Damage):
                yield record
            elif place == 0 and is_a_recording(record.fields):
                yield from read_recording(path)
                break
            else:
                yield from _read(record, path, entries)
    for advice in dict.fromkeys(entry.lacks for entry in entries if entry.lacks):
        lacking = count(sum(entry.lacks == advice for entry in entries), "span lacks", "spans lack")
        yield Notice(f"{lacking} messages or arguments. Turn capture on: {advice}.")
    unanswered = 0
    for conversation in conversations(entries):
        episode, dropped = episode_of(conversation)
        unanswered += dropped
        if any(episode.replies()):
            yield episode
    if unanswered:
        calls = count(unanswered, "call has", "calls have")
        yield Notice(f"{calls} no result in the log. They may not have run, and are not checked.")


def _read(record: Record, path: Path, entries: list[Entry]) -> Iterator[Damage]:
    try:
        if (found := entries_in(record.fields)) is None:
            raise ValueError("it is no request, message, span or run")
        for entry in list(found):
            entry.path, entry.line = path, record.line
            entries.append(entry)
    except _MALFORMED as error:
        yield Damage(str(path), record.line, f"the record cannot be read ({error!s:.200})")
