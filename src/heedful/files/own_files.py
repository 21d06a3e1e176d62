"""Writing a file that the user named, without ever replacing one that is not Heedful's own."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.state import state_folder
from heedful.files.writing import write_file, write_whole


def check_replaceable(path: Path) -> None:
    """It must be absent, empty, or just as Heedful last wrote it."""
    with suppress(OSError):
        if not path.is_file() or not path.stat().st_size:
            return
    with suppress(OSError):
        if _receipt(path).read_bytes() == _digest(path):
            return
    raise HeedfulError(
        f"{path} exists, and Heedful did not write what is in it. Choose another --out, or give "
        "--force to replace it."
    )


def write_own(path: Path, parts: Iterable[bytes]) -> None:
    """With a receipt, by which `check_replaceable` will know it."""
    write_file(path, parts)
    with suppress(OSError):  # it then takes --force to write it again
        write_whole(_receipt(path), [_digest(path)])


def _receipt(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return Path(state_folder(), "written", name)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
