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
from heedful.guard.door import Consent
from heedful.guard.effects import Declaration, overridden
from heedful.guard.history import Lookups
from heedful.guard.partial_state import WatchedState
from heedful.live.recording import Held
from heedful.live.session import Session
from heedful.trace.calls import Call, Outcome, bounded_call
from heedful.trace.events import Execution
from heedful.trace.plain_data import as_data, as_output
from heedful.trace.tools import Tool
from heedful.worlds.functions import effect_of, is_an_error

Approver = Callable[[Held, Mapping[str, Any]], bool | Awaitable[bool | None] | None]
HostState = Mapping[Any, Any] | Callable[[Mapping[str, Any]], Mapping[Any, Any]]
Readers = dict[str, tuple[Tool, Callable[..., Any]]]
"""The wrapped functions that gates may look things up with."""

NOT_ASKED: object = object()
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
    def __init__(self, live: Session, host: Host, readers: Readers, tool: Tool, call: Call) -> None:
        self.live, self._host = live, host
        self._tool, self._call = tool, call
        self._readers, self._found = host.readers | readers, Lookups()
        self.held: Held | None = None
        self._answer: bool | None = None
        self._is_asked = self._host.approve is None

    def begin(self, answer: object) -> None:
        """At the start of each turn. What was looked up before the wait may have changed."""
        if answer is not NOT_ASKED:
            self._settle(answer)
        self._found = Lookups()
        for tool in (self._tool, *(tool for tool, _ in self._readers.values())):
            self.live.offer(tool)

    def look_up(self, call: Call) -> Any:
        try:
            return self._readers[call.tool][1](**call.arguments)
        except Exception as error:
            return error

    def learn(self, call: Call, result: Any) -> None:
        output = f"Error: {result!r}" if isinstance(result, Exception) else as_output(result)
        self._found.add(
            call, Outcome(output, is_an_error(output)) if call.tool in self._readers else None
        )

    def rule(self) -> Execution | Call | None:
        """None if the host must be asked first, or a lookup. A refused call is recorded here."""
        state = WatchedState(self._live_state)
        execution = self.live.door.decide(self._call, state, self._consent, self._found)
        if isinstance(execution, Call):
            return execution
        if self.held is not None and not self._is_asked:
            return None
        if execution.outcome is not None:
            self.live.add(execution)
        return execution

    def _live_state(self) -> Mapping[Any, Any]:
        state = self._host.state
        if state is None:
            raise HeedfulError("the guard was given no state=")
        return state if isinstance(state, Mapping) else state(self.live.context)

    def _consent(self, question: Consent) -> bool | None:
        if self.live.is_approved(question):
            return True
        if self._answer is False:
            return False
        self.held = self.live.hold(question)
        return None

    def ask(self) -> Any:
        """Outside the conversation's turn, so that a slow person holds no other call up."""
        assert self._host.approve is not None
        assert self.held is not None
        return self._host.approve(self.held, self.live.context)

    def _settle(self, answer: object) -> None:
        if inspect.iscoroutine(answer):
            answer.close()
            raise HeedfulError("An async approve= works only for async tools.")
        if isinstance(answer, bool) and self.held and self.held.id in self.live.held:
            self.live.settle(self.held.id, approved=answer)
        self._answer, self._is_asked, self.held = False if answer is False else None, True, None

    def refusal(self, execution: Execution) -> str | None:
        outcome = execution.outcome
        return outcome.output + _HELD * (self.held is not None) if outcome else None

    @contextmanager
    def running(self, execution: Execution) -> Iterator[list[Any]]:
        results: list[Any] = []
        token = running_tool.set(marker := [self._call.tool])
        with self.live.running(execution) as outcomes:
            try:
                yield results
            except Exception as error:
                outcomes.append(Outcome(f"Error: {type(error).__name__}: {error}", True))
                raise
            finally:
                marker.clear()  # a task that the tool started may outlive it
                running_tool.reset(token)
            output = as_output(results[0])
            outcomes.append(Outcome(output, is_an_error(output)))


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
