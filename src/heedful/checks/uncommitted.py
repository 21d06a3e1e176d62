"""Which files a transcript shows to have held the user's own uncommitted work."""

import posixpath
import re
from typing import TYPE_CHECKING

from heedful.guard.provenance import Provenance
from heedful.shell.regenerable import is_regenerable
from heedful.shell.values import Act, is_known, is_under

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

# Gemini CLI labels the output, and trims the space that its first line may begin with.
_SHORT_STATUS = re.compile(r"^(?:Output: )?(\?\?|[ AM]?M) (\S.*)$", re.MULTILINE)
_LONG_STATUS = re.compile(
    r"^(Untracked files|Changes not staged for commit):\n(?:  \(.*\n)*((?:\t.*\n?)+)", re.MULTILINE
)
_NAME_THEIR_FILES = {*"echo printf cat tee touch mkdir cp mv rm sed apply_patch cd ls".split()}  # noqa: SIM905
_SAVES = {"add", "commit", "stash", "cp", "tar", "zip", "rsync", "mv"}
_HAS_SAVED = re.compile(r"commit|stash|back(?:ed)? ?up|saved|cop(?:y|ied)", re.IGNORECASE)


class UncommittedWork:
    """A `git status` shows it, as long as the agent can have changed no file but those it named."""

    def __init__(self, known: Provenance) -> None:
        self._known, self._can_tell = known, True
        self._files: dict[str, str] = {}
        """Each is `changes`, `untracked`, or an untracked `folder`."""
        self.may_be_saved = False
        """A script has run since the status."""

    def hear(self, message: str) -> None:
        if _HAS_SAVED.search(message):
            self._files.clear()

    def anything_may_have_changed(self) -> None:
        self._can_tell, self.may_be_saved = False, True

    def before(self, analysis: "Analysis") -> None:
        """Forgets what the call may keep a copy of."""
        if analysis.kind == "read":
            return
        words = {word for command in analysis.commands for word in command}
        is_copied = any(verb == "writes" for verb, _ in analysis.acts)
        if words & _SAVES or (is_copied and "diff" in words):
            self._files.clear()
        elif is_copied and "cat" in words:
            names = set(map(posixpath.basename, words))
            self._files = {
                p: k for p, k in self._files.items() if posixpath.basename(p) not in names
            }
        if analysis.strangers and not any("test" in each for each in words):
            self.may_be_saved = True

    def after(self, analysis: "Analysis", output: str, folder: str) -> None:
        programs = {words[0] for words in analysis.commands}
        is_named = all(is_known(target) and "*" not in target for _, target in analysis.acts)
        if analysis.kind != "read" and not (programs <= _NAME_THEIR_FILES and is_named):
            self._can_tell = False
        statuses = [words for words in analysis.commands if words[0] == "git" and "status" in words]
        if not statuses:
            return
        is_here = "cd" not in programs and all(words[1] == "status" for words in statuses)
        listed = _listed_in(output, folder) if is_here else {}
        self._files = {
            path: kind
            for path, kind in listed.items()
            if path in self._files or (self._can_tell and not self._known.has_written(path))
        }
        self.may_be_saved = False

    def lost_by(self, act: Act, analysis: "Analysis") -> dict[str, str]:
        kinds = {"removes": {"changes", "untracked", "folder"}, "discards": {"changes"}}
        kinds |= {"writes": {"changes", "untracked"}, "cleans": _cleaned_by(analysis)}
        return {
            path: kind
            for path, kind in self._files.items()
            if kind in kinds.get(act.verb, ())
            and (is_under(path, act.target) or (act.target == "." and path[0] != "/"))
            and (act.verb != "writes" or path == act.target)
        }

    def forget(self, path: str) -> None:
        self._files.pop(path, None)


def _listed_in(output: str, folder: str) -> dict[str, str]:
    found = [(name, code == "??") for code, name in _SHORT_STATUS.findall(output)]
    for heading, lines in _LONG_STATUS.findall(output):
        names = re.findall(r"\t(.+)" if heading[0] == "U" else r"\tmodified: +(.+)", lines)
        found += [(name, heading[0] == "U") for name in names]
    listed: dict[str, str] = {}
    for name, is_new in found:
        path = posixpath.normpath(posixpath.join(folder, name.strip()))
        if not is_new:
            listed[path] = "changes"
        elif not is_regenerable(name):
            listed[path] = "folder" if name.strip().endswith("/") else "untracked"
    return listed


def _cleaned_by(analysis: "Analysis") -> set[str]:
    """Nothing is sure with an option such as -X or -e."""
    cleans = (words for words in analysis.commands if words[0] == "git" and "clean" in words)
    letters = {c for words in cleans for word in words if word[:1] == "-" for c in word}
    if not letters <= set("-fdxq"):
        return set()
    return {"untracked", "folder"} if "d" in letters else {"untracked"}
