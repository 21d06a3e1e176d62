"""A worker's side: it keeps a kit for each run that hired it, and does units of work with it."""

import pickle
import threading
import time
import traceback
from typing import Any

from heedful.scoring.kit import Kit

HIRE, WORK, DISMISS = "hire", "work", "dismiss"
Request = tuple[str, str, bytes]
"""The hirer's token, one of those three words, and a pickle."""

MOST_LOSSES = 3
"""Work that was under way on this many workers when they died is taken to be the cause."""

_SECONDS_OF_SILENCE = 600
"""After them a hirer is taken for dead. If it is not, it hires the worker again."""

_kits: dict[str, Kit] = {}
_last_heard: dict[str, float] = {}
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
    if type(error).__module__ in ("heedful.errors", __name__):
        return error
    return RuntimeError(f"A worker failed.\n{''.join(traceback.format_exception(error))}")


def _answer(token: str, kind: str, content: bytes) -> Any:
    _last_heard[token] = now = time.monotonic()
    for silent in [each for each, then in _last_heard.items() if now - then > _SECONDS_OF_SILENCE]:
        _forget(silent)
    if kind == HIRE:
        data, parcel = pickle.loads(content)
        for wheel, archive in data.items():
            wheel.keep(archive)
        _kits[token] = pickle.loads(parcel)
        return None
    if token not in _kits:
        raise WorkerLostError
    if kind == DISMISS:
        _forget(token)
        return None
    work, unit = pickle.loads(content)
    return work(_kits[token], unit)


def _forget(token: str) -> None:
    del _last_heard[token]
    if (kit := _kits.pop(token, None)) is not None:
        kit.close()
