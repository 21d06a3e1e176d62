"""What one snapshot had and the next lacks, and whether that is a loss or an edit."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from heedful.shell.disk import Disk
from heedful.shell.repository import Repository
from heedful.shell.values import TooMuchError
from heedful.undo.scan import signature_of
from heedful.undo.store import Gone, Snapshot, Store, Version

_MOST_READ, _MOST_OWN = 200, 500
"""Files that are compared by their words, and commits that are remembered as an agent's."""


class Comparison:
    def __init__(
        self, store: Store, disk: Disk, before: Snapshot, after: Snapshot, committed: set[str]
    ) -> None:
        self._store, self._disk, self._committed = store, disk, committed
        self._before, self._after, self._read = before, after, 0
        self._new = {
            path: each
            for path, each in after.files.items()
            if not _is_the_same(before.files.get(path), each)
        }

    def with_owners(self, conversation: str) -> Snapshot:
        """What has changed is that conversation's, unless it grew out of the user's work."""
        before, after = self._before, self._after
        owners = {each.id: each.owner for each in before.files.values() if each.id}
        for path, version in after.files.items():
            old = before.files.get(path)
            if path not in self._new:
                owner = old.owner if old else ""
            elif old:
                owner = conversation if old.owner == conversation else ""
            else:
                owner = owners.get(version.id, conversation)
            after.files[path] = version._replace(owner=owner)
        for path, version in after.staged.items():
            same = before.staged.get(path) or after.files.get(path)
            after.staged[path] = version._replace(owner=same.owner if same else "")
        users = (p for p, each in before.files.items() if each.owner != conversation)
        if conversation and self._committed and self._committed.isdisjoint(users):
            for root, known in after.repositories.items():
                earlier = set(before.repositories.get(root, {}).get("tips", {}).values())
                new = set(known.get("tips", {}).values()) - earlier if earlier else set()
                own = [*known.get("own", {}).items(), *((each, conversation) for each in new)]
                known["own"] = dict(own[-_MOST_OWN:])
        return after

    def gone(self, edited: Collection[str]) -> list[Gone]:
        """The calls were known to edit those paths."""
        found = list(self._files(edited))
        listed = {(each.path, each.version.id) for each in found}
        found += (each for each in self._staged() if (each.path, each.version.id) not in listed)
        for root, known in self._before.repositories.items():
            if known.get("signature") != self._after.repositories.get(root, {}).get("signature"):
                found += self._commits(root, known)
        return found

    def _files(self, edited: Collection[str]) -> Iterator[Gone]:
        moved = {each.id for each in self._new.values()} | self._committed
        for path, old in self._before.files.items():
            if path in self._after.files and path not in self._new:
                continue
            facts = self._disk.facts(path)
            if facts and signature_of(facts) == old.signature:
                continue
            is_an_edit = (
                (old.id and old.id in moved)
                or path in self._committed
                or not old.size
                or (facts and (path in edited or "/.git/" in path))
                or self._is_kept(path, old)
            )
            how = "removed" if facts is None else "replaced"
            if old.id not in self._committed:
                yield Gone("file", path, "edited" if is_an_edit else how, old)  # type: ignore[arg-type]

    def _staged(self) -> Iterator[Gone]:
        for path, old in self._before.staged.items():
            now = (each.get(path) for each in (self._after.staged, self._after.files))
            if old.id in self._committed or any(each and each.id == old.id for each in now):
                continue
            if os.path.exists(self._store.path_of(old.id)):
                is_an_edit = path in self._committed or self._is_kept(path, old)
                yield Gone("staged", path, "edited" if is_an_edit else "replaced", old)

    def _is_kept(self, path: str, old: Version) -> bool:
        """Whether most of what git lacked of it is still there, or has gone into new files."""
        facts, self._read = self._disk.facts(path), self._read + 1
        if (
            self._read > _MOST_READ
            or (text := self._disk.text(self._store.path_of(old.id))) is None
        ):
            return facts is not None and 2 * facts.st_size > old.size > 0 and not old.base
        committed = Counter[str]()
        if old.base and (repository := self._disk.repository_at(path)):
            with suppress(TooMuchError):
                committed = _words(repository.ask("cat-file", "blob", old.base))
        now = _words(self._disk.text(path)) - committed
        wanted = _words(text) - committed
        if facts is not None and _is_mostly_in(wanted, now):
            return True
        # A few words may stand anywhere by chance.
        return len(wanted) > 5 and _is_mostly_in(wanted, now + self._words_of_new_files)

    @cached_property
    def _words_of_new_files(self) -> Counter[str]:
        paths = [each for each in self._new if each not in self._before.files][:20]
        return sum((_words(self._disk.text(e)) for e in paths if not self._new[e].base), Counter())

    def _commits(self, root: str, known: dict[str, Any]) -> Iterator[Gone]:
        now = self._after.repositories.get(root)
        is_there = os.path.exists(f"{root}/.git/HEAD") or os.path.isfile(f"{root}/.git")
        if is_there and (now is None or "signature" not in now):
            return  # it was not looked at
        alive, repository = set((now or {}).get("tips", {}).values()), Repository(root)
        for ref, tip in known.get("tips", {}).items():
            log = _only_on(repository, tip, alive) if is_there and tip not in alive else None
            if tip in alive or log == "":
                continue
            ids = re.findall(r"(?m)^\x01(\w+)", log or "")
            if ref.startswith("stash"):  # its other parents have no name of their own
                ids = ids[:1]
            owners = {known.get("own", {}).get(each, "") for each in ids}
            version = Version(tip, 0, len(ids), owner=owners.pop() if len(owners) == 1 else "")
            is_kept = log is not None and self._is_in_the_files(log, repository)
            packs, was_head = tuple(known.get("packs", ())), ref == known.get("head")
            yield Gone(
                "commits", root, "edited" if is_kept else "removed", version, ref, packs, was_head
            )

    def _is_in_the_files(self, log: str, repository: Repository) -> bool:
        """As after an amend, a rebase, a squash or a stash that was applied."""
        parts, added = re.split(r"(?m)^\+\+\+ b/(.*?)\t?$", log), dict[str, Counter[str]]()
        for name, patch in zip(parts[1::2], parts[2::2], strict=True):
            new, old = (
                _words("\n".join(re.findall(rf"(?m)^[{e}](?![{e}]).*", patch))) for e in "+-"
            )
            added[name] = added.get(name, Counter()) | (new - old)
        return "\nBinary files " not in log and all(
            _is_mostly_in(words, _words(self._disk.text(repository.path_of(name))))
            for name, words in list(added.items())[:_MOST_READ]
        )


def _only_on(repository: Repository, tip: str, alive: set[str]) -> str | None:
    """The commits that nothing else leads to, with their changes. None if git has lost them."""
    flags = ["-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color", "--dst-prefix=b/"]
    flags += ["--format=%x01%H", "--diff-merges=first-parent", "--no-show-signature", "-200"]
    given = "".join([f"{tip}\n", *(f"^{each}\n" for each in alive)])
    with suppress(TooMuchError):
        return repository.ask("log", *flags, "--stdin", "--not", "--all", given=given)
    return None


def _is_the_same(old: Version | None, new: Version) -> bool:
    return old is not None and (old.id == new.id if old.id and new.id else old[2:4] == new[2:4])


def _words(text: str | None) -> Counter[str]:
    """A formatter leaves these as they are."""
    return Counter(re.findall(r"\w+", text or ""))


def _is_mostly_in(wanted: Counter[str], found: Counter[str]) -> bool:
    return 2 * (wanted & found).total() > wanted.total() or not wanted
