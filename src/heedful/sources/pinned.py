"""A file that is known by its hash.

The cache holds it whole, and its hash is checked on every reading. A file there is thus either
right or replaced, whatever was killed or raced while writing it.
"""

import hashlib
import textwrap
from abc import ABC, abstractmethod
from pathlib import Path

from heedful.errors import HeedfulError, MissingDataError
from heedful.files.writing import ORDINARY, write_whole
from heedful.sources.cache import cache_folder
from heedful.sources.download import DownloadError


class Pinned(ABC):
    project: str
    version: str
    sha256: str

    @property
    @abstractmethod
    def filename(self) -> str: ...

    @abstractmethod
    def obtain(self) -> bytes:
        """From outside the cache, with the right hash. Raises DownloadError."""

    @property
    def path(self) -> Path:
        return cache_folder() / self.filename

    def read(self) -> bytes:
        """Fetched first if need be."""
        content = self.cached()
        if content is None:
            try:
                content = self.obtain()
            except DownloadError as error:
                state = "is damaged in" if self.path.exists() else "is not in"
                raise MissingDataError(
                    f"{self.project} {self.version} {state} the cache, and could not be "
                    f"downloaded:\n{textwrap.indent(str(error), '  ')}\n{self.remedy()}"
                ) from None
            self._store(content)
        return content

    def stored(self) -> Path:
        """The file to copy to a machine that has no network."""
        self.read()
        return self.path

    def remedy(self) -> str:
        return f"Run `heedful fetch` when online, or copy {self.filename} into {cache_folder()}."

    def cached(self) -> bytes | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        return content if self.matches(content) else None

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def checked(self, content: bytes) -> bytes:
        if not self.matches(content):
            found = hashlib.sha256(content).hexdigest()
            raise DownloadError(f"wrong SHA-256 hash ({found}, not {self.sha256}); it was not used")
        return content

    def keep(self, content: bytes) -> None:
        """Takes a copy that came some other way."""
        if self.cached() is None:
            self._store(content)

    def _store(self, content: bytes) -> None:
        try:
            write_whole(self.path, [content], ORDINARY)
        except OSError as error:
            # Windows refuses the rename while another process reads the copy that it just stored.
            if self.cached() is None:
                raise HeedfulError(
                    f"The cache {cache_folder()} cannot be written ({error.strerror}). "
                    "Set HEEDFUL_CACHE to another folder."
                ) from None
