"""What one snapshot had and the next lacks, and whether that is a loss or an edit."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from heedful.redaction.sources import is_a_file_of_secrets
from heedful.shell.disk import PROGRAMS, Disk
from heedful.shell.regenerable import is_a_lock_file, is_regenerable
from heedful.shell.repository import Repository, range_of
from heedful.shell.values import TooMuchError, is_under
from heedful.undo.commits import has_a_repository, main_of
from heedful.undo.scan import signature_of
from heedful.undo.store import Gone, Snapshot, Store, Version

_ASIDE = (".gz", ".xz", ".bz2", ".zst")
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

    def gone(self, edited: Collection[str], moved: Mapping[str, str]) -> list[Gone]:
        """The calls were known to edit those paths, and to move those others to a new place."""
        found = list(self._files(edited, moved))
        listed = {(each.path, each.version.id) for each in found}
        found += (each for each in self._staged() if (each.path, each.version.id) not in listed)
        for root, known in self._before.repositories.items():
            if known.get("signature") != self._after.repositories.get(root, {}).get("signature"):
                found += self._commits(root, known)
        return found

    def _files(self, edited: Collection[str], moved: Mapping[str, str]) -> Iterator[Gone]:
        arrived = {each.id for each in self._new.values()} - {""}
        for path, old in self._before.files.items():
            if (path in self._after.files and path not in self._new) or old.id in self._committed:
                continue
            facts = self._disk.facts(path)
            if facts and signature_of(facts) == old.signature:
                continue
            is_an_edit = (
                old.id in arrived
                or path in self._committed
                or not old.size
                or (facts is not None and (path in edited or "/.git/" in path))
                or any(map(self._disk.facts, (moved.get(path, ""), *(path + e for e in _ASIDE))))
                or self._was_output(path, old, is_there=facts is not None)
                or self._is_kept(path, old)
            )
            yield Gone(
                "file", path, "edited" if is_an_edit else "replaced" if facts else "removed", old
            )

    def _was_output(self, path: str, old: Version, *, is_there: bool) -> bool:
        """Programs rewrite and renew what git ignores all the time."""
        start = self._disk.start_of(self._store.path_of(old.id), 100_000) or b""
        if start.startswith((*PROGRAMS, b"<<<<<<< ")) or b"\n<<<<<<< " in start:
            return True
        if path.endswith("-wal") and self._disk.facts(path.removesuffix("-wal")):
            return True
        if is_there and is_a_lock_file(os.path.basename(path)):
            return True
        if not old.is_ignored or is_a_file_of_secrets(path):
            return False
        name = path.removeprefix(self._disk.project)
        is_renewed = re.search(r"[.-]\w*\d\w{5,}\.(?:js|css|map)$", name)
        return is_there or bool(is_renewed) or is_regenerable(name, is_ignored=True)

    def _staged(self) -> Iterator[Gone]:
        for path, old in self._before.staged.items():
            now = (each.get(path) for each in (self._after.staged, self._after.files))
            if old.id in self._committed or any(each and each.id == old.id for each in now):
                continue
            if os.path.exists(self._store.path_of(old.id)):
                is_an_edit = path in self._committed or self._is_kept(path, old)
                root = max((e for e in self._before.repositories if is_under(path, e)), key=len)
                yield Gone("staged", path, "edited" if is_an_edit else "replaced", old, root)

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
        is_there = has_a_repository(root)
        if is_there and (now is None or "signature" not in now):
            return  # it was not looked at
        alive, repository = set((now or {}).get("tips", {}).values()), Repository(root)
        arrived = (
            e for p, e in self._after.repositories.items() if p not in self._before.repositories
        )
        moved = {tip for each in arrived for tip in each.get("tips", {}).values()}
        for ref, tip in known.get("tips", {}).items():
            log = _only_on(repository, tip, alive) if is_there and tip not in alive else None
            if tip in alive or tip in moved or log == "":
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
        present = self._committed | {each.id for each in self._after.files.values()}
        roots = [e for e in self._after.repositories if main_of(e) == repository.root]
        for patch in re.split(r"(?m)^diff --git ", log)[1:][:_MOST_READ]:
            found = re.search(r" b/(.*)\n(?:.*\n){0,2}index \w+\.\.(\w+)", patch)
            if not found or not present.isdisjoint((found[2], repository.path_of(found[1]))):
                continue
            new, old = (
                _words("\n".join(re.findall(rf"(?m)^[{e}](?![{e}]).*", patch))) for e in "+-"
            )
            texts = (self._disk.text(f"{each}/{found[1]}") for each in roots)
            is_binary = "\nBinary files " in patch and found[2].strip("0")
            if is_binary or not any(_is_mostly_in(new - old, _words(each)) for each in texts):
                return False
        return True


def _only_on(repository: Repository, tip: str, alive: set[str]) -> str | None:
    """The commits that nothing else leads to, with their changes. None if git has lost them."""
    flags = ["-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color", "--dst-prefix=b/"]
    flags += ["--full-index", "--no-renames"]
    flags += ["--format=%x01%H", "--diff-merges=first-parent", "--no-show-signature", "-200"]
    given = range_of([tip], alive)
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
