"""Spreads units of work over workers, any of which may die. Results keep the order of the units."""

import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Generic, Protocol, Self, TypeVar

from heedful.concurrency.executors import Cluster, Processes, WorkerLostError, WorkKind
from heedful.errors import HeedfulError, SetupError

MOST_LOSSES = 3
"""Work that was under way on this many workers when they died is taken to be the cause."""

_SECONDS_WITHOUT_WORKERS = 60
_UNITS_AHEAD = 3


class Setup(Protocol):
    """All that units of work need besides themselves. Each worker is sent a copy."""

    def preparations(self) -> list[Callable[[], None]]:
        """What a worker on another machine must do before it can load the setup."""

    def close(self) -> None: ...


S = TypeVar("S", bound=Setup)
T = TypeVar("T")
R = TypeVar("R")


class Worker:
    def __init__(self, name: str, executors: Processes | Cluster) -> None:
        self.name, self.is_lost = name, False
        self.load = 0
        """Units or episodes that it was given, and whose results were not yet taken."""
        self._executors, self._token = executors, uuid.uuid4().hex

    def submit(self, work: Callable[[Any, T], R], unit: T) -> Future[R]:
        return self.send("work", pickle.dumps((work, unit)))

    def send(self, kind: WorkKind, content: bytes) -> Future[Any]:
        """The future raises WorkerLostError if the worker dies."""
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()

        def finish(sent: Future[bytes | str] | None) -> None:
            try:
                result.set_result(self._unpacked(sent))
            except Exception as error:
                if isinstance(error, WorkerLostError):
                    self.is_lost = True
                result.set_exception(error)

        try:
            sent = self._executors.submit(self.name, (self._token, kind, content))
        except Exception:  # an executor that is broken, or gone
            finish(None)
        else:
            sent.add_done_callback(finish)
        return result

    def _unpacked(self, sent: Future[bytes | str] | None) -> Any:
        if sent is None or sent.cancelled() or sent.exception():
            raise WorkerLostError
        if isinstance(answer := sent.result(), str):
            raise SetupError(f"The worker {self.name} has {answer}.")
        value, error = pickle.loads(answer)
        if error is not None:
            raise error
        return value


def check_workers(workers: int, cluster: str | None) -> None:
    if workers < 1:
        raise HeedfulError("workers must be at least 1.")
    if workers > 1 and cluster is not None:
        raise HeedfulError("Give --workers or --cluster, not both. A cluster has its own.")


class WorkerPool(Generic[S]):
    """With one worker and no cluster, this process does the work, and no `with` is needed."""

    def __init__(
        self,
        setup: S,
        workers: int = 1,
        cluster: str | None = None,
        warn: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.setup, self._warn = setup, warn
        self.has_workers = workers > 1 or cluster is not None
        self.is_remote = cluster is not None
        self._workers: dict[str, Worker] = {}
        self._pickled = _pickled(setup) if self.has_workers else b""
        self._executors = Processes(workers) if cluster is None else Cluster(cluster)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.is_remote:  # whose workers outlive this command
            wait([w.send("close", b"") for w in self._workers.values() if not w.is_lost], timeout=2)
        self._executors.close()

    def map(self, work: Callable[[S, T], R], units: Iterable[T]) -> Iterator[R]:
        if not self.has_workers:
            yield from (work(self.setup, unit) for unit in units)
            return

        def start(unit: T) -> tuple[Worker, Future[R]]:
            worker = self.idlest()
            return worker, worker.submit(work, unit)

        def finish(unit: T, worker: Worker, result: Future[R]) -> R:
            for losses in range(MOST_LOSSES):
                if losses:
                    worker, result = start(unit)
                try:
                    return result.result()
                except WorkerLostError:
                    pass
                finally:
                    worker.load -= 1
            raise HeedfulError(f"{MOST_LOSSES} workers died on the same episodes.")

        started: deque[tuple[T, Worker, Future[R]]] = deque()
        for unit in units:
            started.append((unit, *start(unit)))
            while len(started) > _UNITS_AHEAD * len(self._workers):
                yield finish(*started.popleft())
        while started:
            yield finish(*started.popleft())

    def idlest(self) -> Worker:
        """The caller lowers its load again."""
        worker = min(self.workers(), key=lambda each: each.load)
        worker.load += 1
        return worker

    def workers(self) -> list[Worker]:
        """Those that live, with any that have joined."""
        living = self._executors.living()
        for name, worker in list(self._workers.items()):
            if worker.is_lost or name not in living:
                self._warn(f"The worker {name} was lost. Its work goes to the others.")
                self._workers.pop(name).is_lost = True
                self._executors.drop(name)
        if new := [name for name in self._wait_for_any() if name not in self._workers]:
            self._set_up([Worker(name, self._executors) for name in new])
        return list(self._workers.values())

    def _wait_for_any(self) -> list[str]:
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (names := self._executors.living()):
            if time.monotonic() > deadline:
                raise SetupError(
                    f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds."
                )
            time.sleep(0.2)
        return names

    def _set_up(self, workers: list[Worker]) -> None:
        preparations = self.setup.preparations() if self.is_remote else []
        content = pickle.dumps((preparations, self._pickled))
        for answer in [worker.send("set up", content) for worker in workers]:
            # One that has died already fails its first unit, which then goes to another.
            with suppress(WorkerLostError):
                answer.result()
        self._workers |= {worker.name: worker for worker in workers}


def _pickled(setup: Setup) -> bytes:
    import cloudpickle  # which can send a lambda, or a class from a notebook

    try:
        return bytes(cloudpickle.dumps(setup))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise HeedfulError(
            f"The suite, model or gates cannot be sent to workers ({error}). Put them in .py "
            "files and give their names, or leave out workers and cluster."
        ) from None
