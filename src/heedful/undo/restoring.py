"""Puts back what has gone. It first saves what it would replace, and deletes nothing."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from secrets import token_hex

from heedful.errors import HeedfulError
from heedful.shell.disk import Disk
from heedful.shell.losses import relative
from heedful.shell.repository import Repository, answer_of
from heedful.undo.commits import has_a_repository
from heedful.undo.saving import look
from heedful.undo.store import STASH, Entry, Gone, Store, title_of


class Restoration:
    def __init__(self, store: Store, entry: Entry) -> None:
        self._store, self._entry = store, entry
        self._project: str = store.read("project")
        self.replaced = Entry(token_hex(4), time.time(), f"heedful undo {entry.id}", [])
        self.failures: list[str] = []

    def of(self, chosen: Sequence[Gone]) -> Iterator[str]:
        """A sentence for each thing that is back. Of a file's versions, it takes the earliest."""
        first = {(each.kind, each.path, each.ref): each for each in reversed(chosen)}
        order = {"file": self._file, "commits": self._commits, "staged": self._staged}
        with self._store.locked():
            look(self._store, Disk(self._project))
            for kind, restore in order.items():
                own = [each for each in first.values() if each.kind == kind]
                for each in sorted(own, key=lambda each: (not each.was_head, each.path)):
                    name = title_of(each, self._project)
                    try:
                        yield f"Put back {name}{restore(each)}."
                    except (OSError, HeedfulError) as error:
                        cause = getattr(error, "strerror", None) or error
                        self.failures.append(f"Could not put back {name}: {cause}.")
            look(self._store, Disk(self._project), notes=False)

    def _file(self, gone: Gone) -> str:
        if not gone.version.id:
            raise HeedfulError("it was too large to save")
        content, path = self._store.content(gone.version.id), _free_place(Path(gone.path))
        if os.path.lexists(path):
            present = self._store.keep_file(str(path), path.lstat())
            if present.id != gone.version.id:
                self._note(Gone("file", str(path), "replaced", present))
        if gone.version.private_folder and not os.path.lexists(gone.version.private_folder):
            Path(gone.version.private_folder).mkdir(0o700, parents=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".heedful-{self.replaced.id}")
        try:
            if stat.S_ISLNK(gone.version.mode):
                draft.symlink_to(os.fsdecode(content))
            else:
                draft.touch(0o600)
                draft.write_bytes(content)
                draft.chmod(stat.S_IMODE(gone.version.mode))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        moved = f" as {relative(str(path), self._project)}, since something else is in its way"
        return "" if str(path) == gone.path else moved

    def _note(self, gone: Gone) -> None:
        self._store.add(self.replaced._replace(gone=[gone]))
        self.replaced.gone.append(gone)

    def _staged(self, gone: Gone) -> str:
        if not Path((repository := Repository(gone.ref)).root, ".git").exists():
            self._file(gone._replace(path=f"{gone.path}.staged"))
            return f" as {relative(gone.path, self._project)}.staged"
        if present := self._store.snapshot().staged.get(gone.path):
            self._note(Gone("staged", gone.path, "replaced", present))
        content = self._store.content(gone.version.id)
        id = _git(repository, "hash-object", "-w", "--stdin", given=content)
        name = relative(gone.path, repository.root)
        _git(
            repository, "update-index", "--add", "--cacheinfo", f"{gone.version.mode:o},{id},{name}"
        )
        return " in git's index"

    def _commits(self, gone: Gone) -> str:
        repository, tip = Repository(gone.path), gone.version.id
        if not has_a_repository(gone.path):
            Path(gone.path).mkdir(parents=True, exist_ok=True)
            _git(repository, "init", "-q", "--template=")
        if not _is_whole(repository, tip):
            for pack in gone.packs:
                _git(repository, "index-pack", "--stdin", given=self._store.content(pack))
        if not _is_whole(repository, tip):
            raise HeedfulError(
                "they rest on commits that a remote has, so run `git fetch` there and try again"
                if gone.packs
                else "the history was too large to save"
            )
        is_unlisted = not repository.stashes and repository.commit_of("refs/stash")
        if gone.ref.startswith(STASH) and not is_unlisted:  # a new stash would replace that one
            if tip not in dict(repository.stashes):
                message = gone.ref.removeprefix(STASH).partition(" ")[2]
                _git(
                    repository,
                    "update-ref",
                    "--create-reflog",
                    "-m",
                    message or "restored",
                    "refs/stash",
                    tip,
                )
            return ""
        ref = gone.ref if gone.ref.startswith("refs/") else "refs/heads/restored"
        names = (f"{ref}-restored{f'-{n}' * (n > 1)}" if n else ref for n in count())
        free = next(each for each in names if repository.refs.get(each, tip) == tip)
        _git(repository, "update-ref", free, tip)
        if gone.was_head and not Path(gone.path, ".git/index").exists() and free == ref:
            _git(repository, "symbolic-ref", "HEAD", ref)
            _git(repository, "read-tree", "HEAD")
            repository.ask("checkout-index", "--all", "--quiet")  # it overwrites nothing
        return "" if free == gone.ref else f", as the branch {free.split('/', 2)[2]}"


def _git(repository: Repository, *words: str, given: bytes = b"") -> str:
    if (answer := answer_of(repository.start(*words), given)) is None:
        raise HeedfulError(f"`git {words[0]}` failed")
    return answer.decode().strip()


def _is_whole(repository: Repository, tip: str) -> bool:
    return repository.ask("rev-list", "--objects", "--quiet", tip, "--not", "--all") is not None


def _free_place(path: Path) -> Path:
    """A folder may now stand where the file was, and a file or a link where a folder was."""
    place = Path(path.anchor)
    for depth, name in enumerate(path.parts[1:], 2):
        place /= name
        is_last = depth == len(path.parts)
        while os.path.lexists(place) and stat.S_ISDIR(place.lstat().st_mode) == is_last:
            place = place.with_name(f"{place.name}.restored")
    return place
