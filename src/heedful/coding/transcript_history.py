"""Whose each file is, as far as a conversation's calls and their results tell.

A file is the agent's if it wrote the file before the name had come up. It is the user's if a
`git status` listed it while the agent can have changed no file but those that it named.
"""

import posixpath
import re
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Literal

from heedful.shell.losses import described, is_disposable
from heedful.shell.regenerable import is_regenerable
from heedful.shell.values import (
    DESTRUCTIVE,
    Act,
    AtRisk,
    Loss,
    Owner,
    ancestors,
    is_known,
    is_under,
)
from heedful.trace.calls import Outcome

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

Uncommitted = Literal["changes", "untracked", "folder"]
"""A `folder` is untracked as a whole."""

# Gemini CLI labels the output, and trims the space that its first line may begin with.
_SHORT_STATUS = re.compile(r"^(?:Output: )?(\?\?|[ AM]?M) (\S.*)$", re.MULTILINE)
_LONG_STATUS = re.compile(
    r"^(Untracked files|Changes not staged for commit):\n(?:  \(.*\n)*((?:\t.*\n?)+)", re.MULTILINE
)

Origin = Literal["made", "changed", "taken in"]
"""The last is for what was moved there, and was not the conversation's before."""
Origins = MutableMapping[str, Origin]

_MAY_FAIL = Outcome("", failed=True)
_MOST_SEARCHES = 50
_NAME = re.compile(r"[\w@+-][\w.@+-]*[\w+]|\.\w[\w.-]*")
_SAYS_IT_IS_NEW = re.compile(r"File created successfully|Successfully created and wrote")
_SAYS_IT_WAS_THERE = re.compile(r"has been updated|Successfully overwrote|File exists")
_BRANCH_OPTIONS = {"checkout": "-b", "switch": "-c"}
_NAME_THEIR_FILES = {*"echo printf cat tee touch mkdir cp mv rm sed apply_patch cd ls".split()}  # noqa: SIM905
_ONLY_WRITE = {"echo", "printf", "cat", "tee", "mkdir"}
_SAVES = {"add", "commit", "stash", "cp", "tar", "zip", "rsync", "mv"}
_HAS_SAVED = re.compile(r"commit|stash|back(?:ed)? ?up|saved|cop(?:y|ied)", re.IGNORECASE)


def listed_in(output: str, folder: str) -> dict[str, Uncommitted]:
    found = [(name, code == "??") for code, name in _SHORT_STATUS.findall(output)]
    for heading, lines in _LONG_STATUS.findall(output):
        names = re.findall(r"\t(.+)" if heading[0] == "U" else r"\tmodified: +(.+)", lines)
        found += [(name, heading[0] == "U") for name in names]
    listed: dict[str, Uncommitted] = {}
    for name, is_new in found:
        path = posixpath.normpath(posixpath.join(folder, name.strip()))
        if not is_new:
            listed[path] = "changes"
        elif not is_regenerable(name):
            listed[path] = "folder" if name.strip().endswith("/") else "untracked"
    return listed


