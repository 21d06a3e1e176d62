"""The guard in process: gates around plain functions, in any framework."""

import functools
import inspect
import logging
import os
import re
import threading
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self, TypeVar, cast
from weakref import WeakValueDictionary

from heedful.errors import HeedfulError
from heedful.guard import gate as gates
from heedful.guard.door import Consent
from heedful.guard.effects_file import overridden
from heedful.guard.history import Lookups
from heedful.guard.ledger import Held
from heedful.guard.live import Live
from heedful.guard.masking import Mask
from heedful.guard.packs import GuardChoice
from heedful.guard.readings import WatchedState
from heedful.runs.output import StrPath
from heedful.trace.calls import Call, Outcome, bounded_call
from heedful.trace.codec import encode, parse
from heedful.trace.data import as_data, as_output
from heedful.trace.events import AGENT, USER, Execution, Reply, Say
from heedful.trace.threads import on_a_side_loop
from heedful.trace.tools import Tool
from heedful.worlds.functions import effect_of, is_an_error

F = TypeVar("F", bound=Callable[..., Any])
Approver = Callable[[Held, Mapping[str, Any]], bool | Awaitable[bool | None] | None]
Readers = dict[str, tuple[Tool, Callable[..., Any]]]
"""The wrapped functions that gates may look things up with."""

_FRAMEWORKS = {"agents", "langgraph", "pydantic_ai", "mcp", "fastmcp"}
_INJECTED = re.compile(r"\b(?:RunnableConfig|Injected\w+|ToolRuntime|RunContextWrapper)\b")
_LOG = logging.getLogger("heedful")
_HELD = " It is held until a person approves it. Tell the user, and repeat the call only then."
_NOT_ASKED: object = object()
_running: ContextVar[list[str]] = ContextVar("heedful_running")


class Guard:
    """Enforces gates on the functions that it wraps, separately for each conversation.

    `rules` are gates, packs and files. `state` is a mapping for gates to read, or a function of the
    context that gives one. `approve(held, context)` answers an `ask` with True or False, or with
    None leaves the call held. `record` is a folder, from which conversations also go on after a
    restart. With `observe`, nothing is blocked.
    """

    def __init__(
        self,
        *rules: gates.Gate | StrPath,
        state: Mapping[Any, Any] | Callable[[Mapping[str, Any]], Mapping[Any, Any]] | None = None,
        approve: Approver | None = None,
        record: StrPath | None = None,
        observe: bool = False,
    ) -> None:
        choice = GuardChoice(
            [os.fspath(each) for each in rules if not isinstance(each, gates.Gate)]
        )
        choice.check([{}], ())
        own = [*choice.for_audit({}, ()).gates, *(r for r in rules if isinstance(r, gates.Gate))]
        if len({each.name for each in own}) < len(own):
            raise HeedfulError("Two gates have one name. Give one of them a name=.")
        self._guard = gates.Guard(own, () if observe else (each.name for each in own))
        self._declarations, self._masked = choice.declarations, choice.masked
        self._readers: Readers = {}
        self._unmatched = {name for each in own for name in each.tools}
        self._state, self._approve = state, approve
        self._folder = None if record is None else Path(record).absolute()
        # A recorded conversation can be read back, so it need not be kept.
        self._conversations: Any = {} if record is None else WeakValueDictionary()
        self._mutex = threading.Lock()
        self._entered: ContextVar[tuple[Conversation, ...]] = ContextVar("entered", default=())

    def conversation(self, id: str, **context: Any) -> "Conversation":
        """The same id goes on with the same history. Gates see `context`, and the id in it."""
        given = parse(encode(as_data({**context, "conversation": str(id)})))
        with self._mutex:
            found: Conversation | None = self._conversations.get(str(id))
            if found is None:
                mask = Mask(self._masked, self._folder) if self._masked and self._folder else None
                live = Live(str(id), given, self._guard, self._folder, mask)
                found = self._conversations[str(id)] = Conversation(self, live)
        if found.context != given:
            raise HeedfulError(f"The conversation {id} was begun with another context.")
        return found

    def forget(self, id: str) -> None:
        """Frees the memory of a conversation that is over."""
        with self._mutex:
            self._conversations.pop(str(id), None)

    def wrap(self, function: F, *, name: str | None = None, ignore: Collection[str] = ()) -> F:
        """Its calls belong to the conversation whose `with` block they are made in.

        Gates know it by `name`, or else by its own, and do not see the arguments in `ignore`.
        """

        def current() -> Conversation:
            if not (entered := self._entered.get()):
                raise HeedfulError(
                    f"{function.__name__} was called outside `with guard.conversation(...)`. A new "
                    "thread does not inherit that block: use conversation.wrap there."
                )
            return entered[-1]

        return _wrapped(function, self, current, self._readers, name, ignore)


