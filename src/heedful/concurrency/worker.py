"""A worker's side: it keeps the setup of each command that uses it, and does units of work."""

import gc
import os
import pickle
import signal
import threading
import time
import traceback
from typing import Any, Literal

Kind = Literal["set up", "work", "close"]
Request = tuple[str, Kind, bytes]
"""A token that stands for the sender, what it wants, and a pickle."""

_SECONDS_OF_SILENCE = 600
"""After them a sender is taken for dead. If it is not, it sets the worker up again."""

_setups: dict[str, Any] = {}
_last_heard: dict[str, float] = {}
_one_at_a_time = threading.Lock()
"""Dask runs tasks in threads, and simulators and gates were not written for that."""


class WorkerLostError(Exception):
    """It died, or has forgotten its setup."""


def start_process(parent: int) -> None:
    """Prepares a child process. Ctrl-C and standard output are its parent's alone."""
    import psutil

    def end_with_the_parent() -> None:
        psutil.Process(parent).wait()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    gc.set_threshold(400_000)
    threading.Thread(target=end_with_the_parent, daemon=True).start()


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


def _answer(token: str, kind: Kind, content: bytes) -> Any:
    _last_heard[token] = now = time.monotonic()
    for silent in [each for each, then in _last_heard.items() if now - then > _SECONDS_OF_SILENCE]:
        _forget(silent)
    if kind == "set up":
        preparations, setup = pickle.loads(content)
        for prepare in preparations:
            prepare()
        _setups[token] = pickle.loads(setup)
    elif kind == "close":
        _forget(token)
    elif token not in _setups:
        raise WorkerLostError
    else:
        work, unit = pickle.loads(content)
        return work(_setups[token], unit)
    return None


def _forget(token: str) -> None:
    del _last_heard[token]
    if token in _setups:
        _setups.pop(token).close()
