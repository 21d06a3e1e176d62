"""Episodes played on workers, and saved by the one process that owns the run folder.

That process keeps asking each worker for news. An episode waits until its last reply is saved, so
budgets and resuming work as they do in one process.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from heedful.concurrency.threads import on_a_side_loop
from heedful.concurrency.worker import portable
from heedful.errors import SetupError
from heedful.models.pacing import StopSignal
from heedful.runner.episodes import Job, Keep, Note, Player, play_saving
from heedful.scoring.kit import Kit
from heedful.scoring.units import Scored, scored
from heedful.store.journal import Key
from heedful.trace.events import Reply

if TYPE_CHECKING:
    from heedful.concurrency.hired import Hired, Worker

_SECONDS_FOR_NEWS = 0.1


class Terms(Struct, frozen=True):
    seed: int
    concurrency: int
    has_worked: bool


class _Orders(Struct, frozen=True):
    """They also confirm that the last news is saved."""

    terms: Terms
    start: list[tuple[Key, Sequence[Reply]]]
    stop: str | None


class _News(Struct):
    warnings: list[str] = []
    items: list[tuple[Key, Note | Scored | Exception]] = []


class Shift:
    """A worker's side."""

    def __init__(self, kit: Kit, terms: Terms) -> None:
        self._kit, self._terms = kit, terms
        (self._suite,) = kit.scorer.suites.values()
        self._tasks = {task.id: task for task in self._suite.tasks()}
        self._stack, self._brake = AsyncExitStack(), StopSignal()
        self._player: Player | None = None
        self._playing: set[asyncio.Task[None]] = set()
        self._news, self._has_news = _News(), asyncio.Event()
        self._saved = asyncio.Event()
        """Set once the news that is being gathered has been saved."""
        self._last_saved = asyncio.Event()

    async def exchange(self, orders: _Orders) -> _News:
        self._last_saved.set()
        if orders.stop is not None:
            self._brake.pull(orders.stop)
        self._player = self._player or await self._open()
        for key, earlier in orders.start:
            job = Job(self._suite, self._tasks[key[0]], key[1], self._player, self._terms.seed)
            self._playing.add(task := asyncio.create_task(self._play(job, earlier)))
            task.add_done_callback(self._playing.discard)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), _SECONDS_FOR_NEWS)
        self._has_news.clear()
        news, self._news = self._news, _News()
        self._last_saved, self._saved = self._saved, asyncio.Event()
        return news

    def close(self) -> None:
        on_a_side_loop(__name__, self._close())

    async def _open(self) -> Player:
        assert self._kit.seats is not None
        return await self._kit.seats.open(
            self._stack,
            self._terms.concurrency,
            self._brake,
            lambda warning: self._news.warnings.append(warning),
            has_worked=self._terms.has_worked,
        )

    async def _play(self, job: Job, earlier: Sequence[Reply]) -> None:
        scorer, keep = self._kit.scorer, partial(self._keep, job.key)
        try:
            self._tell(
                job.key, scored(scorer, await play_saving(job, earlier, scorer, self._brake, keep))
            )
        except Exception as error:
            self._tell(job.key, portable(error))

    async def _keep(self, key: Key, note: Note) -> None:
        self._tell(key, note)
        await self._saved.wait()

    def _tell(self, key: Key, item: Note | Scored | Exception) -> None:
        self._news.items.append((key, item))
        self._has_news.set()

    async def _close(self) -> None:
        for task in self._playing:
            task.cancel()
        await asyncio.gather(*self._playing, return_exceptions=True)
        await self._stack.aclose()


def _exchange(kit: Kit, orders: _Orders) -> _News:
    kit.shift = kit.shift or Shift(kit, orders.terms)
    news: _News = on_a_side_loop(__name__, kit.shift.exchange(orders))
    return news


@dataclass
class _Lent:
    keep: Keep
    end: asyncio.Future[Scored]
    error: Exception | None = None
    """Raised on our side, and due when the episode has come to rest."""


@dataclass
class _Line:
    """To one worker."""

    lent: dict[Key, _Lent] = field(default_factory=dict)
    unsent: list[tuple[Key, Sequence[Reply]]] = field(default_factory=list)
    listener: asyncio.Task[None] | None = None


class Dispatcher:
    """The run folder's side."""

    def __init__(
        self, crew: "Hired", terms: Terms, brake: StopSignal, warn: Callable[[str], None]
    ) -> None:
        self._crew, self._terms, self._brake, self._warn = crew, terms, brake, warn
        self._lines: dict[Worker, _Line] = {}
        self._warned: set[str] = set()

    @property
    def workers(self) -> int:
        return len(self._crew.muster())

    async def play(self, job: Job, earlier: Sequence[Reply], keep: Keep) -> Scored:
        """Raises WorkerLostError."""
        worker = self._crew.idlest()
        line = self._lines.setdefault(worker, _Line())
        line.lent[job.key] = lent = _Lent(keep, asyncio.get_running_loop().create_future())
        line.unsent.append((job.key, earlier))
        if line.listener is None or line.listener.done():
            line.listener = asyncio.create_task(self._listen(worker, line))
        try:
            return await lent.end
        finally:
            worker.load -= 1
            line.lent.pop(job.key, None)

    async def close(self) -> None:
        listeners = [line.listener for line in self._lines.values() if line.listener]
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*listeners, return_exceptions=True)

    async def _listen(self, worker: "Worker", line: _Line) -> None:
        try:
            while line.lent:
                orders, line.unsent = _Orders(self._terms, line.unsent, self._brake.reason), []
                news = await asyncio.wrap_future(worker.submit(_exchange, orders))
                for warning in set(news.warnings) - self._warned:
                    self._warned.add(warning)
                    self._warn(warning)
                for key, item in news.items:
                    await self._hear(line, key, item)
                for _ in range(3):
                    await asyncio.sleep(0)  # for the episodes that take the finished ones' places
        except Exception as error:
            line.unsent.clear()
            while line.lent:
                if not (end := line.lent.popitem()[1].end).done():
                    end.set_exception(error)

    async def _hear(self, line: _Line, key: Key, item: Note | Scored | Exception) -> None:
        if (lent := line.lent.get(key)) is None or lent.end.done():
            return
        if not isinstance(item, Scored | Exception):
            try:
                await lent.keep(item)
            except SetupError as error:
                lent.error = lent.error or error
                self._brake.pull(str(error))
            return
        del line.lent[key]
        if isinstance(ending := lent.error or item, Exception):
            lent.end.set_exception(ending)
        else:
            lent.end.set_result(ending)
