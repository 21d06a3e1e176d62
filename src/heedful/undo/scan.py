"""Finds what git could not give back, and saves what has changed since the last time."""

import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from heedful.files.state import state_folder
from heedful.shell.disk import MOST_FILES, Disk
from heedful.shell.regenerable import is_a_cache
from heedful.shell.repository import IGNORED, UNTRACKED, Change, Repository, answer_of
from heedful.shell.values import TooMuchError, is_under
from heedful.undo import commits
from heedful.undo.store import Snapshot, Store, Version, size_limit

_MOST_IN_ALL, _MOST_REPOSITORIES, _SECONDS = 20_000, 40, 8
_FEW, _SLOW, _A_WHILE = 6, 0.05, 60
"""Among more than a few checkouts, one that is slow to list is listed only once in a while."""
_MIXED = ("tmp", "temp", ".tmp", "output", "log", "logs")
"""Such folders hold output, and often notes or results too."""
_FREE = 100_000_000
"""Bytes of the disk that are never taken."""


def signature_of(facts: os.stat_result) -> str:
    return f"{facts.st_mtime_ns:x} {facts.st_ctime_ns:x} {facts.st_size:x} {facts.st_ino:x}"


def holds_the_home(folder: str) -> bool:
    """Then it is nobody's project, even with a repository of settings, and has far too much."""
    return is_under(os.path.realpath(os.path.expanduser("~")), folder)


