"""Pinned wheels, which are read as archives."""

import io
import zipfile
from dataclasses import dataclass

from heedful.sources.download import download_wheel
from heedful.sources.pinned import Pinned


@dataclass(frozen=True)
class Wheel(Pinned):
    project: str
    version: str
    sha256: str

    @property
    def filename(self) -> str:
        return f"{self.project.replace('-', '_')}-{self.version}-py3-none-any.whl"

    def obtain(self) -> bytes:
        return self.checked(download_wheel(f"{self.project}==={self.version}"))

    def open(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.read()))


def member_of(archive: zipfile.ZipFile, ending: str) -> bytes:
    return archive.read(next(name for name in archive.namelist() if name.endswith(f"/{ending}")))
