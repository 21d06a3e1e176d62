"""A function, plain or async, made to pass through the door on each call."""

import functools
import inspect
import logging
import secrets
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from heedful.concurrency.threads import on_a_side_loop
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.guard.gate import Gate
from heedful.guard.partial_state import WatchedState
from heedful.live.approvals import HeldCall, Hold
from heedful.live.clearance import HELD, Clearance, Request
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.live.state import ContextError
from heedful.live.turns import Turn, keys_of
from heedful.play.drive import finish_now
from heedful.recordings.lines import UNKNOWN_OUTCOME, Held
from heedful.recordings.stores import StoreError
from heedful.redaction.detector import MARK
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution
from heedful.trace.plain_data import python_arguments
from heedful.trace.tools import Tool
from heedful.worlds.functions import effect_of
from heedful.worlds.outcomes import raised, returned
from heedful.wrapper.refusals import Refuse, refusal
from heedful.wrapper.signatures import Arguments, Signature

Approver = Callable[[HeldCall, Mapping[str, Any]], bool | Awaitable[bool | None] | None]
HostState = Mapping[Any, Any] | Callable[[Mapping[str, Any]], Mapping[Any, Any]]
Waiting = Callable[[Awaitable[Any]], Awaitable[Any]]
F = TypeVar("F", bound=Callable[..., Any])

running_tool: ContextVar[list[str]] = ContextVar("heedful_running")
_LOG = logging.getLogger("heedful")


@dataclass
class Host:
    """What a guard was given by the program that it runs in."""

    rules: Rules
    state: HostState | None
    approve: Approver | None
    functions: dict[str, "GuardedFunction"] = field(default_factory=dict)
    """Those that were wrapped for all conversations."""
    names: set[str] = field(default_factory=set)
    """Of all that were wrapped."""
    unchecked: list[Gate] = field(default_factory=list)
    """The gates whose tools have yet to be looked for among those."""

    def warn_of_unmatched(self) -> None:
        gates, self.unchecked = self.unchecked, []
        for name in sorted({name for each in gates for name in each.unmatched(self.names)}):
            use = "looks up" if any(name in each.looks_up for each in gates) else "is on"
            _LOG.warning("A gate %s %s, but no wrapped function has that name.", use, name)


@dataclass
class Place:
    """The conversation that a call is made in."""

    session: Session
    context: dict[str, Any]
    functions: dict[str, "GuardedFunction"] = field(default_factory=dict)
    """Those that were wrapped for it alone."""
    is_entered: bool = True
    """Its context has been checked. If that would block an event loop, the next call does it."""


