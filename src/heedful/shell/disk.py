"""The disk as it is now, and which of its files exist nowhere else. It is only read."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from heedful.shell.regenerable import is_a_cache, is_a_lock_file, is_regenerable
from heedful.shell.repository import IGNORED, UNTRACKED, Repository
from heedful.shell.values import LossKind, TooMuchError, ancestors, is_under

_LONGEST_READ = 2_000_000
MOST_FILES = 5_000
"""That are looked at one by one. What lies beyond them is `unchecked`."""
_SECONDS, _MOST_OUTPUT = 15, 500
_MADE_BY_A_TOOL = ("CACHEDIR.TAG", "pyvenv.cfg")
PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_IS_IGNORED = {"ignored": True, "untracked": False}
_HISTORY = ("objects", "refs", "packed-refs", "HEAD")


class Risk(NamedTuple):
    """A file whose content git does not have in a commit, or a repository's own store."""

    path: str
    kind: LossKind
    repository: Repository | None = None


class Disk:
    def __init__(self, folder: str) -> None:
        """The project is the repository that holds `folder`, or else that folder."""
        self._roots: dict[str, Repository | None] = {}
        self._real: dict[str, str] = {}
        self._deadline = time.monotonic() + _SECONDS
        folder = os.path.realpath(folder)
        repository = self.repository_at(folder)
        self.project = repository.root if repository else folder

    def check_the_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TooMuchError("it acts on too many files to check")

    def resolved(self, path: str, *, follow: bool) -> str:
        """With the links among its folders followed, and with `follow` its own too."""
        folder, name = os.path.split(path)
        if follow or name in ("", ".", ".."):
            return self._as_spelt(os.path.realpath(path))
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder)
        return self._as_spelt(os.path.join(self._real[folder], name))

    def _as_spelt(self, path: str) -> str:
        """A Mac's disk takes a name in any case, and git knows it in one."""
        folder, name = os.path.split(path)
        if len(path) <= len(self.project) or name.swapcase() == name:
            return path
        if not (self.facts(path) and self.facts(f"{folder}/{name.swapcase()}")):
            return path
        names = self.entries(folder := self._as_spelt(folder))
        alike = (each for each in names if each.casefold() == name.casefold())
        return f"{folder}/{name if name in names else next(alike, name)}"

    def facts(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(path)
        except (OSError, ValueError):
            return None

    def entries(self, folder: str) -> dict[str, bool]:
        """Whether each name is a folder."""
        self.check_the_time()
        try:
            with os.scandir(folder) as found:
                return {each.name: each.is_dir(follow_symlinks=False) for each in found}
        except OSError:
            return {}

    def start_of(self, path: str, size: int = _LONGEST_READ + 1) -> bytes | None:
        """None for what is no plain file, such as a pipe, on which reading would hang."""
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                return None
            with open(path, "rb") as file:
                return file.read(size)
        except OSError:
            return None

    def text(self, path: str) -> str | None:
        content = self.start_of(path)
        if content is None or len(content) > _LONGEST_READ or b"\0" in content:
            return None
        return content.decode(errors="replace")

    def is_too_long(self, path: str) -> bool:
        facts = self.facts(path)
        return facts is not None and facts.st_size > _LONGEST_READ

    def repository_at(self, path: str) -> Repository | None:
        for folder in ancestors(path):
            if folder not in self._roots:
                is_a_root = os.path.exists(os.path.join(folder, ".git"))
                self._roots[folder] = Repository(folder) if is_a_root else None
            if self._roots[folder]:
                return self._roots[folder]
        return None

    def at_risk(self, path: str) -> Iterator[Risk]:
        """At that path or below it."""
        self.check_the_time()
        if not is_under(path, self.project):
            yield from self._unlisted(path, "outside", "/")
        elif (repository := self.repository_at(path)) is None:
            yield from self._unlisted(path, "unversioned", self.project)
        else:
            yield from self.at_risk_in(repository, path)

    def at_risk_in(self, repository: Repository, path: str) -> Iterator[Risk]:
        store = repository.path_of(".git")
        is_hit = is_under(store, path) or (is_under(path, store) and _is_history(path, store))
        if is_hit and os.path.isdir(store):
            yield Risk(store, "history", repository)
        if is_under(path, store):
            return
        if (code := repository.code_of(path)) is not None:
            yield from self._listed(repository, path, code)
        elif (facts := self.facts(path)) and stat.S_ISDIR(facts.st_mode):
            for each, code in repository.status.items():
                if is_under(each, path):
                    yield from self._listed(repository, each, code)

    def _listed(self, repository: Repository, path: str, code: str) -> Iterator[Risk]:
        if code in (UNTRACKED, IGNORED):
            kind: LossKind = "ignored" if code == IGNORED else "untracked"
            for each in self._unlisted(path, kind, repository.root):
                yield each._replace(repository=each.repository or repository)
        elif os.path.isdir(path) and (inner := self.repository_at(path)) not in (repository, None):
            assert inner is not None
            yield from self.at_risk_in(inner, path)
        elif self.facts(path) and not is_a_lock_file(os.path.basename(path)):
            yield Risk(path, "changes", repository)

    def walk(
        self, top: str, root: str, *, is_ignored: bool | None, spared: Collection[str] = ()
    ) -> Iterator[tuple[str, Literal["file", "repository"]]]:
        """What no build makes again. `root` is "/" outside the project.

        A folder with a `spared` name is not taken for output.
        """
        waiting, output = [(top, os.path.isdir(top) and not os.path.islink(top))], 0
        while waiting:
            path, is_a_folder = waiting.pop()
            name = "/".join(each for each in path[len(root) :].split("/") if each not in spared)
            is_output = root != "/" and is_regenerable(name, is_ignored=is_ignored)
            output += is_output
            if is_a_cache(name) and not is_under(self.project, path):
                continue
            if not is_a_folder:
                if not is_output:
                    yield path, "file"
            elif not is_output or output < _MOST_OUTPUT:  # a checkpoint may lie among it
                names = self.entries(path)
                if ".git" in names:
                    yield path, "repository"
                elif not any(each in names for each in _MADE_BY_A_TOOL):
                    waiting += ((f"{path}/{each}", names[each]) for each in sorted(names)[::-1])

    def _unlisted(self, top: str, kind: LossKind, root: str) -> Iterator[Risk]:
        found = 0
        for path, what in self.walk(top, root, is_ignored=_IS_IGNORED.get(kind)):
            if found == MOST_FILES:
                yield Risk(top, "unchecked")
                return
            if what == "repository" and kind == "outside":
                for name in self.entries(path):
                    yield from self._unlisted(f"{path}/{name}", kind, root)
            elif what == "repository" and (inner := self.repository_at(path)):
                yield from self.at_risk_in(inner, path)
            elif (facts := self.facts(path)) and self._has_content(path, facts, kind):
                found += 1
                yield Risk(path, kind)

    def _has_content(self, path: str, facts: os.stat_result, kind: LossKind) -> bool:
        """A compiled program in the project has none of its own."""
        is_a_file = stat.S_ISREG(facts.st_mode) and facts.st_size > 0
        is_compiled = is_a_file and kind != "outside" and self.start_of(path, 4) in PROGRAMS
        return stat.S_ISBLK(facts.st_mode) or (is_a_file and not is_compiled)

    def is_kept_in(self, risk: Risk, text: str) -> bool:
        """Whether most of the lines that are at risk stand in that text. It is then an edit."""
        lines: list[str] = []
        if risk.kind == "changes" and risk.repository:
            lines = risk.repository.uncommitted_lines(risk.path)
        lines = lines or (self.text(risk.path) or "").splitlines()
        wanted, kept = set(map(str.strip, lines)) - {""}, set(map(str.strip, text.splitlines()))
        # A line may have gained words, but a short one could stand anywhere by chance.
        grown = [each for each in sorted(wanted - kept)[:500] if len(each) > 20 and each in text]
        return bool(wanted) and 2 * (len(wanted & kept) + len(grown)) >= len(wanted)


def _is_history(path: str, store: str) -> bool:
    part = path[len(store) + 1 :].partition("/")[0]
    return part in ("", *_HISTORY) and not path.endswith(".lock")
