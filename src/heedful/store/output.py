"""Choosing the output folder, and having it to oneself."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.process_lock import ProcessLock
from heedful.files.state import IGNORE_FILE, make_private_folder
from heedful.files.writing import StrPath
from heedful.store.folder import (
    BRIEFS,
    EPISODES,
    FILES,
    MANIFEST,
    PROPOSED_RULES,
    REPORT,
    SCORES,
    is_run_folder,
    read_manifest,
)

_LOCK = ".lock"


@contextmanager
def claimed(out: StrPath | None, name: str, own: str = MANIFEST) -> Iterator[Path]:
    """The folder, locked. One that we made and that stays empty is removed again.

    `own` is another file that shows the folder to be ours.
    """
    folder = Path("heedful-runs") if out is None else Path(out)
    is_new = out is not None and not folder.exists()
    try:
        make_private_folder(folder)
        if out is None:
            folder, is_new = _new_folder(folder, name), True
        # The system drops this lock when its process dies, however that happens.
        if not (lock := ProcessLock(folder / _LOCK)).try_to_acquire():
            is_new = False
            raise HeedfulError(f"Another Heedful process is writing to {folder}.")
        with ExitStack() as held:
            held.callback(lock.release)
            is_ours = is_run_folder(folder) or (own != MANIFEST and (folder / own).exists())
            if not is_ours and any((folder / file).exists() for file in FILES):
                raise HeedfulError(
                    f"{folder} holds files that would be overwritten. Choose another --out."
                )
            try:
                yield folder
            finally:
                is_new &= {entry.name for entry in folder.iterdir()} <= {_LOCK, IGNORE_FILE}
    except OSError as error:
        is_its_own = not isinstance(error.filename, str) or _is_in(error.filename, folder)
        fault = f"{folder} cannot be written" if is_its_own else f"{error.filename} cannot be used"
        raise HeedfulError(f"{fault}: {error.strerror or error}.") from None
    finally:
        if is_new:
            with suppress(OSError):
                for own_file in (_LOCK, IGNORE_FILE):
                    (folder / own_file).unlink(missing_ok=True)
                folder.rmdir()


def _is_in(name: str, folder: Path) -> bool:
    """Or on the way to it."""
    path, folder = Path(name).absolute(), folder.absolute()
    return path.is_relative_to(folder) or folder.is_relative_to(path)


def _new_folder(parent: Path, name: str) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", f"{name[:60]}-{time.strftime('%Y%m%d-%H%M%S')}")
    for number in count(1):
        folder = parent / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            if make_private_folder(folder):
                break
    return folder


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace an earlier audit's or demo's, if the block ends well."""
    if is_run_folder(folder) and read_manifest(folder).command == "run":
        raise HeedfulError(f"{folder} holds a played run. Choose another --out.")
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
    try:
        yield draft
        for name in (MANIFEST, BRIEFS, EPISODES, SCORES, REPORT):
            (draft / name).replace(folder / name)
        (folder / PROPOSED_RULES).unlink(missing_ok=True)
        if (draft / PROPOSED_RULES).exists():
            (draft / PROPOSED_RULES).replace(folder / PROPOSED_RULES)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
