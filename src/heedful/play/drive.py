"""Drivers: they answer a generator's requests from the seats' agents and the world."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from heedful.errors import EpisodeError
from heedful.guard.door import Consent, Lookup
from heedful.play.stage import PlayRequest, Steps
from heedful.trace.calls import Outcome
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.worlds import HasUserTools, World

T = TypeVar("T")
_AT_HAND = (Outcome, Reply, dict)

Agent = Callable[[Ask], Reply | Awaitable[Reply]]
"""Answers for one seat, or for several: each `Ask` names its own."""


async def drive(steps: Steps[T], agent: Agent | None, world: World | None) -> T:
    answer = None
    while True:
        try:
            request = steps.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        answer = answer_to(request, agent, world)
        if type(answer) not in _AT_HAND and inspect.isawaitable(answer):
            answer = await answer


def drive_now(steps: Steps[T], agent: Agent | None, world: World | None) -> T:
    return finish_now(drive(steps, agent, world))


def finish_now(work: Coroutine[Any, Any, T]) -> T:
    """For agents and worlds that never have to wait. It needs no event loop."""
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    work.close()
    raise EpisodeError("an agent or world that waits must be driven on an event loop")


def answer_to(request: PlayRequest, agent: Agent | None, world: World | None) -> Any:
    if isinstance(request, Ask):
        if agent is None:
            raise EpisodeError(f"nobody sits in the seat {request.seat!r}")
        return agent(request)
    if isinstance(request, Consent):
        return None
    if isinstance(request, Lookup):
        if world is None:
            return None
        return world.state() if request.call is None else world.execute(request.call)
    if world is None:
        raise EpisodeError(f"there is no world to run {request.call.tool} in")
    if request.is_the_users and isinstance(world, HasUserTools):
        return world.execute_for_user(request.call)
    return world.execute(request.call)
