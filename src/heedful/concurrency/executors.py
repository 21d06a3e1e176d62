"""Where workers run, in child processes or on a Dask cluster, and what runs on each."""

import gc
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future
from itertools import count
from typing import Any, Literal

from heedful.errors import HeedfulError, SetupError, needs_extra
from heedful.version import __version__

Kind = Literal["set up", "work", "close"]
Request = tuple[str, Kind, bytes]
"""A token that stands for the sender, what it wants, and a pickle."""

_SECONDS_OF_SILENCE = 600
"""After them a sender is taken for dead. If it is not, it sets the worker up again."""

_setups: dict[str, Any] = {}
_last_heard: dict[str, float] = {}
_one_at_a_time = threading.Lock()
"""Dask runs tasks in threads, and simulators and gates were not written for that."""
_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 0.5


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


class Processes:
    """By loky, since `multiprocessing` would run the user's script again, or fork its threads."""

    def __init__(self, number: int) -> None:
        self._number, self._names = number, (f"process {n}" for n in count(1))
        self._executors: dict[str, Executor] = {}

    def living(self) -> list[str]:
        from loky import ProcessPoolExecutor

        while len(self._executors) < self._number:
            self._executors[next(self._names)] = ProcessPoolExecutor(
                max_workers=1,
                initializer=start_process,
                initargs=(os.getpid(),),
                # loky would replace a worker that grows, and its episodes in play would be lost.
                env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"},
            )
        return list(self._executors)

    def submit(self, worker: str, request: Request) -> Future[bytes | str]:
        return self._executors[worker].submit(serve, request)

    def drop(self, worker: str) -> None:
        self._executors.pop(worker).shutdown(kill_workers=True)  # type: ignore[call-arg]

    def close(self) -> None:
        for worker in list(self._executors):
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

    def submit(self, worker: str, request: Request) -> Future[bytes | str]:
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


def _relay_to(version: str) -> Callable[[Request], bytes | str]:
    """A nested function is pickled whole, so the scheduler needs no Heedful.

    A worker that cannot serve answers with what it has installed.
    """

    def heedful(request: Request) -> bytes | str:
        try:
            from heedful.concurrency.executors import serve
            from heedful.version import __version__ as installed
        except ImportError:
            return f"no Heedful, and needs Heedful {version}"
        if installed != version:
            return f"Heedful {installed}, and needs Heedful {version}"
        return serve(request)

    return heedful
