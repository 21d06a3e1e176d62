"""Work on a remote store, kept off the event loop. It is done in the order in which it is given."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from heedful.concurrency.threads import is_in_a_loop
from heedful.recordings.stores import Store

T = TypeVar("T")
_WORKERS: WeakKeyDictionary[Store, ThreadPoolExecutor] = WeakKeyDictionary()
"""One thread for each store, which has one connection."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_WORKERS.clear)


def would_block(store: Store) -> bool:
    return store.is_remote and is_in_a_loop()


def _worker(store: Store) -> ThreadPoolExecutor:
    return _WORKERS.get(store) or _WORKERS.setdefault(store, ThreadPoolExecutor(1, "heedful-store"))


def soon(store: Store, work: Callable[..., object], *arguments: Any) -> None:
    """For work that does not fail. It is finished before the process exits."""
    if would_block(store):
        _worker(store).submit(work, *arguments)
    else:
        work(*arguments)


async def unblocked(store: Store, work: Callable[..., T], *arguments: Any) -> T:
    """A cancellation waits for the work to end, so that the caller can undo it."""
    if not would_block(store):
        return work(*arguments)
    future, cancellation = asyncio.wrap_future(_worker(store).submit(work, *arguments)), None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation is not None:
        raise cancellation from future.exception()
    return future.result()
