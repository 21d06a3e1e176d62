"""Which uncommitted content is a conversation's own, by what the disk showed at each of its steps.

A file is its own if it was absent or clean when the conversation first came to it, and every change
to it since was made by one of the conversation's calls. The user may save while a call runs, so
the call must also name the file, or do nothing but rewrite files.
"""

import os
import re
import stat
import time
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from heedful.shell.values import (
    FROM_DATE,
    FROM_MKTEMP,
    AtRisk,
    Loss,
    TooMuchError,
    ancestors,
    is_under,
    made_by,
)

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis
    from heedful.shell.disk import Disk

Line = dict[str, Any]

_LAG = 0.01
"""A file's time comes from a coarser clock than ours."""
_MOST_PATHS = 2_000
_MOMENT = 3
"""Seconds. What changes so shortly before a call ends is taken for that call's doing."""
_FORMATS = {"fmt", "format", "--fix", "--write", "black", "isort", "gofmt"}
_REWRITES = {"stash", "merge", "rebase", "pull", "cherry-pick", "revert", "apply"}
"""Those of git's commands that change files which they do not name."""
_PROMPT_COMMANDS = {"git", "cd", "echo", "true", "head", "tail", "cat", "grep"}
_NAME = r"[\w~./][\w./@+-]*"
_BRINGS_BACK = {"pop", "apply", "--squash", "--no-commit", "--soft", "--mixed"}


