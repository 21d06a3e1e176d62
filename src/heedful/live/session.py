"""One live conversation behind the door: its history, its held calls, and its recording.

A transport calls `before` and, if the call ran, `after`. Each needs a turn. One that keeps its turn
from `before` to `after` lets no other call slip between a check and its write.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.guard.door import Consent, Door, LookUp
from heedful.guard.gate import GateSet
from heedful.guard.history import PastCall
from heedful.guard.partial_state import PartialState
from heedful.live.fair_lock import FairLock
from heedful.live.masking import Mask
from heedful.live.recording import (
    FORMAT,
    UNKNOWN_OUTCOME,
    Ended,
    Held,
    Line,
    Offered,
    Opening,
    Recording,
    RunningCalls,
    Settled,
    path_of,
)
from heedful.trace.calls import Call, Outcome, spelled_out
from heedful.trace.events import Execution, Reply, Say
from heedful.trace.tools import Tool

_POLL = 0.005


@dataclass(frozen=True)
class Decision:
    action: Literal["run", "ask", "refuse"]
    """After `ask`, put `held` to the person, and call `before` again with their answer."""
    execution: Execution
    held: Held | None = None
    """The call, if all that it lacks is a person's approval."""

    @property
    def refusal(self) -> str:
        return self.execution.outcome.output if self.execution.outcome else ""


async def _no_answer(call: Call) -> None:
    return None


class Session:
    def __init__(
        self,
        id: str,
        context: dict[str, Any],
        guard: GateSet,
        folder: Path | None,
        mask: Mask | None = None,
    ) -> None:
        self.id, self.context, self._mask = id, context, mask
        self._tools: dict[str, Tool] = {}
        self.door = Door(guard, self._tools, context, mask.call if mask else None)
        self._recording = Recording(path_of(folder, id)) if folder else None
        self._lock = FairLock()
        self._opening: Opening | None = None
        self._deferred: deque[Callable[[], object]] = deque()
        self._running = RunningCalls[tuple[PastCall, Execution]]()
        self.held: dict[str, Held] = {}
        self._approved: dict[str, Held] = {}

    async def before(
        self,
        call: Call,
        *,
        read_state: Callable[[], PartialState] = PartialState,
        look_up: LookUp = _no_answer,
        can_ask: bool = False,
        asked: Held | None = None,
        answer: bool | None = None,
    ) -> Decision:
        """Rules on a call and records it. `answer` is the person's, about the held call `asked`.

        It waits only if `look_up` does, so a caller with no event loop can use `finish_now`.
        """
        if asked is not None and answer is not None and asked.id in self.held:
            self.settle(asked.id, approved=answer)
        held = None

        def consent(question: Consent) -> bool | None:
            nonlocal held
            if answer is False:
                return False
            if self._find(self._approved, question.call, question.reasons):
                return True
            held = self.hold(question)
            return None

        execution = await self.door.decide(call, read_state, look_up, consent)
        if held is not None and can_ask:
            return Decision("ask", execution, held)
        self.add(execution)
        return Decision("run" if execution.outcome is None else "refuse", execution, held)

    def after(self, call: Call, outcome: Outcome) -> None:
        """Paired with `before` by the call's id. Until then, the call counts as having worked."""
        self._learn(Ended(outcome, call.id))
        if self._recording:
            saved = self._mask.outcome(call, outcome) if self._mask else outcome
            self._recording.append(Ended(saved, call.id))

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._lock.enter()
        with self._entered():
            yield

    def soon(self, action: Callable[[], object] = lambda: None) -> None:
        """Now, or else before the next call. So it never waits for a tool that is running."""
        self._deferred.append(action)
        if self._lock.try_to_enter():
            with self._entered():
                pass

    @contextmanager
    def _entered(self) -> Iterator[None]:
        try:
            while self._recording and not self._recording.try_lock():
                time.sleep(_POLL)
            with self._caught_up():
                yield
        finally:
            self._lock.leave()

    @asynccontextmanager
    async def turn_async(self) -> AsyncIterator[None]:
        await self._lock.enter_async()
        try:
            while self._recording and not self._recording.try_lock():
                await asyncio.sleep(_POLL)
            with self._caught_up():
                yield
        finally:
            self._lock.leave()

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        try:
            if self._recording:
                for line in self._recording.news():
                    self._learn(line)
            opening = Opening(FORMAT, self.id, self.context)
            if self._opening is None:
                self.add(opening)
            if self._opening != self._as_saved(opening):
                raise HeedfulError(f"The conversation {self.id} was begun with another context.")
            self._do_what_was_deferred()
            yield
            self._do_what_was_deferred()
        finally:
            if self._recording:
                self._recording.unlock()

    def _do_what_was_deferred(self) -> None:
        while self._deferred:
            self._deferred.popleft()()

    def add(self, line: Line) -> None:
        saved = self._as_saved(line)
        if self._recording:
            self._recording.append(saved)
        self._learn(saved if isinstance(line, Opening) else line)

    def _as_saved(self, line: Line) -> Line:
        return self._mask(line) if self._mask else line

    def _learn(self, line: Line) -> None:
        match line:
            case Opening():
                self._opening = line
            case Offered(tool):
                self._tools[tool.name] = tool
            case Held():
                self.held[line.id] = line
            case Settled(id, approved) if id in self.held:
                held = self.held.pop(id)
                if approved:
                    self._approved[id] = held
            case Execution():
                self._learn_of_call(line)
            case Ended(outcome) if begun := self._running.end(line):
                self.door.hear_outcome(*begun, outcome)
            case Say() | Reply():
                self.door.hear(line)

    def _learn_of_call(self, execution: Execution) -> None:
        if execution.consented and (id := self._find(self._approved, execution.call)):
            del self._approved[id]
        if execution.outcome is not None:
            self.door.hear(execution)
        elif past := self.door.hear(replace(execution, outcome=UNKNOWN_OUTCOME)):
            self._running.begin(execution.call, (past, execution))

    def offer(self, tool: Tool) -> None:
        if self._tools.get(tool.name) != tool:
            self.add(Offered(tool))

    def _find(self, calls: Mapping[str, Held], call: Call, reasons: object = None) -> str | None:
        wanted = self._identity(call)
        fitting = (h for h in calls.values() if reasons in (None, h.reasons))
        return next((each.id for each in fitting if self._identity(each.call) == wanted), None)

    def _identity(self, call: Call) -> object:
        """As it is saved, since a held call may have been read back."""
        return (call.tool, spelled_out(self.door.history.as_recorded(call).arguments))

    def hold(self, question: Consent) -> Held:
        id = self._find(self.held, question.call, question.reasons)
        if id is None:
            id = secrets.token_hex(4)
            self.add(Held(id, question.call, question.reasons))
        return self.held[id]

    def settle(self, id: str, *, approved: bool) -> None:
        if id not in self.held:
            raise HeedfulError(f"The conversation {self.id} holds no call {id}.")
        self.add(Settled(id, approved))
