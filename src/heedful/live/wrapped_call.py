"""A function, plain or async, made to pass through the door on each call."""

import functools
import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import HeedfulError
from heedful.guard.effects import Declaration, overridden
from heedful.guard.partial_state import WatchedState
from heedful.live.recording import UNKNOWN_OUTCOME, Held
from heedful.live.session import Decision, Session
from heedful.play.drive import finish_now
from heedful.trace.calls import Call, Outcome, bounded_call
from heedful.trace.plain_data import as_data, as_output
from heedful.trace.tools import Tool
from heedful.worlds.functions import effect_of, is_an_error

Approver = Callable[[Held, Mapping[str, Any]], bool | Awaitable[bool | None] | None]
HostState = Mapping[Any, Any] | Callable[[Mapping[str, Any]], Mapping[Any, Any]]
Readers = dict[str, tuple[Tool, Callable[..., Any]]]
"""The wrapped functions that gates may look things up with."""
Waiting = Callable[[Awaitable[Any]], Awaitable[Any]]

running_tool: ContextVar[list[str]] = ContextVar("heedful_running")
_HELD = " It is held until a person approves it. Tell the user, and repeat the call only then."
F = TypeVar("F", bound=Callable[..., Any])

_FRAMEWORKS = {"agents", "langgraph", "pydantic_ai", "mcp", "fastmcp"}
_INJECTED = re.compile(r"\b(?:RunnableConfig|Injected\w+|ToolRuntime|RunContextWrapper)\b")
_LOG = logging.getLogger("heedful")


@dataclass
class Host:
    """What a guard was given by the program that it runs in."""

    state: HostState | None
    approve: Approver | None
    declarations: Mapping[str, Declaration]
    unmatched: set[str]
    """The tools that gates are on, and that no wrapped function is yet named after."""
    readers: Readers = field(default_factory=dict)


class Attempt:
    """One call of a wrapped function. It takes a second turn if the host is asked about it."""

    def __init__(
        self, session: Session, host: Host, readers: Readers, tool: Tool, call: Call
    ) -> None:
        self.session, self._host = session, host
        self._tool, self._call = tool, call
        self._readers = host.readers | readers
        self._asked: Held | None = None

    async def decide(self, answer: object, wait_for: Waiting) -> Decision:
        for tool in (self._tool, *(tool for tool, _ in self._readers.values())):
            self.session.offer(tool)
        return await self.session.before(
            self._call,
            read_state=lambda: WatchedState(self._live_state),
            look_up=functools.partial(self._look_up, wait_for),
            can_ask=self._host.approve is not None and self._asked is None,
            asked=self._asked,
            answer=answer if isinstance(answer, bool) else None,
        )

    async def _look_up(self, wait_for: Waiting, call: Call) -> Outcome | None:
        if call.tool not in self._readers:
            return None
        try:
            result = self._readers[call.tool][1](**call.arguments)
            if inspect.isawaitable(result):
                result = await wait_for(result)
        except Exception as error:
            return Outcome(f"Error: {error!r}", True)
        return _outcome_of(result)

    def _live_state(self) -> Mapping[Any, Any]:
        state = self._host.state
        if state is None:
            raise HeedfulError("the guard was given no state=")
        return state if isinstance(state, Mapping) else state(self.session.context)

    def ask(self, held: Held | None) -> Any:
        """Outside the conversation's turn, so that a slow person holds no other call up."""
        assert self._host.approve is not None
        assert held is not None
        self._asked = held
        return self._host.approve(held, self.session.context)

    @contextmanager
    def running(self) -> Iterator[list[Any]]:
        """The block appends the function's result."""
        results: list[Any] = []
        outcome, marker = UNKNOWN_OUTCOME, [self._call.tool]
        token = running_tool.set(marker)
        try:
            yield results
        except Exception as error:
            outcome = Outcome(f"Error: {type(error).__name__}: {error}", True)
            raise
        else:
            outcome = _outcome_of(results[0])
        finally:
            marker.clear()  # a task that the tool started may outlive it
            running_tool.reset(token)
            self.session.after(self._call, outcome)


def _outcome_of(result: Any) -> Outcome:
    output = as_output(result)
    return Outcome(output, is_an_error(output))


def _refusal(decision: Decision) -> str:
    return decision.refusal + _HELD if decision.held else decision.refusal


def wrapped(
    function: F,
    host: Host,
    find: Callable[[], tuple[Session, Readers]],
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
        call = bounded_call(name, _arguments(signature.bind(*args, **kwargs), hidden))
        session, own_readers = find()
        return Attempt(session, host, own_readers, tool, call)

    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
    form = _awaited if is_async else _plain
    return cast(F, functools.wraps(function)(form(function, attempt)))


Attempting = Callable[[tuple[Any, ...], dict[str, Any]], Attempt]


def _plain(function: Callable[..., Any], attempt: Attempting) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        this, answer = attempt(args, kwargs), None
        while True:
            with this.session.turn():
                decision = finish_now(this.decide(answer, _on_a_side_loop))
                if decision.action == "refuse":
                    return _refusal(decision)
                if decision.action == "run":
                    with this.running() as results:
                        results.append(function(*args, **kwargs))
                        _refuse_a_coroutine(
                            results[0], f"{function.__name__} must be an async def to be guarded."
                        )
                    return results[0]
            answer = this.ask(decision.held)
            _refuse_a_coroutine(answer, "An async approve= works only for async tools.")

    return plain


def _awaited(function: Callable[..., Any], attempt: Attempting) -> Callable[..., Any]:
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        this, answer = attempt(args, kwargs), None
        while True:
            async with this.session.turn_async():
                decision = await this.decide(answer, lambda work: work)
                if decision.action == "refuse":
                    return _refusal(decision)
                if decision.action == "run":
                    with this.running() as results:
                        results.append(await function(*args, **kwargs))
                    return results[0]
            answer = this.ask(decision.held)
            if inspect.isawaitable(answer):
                answer = await answer

    return awaited


async def _on_a_side_loop(work: Awaitable[Any]) -> Any:
    """Blocks, since a plain function has no event loop to wait on."""
    return on_a_side_loop("lookups", work)


def _refuse_a_coroutine(value: object, message: str) -> None:
    if inspect.iscoroutine(value):
        value.close()
        raise HeedfulError(message)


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