class Scan:
    def __init__(self, store: Store, disk: Disk, before: Snapshot) -> None:
        self._store, self._disk, self._before = store, disk, before
        self._after = Snapshot({}, {}, {}, [])
        self._found: dict[str, tuple[bool, os.stat_result, str]] = {}
        """For each file, whether it is ignored, its facts and its base."""
        self._roots: list[str] = []
        self._private = {"/": "", "": ""}
        self._began, self._own = time.time(), os.path.realpath(state_folder())
        self._largest = size_limit() // 20
        self.committed: set[str] = set()
        """The ids and paths in the commits and stashes that are new."""

    def of(self, project: str, others: Iterable[str]) -> Snapshot:
        """`others` are places outside the project."""
        if holds_the_home(project):
            self._after.too_large.append(project)
            entries = self._disk.entries(project).items()
            for name in [name for name, is_a_folder in entries if not is_a_folder]:
                self._add(os.path.join(project, name))
        else:
            self._walk(project, project, most=_MOST_IN_ALL)
        for path in others:
            self._walk(path, "/")
        for root in self._roots:  # which grows meanwhile
            self._add_repository(root)
        self._save()
        return self._after

    def _add(self, path: str, base: str = "", *, is_ignored: bool = False) -> None:
        facts = self._disk.facts(path)
        if facts and (stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)):
            self._found[path] = is_ignored, facts, base

    def _walk(
        self, top: str, root: str, *, is_ignored: bool = False, most: int = MOST_FILES
    ) -> None:
        found = []
        for path, kind in self._disk.walk(top, root, is_ignored=is_ignored or None, spared=_MIXED):
            if kind == "repository":
                self._meet(path)
            elif not is_under(path, self._own):
                found.append(path)
            if len(found) > most:
                self._after.too_large.append(top)
                found = [each for each in found if os.path.dirname(each) == top][:200]
                break
        for path in found:
            self._add(path, is_ignored=is_ignored)

    def _meet(self, root: str) -> None:
        if root in self._roots or not os.path.exists(f"{root}/.git"):
            return
        if len(self._roots) >= _MOST_REPOSITORIES:
            self._after.too_large.append(root)
            return
        self._roots.append(root)
        if not self._has_a_recent_listing(root):
            with suppress(TooMuchError):
                self._repository(root).begin_listing()
        modules = re.findall(r"(?m)^\s*path = (.+)", self._disk.text(f"{root}/.gitmodules") or "")
        for each in (*commits.worktrees_of(root), *(f"{root}/{name}" for name in modules)):
            self._meet(os.path.realpath(each))

    def _repository(self, root: str) -> Repository:
        return self._disk.repository_at(root) or Repository(root)

    def _has_a_recent_listing(self, root: str) -> bool:
        listed = self._before.repositories.get(root, {}).get("listed", 0)
        is_one_of_many = root != self._disk.project and len(self._before.repositories) > _FEW
        return is_one_of_many and self._began - listed < _A_WHILE

    def _add_repository(self, root: str) -> None:
        repository, before = self._repository(root), self._before.repositories.get(root, {})
        known = self._after.repositories[root] = {}
        try:
            changes = self._changes(repository, before, known)
        except TooMuchError:  # git cannot vouch for anything in it
            for name in self._disk.entries(root).keys() - {".git"}:
                self._walk(f"{root}/{name}", root)
            changes = {}
        for path, change in changes.items():
            if change.code in (UNTRACKED, IGNORED):
                if not is_a_cache(path[len(root) :]):
                    self._walk(path, root, is_ignored=change.code == IGNORED)
                continue
            self._add(path, change.base.strip("0") and change.base)
            if change.code[0] in "MAT" and change.staged_mode != 0o160000:
                self._add_staged(repository, path, change)
        if commits.main_of(root) == root:
            for name in commits.settings_of(root):
                self._add(name)
            saved = commits.save(repository, self._store, before, 4 * self._largest, self.committed)
            known |= saved
            if saved.get("is_too_large"):
                self._after.too_large.append(f"{root}/.git")

    def _changes(
        self, repository: Repository, before: dict[str, Any], known: dict[str, Any]
    ) -> dict[str, Change]:
        """With the files that git has been told not to look at."""
        if self._has_a_recent_listing(repository.root):
            known |= {"listed": before["listed"], "changes": before["changes"]}
            return {path: Change(*each) for path, each in before["changes"].items()}
        began = time.time()
        facts = self._disk.facts(f"{commits.folder_of(repository.root)}/index")
        known["index"], known["hidden"] = facts and signature_of(facts), before.get("hidden", {})
        if known["index"] != before.get("index"):
            listed = repository.ask("ls-files", "-v", "-s", "-z") or ""
            marked = re.findall(r"\0[a-zS] \d+ (\w+) 0\t([^\0]+)", f"\0{listed}")
            bases = ((repository.path_of(name), id) for id, name in marked)
            known["hidden"] = {path: id for path, id in bases if os.path.lexists(path)}
        changes = {path: Change(" M", id) for path, id in known["hidden"].items()}
        changes |= repository.changes
        if time.time() - began > _SLOW and repository.root != self._disk.project:
            known |= {"listed": began, "changes": changes}
        return changes

    def _add_staged(self, repository: Repository, path: str, change: Change) -> None:
        """If the working file is the same, that will be saved under the same id."""
        version = Version(change.staged, change.staged_mode, 0, base=change.base)
        if change.code[1] != " " and not os.path.exists(self._store.path_of(change.staged)):
            size = repository.ask("cat-file", "-s", change.staged)
            if size and int(size) <= self._largest:
                content = answer_of(repository.start("cat-file", "blob", change.staged))
                self._store.keep(content or b"", change.staged)
        self._after.staged[path] = version

    def _save(self) -> None:
        """What is saved already comes first, then what is not ignored, then what is small."""
        files, new = self._after.files, []
        for path, (is_ignored, facts, base) in self._found.items():
            old = self._before.files.get(path)
            if old and old.id and old.signature == signature_of(facts):
                files[path] = old._replace(base=base)
            else:
                new.append((is_ignored, facts.st_size, path))
        room = 5 * self._largest - sum(each.size for each in files.values())
        if new and hasattr(os, "statvfs"):
            free = os.statvfs(self._store.folder)
            room = min(room, free.f_bavail * free.f_frsize - _FREE)
        for _, size, path in sorted(new):
            is_ignored, facts, base = self._found[path]
            version = Version("", facts.st_mode, size)
            if len(files) >= _MOST_IN_ALL:
                self._after.too_large.append(os.path.dirname(path))
                continue
            if size <= min(room, self._largest) and time.time() - self._began < _SECONDS:
                with suppress(OSError):
                    version, room = self._store.keep_file(path, facts), room - size
            files[path] = version._replace(
                signature=self._trusted(facts),
                base=base,
                is_ignored=is_ignored,
                private_folder=self._private_above(os.path.dirname(path)),
            )
        self._after.too_large[:] = dict.fromkeys(self._after.too_large)

    def _private_above(self, folder: str) -> str:
        if folder not in self._private:
            facts, above = self._disk.facts(folder), os.path.dirname(folder)
            is_private = facts is not None and not facts.st_mode & 0o011
            self._private[folder] = folder if is_private else self._private_above(above)
        return self._private[folder]

    def _trusted(self, facts: os.stat_result) -> str:
        """Where times are in whole seconds, a second change may leave them as they are."""
        is_coarse = facts.st_ctime_ns % 10**9 == 0 and self._began - facts.st_ctime < 2
        return "" if is_coarse else signature_of(facts)
