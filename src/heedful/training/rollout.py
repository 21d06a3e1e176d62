"""One episode that a caller plays reply by reply, and that can be played again from its replies."""

import inspect
import warnings
from collections.abc import Awaitable, Generator, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import ContextOverflowError, EpisodeError, HeedfulError, RunStoppedError
from heedful.guard.door import Door
from heedful.models.connection import Connection
from heedful.models.pacing import StopSignal
from heedful.models.python_agent import PythonAgent
from heedful.models.settings import Model
from heedful.play.drive import Agent, answer_to
from heedful.play.stage import Stage
from heedful.runner.episodes import Job
from heedful.trace.events import AGENT, USER, Ending, Episode, Reply
from heedful.trace.messages import Ask, ask_for
from heedful.worlds import close

T = TypeVar("T")
Work = Generator[Awaitable[Any], Any, T]
"""Yields what must be waited for, so it runs in the caller's thread, with or without a loop."""


def finish(work: Work[T]) -> T:
    try:
        pending = next(work)
        while True:
            pending = work.send(on_a_side_loop("environments", pending))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        work.close()


async def finish_async(work: Work[T]) -> T:
    try:
        pending = next(work)
        while True:
            pending = work.send(await pending)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        work.close()


class UserModel:
    """It connects for each reply, since an environment may be used on several event loops."""

    def __init__(self, model: Model) -> None:
        self._connection, self._has_worked = Connection(model), False

    async def __call__(self, ask: Ask) -> Reply:
        opening = self._connection.open(1, StopSignal(), warnings.warn, has_worked=self._has_worked)
        try:
            async with opening as model:
                if isinstance(model, PythonAgent) and model.owns_its_loop:
                    raise HeedfulError("A user_model must be a function of (messages, tools).")
                reply = await model(ask)
        except (EpisodeError, RunStoppedError, ContextOverflowError) as error:
            raise HeedfulError(f"The simulated user gave no reply: {error}") from None
        self._has_worked = True
        return reply


class Rollout:
    def __init__(self, job: Job, door: Door, user: Agent | None, seed: int | None) -> None:
        """Without a `user`, that seat is the caller's too."""
        self._job, self._user, self._seed = job, user, seed
        player = job.player
        self._stage = Stage(player.added_prompt, door, has_user_model=player.has_user_model)
        self._world = job.suite.world(job.task)
        self._play = job.suite.play(job.task, self._stage)
        self._seat = AGENT
        self.replies: list[Reply] = []
        """The caller's and the user's, in order."""
        self.ask: Ask | None = None
        self.episode: Episode | None = None
        """Once it has ended."""

    @property
    def is_replayable(self) -> bool:
        return self._world is None or self._world.replayable

    @property
    def view(self) -> Ask:
        return self.ask or ask_for(self._seat, self._stage.events)

    def advance(self, reply: Reply | None, earlier: Iterable[Reply] = ()) -> Work[None]:
        """Up to the next request for the caller. `earlier` replies answer the first requests."""
        known = iter(earlier)
        answer: Any = reply
        self.ask = None
        while True:
            if isinstance(answer, Reply):
                self.replies.append(answer)
            try:
                request = self._play.send(answer)
            except StopIteration as end:
                return self.end(end.value)
            if not isinstance(request, Ask):
                answer = answer_to(request, None, self._world)
            elif self._user is not None and request.seat == USER:
                answer = next(known, None) or self._user(replace(request, seed=self._seed))
            else:
                self._seat = request.seat
                if (answer := next(known, None)) is None:
                    self.ask = request
                    return None
            if inspect.isawaitable(answer):
                answer = yield answer

    def end(self, ending: Ending, cause: str | None = None) -> None:
        self.ask = None
        self.close()
        self.episode = self.so_far(ending, cause)

    def so_far(self, ending: Ending, cause: str | None = None) -> Episode:
        return self._job.episode(self._stage.events, ending, cause)

    def close(self) -> None:
        close(self._world)
