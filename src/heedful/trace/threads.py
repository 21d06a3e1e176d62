"""Running a user's code beside ours. Threads are daemons, so that a stuck one ends with us."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

_side_loops: dict[str, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


def in_thread(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    result: Future[Any] = Future()

    def work() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function(*arguments))
            except StopIteration:
                result.set_exception(RuntimeError("StopIteration"))  # a future cannot carry it
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return result


def on_a_side_loop(name: str, work: Awaitable[Any]) -> Any:
    """Blocks until it is done. Each loop lasts, since clients keep connections on it."""
    with _starting:
        if name not in _side_loops:
            _side_loops[name] = asyncio.new_event_loop()
            in_thread(_side_loops[name].run_forever)

    async def caught() -> tuple[Any, BaseException | None]:
        try:
            return await work, None
        except BaseException as error:  # or a `SystemExit` would stop the loop for everyone
            return None, error

    result, error = asyncio.run_coroutine_threadsafe(caught(), _side_loops[name]).result()
    if error is not None:
        raise error
    return result
