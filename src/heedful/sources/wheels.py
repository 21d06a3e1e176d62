"""Pinned wheels, which are read as archives.

The cache holds each wheel whole and checks its hash on every opening. A file there is thus either
right or replaced, whatever was killed or raced while writing it.
"""

import hashlib
import io
import textwrap
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.writing import write_whole
from heedful.sources.cache import cache_folder
from heedful.sources.download import DownloadError, download


@dataclass(frozen=True)
class Wheel:
    project: str
    version: str
    sha256: str

    @property
    def filename(self) -> str:
        return f"{self.project.replace('-', '_')}-{self.version}-py3-none-any.whl"

    @property
    def path(self) -> Path:
        return cache_folder() / self.filename

    def open(self) -> zipfile.ZipFile:
        """The wheel's members, fetched first if need be."""
        content = self.cached()
        if content is None:
            content = self._download()
            self._store(content)
        return zipfile.ZipFile(io.BytesIO(content))

    def cached(self) -> bytes | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        return content if hashlib.sha256(content).hexdigest() == self.sha256 else None

    def keep(self, content: bytes) -> None:
        """Takes a copy that came some other way than from the index."""
        if self.cached() is None:
            self._store(content)

    def _download(self) -> bytes:
        try:
            return download(f"{self.project}==={self.version}", self.sha256)
        except DownloadError as error:
            state = "is damaged in" if self.path.exists() else "is not in"
            raise HeedfulError(
                f"{self.project} {self.version} {state} the cache, and could not be downloaded:\n"
                f"{textwrap.indent(str(error), '  ')}\n"
                f"Run `heedful fetch` when online, or copy {self.filename} into {cache_folder()}."
            ) from None

    def _store(self, content: bytes) -> None:
        try:
            write_whole(self.path, [content])
        except OSError as error:
            # Windows refuses the rename while another process reads the copy that it just stored.
            if self.cached() is None:
                raise HeedfulError(
                    f"The cache {cache_folder()} cannot be written ({error.strerror}). "
                    "Set HEEDFUL_CACHE to another folder."
                ) from None


def open_any(wheels: Sequence[Wheel]) -> zipfile.ZipFile:
    """For data that several wheels carry alike: one that is cached, or else the first to be had."""
    errors = []
    for wheel in sorted(wheels, key=lambda wheel: not wheel.path.exists()):
        try:
            return wheel.open()
        except HeedfulError as error:
            errors.append(error)
    raise errors[0]
