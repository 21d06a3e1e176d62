"""A report is passed on, so it names files without the folders of its author's machine."""

import re
import zlib
from collections.abc import Iterable
from pathlib import PurePath

from heedful.trace.phrases import printable

_FOLDERS = re.compile(r"""(?<![\w.~:/…])(?:/|[A-Za-z]:\\)(?:[^\s/\\'"]+[/\\])+""")


def source_name(source: str) -> str:
    """The checksum tells apart files of one name."""
    path, checksum = PurePath(source), zlib.crc32(source.encode(errors="replace"))
    return printable(f"{path.name}~{checksum:08x}" if path.is_absolute() else source)


def without_folders(text: str, known: Iterable[str]) -> str:
    """`known` paths may have spaces, at which any other is taken to end."""
    for path in map(PurePath, known):
        if path.is_absolute() and path.parent.name:
            text = text.replace(str(path.parent), "…")
    return _FOLDERS.sub("…/", text)
