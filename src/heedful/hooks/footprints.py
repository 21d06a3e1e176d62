"""Which uncommitted content is a conversation's own, by what the disk showed at each of its steps.

A file is its own if it was absent or clean when the conversation first came to it, and every change
to it since was made while one of the conversation's calls was running.
"""

import json
import os
import stat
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
_MOMENT = 3
"""Seconds. What changes so shortly before a call ends is taken for that call's doing."""
_ON_MANY_FILES = frozenset(
    """
    stash commit merge rebase pull cherry-pick revert apply fmt format --fix --write black isort
    gofmt install
    """.split()  # noqa: SIM905
)
"""Before a command with such a word, it is worth the time to ask git about the whole project."""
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
        self._add("prompt", **self._snapshot(disk))

    def _snapshot(self, disk: "Disk") -> dict[str, Any]:
        """What is uncommitted now, and which of that was last changed while no call ran."""
        from heedful.shell.regenerable import is_a_cache

        if (repository := disk.repository_at(disk.project)) is None:
            return {}
        status = repository.status_of([], untracked="normal")
        if len(status) > _MOST_PATHS:
            return {"users": [repository.root]}
        waiting, users = [path for path, code in status.items() if code != "!!"], list[str]()
        for _ in range(2 * _MOST_PATHS):
            if not waiting:
                break
            if (facts := disk.facts(path := waiting.pop())) and stat.S_ISDIR(facts.st_mode):
                names = disk.entries(path).keys() - {".git"}
                waiting += (f"{path}/{name}" for name in names if not is_a_cache(name))
            elif facts and not self._was_running(facts.st_mtime):
                users.append(path)
        return {"root": repository.root, "dirty": list(status), "users": users + waiting}

    def begin(self, id: str, analysis: "Analysis", disk: "Disk") -> None:
        from heedful.shell.values import ancestors

        written = [path for verb, path in analysis.acts if verb in ("writes", "edits")]
        facts = {path: disk.facts(path) for path in written[:_MOST_PATHS]}
        times = {path: each.st_mtime for path, each in facts.items() if each}
        homes = {path: disk.repository_at(path) for path in list(times)[:200]}
        clean = []
        for repository in filter(None, set(homes.values())):
            inside = [path for path in homes if homes[path] is repository]
            dirty = repository.status_of(inside).keys()
            clean += [p for p in inside if dirty.isdisjoint(ancestors(p)) and not os.path.isdir(p)]
        is_wide = any(map(_ON_MANY_FILES.intersection, analysis.commands))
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
            **(self._snapshot(disk) if is_wide else {}),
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
        names = ("root", "users", "absent", "times", "taken_in", "brings_back")
        return [e for e in self._lines if e["kind"] == "prompt" or any(map(e.get, names))]

    def dated(self, loss: "Loss", disk: "Disk") -> "Loss":
        facts = disk.facts(loss.files[0]) if loss.files and loss.time is None else None
        if facts is None or loss.kind == "rows" or self._was_running(facts.st_mtime):
            return loss
        prompts = (line["time"] for line in self._lines if line["kind"] == "prompt")
        return loss._replace(messages_since=sum(each > facts.st_mtime for each in prompts))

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
        if facts is None or claim is None:
            return False
        if is_tracked and claim == "unseen":  # no call names it, and the user may edit meanwhile
            moment = facts.st_mtime
            wide = {line.get("id") for line in self._lines if "root" in line}
            ends = (e["time"] for e in self._lines if e["kind"] == "end" and e["id"] in wide)
            return self._was_running(moment) and any(0 <= e - moment < _MOMENT for e in ends)
        return self._was_running(facts.st_mtime) or claim == "being made"

    def _claim(self, path: str, until: float | None, claim: str | None = None) -> str | None:
        """How the conversation came by the file, if it did."""
        from heedful.shell.values import ancestors, is_under

        _ = self._calls  # which sets `has_ended` on the lines
        above, saved = set(ancestors(path)), None
        for line in self._telling:
            slack = 1 if line["kind"] == "begin" else 0  # `until` is in whole seconds
            if until is not None and line["time"] > until + slack:
                continue
            has_lapsed = line["kind"] == "prompt" and claim == "being made"
            if has_lapsed or not above.isdisjoint(line.get("users", ())):
                claim = None
            if "root" in line and not above.isdisjoint(line["dirty"]):
                saved = claim if line["kind"] == "begin" else saved
            elif "root" in line and is_under(path, line["root"]):
                claim = claim or "unseen"
            if line["kind"] == "begin":
                claim = self._after(line, path, above, claim, saved)
        return claim

    def _after(
        self, call: dict[str, Any], path: str, above: set[str], claim: str | None, saved: str | None
    ) -> str | None:
        """`saved` is the claim to what the conversation last stashed or committed of the file."""
        if path in call["taken_in"]:
            return None
        if call["brings_back"] and claim != "made":
            return saved
        if not above.isdisjoint(call["absent"]):
            return "made" if call.get("has_ended") or path not in call["absent"] else "being made"
        if path in call["clean"]:
            return "changed"
        if path in call["times"] and not self._was_running(call["times"][path]):
            return None
        return claim


def _brings_back(words: Sequence[str]) -> bool:
    """Then uncommitted content may be the user's from a stash or a commit."""
    if words[:1] != ["git"]:
        return False
    undoes = "reset" in words and "--hard" not in words and any("~" in w or "^" in w for w in words)
    return undoes or not _BRINGS_BACK.isdisjoint(words)
