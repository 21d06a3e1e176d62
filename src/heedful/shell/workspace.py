"""The files as a command would leave them: its changes, laid over the disk."""

import os
import posixpath
import stat
from collections.abc import Iterator
from functools import partial

from heedful.shell.disk import Disk, Risk
from heedful.shell.values import (
    EMPTY,
    UNSEEN,
    Act,
    Budget,
    Stream,
    Verb,
    ancestors,
    is_known,
    is_under,
    joined,
)

_A_CHANGE = 60
"""What a change costs of the budget, in characters for each folder above it."""
_NOT_FILES = ("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty", "/dev/zero", "/proc/")


class FileNode:
    """A file or a folder. `real` is where it lies on the disk, if it has only been moved."""

    __slots__ = ("content", "is_a_folder", "real")

    def __init__(
        self, real: str | None, content: Stream | None = None, *, is_a_folder: bool = False
    ) -> None:
        self.real, self.content, self.is_a_folder = real, content, is_a_folder


def is_no_file(path: str) -> bool:
    return path.startswith(_NOT_FILES)


class Workspace:
    """Without a disk, nothing is known but what the command itself has made."""

    def __init__(self, disk: Disk | None, budget: Budget) -> None:
        self.disk, self._budget = disk, budget
        self.acts: dict[Act, None] = {}
        self.destroyed: dict[str, Verb] = {}
        """The places on the disk whose content the command takes away."""
        self.changed: dict[str, FileNode | None] = {}
        self._children: dict[str, set[str]] = {}

    def path_of(self, word: str, folder: str, *, follow: bool = False) -> str:
        # With no disk, the home folder's place is not known.
        stands_alone = word.startswith("\0") or (not self.disk and f"{word}/".startswith("~/"))
        path = word if stands_alone else posixpath.join(folder, word)
        if self.disk and is_known(path) and not is_no_file(path):
            return self.disk.resolved(path, follow=follow)
        return posixpath.normpath(path)

    def find(self, path: str) -> FileNode | None:
        real = path
        for above in ancestors(path) if self.changed else ():
            if above in self.changed:
                node = self.changed[above]
                if above == path:
                    return node
                if node is None or node.real is None or not node.is_a_folder:
                    return None
                real = node.real + path[len(above) :]
                break
        facts = self.disk.facts(real) if self.disk and is_known(real) else None
        return facts and FileNode(real, is_a_folder=stat.S_ISDIR(facts.st_mode))

    def exists(self, path: str) -> bool | None:
        if self.find(path):
            return True
        return False if self.disk and is_known(path) else None

    def is_a_folder(self, path: str) -> bool:
        node = self.find(path)
        return node is not None and node.is_a_folder

    def entries(self, folder: str) -> dict[str, bool]:
        """Whether each name is a folder."""
        node = self.find(folder)
        found = self.disk.entries(node.real) if self.disk and node and node.real else {}
        for child in self._children.get(folder, ()):
            if child in self.changed:
                name, node = posixpath.basename(child), self.changed[child]
                found.pop(name, None)
                if node:
                    found[name] = node.is_a_folder
        return dict(sorted(found.items()))

    def files_under(self, path: str) -> Iterator[str]:
        if not self.is_a_folder(path):
            if self.find(path):
                yield path
            return
        for name, is_a_folder in self.entries(path).items():
            child = posixpath.join(path, name)
            if is_a_folder:
                yield from self.files_under(child)
            else:
                yield child

    def read(self, path: str) -> Stream:
        """A folder's content has no text, and all its files as sources."""
        if is_no_file(path):
            return EMPTY if path == "/dev/null" else UNSEEN
        if (node := self.find(path)) is None:
            return EMPTY if self.exists(path) is False else UNSEEN
        if node.content is not None:
            return node.content
        if node.is_a_folder:
            inside = [self.read(each).sources for each in self._children.get(path, ())]
            return Stream(None, {*filter(None, [node.real])}.union(*inside))
        assert self.disk is not None
        assert node.real is not None
        return Stream(partial(self.disk.text, node.real), [node.real])

    def note(self, verb: Verb, path: str) -> None:
        self.acts[Act(verb, path)] = None

    def put(self, path: str, node: FileNode | None, verb: Verb | None) -> None:
        """Whatever was there is gone. `verb` says how, and is None if nothing is lost by it."""
        self._budget.spend(_A_CHANGE * path.count("/"))
        if verb is not None:
            self.destroyed[path] = verb
        self._clear_below(path)
        self.changed[path] = node
        for above in ancestors(path):
            folder = posixpath.dirname(above)
            if folder == above or above in self._children.setdefault(folder, set()):
                break
            self._children[folder].add(above)

    def _clear_below(self, path: str) -> None:
        for child in self._children.pop(path, ()):
            self._clear_below(child)
            self.changed.pop(child, None)

    def write(self, path: str, content: Stream) -> None:
        if is_no_file(path) or self.is_a_folder(path):
            return
        self.note("writes", path)
        if is_known(path):
            self.put(path, FileNode(None, content), "writes")

    def edit(self, path: str, content: Stream | None = None) -> None:
        """Without the new content, what was there is taken to stay."""
        if is_no_file(path):
            return
        is_new = self.exists(path) is False
        self.note("writes" if is_new else "edits", path)
        if is_known(path) and not self.is_a_folder(path):
            kept = content or Stream(None, self.read(path).sources)
            self.put(path, FileNode(None, kept), "writes")

    def append(self, path: str, more: Stream) -> None:
        self.edit(path, joined([self.read(path), more]))

    def make_folder(self, path: str) -> None:
        if self.disk:
            missing = [each for each in ancestors(path) if self.exists(each) is False]
        else:
            missing = [] if self.find(path) else [path]
        for each in reversed(missing):
            self.note("writes", each)
            self.put(each, FileNode(None, is_a_folder=True), None)

    def remove(self, path: str, verb: Verb = "removes") -> None:
        self.note(verb, path)
        if is_known(path) and not is_no_file(path):
            self.put(path, None, verb)

    def copy(self, source: str, target: str, *, overwrites: bool = True) -> None:
        """A folder is merged into one that is there."""
        node = self.find(source)
        if source == target or self.exists(source) is False or is_under(target, source):
            return
        if node is None or not node.is_a_folder:
            if overwrites or not self.exists(target):
                self.write(target, self.read(source))
            return
        if not is_known(target):
            return
        names = [posixpath.basename(each) for each in self._children.get(source, ())]
        if self.is_a_folder(target):
            names = list(self.entries(source))
        else:
            self.note("writes", target)
            self.put(target, FileNode(node.real, is_a_folder=True), "writes")
            for name in [each for each in names if not self.find(f"{source}/{each}")]:
                self.put(f"{target}/{name}", None, None)
        for name in names:
            self.copy(f"{source}/{name}", f"{target}/{name}", overwrites=overwrites)

    def keepers(self) -> dict[str, list[str]]:
        """For each place on the disk, the changed paths that now hold what was there."""
        found: dict[str, list[str]] = {}
        for path, node in self.changed.items():
            if node is not None:
                for source in node.content.sources if node.content else filter(None, [node.real]):
                    found.setdefault(source, []).append(path)
        return found

    def keeps(self, risk: Risk, keepers: dict[str, list[str]]) -> str | None:
        """Where the file's content is once the command is over, if it is anywhere."""
        assert self.disk is not None
        places = [risk.path]
        for source in ancestors(risk.path):
            for path in keepers.get(source, ()):
                places.append(path + risk.path[len(source) :] if self.is_a_folder(path) else path)
        for place in places:
            if (node := self.find(place)) is None or node.content is None:
                if node is not None and node.real == risk.path:
                    return place
                continue
            content = node.content
            is_a_source = not content.sources.isdisjoint(ancestors(risk.path))
            if is_a_source and not content.is_filtered:
                return place
            # A filter that is not understood is taken for an edit, but no limit makes it one.
            if is_a_source and content.text is None and not self.disk.is_too_long(risk.path):
                return place
            if content.text is not None and self.disk.is_kept_in(risk, content.text):
                return place
        return None

    def facts(self, path: str) -> os.stat_result | None:
        node = self.find(path)
        return self.disk.facts(node.real) if self.disk and node and node.real else None