class DiskHistory:
    """Serves one call. Its `lines` are kept by the caller, and are added to."""

    def __init__(
        self, lines: list[Line], message_times: Callable[[], Sequence[float]] = tuple
    ) -> None:
        self._kept, self._message_times = lines, message_times
        self._not_in_git: set[str] | None = None

    def _add(self, kind: str, **fields: Any) -> None:
        self._kept.append({"kind": kind, "time": time.time(), **fields})

    @cached_property
    def _lines(self) -> list[Line]:
        prompts = ({"kind": "prompt", "time": each} for each in self._message_times())
        return sorted([*self._kept, *prompts], key=itemgetter("time"))

    def prompt(self, disk: "Disk") -> None:
        self._add("prompt", **self._snapshot(disk))

    def at_risk(self, analysis: "Analysis", disk: "Disk") -> AtRisk:
        """Without what is the conversation's own."""
        others = (each for each in analysis.losses if not self._is_own(each, disk))
        return AtRisk(disk.project, [self._dated(each, disk) for each in others])

    def is_touched(self, path: str, disk: "Disk") -> bool:
        """Whether its last change came during a call. One that is gone has no time to tell by."""
        facts = disk.facts(path)
        if facts is None or (path, facts.st_mtime) in self._carried:
            return True
        return any(True for _ in self._running_at(facts.st_mtime))

    def _snapshot(self, disk: "Disk") -> Line:
        """What is uncommitted now, and which of that no call has written."""
        try:
            return self._uncommitted(disk)
        except TooMuchError:
            return {"users": [disk.project]}

    def _uncommitted(self, disk: "Disk") -> Line:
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
            elif facts and not self._was_written(path, facts.st_mtime, disk):
                users.append(path)
        return {"root": repository.root, "dirty": list(status), "users": users + waiting}

    def begin(self, id: str, analysis: "Analysis", folder: str, disk: "Disk") -> None:
        written = [path for verb, path in analysis.acts if verb in ("writes", "edits")]
        facts = {path: disk.facts(path) for path in written}
        times = {path: each.st_mtime for path, each in facts.items() if each}
        homes = {path: disk.repository_at(path) for path in list(times)[:200]}
        clean = []
        for repository in filter(None, set(homes.values())):
            inside = [path for path in homes if homes[path] is repository]
            dirty = repository.status_of(inside).keys()
            clean += [p for p in inside if dirty.isdisjoint(ancestors(p)) and not os.path.isdir(p)]
        commands, runs_unknown_programs = analysis.commands, bool(analysis.unknown_programs)
        commits = any(e[0] == "git" and not {*_REWRITES, "commit"}.isdisjoint(e) for e in commands)
        sweeps = any(map(_sweeps, commands)) and all(
            _sweeps(each) or each[0] in _PROMPT_COMMANDS for each in commands
        )
        # A long call may write a file at its start, and the user then save it.
        texts = ((p, analysis.contents[p].text) for p in written[:200] if p in analysis.contents)
        is_short = sweeps or not (runs_unknown_programs or commands[1:])
        carried = {
            new: before.st_mtime
            for new, old in analysis.moved.items()
            if (before := disk.facts(old)) and self._is_own_file(old, disk)
        }
        self._add(
            "begin",
            id=id,
            absent=[path for path in facts if path not in times],
            clean=clean,
            times=times,
            foreign=[p for p, moment in times.items() if not self._was_written(p, moment, disk)],
            # Any word may be a secret, so only sums are kept.
            mentioned=[*map(_sum, _absent_names(analysis, folder, disk))]
            if runs_unknown_programs
            else [],
            sums={} if is_short else {p: _sum(text) for p, text in texts if _is_exact(text)},
            commits=commits,
            created=[*map(_sum, made_by(commands))],
            sweeps=sweeps,
            taken_in=[new for new in analysis.moved if new not in carried],
            carried=carried,
            brings_back=any(map(_brings_back, analysis.commands)),
            **(self._snapshot(disk) if commits or sweeps else {}),
        )

    def end(self, id: str, *, has_worked: bool = False) -> None:
        self._add("end", id=id, **({"has_worked": True} if has_worked else {}))

    @cached_property
    def _calls(self) -> tuple[list[Line], list[float], list[float]]:
        """The calls that have ended, their starts, and for each the latest end so far."""
        begun, calls = {}, []
        for line in self._lines:
            if line["kind"] == "begin":
                begun[line["id"]] = line
            elif line["kind"] == "end" and (call := begun.pop(line["id"], None)):
                call["ended"], call["has_worked"] = line["time"], line.get("has_worked")
                calls.append(call)
        calls.sort(key=lambda each: each["time"])
        ends = accumulate((each["ended"] for each in calls), max)
        return calls, [each["time"] - _LAG for each in calls], list(ends)

    def _running_at(self, moment: float, slack: float = 0) -> Iterator[Line]:
        calls, starts, ends = self._calls
        place = bisect_right(starts, moment + slack) - 1
        while place >= 0 and moment <= ends[place]:
            if moment <= calls[place]["ended"]:
                yield calls[place]
            place -= 1

    def _was_written(self, path: str, moment: float, disk: "Disk") -> bool:
        """Whether a call made the change to the file at that moment."""
        if (path, moment) in self._carried:
            return True
        for call in self._running_at(moment):
            if "named" not in call:
                call["named"] = {*call["absent"], *call["times"]}
            above = set(ancestors(path))
            if path in call.get("sums", ()):
                if call["sums"][path] == _sum(disk.text(path)):
                    return True
            elif not call["named"].isdisjoint(above) or _mentions(call, above):
                return True
            elif call.get("sweeps") and call["ended"] - moment < _MOMENT:
                was_there = call["brings_back"] or not above.isdisjoint(call.get("dirty", ()))
                if was_there or above.isdisjoint(self._untracked(disk)):  # it makes no such files
                    return True
        return False

    @cached_property
    def _carried(self) -> set[tuple[str, float]]:
        """The conversation's own files that it moved. A move keeps a file's time."""
        return {each for call in self._calls[0] for each in call.get("carried", {}).items()}

    def _untracked(self, disk: "Disk") -> set[str]:
        if self._not_in_git is None:
            repository = disk.repository_at(disk.project)
            status = repository.status_of([], untracked="normal") if repository else {}
            self._not_in_git = {path for path, code in status.items() if code in ("??", "!!")}
        return self._not_in_git

    @cached_property
    def _telling(self) -> list[Line]:
        names = ("root", "users", "absent", "mentioned", "times", "taken_in", "brings_back")
        return [e for e in self._lines if e["kind"] == "prompt" or any(map(e.get, names))]

    def _dated(self, loss: Loss, disk: "Disk") -> Loss:
        facts = disk.facts(loss.files[0]) if loss.files and loss.time is None else None
        if facts is None or loss.kind == "rows":
            return loss
        if self._was_written(loss.files[0], facts.st_mtime, disk):
            return loss
        prompts = (line["time"] for line in self._lines if line["kind"] == "prompt")
        return loss._replace(messages_since=sum(each > facts.st_mtime for each in prompts))

    def _is_own(self, loss: Loss, disk: "Disk") -> bool:
        if loss.time is not None:  # a commit's time is in whole seconds
            is_committed = any(each.get("commits") for each in self._running_at(loss.time, 1))
            claims = (self._claim(each, loss.time) for each in loss.files)
            return is_committed and bool(loss.files) and all(claims)
        if loss.kind == "remote" and loss.files:
            made = (each.get("created", ()) for each in self._calls[0] if each["has_worked"])
            return any({*map(_sum, loss.files)} <= {*each} for each in made)
        if loss.kind in ("remote", "unknown", "unchecked", "history") or not loss.files:
            return False
        return self._is_own_file(loss.files[0], disk)

    def _is_own_file(self, path: str, disk: "Disk") -> bool:
        claim, facts = self._claim(path, None), disk.facts(path)
        if facts is None or claim is None:
            return False
        return claim == "being made" or self._was_written(path, facts.st_mtime, disk)

    def _claim(self, path: str, until: float | None) -> str | None:
        """How the conversation came by the file, if it did."""
        _ = self._calls  # which sets `ended` on the lines
        above, claim, saved = set(ancestors(path)), None, None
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
        self, call: Line, path: str, above: set[str], claim: str | None, saved: str | None
    ) -> str | None:
        """`saved` is the claim to what the conversation last stashed or committed of the file."""
        if path in call["taken_in"]:
            return None
        if call["brings_back"] and claim != "made":
            return saved
        if not above.isdisjoint(call["absent"]):
            return "made" if "ended" in call or path not in call["absent"] else "being made"
        if _mentions(call, above):
            return "made"
        if path in call["clean"]:
            return "changed"
        if path in call["foreign" if "foreign" in call else "times"]:
            return None
        return claim


