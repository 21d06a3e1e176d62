"""A cache for what is worked out from pinned data alone, and never from anyone's episodes."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from heedful.sources.wheels import Wheel, cache_folder, store


def derived(name: str, wheel: Wheel, code: Iterable[Path], make: Callable[[], bytes]) -> bytes:
    """Under a name that changes with the data, the `code` that reads it, and Python."""
    sources = b"".join(path.read_bytes() for path in code)
    version = _checksum(f"{wheel.sha256}{sys.version}".encode() + sources)[:16].decode()
    path = cache_folder() / "derived" / f"{name}-{version}"
    with suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == _checksum(content):
            return content
    content = make()
    with suppress(OSError):  # a cache that cannot be written costs only time
        store(path, _checksum(content) + b"\n" + content)
    return content


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
