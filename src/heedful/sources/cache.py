"""The cache folder, and what is kept there for being worked out from pinned data alone."""

import hashlib
import marshal
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import CodeType

from heedful.files.writing import ORDINARY, write_whole


def cache_folder() -> Path:
    if chosen := os.environ.get("HEEDFUL_CACHE"):
        return Path(chosen).expanduser()
    if sys.platform == "linux":  # as for the state folder, so Linux need not install platformdirs
        return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "heedful").expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("heedful", False)


def derived(name: str, data: str, code: Iterable[Path], make: Callable[[], bytes]) -> bytes:
    """Its file changes with the version of the `data`, the `code` that reads it, and Python."""
    sources = b"".join(path.read_bytes() for path in code)
    version = _checksum(f"{data}{sys.version}".encode() + sources)[:16].decode()
    path = cache_folder() / "derived" / f"{name}-{version}"
    with suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == _checksum(content):
            return content
    content = make()
    with suppress(OSError):  # a cache that cannot be written costs only time
        write_whole(path, [_checksum(content), b"\n", content], ORDINARY)
    return content


def compiled(name: str, data: str, make: Callable[[], CodeType]) -> CodeType:
    """What `__pycache__` is to a module, for source that is none."""
    code: CodeType = marshal.loads(derived(name, data, (), lambda: marshal.dumps(make())))
    return code


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