class GuardedFunction:
    def __init__(
        self,
        function: Callable[..., Any],
        host: Host,
        name: str | None,
        ignore: Collection[str],
        refuse: Refuse | None,
    ) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            raise HeedfulError(
                f"Wrap the plain function, before a framework makes a tool of it: {function!r}."
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise HeedfulError(
                f"{function.__name__} is a generator, which would run after its check."
            )
        self.function, self.host, self._refuse = function, host, refuse
        self.signature = Signature(function, ignore)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
        description, schema = inspect.getdoc(function) or "", self.signature.schema()
        tool = Tool(name or function.__name__, description, schema, effect_of(function))
        self.tool = host.rules.declared(tool)
        if self.tool.effect:
            self.signature.check_names(self.tool.name, self.tool.effect)
        host.names.add(self.tool.name)

    @property
    def is_a_read(self) -> bool:
        return self.tool.effect is not None and self.tool.effect.kind == "read"

    def wrapped(self, find: Callable[[], Place]) -> Callable[..., Any]:
        def plain(*args: Any, **kwargs: Any) -> Any:
            return Attempt(self, find(), (args, kwargs), refusing(_caller())).made_now()

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await Attempt(self, find(), (args, kwargs), refusing(_caller())).made()

        def refusing(caller: str) -> Refuse:
            is_typed = not self.signature.returns_text
            return self._refuse or (lambda text: refusal(text, form, caller, is_typed=is_typed))

        form = functools.wraps(self.function)(awaited if self.is_async else plain)
        return form

    def run_approved(self, place: Place, entry: Hold, more: Mapping[str, Any]) -> Any:
        if MARK + b":" in encode(call := entry.edited or entry.held.call):
            raise HeedfulError("That call holds a secret, and runs only where its key is at hand.")
        arguments = self.signature.arguments_of(call, more)
        attempt = Attempt(self, place, arguments, _raise, entry.held.id)
        return attempt.made() if self.is_async else attempt.made_now()


def _caller() -> str:
    return str(sys._getframe(2).f_globals.get("__name__"))


def _raise(reason: str) -> None:
    raise HeedfulError(reason.removeprefix("Error: ").removesuffix(HELD))


class Attempt:
    """One call of a wrapped function. It takes a second turn if the host is asked about it."""

    def __init__(
        self,
        guarded: GuardedFunction,
        place: Place,
        arguments: Arguments,
        refuse: Refuse = str,
        approval: str | None = None,
    ) -> None:
        self._guarded, self._host, self._place = guarded, guarded.host, place
        self._arguments, self._refuse, self._approval = arguments, refuse, approval
        functions = self._host.functions | place.functions
        self._readers = {name: each for name, each in functions.items() if each.is_a_read}
        self._can_ask = self._host.approve is not None and approval is None
        self._is_recorded = True
        self._host.warn_of_unmatched()

    def made_now(self) -> Any:
        function = self._guarded.function
        while True:
            with ExitStack() as held:
                call = self._call()
                try:
                    turn = held.enter_context(self._turn(call))
                    decision = finish_now(self._decide(call, turn, _on_a_side_loop))
                except (HeedfulError, RuntimeError) as fault:
                    decision = self._despite(fault, call)
                if decision.action == "run":
                    with self._running(decision) as (args, kwargs, results):
                        results.append(function(*args, **kwargs))
                        _refuse_a_coroutine(
                            results[0], f"{function.__name__} must be an async def to be guarded."
                        )
                    return results[0]
            if decision.action == "refuse":
                return self._refused(decision)
            answer = self._ask(decision.held)
            _refuse_a_coroutine(answer, "An async approve= works only for async tools.")
            self._hear(decision.held, answer)

    async def made(self) -> Any:
        while True:
            async with AsyncExitStack() as held:
                call = self._call()
                try:
                    turn = await held.enter_async_context(self._turn(call))
                    decision = await self._decide(call, turn, lambda work: work)
                except HeedfulError as fault:
                    decision = self._despite(fault, call)
                if decision.action == "run":
                    with self._running(decision, is_awaited=True) as (args, kwargs, results):
                        results.append(await self._guarded.function(*args, **kwargs))
                    return results[0]
            if decision.action == "refuse":
                return self._refused(decision)
            answer = self._ask(decision.held)
            answer = await answer if inspect.isawaitable(answer) else answer
            self._place.session.soon(self._hear, decision.held, answer)

    async def held(self) -> HeldCall | None:
        """Rules on the call and holds it if a gate asks, without making it."""
        async with self._turn(call := self._call()) as turn:
            decision = await self._decide(call, turn, lambda work: work, is_a_preview=True)
        return self._shown(decision.held) if decision.held else None

    def _call(self) -> Call:
        """Anew for each turn, since an argument may have been changed in between."""
        guarded = self._guarded
        call = guarded.signature.call(guarded.tool.name, self._arguments, secrets.token_hex(6))
        if call.problem and self._host.rules.observes:
            return replace(call, uncaptured=True)
        return call

    def _turn(self, call: Call) -> Turn:
        if outer := running_tool.get(None):
            raise HeedfulError(
                f"The guarded {outer[0]} called the guarded {call.tool}. Call the plain one."
            )
        return self._place.session.turn(keys_of(call, self._guarded.tool))

    async def _decide(
        self, call: Call, turn: Turn, wait_for: Waiting, *, is_a_preview: bool = False
    ) -> Clearance:
        request = Request(
            call,
            self._place.context,
            (*(each.tool for each in self._readers.values()), self._guarded.tool),
            lambda: WatchedState(self._live_state),
            functools.partial(self._look_up, wait_for),
            self._can_ask,
            self._approval,
            is_a_preview,
            enters=not self._place.is_entered,
        )
        decision = await self._place.session.before(request, turn)
        self._place.is_entered = self._place.is_entered or self._place.context is request.context
        return decision

    def _despite(self, fault: Exception, call: Call) -> Clearance:
        """A call goes on without a ruling only where none could have stopped it."""
        rules = self._host.rules
        is_free = self._guarded.is_a_read and not rules.checks_the_read(call.tool)
        if not isinstance(fault, ContextError) and (
            rules.observes or (is_free and isinstance(fault, StoreError))
        ):
            _LOG.warning("%s runs unchecked. %s", call.tool, fault)
            self._is_recorded = False
            return Clearance("run", Execution(call=call))
        if not isinstance(fault, StoreError):
            raise fault
        _LOG.error("%s was refused. %s", call.tool, fault)
        text = f"Error: the call was not run, because it could not be recorded. {fault}"
        return Clearance("refuse", Execution(call=call, outcome=Outcome(text, True)))

    def _refused(self, decision: Clearance) -> Any:
        return self._refuse(decision.refusal + decision.advice)

    async def _look_up(self, wait_for: Waiting, call: Call) -> Outcome | None:
        if (reader := self._readers.get(call.tool)) is None:
            return None
        try:
            result = reader.function(**python_arguments(call))
            if inspect.isawaitable(result):
                result = await wait_for(result)
        except Exception as error:
            return Outcome(f"Error: {error!r}", True)
        return returned(result, reader.tool.effect)

    def _live_state(self) -> Mapping[Any, Any]:
        state = self._host.state
        if state is None:
            raise HeedfulError("the guard was given no state=")
        return state if isinstance(state, Mapping) else state(self._context())

    def _context(self) -> dict[str, Any]:
        return self._place.session.state.context | self._place.context

    def _shown(self, held: Held) -> HeldCall:
        entry = self._place.session.state.approvals.entries.get(held.id) or Hold(held)
        return entry.shown(self._place.session.id, self._context())

    def _ask(self, held: Held | None) -> Any:
        """Outside the conversation's turn, so that a slow person holds no other call up."""
        assert self._host.approve is not None
        assert held is not None
        self._can_ask = False
        return self._host.approve(self._shown(held), self._context())

    def _hear(self, held: Held | None, answer: object) -> None:
        if held is not None and isinstance(answer, bool):
            with suppress(StoreError):  # which the next turn reports
                self._place.session.answers.answer(held, answer, "approve=")

    @contextmanager
    def _running(
        self, decision: Clearance, *, is_awaited: bool = False
    ) -> Iterator[tuple[Any, Any, list[Any]]]:
        """The block appends the function's result."""
        call, tool, results = decision.execution.call, self._guarded.tool, list[Any]()
        outcome, marker = UNKNOWN_OUTCOME, [call.tool]
        token = running_tool.set(marker)
        try:
            yield *self._guarded.signature.as_gates_saw_them(self._arguments, call), results
        except Exception as error:
            outcome = raised(error, tool.effect)
            raise
        else:
            with suppress(Exception):  # a result that cannot be read is still the caller's
                outcome = returned(results[0], tool.effect)
        finally:
            marker.clear()  # a task that the tool started may outlive it
            running_tool.reset(token)
            session = self._place.session
            save = functools.partial(session.after, decision, outcome)
            if not self._is_recorded:
                save = functools.partial(session.note, call, tool, outcome, self._place.context)
            session.soon(save) if is_awaited else save()


async def _on_a_side_loop(work: Awaitable[Any]) -> Any:
    """Blocks, since a plain function has no event loop to wait on."""
    return on_a_side_loop("lookups", work)


def _refuse_a_coroutine(value: object, message: str) -> None:
    if inspect.iscoroutine(value):
        value.close()
        raise HeedfulError(message)