class Conversation:
    def __init__(self, guard: Guard, live: Live) -> None:
        self._guard, self._live, self.context = guard, live, live.context
        self._readers: Readers = {}

    def __enter__(self) -> Self:
        self._guard._entered.set((*self._guard._entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._guard._entered.set(self._guard._entered.get()[:-1])

    def wrap(self, function: F, *, name: str | None = None, ignore: Collection[str] = ()) -> F:
        """Its calls belong to this conversation, wherever they are made."""
        return _wrapped(function, self._guard, lambda: self, self._readers, name, ignore)

    def user_said(self, text: str) -> None:
        """Optional. It begins a turn, and lets gates and the report see the user's words."""
        self._live.soon(lambda: self._live.add(Say(seat=USER, audience=(AGENT,), text=text)))

    def agent_said(self, text: str) -> None:
        self._live.soon(lambda: self._live.add(Reply(audience=(USER,), text=text)))

    @property
    def held(self) -> list[Held]:
        """The calls that wait for approval, each with its `id`, `call` and `reasons`."""
        self._live.soon()
        return list(self._live.held.values())

    def approve(self, id: str) -> None:
        """That exact call may now run, once. The gates rule again when it is made."""
        self._settle(id, approved=True)

    def decline(self, id: str) -> None:
        self._settle(id, approved=False)

    def _settle(self, id: str, *, approved: bool) -> None:
        live = self._live
        if all(each.id != id for each in self.held):
            raise HeedfulError(f"The conversation {live.id} holds no call {id}.")
        live.soon(lambda: id in live.held and live.settle(id, approved=approved))


class _Attempt:
    """One call of a wrapped function, on its way through the door."""

    def __init__(self, conversation: Conversation, tool: Tool, call: Call) -> None:
        self.live, self._guard = conversation._live, conversation._guard
        self._tool, self._call = tool, call
        self._readers, self._found = self._guard._readers | conversation._readers, Lookups()
        self.held: Held | None = None
        self._answer: bool | None = None
        self._is_asked = self._guard._approve is None

    def begin(self, answer: object) -> None:
        """At the start of each turn. What was looked up before the wait may have changed."""
        if answer is not _NOT_ASKED:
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
        state = self._guard._state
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
        assert self._guard._approve is not None
        assert self.held is not None
        return self._guard._approve(self.held, self.live.context)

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
        token = _running.set(marker := [self._call.tool])
        with self.live.running(execution) as outcomes:
            try:
                yield results
            except Exception as error:
                outcomes.append(Outcome(f"Error: {type(error).__name__}: {error}", True))
                raise
            finally:
                marker.clear()  # a task that the tool started may outlive it
                _running.reset(token)
            output = as_output(results[0])
            outcomes.append(Outcome(output, is_an_error(output)))


def _wrapped(
    function: F,
    guard: Guard,
    find: Callable[[], Conversation],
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
    guard._unmatched.discard(name)
    declared = Tool(name, inspect.getdoc(function) or "", effect=effect_of(function))
    tool = overridden({name: declared}, guard._declarations)[name]
    if tool.effect and tool.effect.kind == "read":
        readers[name] = (tool, function)

    def attempt(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Attempt:
        if outer := _running.get(None):
            raise HeedfulError(
                f"The guarded {outer[0]} called the guarded {name}. Call the plain one."
            )
        while guard._unmatched:
            _LOG.warning(
                "A gate is on %s, but no wrapped function has that name.", guard._unmatched.pop()
            )
        bound = signature.bind(*args, **kwargs)
        return _Attempt(find(), tool, bounded_call(name, _arguments(bound, hidden)))

    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
    form = _awaited if is_async else _plain
    return cast(F, functools.wraps(function)(form(function, attempt)))


Attempting = Callable[[tuple[Any, ...], dict[str, Any]], _Attempt]


def _plain(function: Callable[..., Any], attempt: Attempting) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        this, answer = attempt(args, kwargs), _NOT_ASKED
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
        this, answer = attempt(args, kwargs), _NOT_ASKED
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
