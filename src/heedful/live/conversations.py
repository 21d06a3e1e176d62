"""The conversations that one proxy serves, and where they are kept."""

import asyncio
import os
import secrets
import sys
from collections import OrderedDict
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from heedful.errors import HeedfulError
from heedful.guard.effects import overridden
from heedful.guard.gate import GateSet
from heedful.guard.packs import GuardChoice
from heedful.live.masking import Mask
from heedful.live.recording import path_of
from heedful.live.session import Session
from heedful.trace.phrases import did_you_mean, printable
from heedful.trace.tools import Tool

_MOST_IN_MEMORY = 1_000


def default_folder() -> Path:
    from platformdirs import user_state_path

    return Path(os.environ.get("HEEDFUL_STATE") or user_state_path("heedful")) / "conversations"


class Conversations:
    def __init__(
        self, choice: GuardChoice, record: Path | None, masked: Sequence[str], *, observe: bool
    ) -> None:
        gates = choice.for_audit({}, ()).gates
        self.guard = GateSet(gates, () if observe else (gate.name for gate in gates))
        self.tools = overridden(
            {name: Tool(name) for name in choice.declarations}, choice.declarations
        )
        self.folder, self.is_recording = record or default_folder(), record is not None
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._masked = [*choice.masked, *masked]
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._alive: WeakValueDictionary[str, Session] = WeakValueDictionary()
        # What a lookup saw is shared by all conversations, so their writes must take turns too.
        self._writing = asyncio.Lock() if any(gate.looks_up for gate in gates) else None
        self._unmatched = {name for gate in gates for name in gate.tools | gate.looks_up}
        self._queued: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(patience):
                    await held.enter_async_context(self._writing or nullcontext())
            except TimeoutError:
                raise HeedfulError("the call was not run, as another's has yet to end") from None
            yield

    async def now_or_queued(self, work: Coroutine[Any, Any, None]) -> None:
        """If it must wait for its turn, it does so in the background, ahead of later calls."""
        task = asyncio.create_task(work)
        self._queued.add(task)
        task.add_done_callback(self._queued.discard)
        await asyncio.sleep(0)
        if task.done():
            task.result()

    def warn_of_unlisted(self, listed: set[str]) -> None:
        """Only a warning, since a server may add tools later or hide them from some callers."""
        for name in sorted(self._unmatched - listed):
            text = (
                f"a rule is on {name}, which the server does not list.{did_you_mean(name, listed)}"
            )
            print(f"heedful: {printable(text)}", file=sys.stderr, flush=True)
        self._unmatched &= listed

    @property
    def names(self) -> set[str]:
        """Of the tools that the policy speaks of."""
        return {*self.tools, *(name for gate in self.guard.gates for name in gate.tools)}

    def session(self, id: str, context: dict[str, Any]) -> Session:
        given = context | {"conversation": id}
        if (session := self._alive.get(id)) is None or session.context != given:
            mask = Mask(self._masked, self.folder) if self._masked else None
            session = Session(id, given, self.guard, self.folder, mask)
            self._alive.setdefault(id, session)
        self._recent[id] = self._alive[id]
        self._recent.move_to_end(id)
        if len(self._recent) > _MOST_IN_MEMORY:
            self._recent.popitem(last=False)
        return session

    def unnamed(self) -> str:
        return f"unnamed-{secrets.token_hex(8)}"

    def end(self, id: str) -> None:
        """For one that nobody can come back to. It is kept only if recording was asked for."""
        self._recent.pop(id, None)
        path = path_of(self.folder, id)
        with suppress(OSError):
            path.with_name(f".{path.name}.lock").unlink()
        if not self.is_recording:
            with suppress(OSError):
                path.unlink()
