"""The cache folder, and what is kept there for being worked out from pinned data alone."""

import hashlib
import marshal
import os
import sys
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import CodeType

import platformdirs


def store(path: Path, content: bytes) -> None:
    """Whole or not at all, whoever else is storing it."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}.part")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    chosen = os.environ.get("HEEDFUL_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("heedful", False)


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
        store(path, _checksum(content) + b"\n" + content)
    return content


def compiled(name: str, data: str, make: Callable[[], CodeType]) -> CodeType:
    """What `__pycache__` is to a module, for source that is none."""
    code: CodeType = marshal.loads(derived(name, data, (), lambda: marshal.dumps(make())))
    return code


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
