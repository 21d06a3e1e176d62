"""Writes a run folder."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from heedful.errors import HeedfulError
from heedful.runs.folder import BRIEFS, EPISODES, MANIFEST, REPORT, SCORES, StoredBrief
from heedful.trace.codec import encode
from heedful.trace.events import Episode
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest
from heedful.trace.tools import Brief


class EpisodeWriter:
    """Appends episodes, and each brief the first time that one names it."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._episodes = stack.enter_context((folder / EPISODES).open("ab", buffering=0))
        self._briefs = stack.enter_context((folder / BRIEFS).open("ab", buffering=0))
        self._stored: set[str] = set()

    def save(self, episode: Episode) -> None:
        self._episodes.write(encode(episode, self._name) + b"\n")

    def _name(self, value: Any) -> str:
        if not isinstance(value, Brief):
            return repr(value)
        if value.digest not in self._stored:
            stored = StoredBrief(value.digest, value.system, value.tools, value.prompted)
            self._briefs.write(encode(stored) + b"\n")
            self._stored.add(value.digest)
        return value.digest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = encode(manifest)
    with suppress(msgspec.DecodeError):  # with a lone surrogate, it stays on one line
        text = msgspec.json.format(text, indent=2)
    write_whole(folder / MANIFEST, [text, b"\n"])


def write_scores(folder: Path, scores: Iterable[Score]) -> None:
    write_whole(folder / SCORES, (encode(score) + b"\n" for score in scores))


def write_whole(path: Path, parts: Iterable[bytes]) -> None:
    """The old file stays as it is until the new one is complete."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as stream:
            stream.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace the real folder's, if the block ends well."""
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
    try:
        yield draft
        for name in (BRIEFS, EPISODES, SCORES, REPORT, MANIFEST):
            (draft / name).replace(folder / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Makes the folder, and turns a failure to write there into a sentence."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise HeedfulError(f"{folder} cannot be written: {error.strerror or error}.") from None
