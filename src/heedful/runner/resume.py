"""What a run has saved in its folder so far, and whether this command may go on with it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.codec import encode, parse
from heedful.files.json_records import Damage
from heedful.files.writing import mend_last_line, write_whole
from heedful.redaction.detector import redacted
from heedful.store.folder import (
    BRIEFS,
    EPISODES,
    REPLIES,
    is_run_folder,
    read_episodes,
    read_manifest,
)
from heedful.store.journal import Journal, Key
from heedful.trace.events import Episode
from heedful.trace.manifest import Manifest
from heedful.trace.phrases import show_setting
from heedful.trace.tools import Brief

_MAY_RISE = ("trials", "limit")
_MAY_CHANGE = "base_url"


@dataclass
class ResumeState:
    """Reads a folder and changes nothing in it."""

    folder: Path
    journal: Journal
    earlier: Manifest | None = None
    finished: set[Key] = field(default_factory=set)
    errored: set[Key] = field(default_factory=set)
    """Tried and failed, as against never begun."""
    _lines: int = 0

    @property
    def has_work(self) -> bool:
        return bool(self.finished or self.journal.replies or self.journal.irreversible)

    def episodes(self) -> Iterator[Episode]:
        """Those that are kept."""
        waiting = self.finished | self.journal.irreversible
        for episode in _episodes(self.folder):
            if (key := (episode.task, episode.trial)) in waiting:
                waiting.remove(key)
                yield episode

    def tidy(self) -> None:
        """Leaves only what is kept, so that no episode will stand in the file twice."""
        if self._lines != len(self.finished):
            lines = (encode(episode, _digest) + b"\n" for episode in self.episodes())
            write_whole(self.folder / EPISODES, lines)
        self.journal.compact()


def _digest(brief: Brief) -> str:
    return brief.digest


def mend(folder: Path) -> None:
    for name in (BRIEFS, EPISODES, REPLIES):
        if (folder / name).exists():
            mend_last_line(folder / name)


def read_resume_state(folder: Path) -> ResumeState:
    saved = ResumeState(folder, Journal(folder))
    if not is_run_folder(folder):
        return saved
    saved.earlier = read_manifest(folder)
    if saved.earlier.command != "run":
        raise HeedfulError(
            f"{folder} holds an earlier {saved.earlier.command}. Choose another --out."
        )
    for damage in saved.journal.load():
        _refuse(damage, "Each line from there on may be removed, and is then asked for again.")
    for episode in _episodes(folder):
        key = (episode.task, episode.trial)
        saved._lines += 1
        if episode.ending != "error":
            saved.finished.add(key)
            saved.journal.forget(key)
        elif episode.events:
            saved.errored.add(key)
    return saved


def _episodes(folder: Path) -> Iterator[Episode]:
    if not (folder / EPISODES).exists():
        return
    for item in read_episodes(folder):
        if isinstance(item, Damage):
            _refuse(item, "Remove that line to have its episode played again.")
        else:
            yield item


def _refuse(damage: Damage, remedy: str) -> None:
    """To play it again unasked would cost money, and to drop the line might lose work."""
    if not _is_unended_last_line(damage):
        raise HeedfulError(f"The run cannot be resumed. {damage}. {remedy}")


def _is_unended_last_line(damage: Damage) -> bool:
    with Path(damage.path).open("rb") as stream:
        return sum(line.endswith(b"\n") for line in stream) + 1 == damage.line


def check_same_run(saved: ResumeState, manifest: Manifest) -> list[str]:
    """Refuses other settings. Gives warnings about those that may change."""
    if saved.earlier is None or not saved.has_work:
        return []
    _check_same_tasks(saved.folder, saved.earlier, manifest)
    before, now = _settings(saved.earlier), _settings(manifest)
    refused, warnings = [], []
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        is_a_new_option = name not in before and not new
        if (
            old == new
            or is_a_new_option
            or (name in _MAY_RISE and (new or math.inf) > (old or math.inf))
        ):
            continue
        was, is_now = show_setting(old, 100), show_setting(new, 100)
        difference = f"{name.replace('_', '-')} was {was} and is now {is_now}"
        if name.endswith(_MAY_CHANGE):
            warnings.append(f"The run is resumed, though its {difference}.")
        else:
            refused.append(
                f"{difference} (it can only be raised)" if name in _MAY_RISE else difference
            )
    if refused:
        raise HeedfulError(
            f"{saved.folder} holds a run with other settings: {'; '.join(refused)}. "
            "Use the same ones to resume it, or choose another --out."
        )
    return warnings


def _check_same_tasks(folder: Path, earlier: Manifest, manifest: Manifest) -> None:
    is_a_part = any(
        each.settings.get(n) for each in (earlier, manifest) for n in ("limit", "split")
    )
    if is_a_part and earlier.task_order != manifest.task_order:
        raise HeedfulError(
            f"{folder} cannot be resumed: the version that began it chose other tasks for "
            "--limit and --split. It can still be read. To play, choose another --out."
        )


def _settings(manifest: Manifest) -> dict[str, Any]:
    options = {name: value for each in manifest.suites.values() for name, value in each.items()}
    flat = {"suite": ", ".join(manifest.suites), **options, **manifest.settings, **manifest.data}
    return dict(parse(redacted(encode(flat).decode())))  # as a folder stores them