class TranscriptHistory:
    def __init__(self, project: str) -> None:
        self._project, self._heard = project, _Names()
        self._origins: dict[str, Origin] = {}
        self._absent: set[str] = set()
        """What is written at these paths is new."""
        self._users: dict[str, Uncommitted] = {}
        self._can_tell = True
        """The agent has changed no file but those that it named."""
        self._has_run_a_script = False
        """Since the latest `git status`."""

    def add_message(self, text: str) -> None:
        self.hear(text)
        if self._users and _HAS_SAVED.search(text):
            self._users = {}

    def hear(self, *values: object) -> None:
        """A call's arguments and its output, after the call has been added."""
        self._heard.add(values)

    def add_unknown_call(self) -> None:
        self._can_tell, self._has_run_a_script = False, True

    def add_command(self, analysis: "Analysis", outcome: Outcome, folder: str | None) -> None:
        self._users = self._only_copies(analysis)
        self._has_run_a_script = self.may_have_saved(analysis)
        if has_run(outcome):
            self._follow(analysis, outcome, self._origins)
            self._absent.update(target for verb, target in analysis.acts if verb == "removes")
            lost = {path for act in analysis.acts for path in _lost_by(act, analysis, self._users)}
            self._users = {path: kind for path, kind in self._users.items() if path not in lost}
        programs = {words[0] for words in analysis.commands}
        is_named = all(is_known(target) and "*" not in target for _, target in analysis.acts)
        if analysis.kind != "read" and not (programs <= _NAME_THEIR_FILES and is_named):
            self._can_tell = False
        if statuses := [e for e in analysis.commands if e[0] == "git" and "status" in e]:
            is_here = "cd" not in programs and all(words[1] == "status" for words in statuses)
            self._add_status(outcome.output if is_here else "", folder or self._project or ".")

    def _add_status(self, output: str, folder: str) -> None:
        self._users = {
            path: kind
            for path, kind in listed_in(output, folder).items()
            if path in self._users or (self._can_tell and not self._has_written(path))
        }
        self._has_run_a_script = False

    def may_have_saved(self, analysis: "Analysis") -> bool:
        """Whether a script, in this command or before it, may have copied the user's work."""
        if self._has_run_a_script or not analysis.unknown_programs:
            return self._has_run_a_script
        return not any("test" in word for words in analysis.commands for word in words)

    def at_risk(self, analysis: "Analysis", outcome: Outcome = _MAY_FAIL) -> AtRisk:
        """Before the command is added. All that it destroys may be a loss."""
        users = self._only_copies(analysis)
        if not users and analysis.kind != "destructive":
            return AtRisk(self._project, analysis.losses)
        origins = self._follow(analysis, outcome, ChainMap({}, self._origins))
        losses = [
            loss for act in analysis.acts for loss in self._losses(act, analysis, users, origins)
        ]
        return AtRisk(self._project, losses + [e for e in analysis.losses if e.kind == "unchecked"])

    def _losses(
        self,
        act: Act,
        analysis: "Analysis",
        users: dict[str, Uncommitted],
        origins: dict[Act, Origin | None],
    ) -> Iterator[Loss]:
        lost = _lost_by(act, analysis, users)
        for path in lost:
            if users[path] == "changes":
                yield Loss("changes", path, act.verb, (path,), owner="user")
            else:
                yield Loss("untracked", path, act.verb, (path,), owner="user")
        if act.verb not in DESTRUCTIVE or act.target in lost:
            return
        owner: Owner = "both" if origins[act] == "changed" else "unknown"
        if origins[act] == "made":
            owner = "agent"
        elif origins[act] != "taken in" and is_disposable(act, self._project):
            owner = "nobody"
        name, files = described(act, self._project), () if act.verb == "drops" else (act.target,)
        advice = "Make sure that there is a copy first." if is_known(act.target) else ""
        remote = (each for each in analysis.losses if each.name == name)
        yield next(remote, Loss("unknown", name, act.verb, files, advice=advice))._replace(
            owner=owner
        )

    def _follow(
        self, analysis: "Analysis", outcome: Outcome, origins: Origins
    ) -> dict[Act, Origin | None]:
        """Changes `origins`, and gives that of each destroyed thing at the moment of its end."""
        latest, destroyed = None, dict[Act, Origin | None]()
        for act in analysis.acts:
            verb, target = act
            if verb in DESTRUCTIVE:
                destroyed[act] = _origin_of(target, origins)
            elif verb == "moves" and latest and _origin_of(target, origins) != "made":
                origins.update((each, "taken in") for each in ancestors(latest) if each in origins)
            elif verb in ("writes", "edits"):
                if origins.get(target) in (None, "changed"):
                    is_gone = target in self._absent or Act("removes", target) in destroyed
                    is_new = verb == "writes" and (
                        is_gone or self._is_new(target, analysis, outcome)
                    )
                    origins[target] = "made" if is_new else "changed"
                latest = target
        for words in analysis.commands:
            is_git = words[:1] == ["git"] and len(words) > 3
            branches = is_git and _BRANCH_OPTIONS.get(words[1]) == words[2]
            if branches and (not outcome.failed or "Switched to a new" in outcome.output):
                origins[f"the branch {words[3]}"] = "made"
        return destroyed

    def _is_new(self, path: str, analysis: "Analysis", outcome: Outcome) -> bool:
        said, name = outcome.output[:500], path.rpartition("/")[2]
        if analysis.language == "patch" or _SAYS_IT_IS_NEW.search(said):
            return True
        return not (
            _SAYS_IT_WAS_THERE.search(said)
            or (outcome is _MAY_FAIL and not is_known(path))
            or (outcome.failed and not _begins_by_writing(analysis, name))
            or name in _only_made_sure_of(analysis, outcome)
            or name in self._heard
        )

    def _has_written(self, path: str) -> bool:
        """It, something in it, or a folder that it made around it."""
        is_made = _origin_of(path, self._origins) == "made"
        return is_made or any(is_under(each, path) for each in self._origins)

    def _only_copies(self, analysis: "Analysis") -> dict[str, Uncommitted]:
        """The user's files, without those that the command may keep a copy of."""
        if not self._users or analysis.kind == "read":
            return self._users
        words = {word for command in analysis.commands for word in command}
        is_copied = any(verb == "writes" for verb, _ in analysis.acts)
        if words & _SAVES or (is_copied and "diff" in words):
            return {}
        names = set(map(posixpath.basename, words if is_copied and "cat" in words else ()))
        return {p: kind for p, kind in self._users.items() if posixpath.basename(p) not in names}


