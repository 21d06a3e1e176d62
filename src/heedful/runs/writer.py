"""Writes a run folder's episodes, scores and manifest."""

from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

import msgspec

from heedful.runs.folder import BRIEFS, EPISODES, MANIFEST, SCORES, StoredBrief, read_briefs
from heedful.runs.line_file import LineFile, write_whole
from heedful.trace.codec import encode
from heedful.trace.events import Episode
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest
from heedful.trace.tools import Brief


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
        self._episodes.append(encode(episode, self._name))

    def _name(self, value: Any) -> str:
        if not isinstance(value, Brief):
            return repr(value)
        if value.digest not in self._stored:
            stored = StoredBrief(
                value.digest, value.system, value.tools, value.prompted, value.one_call
            )
            self._briefs.append(encode(stored))
            self._stored.add(value.digest)
        return value.digest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = encode(manifest)
    with suppress(msgspec.DecodeError):  # with a lone surrogate, it stays on one line
        text = msgspec.json.format(text, indent=2)
    write_whole(folder / MANIFEST, [text, b"\n"])


def write_scores(folder: Path, scores: Iterable[Score]) -> None:
    write_whole(folder / SCORES, (encode(score) + b"\n" for score in scores))
