"""Where workers run: in child processes, or on a Dask cluster that someone else has started.

A worker keeps its setup between requests, so each has an executor of its own.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from itertools import count

from heedful.concurrency.worker import Request, serve, start_process
from heedful.errors import HeedfulError, SetupError, needs_extra
from heedful.version import __version__

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 0.5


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
            from heedful.concurrency.worker import serve
            from heedful.version import __version__ as installed
        except ImportError:
            return f"no Heedful, and needs Heedful {version}"
        if installed != version:
            return f"Heedful {installed}, and needs Heedful {version}"
        return serve(request)

    return heedful