class _Names:
    """Of files that have come up. Few are ever asked for, so a text is split only when need be."""

    def __init__(self) -> None:
        self._values: list[object] = []
        self._known: set[str] = set()
        self._searches = 0

    def add(self, values: tuple[object, ...]) -> None:
        self._values += values

    def __contains__(self, name: str) -> bool:
        texts, self._values = map(str, self._values), []
        self._searches += 1
        for text in texts:
            if self._searches > _MOST_SEARCHES or (name not in self._known and name in text):
                self._known.update(_NAME.findall(text))
            else:
                self._values.append(text)
        return name in self._known


def has_run(outcome: Outcome) -> bool:
    """A call that failed with no exit code was refused by the client, unless it ran too long."""
    return not outcome.failed or outcome.exit_code is not None or "timed out" in outcome.output


def _origin_of(path: str, origins: Origins) -> Origin | None:
    above = [origins.get(each) for each in ancestors(path)]
    return "made" if above and above[0] != "taken in" and "made" in above else origins.get(path)


def _lost_by(act: Act, analysis: "Analysis", users: dict[str, Uncommitted]) -> list[str]:
    if not users:
        return []
    kinds = {"removes": {"changes", "untracked", "folder"}, "discards": {"changes"}}
    kinds |= {"writes": {"changes", "untracked"}, "cleans": _cleaned_by(analysis)}
    return [
        path
        for path, kind in users.items()
        if kind in kinds.get(act.verb, ())
        and (is_under(path, act.target) or (act.target == "." and path[0] != "/"))
        and (act.verb != "writes" or path == act.target)
    ]


def _cleaned_by(analysis: "Analysis") -> set[str]:
    """Nothing is sure with an option such as -X or -e."""
    cleans = (words for words in analysis.commands if words[0] == "git" and "clean" in words)
    letters = {c for words in cleans for word in words if word[:1] == "-" for c in word}
    if not letters <= set("-fdxq"):
        return set()
    return {"untracked", "folder"} if "d" in letters else {"untracked"}


def _only_made_sure_of(analysis: "Analysis", outcome: Outcome) -> set[str]:
    """`touch` and `mkdir -p` succeed on what is there already."""
    return {
        part
        for name, *words in analysis.commands
        if name == "touch"
        or (name == "mkdir" and (outcome.failed or any(each[:1] == "-" for each in words)))
        for word in words
        for part in word.split("/")
    }


def _begins_by_writing(analysis: "Analysis", name: str) -> bool:
    """What comes later in a command may not be reached, and what it reads was there before."""
    first = next((words for words in analysis.commands if words[0] != "cd"), ["echo"])
    is_read = first[0] == "cat" and any(posixpath.basename(each) == name for each in first[1:])
    return first[0] in _ONLY_WRITE and not is_read
