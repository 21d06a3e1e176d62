"""Where a project's saved contents lie, with its latest snapshot and its list of what has gone.

A file is written whole and then renamed, or gains whole lines. So a kill leaves the store whole.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from heedful.errors import HeedfulError
from heedful.files.process_lock import ProcessLock
from heedful.files.state import make_private_folder, name_of, state_folder

FORMAT = 1
STASH, DETACHED = "stash: ", "detached: "
"""These begin the name of a tip that is no ref."""
_private = partial(os.open, mode=0o600)


class Version(NamedTuple):
    """A file, a link or a staged change, as it once was."""

    id: str
    """Git's id for its content. Empty if that was too large to save."""
    mode: int
    size: int
    signature: str = ""
    """It changes whenever the file may have."""
    owner: str = ""
    """The conversation that wrote it. Empty for the user."""
    base: str = ""
    """The id of the committed content that it is a change to."""
    is_ignored: bool = False
    private_folder: str = ""
    """A folder above it that other users could not enter."""


class Snapshot(NamedTuple):
    """Of what git could not give back."""

    files: dict[str, Version]
    staged: dict[str, Version]
    repositories: dict[str, dict[str, Any]]
    """By root: what `scan.py` and `commits.py` know of each."""
    too_large: list[str]
    """Folders and histories. A file is among `files`, without an id."""

    def has(self, gone: "Gone") -> bool:
        """Whether that is in its place again."""
        if gone.kind == "commits":
            return gone.version.id in self.repositories.get(gone.path, {}).get("tips", {}).values()
        present = (self.staged if gone.kind == "staged" else self.files).get(gone.path)
        return present is not None and present.id == gone.version.id


class Gone(NamedTuple):
    kind: Literal["file", "staged", "commits"]
    path: str
    """For commits, their repository."""
    how: Literal["removed", "replaced", "edited"]
    """After `edited`, most of it is still there."""
    version: Version
    """For commits, its id is that of their tip."""
    ref: str = ""
    """For a staged change, its repository."""
    packs: tuple[str, ...] = ()
    """The contents that hold those commits."""
    was_head: bool = False


class Entry(NamedTuple):
    """What went while one call ran."""

    id: str
    time: float
    command: str
    """Empty if no call was running."""
    gone: list[Gone]

    @property
    def losses(self) -> list[Gone]:
        return [each for each in self.gone if each.how != "edited"]


def title_of(gone: Gone, folder: str) -> str:
    from heedful.shell.losses import relative

    if gone.kind != "commits":
        staged = "the staged changes to " if gone.kind == "staged" else ""
        return staged + relative(gone.path, folder)
    where = "" if gone.path == folder else f" in {relative(gone.path, folder)}"
    if gone.ref.startswith(STASH):
        return f"the stash {gone.ref.removeprefix(STASH)}{where}"
    name = "a detached HEAD" if gone.ref.startswith(DETACHED) else gone.ref.split("/", 2)[2]
    return f"commits of {name}{where}"


def folder_of_stores() -> str:
    return os.path.join(state_folder(), "saved")


def stores() -> list["Store"]:
    with suppress(FileNotFoundError), os.scandir(folder_of_stores()) as found:
        return [Store(each.path) for each in found if each.is_dir()]
    return []


def size_limit() -> int:
    """In bytes, for all projects together."""
    return int(_setting("HEEDFUL_UNDO_MB", 1_000) * 1e6)


def age_limit() -> float:
    return _setting("HEEDFUL_UNDO_DAYS", 30) * 86_400


