"""A user's class or functions as a world."""

import copy
import inspect
import sqlite3
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, lru_cache
from types import ModuleType, SimpleNamespace
from typing import Any

from msgspec.structs import replace

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import EpisodeError, HeedfulError
from heedful.suites.own.definition import Suite, Task
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State, diff
from heedful.trace.plain_data import as_data, own_fields
from heedful.trace.tools import Tool
from heedful.worlds.functions import Function
from heedful.worlds.outcomes import raised, returned

_WAYS_OUT = ("execute", "cursor", "commit", "connect", "request", "send", "write")


def visible(holder: Any) -> tuple[Any, bool]:
    """As plain data, and whether it also keeps something that cannot be looked into."""
    unseen = []

    def other(value: Any) -> Any:
        if isinstance(value, sqlite3.Connection):
            return _tables_of(value)
        if _is_a_handle(value):
            unseen.append(value)
        # An address would make two equal worlds differ.
        return f"<{type(value).__name__}>" if " at 0x" in str(value) else str(value)

    state = as_data(holder, other=other, is_opaque=_is_a_handle)
    return state, bool(unseen) or _hides_a_handle(holder, False, set())


def _hides_a_handle(value: Any, is_hidden: bool, met: set[int]) -> bool:
    """In a private field or in its class, at any depth."""
    if (
        value is None
        or isinstance(value, str | int | float | type | ModuleType)
        or id(value) in met
    ):
        return False
    met.add(id(value))
    if _is_a_handle(value):
        return is_hidden
    if isinstance(value, Mapping | list | tuple | set):
        items = value.values() if isinstance(value, Mapping) else value
        return any(_hides_a_handle(item, is_hidden, met) for item in items)
    if _is_a_librarys(type(value).__module__) and type(value) is not SimpleNamespace:
        return False
    own = [(getattr(value, name), is_hidden or name[0] == "_") for name in own_fields(value)]
    shared = [(each, True) for kind in type(value).__mro__[:-1] for each in vars(kind).values()]
    return any(_hides_a_handle(each, hidden, met) for each, hidden in (*own, *shared))


@lru_cache(maxsize=1024)
def _reaches_outside(function: Callable[..., Any]) -> bool:
    """Whether it names a connection or a database's driver that is no part of its world."""
    try:
        names = inspect.getclosurevars(inspect.unwrap(function))
    except (TypeError, ValueError):
        return False
    values = [*names.globals.values(), *names.nonlocals.values()]
    drivers = (each for each in values if inspect.ismodule(each) and hasattr(each, "paramstyle"))
    return _hides_a_handle(values, True, set()) or any(drivers)


def _is_a_handle(value: Any) -> bool:
    """A library's connection, client or file. What it reaches is not in its fields."""
    return any(
        _is_a_librarys(kind.__module__) and not vars(kind).keys().isdisjoint(_WAYS_OUT)
        for kind in type(value).__mro__
    )


@cache
def _is_a_librarys(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or "-packages" in file


def _tables_of(connection: sqlite3.Connection) -> dict[str, dict[Any, Any]]:
    """Each row under its primary key, or else under its rowid."""
    cursor, tables = connection.cursor(), {}
    cursor.row_factory = None
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    for (table,) in cursor.execute(listing).fetchall():
        columns = cursor.execute("SELECT name, pk FROM pragma_table_info(?)", [table]).fetchall()
        names = [name for name, _ in columns]
        keys = [name for name, is_a_key in columns if is_a_key]
        selected = ", ".join(map(_quoted, [*(keys or ["rowid"]), *names]))
        rows = cursor.execute(f"SELECT {selected} FROM {_quoted(table)}").fetchall()
        width = len(keys) or 1
        tables[table] = {
            row[0] if width == 1 else "/".join(map(str, row[:width])): dict(
                zip(names, row[width:], strict=True)
            )
            for row in rows
        }
    return dict(as_data(tables))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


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
        return self._suite.read_state is None and _reaches_outside(self._functions[name].function)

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
