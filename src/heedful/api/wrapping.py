"""A function, plain or async, made to pass through the door on each call."""

import functools
import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeVar, cast

from heedful.api.attempt import NOT_ASKED, Attempt, Host, Readers, running_tool
from heedful.errors import HeedfulError
from heedful.guard.effects_file import overridden
from heedful.guard.live import Live
from heedful.trace.calls import Call, bounded_call
from heedful.trace.data import as_data
from heedful.trace.threads import on_a_side_loop
from heedful.trace.tools import Tool
from heedful.worlds.functions import effect_of

F = TypeVar("F", bound=Callable[..., Any])

_FRAMEWORKS = {"agents", "langgraph", "pydantic_ai", "mcp", "fastmcp"}
_INJECTED = re.compile(r"\b(?:RunnableConfig|Injected\w+|ToolRuntime|RunContextWrapper)\b")
_LOG = logging.getLogger("heedful")


def wrapped(
    function: F,
    host: Host,
    find: Callable[[], tuple[Live, Readers]],
    readers: Readers,
    renamed: str | None,
    ignore: Collection[str],
) -> F:
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        raise HeedfulError(
            f"Wrap the plain function, before a framework makes a tool of it: {function!r}."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise HeedfulError(f"{function.__name__} is a generator, which would run after its check.")
    name, signature = renamed or function.__name__, inspect.signature(function)
    annotated = signature.parameters.values()
    hidden = {
        "self",
        *ignore,
        *(each.name for each in annotated if _INJECTED.search(str(each.annotation))),
    }
    host.unmatched.discard(name)
    declared = Tool(name, inspect.getdoc(function) or "", effect=effect_of(function))
    tool = overridden({name: declared}, host.declarations)[name]
    if tool.effect and tool.effect.kind == "read":
        readers[name] = (tool, function)

    def attempt(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Attempt:
        if outer := running_tool.get(None):
            raise HeedfulError(
                f"The guarded {outer[0]} called the guarded {name}. Call the plain one."
            )
        while host.unmatched:
            _LOG.warning(
                "A gate is on %s, but no wrapped function has that name.", host.unmatched.pop()
            )
        bound, (live, own_readers) = signature.bind(*args, **kwargs), find()
        return Attempt(live, host, own_readers, tool, bounded_call(name, _arguments(bound, hidden)))

    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
    form = _awaited if is_async else _plain
    return cast(F, functools.wraps(function)(form(function, attempt)))


Attempting = Callable[[tuple[Any, ...], dict[str, Any]], Attempt]


def _plain(function: Callable[..., Any], attempt: Attempting) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        this, answer = attempt(args, kwargs), NOT_ASKED
        while True:
            with this.live.turn():
                this.begin(answer)
                while isinstance(execution := this.rule(), Call):
                    found = this.look_up(execution)
                    if inspect.isawaitable(found):
                        found = on_a_side_loop("lookups", _caught(found))
                    this.learn(execution, found)
                if execution is not None:
                    if refusal := this.refusal(execution):
                        return refusal
                    with this.running(execution) as results:
                        results.append(function(*args, **kwargs))
                        if inspect.iscoroutine(results[0]):
                            results[0].close()
                            raise HeedfulError(
                                f"{function.__name__} must be an async def to be guarded."
                            )
                    return results[0]
            answer = this.ask()

    return plain


def _awaited(function: Callable[..., Any], attempt: Attempting) -> Callable[..., Any]:
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        this, answer = attempt(args, kwargs), NOT_ASKED
        while True:
            async with this.live.turn_async():
                this.begin(answer)
                while isinstance(execution := this.rule(), Call):
                    found = this.look_up(execution)
                    this.learn(
                        execution, await _caught(found) if inspect.isawaitable(found) else found
                    )
                if execution is not None:
                    if refusal := this.refusal(execution):
                        return refusal
                    with this.running(execution) as results:
                        results.append(await function(*args, **kwargs))
                    return results[0]
            answer = this.ask()
            answer = await answer if inspect.isawaitable(answer) else answer

    return awaited


async def _caught(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except Exception as error:
        return error


def _arguments(bound: inspect.BoundArguments, hidden: Collection[str]) -> dict[str, Any]:
    """With defaults filled in, and without what a framework injects."""
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif name not in hidden and type(value).__module__.partition(".")[0] not in _FRAMEWORKS:
            named[name] = value
    return dict(as_data(named))