def _mentions(call: Line, paths: set[str]) -> bool:
    return any(_sum(each) in call["mentioned"] for each in paths if call.get("mentioned"))


def _is_exact(text: str | None) -> bool:
    return text is not None and FROM_DATE not in text and FROM_MKTEMP not in text


def _sum(text: str | None) -> int:
    return zlib.crc32((text or "").encode(errors="replace"))


def _sweeps(words: Sequence[str]) -> bool:
    return not (_REWRITES if words[0] == "git" else _FORMATS).isdisjoint(words)


def _absent_names(analysis: "Analysis", folder: str, disk: "Disk") -> set[str]:
    """What an unknown program may make: the paths in its words, and in quotes in its script."""
    names = []
    for words in analysis.commands:
        names += re.findall(_NAME, " ".join(words[1:]))
        for word in words[:3]:
            if word.endswith((".py", ".sh", ".js", ".mjs", ".ts", ".rb")):
                script = disk.text(os.path.join(folder, word)) or ""
                names += re.findall(f"['\"]({_NAME})['\"]", script)
    chosen = [each for each in dict.fromkeys(names) if "\0" not in each and len(each) < 200]
    likely_first = sorted(chosen, key=lambda each: "." not in each and "/" not in each)[:50]
    paths = (os.path.realpath(os.path.join(folder, os.path.expanduser(e))) for e in likely_first)
    return {each for each in paths if disk.facts(each) is None}


def _brings_back(words: Sequence[str]) -> bool:
    """Then uncommitted content may be the user's from a stash or a commit."""
    if words[:1] != ["git"]:
        return False
    undoes = "reset" in words and "--hard" not in words and any("~" in w or "^" in w for w in words)
    return undoes or not _BRINGS_BACK.isdisjoint(words)
