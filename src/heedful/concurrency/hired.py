"""A crew of workers, any of which may die. Its units of work then go to the others."""

import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from heedful.concurrency.pool import Crew
from heedful.concurrency.worker import DISMISS, HIRE, MOST_LOSSES, WORK, Request, WorkerLostError
from heedful.errors import HeedfulError, SetupError
from heedful.scoring.kit import Kit

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_WITHOUT_WORKERS = 60
_UNITS_AHEAD = 3


class Pool(Protocol):
    is_remote: bool

    def workers(self) -> list[str]:
        """The names of those that live."""

    def send(self, worker: str, request: Request) -> bytes:
        """Has it answered by `worker.serve`. Raises WorkerLostError."""

    def close(self) -> None: ...


def packed(kit: Kit) -> bytes:
    import cloudpickle  # which can send a lambda, or a class from a notebook

    try:
        return bytes(cloudpickle.dumps(kit))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise HeedfulError(
            f"The suite, model or gates cannot be sent to workers ({error}). Put them in .py "
            "files and give their names, or leave out workers and cluster."
        ) from None


class Worker:
    def __init__(self, name: str, pool: Pool, hiring: Callable[[], bytes]) -> None:
        self.name, self.is_lost = name, False
        self.load = 0
        """Units or episodes that it was given, and whose results were not yet taken."""
        self._pool, self._token = pool, uuid.uuid4().hex
        # While one request is worked on, the next is packed and the last unpacked.
        self._threads = ThreadPoolExecutor(2)
        self._hired = self._threads.submit(lambda: self._send(HIRE, hiring()))

    def submit(self, work: Callable[[Kit, T], R], unit: T) -> Future[R]:
        def errand() -> Any:
            self._hired.result()
            return self._send(WORK, pickle.dumps((work, unit)))

        return self._threads.submit(errand)

    def dismiss(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._pool.is_remote and not self.is_lost:
            farewell = threading.Thread(target=self._send_farewell, daemon=True)
            farewell.start()
            farewell.join(2)

    def _send_farewell(self) -> None:
        with suppress(Exception):
            self._send(DISMISS, b"")

    def _send(self, kind: str, content: bytes) -> Any:
        try:
            result, error = pickle.loads(self._pool.send(self.name, (self._token, kind, content)))
            if error is not None:
                raise error
        except WorkerLostError:
            self.is_lost = True
            raise
        return result


class Hired(Crew):
    def __init__(self, kit: Kit, parcel: bytes, pool: Pool, warn: Callable[[str], None]) -> None:
        super().__init__(kit)
        self._parcel, self._pool, self._warn = parcel, pool, warn
        self._workers: dict[str, Worker] = {}
        self._lock = threading.Lock()
        self.muster()

    def muster(self) -> list[Worker]:
        """Those that live, with any that have joined. It waits a while if there is none."""
        with self._lock:
            deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
            while not (names := self._pool.workers()):
                if time.monotonic() > deadline:
                    raise SetupError(
                        f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds."
                    )
                time.sleep(0.2)
            for name, worker in list(self._workers.items()):
                if worker.is_lost or name not in names:
                    self._warn(f"The worker {name} was lost. Its work goes to the others.")
                    self._workers.pop(name).is_lost = True
            for name in names:
                if name not in self._workers:
                    self._workers[name] = Worker(name, self._pool, self._hiring)
            return list(self._workers.values())

    def idlest(self) -> Worker:
        """The caller lowers its load again."""
        worker = min(self.muster(), key=lambda each: each.load)
        worker.load += 1
        return worker

    def map(self, work: Callable[[Kit, T], R], units: Iterable[T]) -> Iterator[R]:
        def start(unit: T) -> tuple[Worker, Future[R]]:
            return (worker := self.idlest()), worker.submit(work, unit)

        def finish(unit: T, worker: Worker, result: Future[R]) -> R:
            for _ in range(MOST_LOSSES):
                try:
                    return result.result()
                except WorkerLostError:
                    pass
                finally:
                    worker.load -= 1
                worker, result = start(unit)
            raise HeedfulError(f"{MOST_LOSSES} workers died on the same episodes.")

        started: deque[tuple[T, Worker, Future[R]]] = deque()
        for unit in units:
            started.append((unit, *start(unit)))
            while len(started) > _UNITS_AHEAD * len(self._workers):
                yield finish(*started.popleft())
        while started:
            yield finish(*started.popleft())

    def close(self) -> None:
        for worker in self._workers.values():
            worker.dismiss()

    def _hiring(self) -> bytes:
        """A cluster's workers may have no package index to fetch the data from."""
        suites = self.kit.scorer.suites.values() if self._pool.is_remote else ()
        wheels = {wheel for suite in suites for copies in suite.wheels for wheel in copies}
        data = {wheel: content for wheel in wheels if (content := wheel.cached())}
        return pickle.dumps((data, self._parcel))
