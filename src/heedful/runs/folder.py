"""The run folder's files, and how to read them. docs/run-folder.md describes the format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.trace.events import Episode
from heedful.trace.json_files import Damage, Record, first_record, read_records
from heedful.trace.summary import FORMAT, Manifest
from heedful.trace.tools import Brief, Tool

MANIFEST = "run.json"
EPISODES = "episodes.jsonl"
BRIEFS = "briefs.jsonl"
SCORES = "scores.jsonl"
REPORT = "report.html"
REPLIES = "replies.jsonl"
FILES = (EPISODES, BRIEFS, REPLIES, SCORES, REPORT, MANIFEST)


class StoredBrief(Struct, frozen=True):
    digest: str
    system: str | None
    tools: tuple[Tool, ...]
    prompted: bool
    one_call: bool = False


def is_run_folder(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and "heedful" in (first_record(folder / MANIFEST) or {})


def read_manifest(folder: Path) -> Manifest:
    fields = first_record(folder / MANIFEST) or {}
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise HeedfulError(
            f"{folder} is in format {version}, and this Heedful reads up to format {FORMAT}. "
            "Upgrade Heedful."
        )
    try:
        return msgspec.convert(fields, Manifest)
    except msgspec.ValidationError as error:
        raise HeedfulError(f"{folder / MANIFEST} is damaged: {error}.") from None


def read_briefs(folder: Path) -> dict[str, Brief]:
    """A damaged brief is left out here, and reported with each episode that needs it."""
    briefs = {}
    for record in read_records(folder / BRIEFS):
        try:
            stored = msgspec.convert(getattr(record, "fields", None), StoredBrief)
        except msgspec.ValidationError:
            continue
        briefs[stored.digest] = Brief(
            stored.system, stored.tools, prompted=stored.prompted, one_call=stored.one_call
        )
    return briefs


def read_episodes(folder: Path) -> Iterator[Episode | Damage]:
    briefs = read_briefs(folder)

    def brief_named(kind: type, digest: Any) -> Brief:
        if digest not in briefs:
            raise ValueError(f"{BRIEFS} lacks the brief {digest}")
        return briefs[digest]

    for record in read_records(folder / EPISODES):
        if not isinstance(record, Record):
            yield record
            continue
        try:
            episode = msgspec.convert(record.fields, Episode, dec_hook=brief_named)
        except msgspec.ValidationError as error:
            yield Damage(str(folder / EPISODES), record.line, f"not an episode ({error})")
        else:
            yield episode
