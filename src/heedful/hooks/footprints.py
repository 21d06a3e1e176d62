"""Which uncommitted content is a conversation's own, by what the disk showed at each of its steps.

A file is its own if it was absent or clean when the conversation first came to it, and every change
to it since was made while one of the conversation's calls was running.
"""

import json
import os
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from heedful.live.places import name_of, state_folder

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis
    from heedful.shell.disk import Disk
    from heedful.shell.values import Loss

_LAG = 0.01
"""A file's time comes from a coarser clock than ours."""
_MOST_PATHS = 2_000
_BRINGS_BACK = {"pop", "apply", "--squash", "--no-commit", "--soft", "--mixed"}


def folder_of_footprints() -> str:
    return os.path.join(state_folder(), "footprints")


class Footprints:
    def __init__(self, conversation: str) -> None:
        self._path = os.path.join(folder_of_footprints(), f"{name_of(conversation)}.jsonl")

    def _add(self, kind: str, **fields: Any) -> None:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with open(self._path, "ab", buffering=0) as file:
            file.write(f"{json.dumps({'kind': kind, 'time': time.time(), **fields})}\n".encode())

    def prompt(self, disk: "Disk") -> None:
        """Whatever is uncommitted now, and not known to be the conversation's, is the user's."""
        if repository := disk.repository_at(disk.project):
            dirty = list(repository.status_of([], untracked="normal"))
            if len(dirty) <= _MOST_PATHS:
                self._add("prompt", root=repository.root, dirty=dirty)

    def begin(self, id: str, analysis: "Analysis", disk: "Disk") -> None:
        written = [path for verb, path in analysis.acts if verb in ("writes", "edits")]
        facts = {path: disk.facts(path) for path in written[:_MOST_PATHS]}
        times = {path: each.st_mtime for path, each in facts.items() if each}
        repository, clean = disk.repository_at(disk.project), list[str]()
        inside = [each for each in times if repository and disk.repository_at(each) is repository]
        if repository and inside:
            from heedful.shell.values import ancestors

            dirty = repository.status_of(inside[:200]).keys()
            clean = [
                p for p in inside[:200] if dirty.isdisjoint(ancestors(p)) and not os.path.isdir(p)
            ]
        self._add(
            "begin",
            id=id,
            absent=[path for path in facts if path not in times],
            clean=clean,
            times=times,
            taken_in=[
                new for new, old in analysis.moved.items() if not self._is_own_file(old, disk)
            ],
            brings_back=any(map(_brings_back, analysis.commands)),
        )

    def end(self, id: str) -> None:
        self._add("end", id=id)

    @cached_property
    def _lines(self) -> list[dict[str, Any]]:
        lines = []
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            for raw in file:
                with suppress(ValueError):  # what a lost line said makes nothing the agent's
                    lines.append(json.loads(raw))
        return lines

    @cached_property
    def _calls(self) -> tuple[list[float], list[float]]:
        """The starts of the calls that have ended, and for each the latest end so far."""
        begun, spans = {}, []
        for line in self._lines:
            if line["kind"] == "begin":
                begun[line["id"]] = line
            elif line["kind"] == "end" and (start := begun.pop(line["id"], None)):
                start["has_ended"] = True
                spans.append((start["time"] - _LAG, line["time"]))
        starts, ends = list[float](), list[float]()
        for first, last in sorted(spans):
            starts.append(first)
            ends.append(max([last, *ends[-1:]]))
        return starts, ends

    def _was_running(self, moment: float, slack: float = 0) -> bool:
        starts, ends = self._calls
        place = bisect_right(starts, moment + slack)
        return place > 0 and moment <= ends[place - 1]

    @cached_property
    def _telling(self) -> list[dict[str, Any]]:
        names = ("root", "absent", "times", "taken_in", "brings_back")
        return [line for line in self._lines if any(map(line.get, names))]

    def is_own(self, loss: "Loss", disk: "Disk") -> bool:
        if loss.time is not None:  # a commit's time is in whole seconds
            claims = (self._claim(each, loss.time) for each in loss.files)
            return self._was_running(loss.time, 1) and bool(loss.files) and all(claims)
        if loss.kind in ("remote", "unknown", "history") or not loss.files:
            return False
        return self._is_own_file(loss.files[0], disk, is_tracked=loss.kind == "changes")

    def _is_own_file(self, path: str, disk: "Disk", *, is_tracked: bool = False) -> bool:
        from heedful.shell.losses import TEMPORARY
        from heedful.shell.values import is_under

        is_temporary = not is_under(path, disk.project) and any(
            is_under(path, e) for e in TEMPORARY
        )
        claim, facts = self._claim(path, None, "unseen" if is_temporary else None), disk.facts(path)
        # The user may edit while a call runs, so a change counts only if a call names the file.
        if facts is None or claim is None or (is_tracked and claim == "unseen"):
            return False
        return self._was_running(facts.st_mtime) or claim == "being made"

    def _claim(self, path: str, until: float | None, claim: str | None = None) -> str | None:
        """How the conversation came by the file, if it did."""
        from heedful.shell.values import ancestors, is_under

        above, _ = set(ancestors(path)), self._calls
        for line in self._telling:
            if until is not None and line["time"] > until + (line["kind"] == "begin"):
                continue
            if line["kind"] == "prompt":
                is_clean = is_under(path, line["root"]) and above.isdisjoint(line["dirty"])
                claim = claim or ("unseen" if is_clean else None)
            elif path in line["taken_in"] or (line["brings_back"] and claim != "made"):
                claim = None
            elif not above.isdisjoint(line["absent"]):
                claim = (
                    "made" if line.get("has_ended") or path not in line["absent"] else "being made"
                )
            elif path in line["clean"]:
                claim = "changed"
            elif path in line["times"] and not self._was_running(line["times"][path]):
                claim = None
        return claim


def _brings_back(words: Sequence[str]) -> bool:
    """Then uncommitted content may be the user's from a stash or a commit."""
    if words[:1] != ["git"]:
        return False
    undoes = "reset" in words and "--hard" not in words and any("~" in w or "^" in w for w in words)
    return undoes or not _BRINGS_BACK.isdisjoint(words)
