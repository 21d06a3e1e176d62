"""Episodes played on workers, and saved by the one process that owns the run folder.

That process keeps asking each worker for news. An episode waits until its last reply is saved, so
budgets and resuming work as they do in one process.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct

from heedful.concurrency.executors import portable
from heedful.concurrency.pool import Worker, WorkerPool
from heedful.concurrency.threads import cancel_all, on_a_side_loop
from heedful.errors import SetupError
from heedful.models.pacing import StopSignal
from heedful.runner.episodes import Job, Keep, Note, Player, play_saving
from heedful.runner.players import Players
from heedful.scoring.units import Scored, WorkerSetup, scored
from heedful.store.journal import Key
from heedful.trace.events import Reply

_SECONDS_FOR_NEWS = 0.1

_Item = Note | Scored | Exception


class _Orders(Struct, frozen=True):
    """They also confirm that the last news is saved."""

    start: list[tuple[Key, Sequence[Reply]]]
    stop: str | None


class _News(Struct):
    warnings: list[str] = []
    items: list[tuple[Key, _Item]] = []


@dataclass
class WorkerRun(WorkerSetup):
    """A worker's side of a run."""

    players: Players
    seed: int
    concurrency: int
    has_worked: bool
    _player: Player | None = None
    """Opened on the worker, with all else that belongs to its event loop."""

    def exchange(self, orders: _Orders) -> _News:
        news: _News = on_a_side_loop(__name__, self._exchange(orders))
        return news

    def close(self) -> None:
        if self._player is not None:
            on_a_side_loop(__name__, self._close())

    async def _open(self) -> Player:
        (self._suite,) = self.scorer.suites.values()
        self._tasks = {task.id: task for task in self._suite.tasks()}
        self._stack, self._stop = AsyncExitStack(), StopSignal()
        self._playing: set[asyncio.Task[None]] = set()
        self._news, self._has_news = _News(), asyncio.Event()
        # Set once the news that is being gathered has been saved, and the news before it.
        self._saved, self._last_saved = asyncio.Event(), asyncio.Event()
        return await self.players.open(
            self._stack,
            self.concurrency,
            self._stop,
            lambda warning: self._news.warnings.append(warning),
            has_worked=self.has_worked,
        )

    async def _exchange(self, orders: _Orders) -> _News:
        self._player = self._player or await self._open()
        self._last_saved.set()
        if orders.stop is not None:
            self._stop.set(orders.stop)
        for (task_id, trial), earlier in orders.start:
            job = Job(self._suite, self._tasks[task_id], trial, self._player, self.seed)
            task = asyncio.create_task(self._play(job, earlier))
            self._playing.add(task)
            task.add_done_callback(self._playing.discard)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), _SECONDS_FOR_NEWS)
        self._has_news.clear()
        news, self._news = self._news, _News()
        self._last_saved, self._saved = self._saved, asyncio.Event()
        return news

    async def _play(self, job: Job, earlier: Sequence[Reply]) -> None:
        keep = partial(self._keep, job.key)
        try:
            episode = await play_saving(job, earlier, self.scorer, self._stop, keep)
            self._tell(job.key, scored(self.scorer, episode))
        except Exception as error:
            self._tell(job.key, portable(error))

    async def _keep(self, key: Key, note: Note) -> None:
        self._tell(key, note)
        await self._saved.wait()

    def _tell(self, key: Key, item: _Item) -> None:
        self._news.items.append((key, item))
        self._has_news.set()

    async def _close(self) -> None:
        await cancel_all(self._playing)
        await self._stack.aclose()


@dataclass
class _Episode:
    """One that is in play on a worker."""

    keep: Keep
    end: asyncio.Future[Scored]
    error: Exception | None = None
    """Raised on our side, and due when the episode has come to rest."""


@dataclass
class _Channel:
    """To one worker."""

    episodes: dict[Key, _Episode] = field(default_factory=dict)
    unsent: list[tuple[Key, Sequence[Reply]]] = field(default_factory=list)
    listener: asyncio.Task[None] | None = None


class Dispatcher:
    """The run folder's side."""

    def __init__(
        self, pool: WorkerPool[WorkerSetup], stop: StopSignal, warn: Callable[[str], None]
    ) -> None:
        self.pool, self._stop, self._warn = pool, stop, warn
        self._channels: dict[Worker, _Channel] = {}
        self._warned: set[str] = set()

    async def play(self, job: Job, earlier: Sequence[Reply], keep: Keep) -> Scored:
        """Raises WorkerLostError."""
        worker = self.pool.idlest()
        channel = self._channels.setdefault(worker, _Channel())
        episode = _Episode(keep, asyncio.get_running_loop().create_future())
        channel.episodes[job.key] = episode
        channel.unsent.append((job.key, earlier))
        if channel.listener is None or channel.listener.done():
            channel.listener = asyncio.create_task(self._listen(worker, channel))
        try:
            return await episode.end
        finally:
            worker.load -= 1
            channel.episodes.pop(job.key, None)

    async def close(self) -> None:
        await cancel_all(each.listener for each in self._channels.values() if each.listener)

    async def _listen(self, worker: Worker, channel: _Channel) -> None:
        try:
            while channel.episodes:
                orders, channel.unsent = _Orders(channel.unsent, self._stop.reason), []
                news = await asyncio.wrap_future(worker.submit(WorkerRun.exchange, orders))
                for warning in set(news.warnings) - self._warned:
                    self._warned.add(warning)
                    self._warn(warning)
                for key, item in news.items:
                    await self._hear(channel, key, item)
                for _ in range(3):
                    await asyncio.sleep(0)  # for the episodes that take the finished ones' places
        except Exception as error:
            channel.unsent.clear()
            for episode in channel.episodes.values():
                if not episode.end.done():
                    episode.end.set_exception(error)
            channel.episodes.clear()

    async def _hear(self, channel: _Channel, key: Key, item: _Item) -> None:
        if (episode := channel.episodes.get(key)) is None or episode.end.done():
            return
        if not isinstance(item, Scored | Exception):
            try:
                await episode.keep(item)
            except SetupError as error:
                episode.error = episode.error or error
                self._stop.set(str(error))
            return
        del channel.episodes[key]
        if isinstance(ending := episode.error or item, Exception):
            episode.end.set_exception(ending)
        else:
            episode.end.set_result(ending)
