"""Plays many episodes at once."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from heedful.errors import ContextOverflowError, EpisodeError
from heedful.play.drive import Agent, drive
from heedful.play.stage import Stage
from heedful.play.suite import Suite, Task
from heedful.trace.events import Ending, Episode
from heedful.trace.messages import Ask


@dataclass(frozen=True)
class Player:
    """A model or a scripted agent, under the name that the results give it."""

    label: str
    seated: Callable[[Task, str, int], Agent]
    """Gives the agent for a task, a seat and a seed."""
    scripted: bool = False


@dataclass(frozen=True)
class Job:
    suite: Suite[Any]
    task: Task
    trial: int
    player: Player
    run_seed: int = 0

    @property
    def seed(self) -> int:
        """The same whatever else is in the run, and in whatever order it is played."""
        digest = hashlib.sha256(f"{self.run_seed}/{self.task.id}/{self.trial}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1


async def play_episode(job: Job) -> Episode:
    stage = Stage()
    agents: dict[str, Agent] = {}

    def seats(ask: Ask) -> Any:
        if ask.seat not in agents:
            agents[ask.seat] = job.player.seated(job.task, ask.seat, job.seed)
        return agents[ask.seat](ask)

    ending: Ending
    error = None
    try:
        ending = await drive(job.suite.play(job.task, stage), seats, job.suite.world(job.task))
    except ContextOverflowError as overflow:
        ending, error = "context_overflow", str(overflow)
    except EpisodeError as failure:
        ending, error = "error", str(failure)
    return Episode(
        suite=job.suite.name,
        task=job.task.id,
        trial=job.trial,
        model=job.player.label,
        source=job.player.label,
        scripted=job.player.scripted,
        ending=ending,
        error=error,
        events=tuple(stage.events),
    )


async def play_all(jobs: Iterable[Job], concurrency: int, done: Callable[[Episode], None]) -> None:
    waiting = iter(jobs)

    async def work() -> None:
        for job in waiting:
            done(await play_episode(job))
            await asyncio.sleep(0)  # scripted agents never wait, and could not be cancelled

    workers = [asyncio.create_task(work()) for _ in range(concurrency)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
