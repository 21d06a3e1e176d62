"""Taking turns, by conversation and by key, among threads, tasks, processes and hosts."""

import asyncio
import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from decimal import Decimal
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from heedful.errors import HeedfulError
from heedful.files.codec import field_at
from heedful.guard.canonical import canonical
from heedful.guard.numbers import decimal_of
from heedful.live.fair_lock import FairLock
from heedful.live.waiting import unblocked
from heedful.recordings.stores import Lock, Store
from heedful.trace.calls import Call
from heedful.trace.tools import Tool

T = TypeVar("T")
_POLL = 0.005
# Shared by all guards of a process, or one could wait for another on its own thread.
_IN_PROCESS: WeakValueDictionary[tuple[object, str], FairLock] = WeakValueDictionary()
_FINDING = threading.Lock()


def keys_of(call: Call, tool: Tool) -> list[str]:
    """In the order in which all take them. Only the value counts, whatever the argument's name."""
    if not (tool.effect and tool.effect.lock):
        return []
    arguments = canonical(call, tool).arguments
    values = [_at(arguments, name.split(".")) for name in tool.effect.lock]
    texts = {text.strip().casefold().encode(errors="replace") for text in _texts(values)}
    return sorted(f"key-{hashlib.sha256(text).hexdigest()[:32]}" for text in texts)


def _at(value: Any, path: Sequence[str]) -> Any:
    if path and isinstance(value, list):
        return [_at(item, path) for item in value]
    return _at(field_at(value, path[0]), path[1:]) if path else value


def _texts(value: Any) -> Iterator[str]:
    """A list locks each of its items, and an object each of its keys."""
    if isinstance(value, list | Mapping):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, float | Decimal):
        yield f"{decimal_of(value).normalize():f}"
    else:
        yield str(value)


class Turn:
    """A conversation's lock, and then the keys'."""

    def __init__(
        self,
        store: Store,
        conversation: str,
        keys: Sequence[str] = (),
        patience: float | None = None,
    ) -> None:
        """`patience` is how many seconds an asynchronous caller waits for a key."""
        self._store, self._scope, self.keys = store, store.address, keys
        self._names, self._patience = [conversation, *keys], patience
        self._locks: list[Lock] = []
        self._held, self._is_awaited = ExitStack(), False

    def __enter__(self) -> Self:
        with ExitStack() as held:
            for name in self._names:
                (near := self._near(name)).enter()
                held.callback(near.leave)
                while not self._try_the_store(name, held):
                    time.sleep(_POLL)
            self._held = held.pop_all()
        return self

    async def __aenter__(self) -> Self:
        self._is_awaited = True
        try:
            await self._wait_for(self._names[0], self._held)
            for name in self._names[1:]:
                try:
                    await asyncio.wait_for(self._wait_for(name, self._held), self._patience)
                except TimeoutError:
                    raise HeedfulError("Another call on the same key has yet to end.") from None
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Work on the store. It waits only in a turn that was entered with `async with`."""
        return (
            await unblocked(self._store, work, *arguments) if self._is_awaited else work(*arguments)
        )

    def try_to_enter(self) -> bool:
        """For a turn without keys. If it is true, leave with `__exit__`."""
        with ExitStack() as held:
            if not (near := self._near(self._names[0])).try_to_enter():
                return False
            held.callback(near.leave)
            if not self._try_the_store(self._names[0], held):
                return False
            self._held = held.pop_all()
        return True

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    async def __aexit__(self, *exception: object) -> None:
        await self.run(self._held.close)

    def check(self) -> None:
        """Raises StoreError if a lock has been lost since it was taken."""
        for lock in self._locks:
            lock.check()

    async def _wait_for(self, name: str, held: ExitStack) -> None:
        await (near := self._near(name)).enter_async()
        held.callback(near.leave)
        while not await self.run(self._try_the_store, name, held):
            await asyncio.sleep(_POLL)

    def _near(self, name: str) -> FairLock:
        with _FINDING:
            if (lock := _IN_PROCESS.get((self._scope, name))) is None:
                lock = _IN_PROCESS[self._scope, name] = FairLock()
            return lock

    def _try_the_store(self, name: str, held: ExitStack) -> bool:
        lock = self._store.lock(name, is_a_key=name != self._names[0])
        if is_taken := lock.try_to_acquire():
            held.callback(lock.release)
            self._locks.append(lock)
        return is_taken
