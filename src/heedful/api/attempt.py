"""One call of a wrapped function, on its way through the door."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from heedful.errors import HeedfulError
from heedful.guard.door import Consent
from heedful.guard.effects_file import Declaration
from heedful.guard.history import Lookups
from heedful.guard.ledger import Held
from heedful.guard.live import Live
from heedful.guard.readings import WatchedState
from heedful.trace.calls import Call, Outcome
from heedful.trace.data import as_output
from heedful.trace.events import Execution
from heedful.trace.tools import Tool
from heedful.worlds.functions import is_an_error

Approver = Callable[[Held, Mapping[str, Any]], bool | Awaitable[bool | None] | None]
HostState = Mapping[Any, Any] | Callable[[Mapping[str, Any]], Mapping[Any, Any]]
Readers = dict[str, tuple[Tool, Callable[..., Any]]]
"""The wrapped functions that gates may look things up with."""

NOT_ASKED: object = object()
running_tool: ContextVar[list[str]] = ContextVar("heedful_running")
_HELD = " It is held until a person approves it. Tell the user, and repeat the call only then."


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
    def __init__(self, live: Live, host: Host, readers: Readers, tool: Tool, call: Call) -> None:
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
