"""The run folder's files, read and written. docs/run-folder.md describes the format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode
from heedful.files.json_records import Damage, first_record, read_as
from heedful.files.writing import LineFile, write_whole
from heedful.redaction.detector import redacted
from heedful.store.score_index import Scores
from heedful.trace.drafts import Draft
from heedful.trace.events import LOGS, LOGS_LACK, Delivery, Episode, Event, Say
from heedful.trace.manifest import FORMAT, Manifest
from heedful.trace.tools import Brief, StoredBrief, brief_in

MANIFEST = "run.json"
EPISODES = "episodes.jsonl"
BRIEFS = "briefs.jsonl"
SCORES = "scores.jsonl"
REPORT = "report.html"
REPLIES = "replies.jsonl"
PROPOSED_RULES = "proposed-rules.toml"
FILES = (EPISODES, BRIEFS, REPLIES, SCORES, REPORT, MANIFEST, PROPOSED_RULES)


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
        return convert(fields, Manifest)
    except msgspec.ValidationError as error:
        raise HeedfulError(f"{folder / MANIFEST} is damaged: {error}.") from None


def read_briefs(folder: Path) -> dict[str, Brief]:
    """A damaged brief is left out here, and reported with each episode that needs it."""
    stored = read_as(
        folder / BRIEFS,
        "a brief",
        lambda text, line: brief_in(text),
        lambda record: convert(record.fields, StoredBrief).brief(),
    )
    return {each.digest: each for each in stored if not isinstance(each, Damage)}


def read_drafts(folder: Path, mentioning: str = "") -> Iterator[Draft | Damage]:
    briefs, path = read_briefs(folder), folder / EPISODES

    def draft(head: _Head, content: str | dict[str, Any], line: int) -> Draft:
        named = {e.brief: briefs[e.brief] for e in head.events if e.brief in briefs}
        return Draft(
            suite=head.suite,
            task=head.task,
            trial=head.trial,
            model=head.model,
            source=head.source,
            build=partial(_episode, content, named),
            path=str(path),
            line=line,
        )

    return read_as(
        path,
        "an episode",
        lambda text, line: draft(msgspec.json.decode(text, type=_Head), text, line),
        lambda record: draft(convert(record.fields, _Head), record.fields, record.line),
        mentioning,
    )


def read_episodes(folder: Path) -> Iterator[Episode | Damage]:
    return (each if isinstance(each, Damage) else each.episode() for each in read_drafts(folder))


class _Briefed(Struct, gc=False):
    brief: str = ""


class _Head(Struct, kw_only=True):
    """As much of an episode as its draft needs."""

    suite: str
    task: str
    trial: int = 0
    model: str
    source: str
    events: list[_Briefed] = []


def _episode(content: str | dict[str, Any], briefs: dict[str, Brief]) -> Episode:
    def brief_named(kind: type, digest: Any) -> Brief:
        if digest not in briefs:
            raise ValueError(f"{BRIEFS} lacks the brief {digest}")
        return briefs[digest]

    try:
        if isinstance(content, str):
            episode = msgspec.json.decode(content, type=Episode, dec_hook=brief_named)
        else:
            episode = convert(content, Episode, dec_hook=brief_named)
    except msgspec.MsgspecError as error:
        raise ValueError(f"not an episode ({error})") from None
    if not all(map(partial(_is_in_place, episode.events), range(len(episode.events)))):
        raise ValueError("its events are out of order, or point at ones that are not there")
    return episode if episode.lacks else _with_lacks(episode)


def _with_lacks(episode: Episode) -> Episode:
    """It may have been stored before episodes said what their source lacks."""
    if episode.suite == LOGS:
        return replace(episode, lacks=LOGS_LACK)
    if "BFCL_v3_" in episode.source:
        return replace(episode, lacks=("requests",))
    return episode


def _is_in_place(events: Sequence[Event], place: int) -> bool:
    event = events[place]
    earlier = event.results if isinstance(event, Delivery) else ()
    if isinstance(event, Say) and event.answer:
        earlier = (event.answer.question,)
    return event.index == place and all(0 <= index < place for index in earlier)


class EpisodeWriter:
    """Appends episodes, and each brief the first time that one names it."""

    def __init__(self, folder: Path) -> None:
        self._stored = set(read_briefs(folder))
        self._files = ExitStack()
        self._briefs = self._files.enter_context(closing(LineFile(folder / BRIEFS)))
        self._episodes = self._files.enter_context(closing(LineFile(folder / EPISODES)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def save(self, episode: Episode) -> None:
        self.save_line(*episode_line(episode))

    def save_line(self, line: bytes, briefs: Mapping[str, bytes]) -> None:
        for digest, brief in briefs.items():
            if digest not in self._stored:
                self._briefs.append(brief)
                self._stored.add(digest)
        self._episodes.append(line)


def episode_line(episode: Episode) -> tuple[bytes, dict[str, bytes]]:
    """With the lines of the briefs that it names, by their digests."""
    briefs = {}

    def name(value: Any) -> str:
        if not isinstance(value, Brief):
            return repr(value)
        briefs[value.digest] = value.line
        return value.digest

    return encode(episode, name), briefs


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = redacted(encode(manifest).decode()).encode()
    with suppress(msgspec.DecodeError):  # with a lone surrogate, it stays on one line
        text = msgspec.json.format(text, indent=2)
    write_whole(folder / MANIFEST, [text, b"\n"])


def write_scores(folder: Path, scores: Scores) -> None:
    write_whole(folder / SCORES, (each.line() + b"\n" for each in scores.entries))
