"""A file at one commit of a public repository, which third parties' wheels carry unchanged."""

import io
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.sources.download import DownloadError, download_address
from heedful.sources.pinned import Pinned
from heedful.sources.wheels import Wheel, member_of


@dataclass(frozen=True)
class PinnedRepository:
    name: str
    """As `owner/name` on GitHub."""
    commit: str
    folder: str
    """The one that holds the pinned files."""
    variable: str
    """Names a checkout's folder, or the address of a mirror, to use in place of GitHub."""


@dataclass(frozen=True)
class RepositoryFile(Pinned):
    project: str
    version: str
    sha256: str
    repository: PinnedRepository
    name: str
    wheels: tuple[Wheel, ...]

    @property
    def filename(self) -> str:
        return f"{self.project.replace(' ', '_')}-{self.version}{Path(self.name).suffix}"

    def cached(self) -> bytes | None:
        """One of the wheels will do too."""
        in_wheels = (self._inside(wheel) for each in self.wheels if (wheel := each.cached()))
        return super().cached() or next(in_wheels, None)

    def obtain(self) -> bytes:
        failures = []
        for place, get in self._places().items():
            try:
                return self.checked(get())
            except (DownloadError, OSError) as error:
                failures.append(f"{place}: {error}")
        raise DownloadError("\n".join(failures))

    def stored(self) -> Path:
        self.read()
        if super().cached() is not None:
            return self.path
        return next(wheel.path for wheel in self.wheels if wheel.cached() is not None)

    def remedy(self) -> str:
        repository = self.repository
        return (
            f"Run `heedful fetch` when online, or set {repository.variable} to a checkout of "
            f"{repository.name} at commit {repository.commit[:7]}."
        )

    def offer(self, path: Path) -> None:
        """Keeps a file that the user named, if it is this one, so that it needs no download."""
        if self.matches(content := _checked_out(path)):
            with suppress(HeedfulError):  # a cache that cannot be written costs only a download
                self.keep(content)

    def _places(self) -> dict[str, Callable[[], bytes]]:
        """In the order to try them: a checkout needs no network, and an index may be the only
        server that a machine can reach."""
        repository = self.repository
        wheels = {each.project: partial(self._from_the_index, each) for each in self.wheels}
        github = f"https://raw.githubusercontent.com/{repository.name}/{repository.commit}"
        root = os.environ.get(repository.variable) or github
        if root.startswith(("http://", "https://")):
            address = f"{root.rstrip('/')}/{repository.folder}/{self.name}"
            # A mirror's address may hold a secret.
            place = address if root == github else repository.variable
            return {**wheels, place: partial(download_address, address)}
        path = Path(root).expanduser() / repository.folder / self.name
        return {str(path): partial(_checked_out, path), **wheels}

    def _from_the_index(self, wheel: Wheel) -> bytes:
        return self._inside(wheel.obtain())

    def _inside(self, wheel: bytes) -> bytes:
        return member_of(zipfile.ZipFile(io.BytesIO(wheel)), self.name)


def _checked_out(path: Path) -> bytes:
    """Git on Windows changes line endings."""
    return path.read_bytes().replace(b"\r\n", b"\n")
