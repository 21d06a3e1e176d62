"""One live conversation behind the door: its history, its held calls, and its record.

Calls take turns, so none can slip between another's check and its write.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.guard.door import Consent, Door
from heedful.guard.gate import GateSet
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
    Settled,
    path_of,
)
from heedful.trace.calls import Call, Outcome, spelled_out
from heedful.trace.events import Execution, Reply, Say
from heedful.trace.tools import Tool

_POLL = 0.005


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
        self._ledger = Recording(path_of(folder, id)) if folder else None
        self._turnstile, self._is_open = FairLock(), False
        self._deferred: deque[Callable[[], object]] = deque()
        self.held: dict[str, Held] = {}
        self._approved: dict[str, Held] = {}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Every other method needs one."""
        self._turnstile.enter()
        with self._entered():
            yield

    def soon(self, action: Callable[[], object] | None = None) -> None:
        """Now, or else before the next call. So it never waits for a tool that is running."""
        self._deferred.extend(filter(None, [action]))
        if self._turnstile.try_to_enter():
            with self._entered():
                pass

    @contextmanager
    def _entered(self) -> Iterator[None]:
        try:
            while self._ledger and not self._ledger.try_lock():
                time.sleep(_POLL)
            with self._caught_up():
                yield
        finally:
            self._turnstile.leave()

    @asynccontextmanager
    async def turn_async(self) -> AsyncIterator[None]:
        await self._turnstile.enter_async()
        try:
            while self._ledger and not self._ledger.try_lock():
                await asyncio.sleep(_POLL)
            with self._caught_up():
                yield
        finally:
            self._turnstile.leave()

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        try:
            for line in self._ledger.news() if self._ledger else ():
                self._learn(line)
            if not self._is_open:
                self.add(Opening(FORMAT, self.id, self.context))
            if self._opened_with != self._as_saved(Opening(FORMAT, self.id, self.context)):
                raise HeedfulError(f"The conversation {self.id} was begun with another context.")
            self._do_what_was_deferred()
            yield
            self._do_what_was_deferred()
        finally:
            if self._ledger:
                self._ledger.unlock()

    def _do_what_was_deferred(self) -> None:
        while self._deferred:
            self._deferred.popleft()()

    def add(self, line: Line) -> None:
        self._write(line)
        self._learn(self._as_saved(line) if isinstance(line, Opening) else line)

    def _as_saved(self, line: Line) -> Line:
        return self._mask(line) if self._mask else line

    def _write(self, line: Line) -> None:
        if self._ledger:
            self._ledger.append(self._as_saved(line))

    def _learn(self, line: Line) -> None:
        match line:
            case Opening():
                self._is_open, self._opened_with = True, line
            case Offered(tool):
                self._tools[tool.name] = tool
            case Held():
                self.held[line.id] = line
            case Settled(id, approved) if id in self.held:
                held = self.held.pop(id)
                self._approved |= {id: held} if approved else {}
            case Execution() | Say() | Reply():
                if isinstance(line, Execution) and line.consented:
                    self._approved.pop(self._find(self._approved, line.call) or "", None)
                self.door.hear(line)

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

    def is_approved(self, question: Consent) -> bool:
        return self._find(self._approved, question.call, question.reasons) is not None

    def hold(self, question: Consent) -> Held:
        if (id := self._find(self.held, question.call, question.reasons)) is None:
            self.add(Held(id := secrets.token_hex(4), question.call, question.reasons))
        return self.held[id]

    def settle(self, id: str, *, approved: bool) -> Held:
        if (held := self.held.get(id)) is None:
            raise HeedfulError(f"The conversation {self.id} holds no call {id}.")
        self.add(Settled(id, approved))
        return held

    @contextmanager
    def running(self, execution: Execution) -> Iterator[list[Outcome]]:
        """Written down before it runs. The block appends the outcome, if it comes to know one."""
        self._write(execution)
        outcomes = [UNKNOWN_OUTCOME]
        try:
            yield outcomes
        finally:
            self._learn(replace(execution, outcome=outcomes[-1]))
            self._write(Ended(outcomes[-1]))
