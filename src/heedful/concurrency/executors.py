"""Where workers run, in child processes or on a Dask cluster, and what runs on each."""

import gc
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from subprocess import PIPE, Popen
from typing import Any, Literal

from heedful.errors import HeedfulError, SetupError, needs_extra
from heedful.version import __version__

WorkKind = Literal["set up", "work", "close"]
WorkRequest = tuple[str, WorkKind, bytes]
"""A token that stands for the sender, what it wants, and a pickle."""

_SECONDS_OF_SILENCE = 600
"""After them a sender is taken for dead. If it is not, it sets the worker up again."""

_setups: dict[str, Any] = {}
_last_heard: dict[str, float] = {}
_one_at_a_time = threading.Lock()
"""Dask runs tasks in threads, and simulators and gates were not written for that."""
_CHILD = """
import sys
sys.path[:] = sys.argv[1:]
from heedful.concurrency.executors import serve_the_parent
serve_the_parent()
"""
_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 0.5


class WorkerLostError(Exception):
    """It died, or has forgotten its setup."""


def serve_the_parent() -> None:
    """A child process's whole life. It ends when the parent's end of the pipe does."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The user's code may print, or read its input.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    gc.set_threshold(2_000_000)
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            pickle.dump(serve(pickle.load(requests)), answers)
            answers.flush()
    os._exit(0)


def serve(request: WorkRequest) -> bytes:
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


def _answer(token: str, kind: WorkKind, content: bytes) -> Any:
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


class _Child:
    """Not `multiprocessing`, which would run the user's script again or fork its threads.

    Nor loky, whose children import from the working folder and can outlive a killed parent.
    """

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _CHILD, *sys.path]
        # In a session of its own, so that Ctrl-C reaches the parent alone.
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True)
        self.executor = ThreadPoolExecutor(1)

    def ask(self, request: WorkRequest) -> bytes | str:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return bytes(pickle.load(self._process.stdout))

    def close(self) -> None:
        self._process.kill()
        self.executor.shutdown(cancel_futures=True)
        with suppress(OSError), self._process:
            pass  # which closes its pipes, and waits for it


class Processes:
    def __init__(self, number: int) -> None:
        self._number, self._names = number, (f"process {n}" for n in count(1))
        self._children: dict[str, _Child] = {}

    def living(self) -> list[str]:
        while len(self._children) < self._number:
            self._children[next(self._names)] = _Child()
        return list(self._children)

    def submit(self, worker: str, request: WorkRequest) -> Future[bytes | str]:
        child = self._children[worker]
        return child.executor.submit(child.ask, request)

    def drop(self, worker: str) -> None:
        self._children.pop(worker).close()

    def close(self) -> None:
        for worker in list(self._children):
            self.drop(worker)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise HeedfulError(needs_extra("--cluster", "cluster")) from None
        scheme, _, place = address.rpartition("://")
        host, _, port = place.rpartition(":")
        # Given anything else, Dask may start a cluster of its own, or probe for our address.
        if scheme not in ("", "tcp", "tls") or not host or not port.isdecimal():
            raise HeedfulError(
                "--cluster takes a scheduler's address, such as tcp://10.0.0.5:8786."
            )
        try:
            self._client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise HeedfulError(f"No Dask scheduler answers at {address} ({error}).") from None
        self._address, self._relay = address, _relay_to(__version__)
        self._living: list[str] | None = list(self._client.nthreads())
        """None once the scheduler is gone."""
        self._sent: dict[Future[bytes | str], str] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def living(self) -> list[str]:
        if (living := self._living) is None:
            raise SetupError(f"The scheduler at {self._address} was lost.")
        return living

    def submit(self, worker: str, request: WorkRequest) -> Future[bytes | str]:
        executor: Executor = self._client.get_executor(workers=[worker], pure=False)
        answer = executor.submit(self._relay, request)
        self._sent[answer] = worker
        answer.add_done_callback(self._sent.pop)
        return answer

    def drop(self, worker: str) -> None:
        """It is back at the next count, if it lives."""
        self._living = self._living and [name for name in self._living if name != worker]

    def close(self) -> None:
        self._closed.set()
        self._client.close(timeout=_SECONDS_TO_CONNECT)

    def _watch(self) -> None:
        """A task that is tied to a dead worker would wait for it for ever."""
        while self._living is not None and not self._closed.wait(_SECONDS_BETWEEN_COUNTS):
            sent = self._sent.copy()
            try:
                self._living = living = list(self._client.nthreads())
            except Exception:
                self._living, living = None, []
            for answer, worker in sent.items():
                if worker not in living:
                    answer.cancel()


def _relay_to(version: str) -> Callable[[WorkRequest], bytes | str]:
    """A nested function is pickled whole, so the scheduler needs no Heedful.

    A worker that cannot serve answers with what it has installed.
    """

    def heedful(request: WorkRequest) -> bytes | str:
        try:
            from heedful.concurrency.executors import serve
            from heedful.version import __version__ as installed
        except ImportError:
            return f"no Heedful, and needs Heedful {version}"
        if installed != version:
            return f"Heedful {installed}, and needs Heedful {version}"
        return serve(request)

    return heedful
