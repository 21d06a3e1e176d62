"""Writes a run folder's episodes, scores and manifest."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

import msgspec

from heedful.files.codec import encode
from heedful.files.writing import LineFile, write_whole
from heedful.store.folder import BRIEFS, EPISODES, MANIFEST, SCORES, read_briefs
from heedful.store.score_index import Scores
from heedful.trace.events import Episode
from heedful.trace.manifest import Manifest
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
    text = encode(manifest)
    with suppress(msgspec.DecodeError):  # with a lone surrogate, it stays on one line
        text = msgspec.json.format(text, indent=2)
    write_whole(folder / MANIFEST, [text, b"\n"])


def write_scores(folder: Path, scores: Scores) -> None:
    write_whole(folder / SCORES, (each.line() + b"\n" for each in scores.outlines))
