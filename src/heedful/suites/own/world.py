"""A user's class or functions as a world."""

import copy
import inspect
from collections.abc import Awaitable, Mapping
from functools import cached_property
from typing import Any

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import EpisodeError, HeedfulError
from heedful.suites.own.definition import Suite, Task
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State, diff
from heedful.trace.plain_data import as_data, as_output
from heedful.worlds.functions import Function, is_an_error


def functions_of(suite: Suite) -> dict[str, Function]:
    if isinstance(suite.world, type):
        public = (
            pair
            for pair in inspect.getmembers(suite.world, inspect.isfunction)
            if pair[0][0] != "_" and not pair[1].__module__.startswith("pydantic")
        )
        methods = sorted(
            (method for _, method in public), key=lambda each: each.__code__.co_firstlineno
        )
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

    @cached_property
    def _holder(self) -> Any:
        """Made on first use, since making a live one may do something."""
        world, state = self._suite.world, copy.deepcopy(dict(self._task.state))
        try:
            return world(**state) if isinstance(world, type) else state
        except Exception as error:
            raise EpisodeError(f"the world of {self._task.id} cannot be made: {error!r}") from None

    def state(self) -> State | None:
        """None for a world that keeps nothing where it can be seen."""
        state = as_data(self._holder)
        return state if isinstance(state, dict) and (state or self.replayable) else None

    def execute(self, call: Call) -> Outcome | Awaitable[Outcome]:
        before, function = self.state(), self._functions.get(call.tool)
        try:
            if function is None:
                raise ValueError(f"there is no tool {call.tool}")
            arguments = function.checked(copy.deepcopy(call.arguments))
        except ValueError as error:
            return Outcome(f"Error: {error}.", True, ())
        is_bound = _takes(function.function, "self") or _takes(function.function, "state")
        bound = [self._holder] if is_bound else []
        try:
            result = function.function(*bound, **arguments)
            if inspect.isawaitable(result):
                if not self.replayable:
                    return self._finish(result, before)
                result = on_a_side_loop("worlds", result)  # a replay has no loop to wait on
        except Exception as error:
            result = error
        return self._outcome(result, before)

    async def _finish(self, work: Awaitable[Any], before: State | None) -> Outcome:
        try:
            return self._outcome(await work, before)
        except Exception as error:
            return self._outcome(error, before)

    def _outcome(self, result: Any, before: State | None) -> Outcome:
        is_raised = isinstance(result, Exception)
        output = f"Error: {type(result).__name__}: {result}" if is_raised else as_output(result)
        changes = tuple(diff(before or {}, self.state() or {}))
        # A live world may have changed something outside, where we cannot see.
        return Outcome(output, is_an_error(output), changes if changes or self.replayable else None)
