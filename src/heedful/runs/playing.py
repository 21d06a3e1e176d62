"""Plays one episode so that nothing which cost money, or cannot be undone, goes unsaved."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from heedful.models.brake import Brake
from heedful.runs.schedule import Job, play_episode
from heedful.runs.scoring import Scorer
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State
from heedful.trace.events import Episode, Reply
from heedful.trace.messages import Ask
from heedful.worlds.world import World

Note = Reply | Literal["irreversible", "afresh"]
"""A model's reply; that a call is about to run for good; or that earlier replies are of no use."""
Keep = Callable[[Note], Awaitable[None]]
"""Returns once the note is saved."""


async def play_saving(
    job: Job, earlier: Sequence[Reply], scorer: Scorer, brake: Brake, keep: Keep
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
            brake.check()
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