def _setting(name: str, default: float) -> float:
    given = os.environ.get(name) or str(default)
    if not given.replace(".", "", 1).isdecimal():
        raise HeedfulError(f"{name} must be a number, and is {given!r}.")
    return float(given)


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.added = 0
        """Bytes, by this process."""

    @classmethod
    def of(cls, project: str) -> "Store":
        return cls(os.path.join(folder_of_stores(), name_of(project)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        make_private_folder(folder_of_stores())
        (lock := ProcessLock(f"{self.folder}.lock")).acquire()
        try:
            for part in ("contents", "entries", "running"):
                os.makedirs(f"{self.folder}/{part}", 0o700, exist_ok=True)
            yield
        finally:
            lock.release()

    def names_in(self, part: str) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(f"{self.folder}/{part}")
        return []

    def read(self, name: str) -> Any:
        """None if it is absent, or if a power cut has left it in part."""
        with suppress(FileNotFoundError, ValueError), open(f"{self.folder}/{name}", "rb") as file:
            return json.loads(file.read())
        return None

    def write(self, name: str, value: object) -> None:
        with self._draft() as draft:
            with open(draft, "wb", opener=_private) as file:
                file.write(json.dumps(value, separators=(",", ":")).encode())
            os.replace(draft, f"{self.folder}/{name}")

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self.folder}/{name}")

    @contextmanager
    def _draft(self) -> Iterator[str]:
        """One name is enough, since only the holder of the lock writes."""
        try:
            yield f"{self.folder}/draft"
        finally:
            self.remove("draft")

    def snapshot(self) -> Snapshot:
        fields = self.read("snapshot") or {"format": FORMAT, "snapshot": [{}, {}, {}, []]}
        if fields["format"] > FORMAT:
            raise HeedfulError(f"{self.folder} was written by a later Heedful. Upgrade Heedful.")
        *versions, repositories, too_large = fields["snapshot"]
        files, staged = ({p: Version(*v) for p, v in each.items()} for each in versions)
        return Snapshot(files, staged, repositories, too_large)

    def set_snapshot(self, snapshot: Snapshot) -> None:
        self.write("snapshot", {"format": FORMAT, "snapshot": snapshot})

    def path_of(self, id: str) -> str:
        return f"{self.folder}/contents/{id}"

    def content(self, id: str) -> bytes:
        with open(self.path_of(id), "rb") as file:
            return file.read()

    def keep(self, content: bytes, id: str = "") -> str:
        if not os.path.exists(self.path_of(id := id or id_of(content))):
            with self._draft() as draft:
                with open(draft, "wb", opener=_private) as file:
                    file.write(content)
                os.replace(draft, self.path_of(id))
            self.added += len(content)
        return id

    def keep_file(self, path: str, facts: os.stat_result) -> Version:
        if stat.S_ISLNK(facts.st_mode):
            content = os.fsencode(os.readlink(path))
        else:
            with open(path, "rb") as file:
                content = file.read()
        return Version(self.keep(content), facts.st_mode, len(content))

    def add(self, entry: Entry) -> None:
        """A call may lose things at several moments."""
        with open(f"{self.folder}/entries/{entry.id}", "ab", opener=_private) as file:
            file.write(f"\n{json.dumps(entry)}".encode())

    def entry(self, id: str) -> Entry | None:
        lines = []
        with suppress(FileNotFoundError), open(f"{self.folder}/entries/{id}", "rb") as file:
            for line in file:
                with suppress(ValueError):
                    lines.append(json.loads(line))
        gone = [
            Gone(kind, path, how, Version(*version), ref, tuple(packs), was_head)
            for *_, each in lines
            for kind, path, how, version, ref, packs, was_head in each
        ]
        return Entry(id, lines[-1][1], lines[0][2], gone) if lines else None

    def entries(self) -> list[Entry]:
        """The newest first."""
        found = filter(None, map(self.entry, self.names_in("entries")))
        return sorted(found, key=lambda each: -each.time)


def id_of(content: bytes) -> str:
    """As git would give it, so that a commit or a stash is seen to hold the same."""
    from hashlib import sha1

    (digest := sha1(b"blob %d\0" % len(content), usedforsecurity=False)).update(content)
    return digest.hexdigest()
