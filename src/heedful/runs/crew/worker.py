"""A worker's side: it keeps a kit for each run that hired it, and does units of work with it."""

import pickle
import threading
import traceback
from typing import Any

from heedful.runs.kit import Kit

HIRE, WORK, DISMISS = "hire", "work", "dismiss"
Request = tuple[str, str, bytes]
"""The hirer's token, one of those three words, and a pickle."""

MOST_LOSSES = 3
"""Work that was under way on this many workers when they died is taken to be the cause."""

_kits: dict[str, Kit] = {}
_one_at_a_time = threading.Lock()
"""Dask runs tasks in threads, and simulators and gates were not written for that."""


class WorkerLostError(Exception):
    """It died, or has forgotten the run."""


def serve(request: Request) -> bytes:
    """Gives a pickle of the result and the error, one of which is None."""
    try:
        with _one_at_a_time:
            return pickle.dumps((_answer(*request), None))
    except Exception as error:
        return pickle.dumps((None, portable(error)))


def portable(error: Exception) -> Exception:
    """As an error that can be pickled, and that still tells where it came from."""
    story = "".join(traceback.format_exception(error))
    if not type(error).__module__.startswith(("heedful.errors", __name__)):
        return RuntimeError(f"A worker failed.\n{story}")
    return error


def _answer(token: str, kind: str, content: bytes) -> Any:
    if kind == HIRE:
        data, parcel = pickle.loads(content)
        for wheel, archive in data.items():
            wheel.keep(archive)
        _kits[token] = pickle.loads(parcel)
        return None
    if token not in _kits:
        raise WorkerLostError
    if kind == DISMISS:
        return _kits.pop(token).close()
    work, unit = pickle.loads(content)
    return work(_kits[token], unit)
