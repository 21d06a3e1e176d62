"""A user's class or functions as a world."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from typing import Any

from msgspec.structs import replace

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import EpisodeError, HeedfulError
from heedful.suites.own.definition import Suite, Task
from heedful.suites.own.state import reaches_outside, visible
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State, diff
from heedful.trace.tools import Tool
from heedful.worlds.functions import Function
from heedful.worlds.outcomes import raised, returned

_reaching = lru_cache(maxsize=1024)(reaches_outside)


def functions_of(suite: Suite) -> dict[str, Function]:
    if isinstance(suite.world, type):
        public = (
            method
            for name, method in inspect.getmembers(suite.world, inspect.isfunction)
            if not name.startswith("_") and not method.__module__.startswith("pydantic")
        )
        methods = sorted(public, key=lambda each: each.__code__.co_firstlineno)
        found = [Function(each, skipped=_takes(each, "self")) for each in methods]
    else:
        found = [Function(each, skipped=_takes(each, "state")) for each in suite.world]
    if not found or len({each.tool.name for each in found}) < len(found):
        raise HeedfulError("A world needs at least one tool, and no name twice.")
    return {each.tool.name: each for each in found}


def _takes(function: Any, first: str) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == first


class OwnWorld:
    def __init__(self, suite: Suite, functions: Mapping[str, Function], task: Task) -> None:
        self._suite, self._functions, self._task = suite, functions, task
        self.replayable = suite.replayable
        self._exits, self._is_partly_unseen = ExitStack(), False

    @cached_property
    def _holder(self) -> Any:
        """Made on first use, since making a live one may do something."""
        world, setup = self._suite.world, self._suite.setup
        try:
            given = None if setup is None else self._set_up(setup)
            if isinstance(world, type) and not isinstance(given, world | None):
                raise TypeError(f"setup must give a {world.__name__}, or nothing")
            if given is not None:
                return given
            state = copy.deepcopy(dict(self._task.state))
            return world(**state) if isinstance(world, type) else state
        except Exception as error:
            raise EpisodeError(f"the world of {self._task.id} cannot be made: {error!r}") from None

    def _set_up(self, setup: Callable[[Task], Any]) -> Any:
        if inspect.isgeneratorfunction(setup):
            return self._exits.enter_context(contextmanager(setup)(self._task))
        is_a_manager = inspect.isgeneratorfunction(inspect.unwrap(setup))
        return self._exits.enter_context(setup(self._task)) if is_a_manager else setup(self._task)

    def close(self) -> None:
        try:
            self._exits.close()
        except Exception as error:
            raise EpisodeError(f"the tear-down of {self._task.id} failed: {error!r}") from None

    def state(self) -> State | None:
        """None for a world that keeps nothing where it can be seen."""
        holder, read = self._holder, self._suite.read_state
        try:
            state, self._is_partly_unseen = visible(holder if read is None else read(holder))
        except Exception as error:
            raise EpisodeError(f"the state of {self._task.id} cannot be read: {error!r}") from None
        is_seen = isinstance(state, dict) and (state or self.replayable or read)
        return state if is_seen else None

    def is_partly_unseen(self) -> bool:
        self.state()
        return self._is_partly_unseen or any(map(self._reaches_outside, self._functions))

    def _reaches_outside(self, name: str) -> bool:
        return self._suite.read_state is None and _reaching(self._functions[name].function)

    def execute(self, call: Call) -> Outcome | Awaitable[Outcome]:
        before, function = self.state(), self._functions.get(call.tool)
        try:
            if function is None:
                raise ValueError(f"there is no tool {call.tool}")
            arguments = function.checked(copy.deepcopy(call.arguments))
        except ValueError as error:
            return Outcome(f"Error: {error}.", True, ())
        is_a_class = isinstance(self._suite.world, type)
        is_bound = _takes(function.function, "self" if is_a_class else "state")
        bound = [self._holder] if is_bound else []
        try:
            result = function.function(*bound, **arguments)
            if inspect.isawaitable(result):
                if not self.replayable:
                    return self._finish(result, function.tool, before)
                result = on_a_side_loop("worlds", result)  # a replay has no loop to wait on
        except Exception as error:
            result = error
        return self._outcome(result, function.tool, before)

    async def _finish(self, work: Awaitable[Any], tool: Tool, before: State | None) -> Outcome:
        try:
            result = await work
        except Exception as error:
            result = error
        return self._outcome(result, tool, before)

    def _outcome(self, result: Any, tool: Tool, before: State | None) -> Outcome:
        effect, after = tool.effect, self.state()
        outcome = (
            raised(result, effect) if isinstance(result, Exception) else returned(result, effect)
        )
        changes = tuple(diff(before or {}, after or {}))
        is_a_read = effect is not None and effect.kind == "read"
        is_unseen = self._is_partly_unseen or after is None or self._reaches_outside(tool.name)
        is_unseen &= not is_a_read
        # A live world may have changed something outside, where we cannot see.
        if changes or (self.replayable and not is_unseen):
            outcome = replace(outcome, changes=changes, status=None)
        # By its declaration such a call changes something, so that must be out of sight.
        if effect and effect.idempotent is False and self._task.reference is not None:
            is_unseen |= not (changes or outcome.failed)
        return replace(outcome, is_partly_unseen=is_unseen)
