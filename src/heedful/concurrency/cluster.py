"""Workers of a Dask scheduler that someone else has started."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from heedful.concurrency.worker import Request, WorkerLostError
from heedful.errors import HeedfulError, SetupError, needs_extra
from heedful.version import __version__

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 0.5


def _relay_to(version: str) -> Callable[[Request], bytes | str]:
    """A nested function is pickled whole, so the scheduler needs no Heedful."""

    def heedful(request: Request) -> bytes | str:
        try:
            from heedful.concurrency.worker import serve
            from heedful.version import __version__ as installed
        except ImportError:
            return "no Heedful"
        return serve(request) if installed == version else f"Heedful {installed}"

    return heedful


class Cluster:
    is_remote = True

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
        self._losses = (CancelledError, distributed.KilledWorker, OSError, RuntimeError)
        self._living: list[str] | None = list(self._client.nthreads())
        """None once the scheduler is gone."""
        self._sent: dict[Any, str] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def workers(self) -> list[str]:
        if (living := self._living) is None:
            raise SetupError(f"The scheduler at {self._address} was lost.")
        return living

    def send(self, worker: str, request: Request) -> bytes:
        task = None
        try:
            # A worker holds the run's kit, so each task is tied to one.
            task = self._client.submit(self._relay, request, workers=[worker], pure=False)
            self._sent[task] = worker
            answer: bytes | str = task.result()
        except Exception as error:
            if not isinstance(error, self._losses) and self._client.status == "running":
                raise
            self._living = self._living and [name for name in self._living if name != worker]
            raise WorkerLostError from None
        finally:
            self._sent.pop(task, None)
        if isinstance(answer, str):
            raise SetupError(f"The worker {worker} has {answer}, and needs Heedful {__version__}.")
        return answer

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
            for task, worker in sent.items():
                if worker not in living:
                    with suppress(Exception):
                        task.cancel()
