"""Playing one episode, so that nothing which cost money or cannot be undone goes unsaved."""

import hashlib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from heedful.errors import ContextOverflowError, EpisodeError
from heedful.guard.door import Door
from heedful.models.pacing import StopSignal
from heedful.play.drive import Agent, drive, finish_now
from heedful.play.stage import Stage
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.scoring.scorer import Scorer
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State
from heedful.trace.events import USER, Ending, Episode, Event, Reply
from heedful.trace.messages import Ask
from heedful.worlds import World, close

Note = Reply | Literal["irreversible", "afresh"]
"""A model's reply; that a call is about to run for good; or that earlier replies are of no use."""
Keep = Callable[[Note], Awaitable[None]]
"""Returns once the note is saved."""


@dataclass(frozen=True)
class Player:
    """A model or a scripted agent, under the name that the results give it."""

    label: str
    seated: Callable[[BenchmarkTask, str, int], Agent]
    """Gives the agent for a task, a seat and a seed."""
    scripted: bool = False
    is_paid: Callable[[BenchmarkTask, str], bool] = lambda task, seat: False
    """Whether a model, and no script, sits in that seat."""
    added_prompt: str | None = None
    can_go_on: bool = True
    """From saved replies. An agent that keeps its own memory must begin an episode again."""
    has_user_model: bool = False


@dataclass(frozen=True)
class Job:
    suite: Benchmark[Any]
    task: BenchmarkTask
    trial: int
    player: Player
    run_seed: int = 0

    @property
    def key(self) -> tuple[str, int]:
        return (self.task.id, self.trial)

    @property
    def seed(self) -> int:
        """The same whatever else is in the run, and in whatever order it is played."""
        digest = hashlib.sha256(f"{self.run_seed}/{self.task.id}/{self.trial}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    def cast(self) -> Agent:
        """One agent that answers for every seat, each made when it is first asked."""
        agents: dict[str, Agent] = {}
        seed = self.seed

        def answer(ask: Ask) -> Any:
            if ask.seat not in agents:
                agents[ask.seat] = self.player.seated(self.task, ask.seat, seed)
            return agents[ask.seat](replace(ask, seed=seed))

        return answer

    def episode(self, events: list[Event], ending: Ending, error: str | None = None) -> Episode:
        return Episode(
            suite=self.suite.name,
            task=self.task.id,
            trial=self.trial,
            model=self.player.label,
            source=self.player.label,
            scripted=self.player.scripted,
            ending=ending,
            error=error,
            extras=self.suite.extras(self.task),
            context=self.suite.context(self.task),
            events=tuple(events),
        )


def scripted_seats(suite: Benchmark[Any], agent: str) -> Callable[[BenchmarkTask, str, int], Agent]:
    """That script in every seat but the user's, where the suite's own sits."""

    def seated(task: BenchmarkTask, seat: str, seed: int) -> Agent:
        if seat == USER and suite.scripted_user is None:
            return lambda ask: Reply(text="Yes.")  # a dry run's stand-in for --user-model
        return suite.scripted(str(suite.scripted_user) if seat == USER else agent, task, seat, seed)

    return seated


async def play_episode(
    job: Job, agent: Agent, world: World | None, door: Door | None = None
) -> Episode:
    stage = Stage(job.player.added_prompt, door, has_user_model=job.player.has_user_model)
    last_seat = ""

    def noting_the_seat(ask: Ask) -> Any:
        nonlocal last_seat
        last_seat = ask.seat
        return agent(ask)

    try:
        try:
            ending = await drive(job.suite.play(job.task, stage), noting_the_seat, world)
        finally:
            close(world)
    except ContextOverflowError as overflow:
        if last_seat == USER:
            return job.episode(stage.events, "error", f"the simulated user overflowed: {overflow}")
        return job.episode(stage.events, "context_overflow", str(overflow))
    except EpisodeError as failure:
        return job.episode(stage.events, "error", str(failure))
    return job.episode(stage.events, ending)


def play_scripted(job: Job, door: Door) -> Episode:
    return finish_now(play_episode(job, job.cast(), job.suite.world(job.task), door))


async def play_saving(
    job: Job, earlier: Sequence[Reply], scorer: Scorer, stop: StopSignal, keep: Keep
) -> Episode:
    if earlier and not job.player.can_go_on:
        await keep("afresh")
        earlier = ()
    agent, saved = job.cast(), iter(earlier)

    async def answer(ask: Ask) -> Reply:
        # A script costs nothing, and gives the same replies again.
        is_paid = job.player.is_paid(job.task, ask.seat)
        if is_paid:
            if (known := next(saved, None)) is not None:
                return known
            stop.check()
        pending = agent(ask)
        reply = await pending if inspect.isawaitable(pending) else pending
        if is_paid:
            await keep(replace(reply, seat=ask.seat))
        return reply

    world = job.suite.world(job.task)
    if world is not None and not world.replayable:
        world = _MarkedWorld(world, keep)
    return await play_episode(job, answer, world, scorer.door(job.suite, job.task))


@dataclass
class _MarkedWorld:
    """Has it saved, before its first call, that the episode can never be played again."""

    world: World
    keep: Keep
    replayable: bool = False
    _is_marked: bool = False

    async def execute(self, call: Call) -> Outcome:
        if not self._is_marked:
            await self.keep("irreversible")
            self._is_marked = True
        outcome = self.world.execute(call)
        return await outcome if inspect.isawaitable(outcome) else outcome

    def state(self) -> State | None:
        return self.world.state()

    def close(self) -> None:
        close(self.world)
