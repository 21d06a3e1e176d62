"""Between blocking code and event loops. Threads are daemons, so that a stuck one ends with us."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

_side_loops: dict[str, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()
P = ParamSpec("P")
Made = TypeVar("Made")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
if hasattr(os, "register_at_fork"):  # a child has the loops, but not their threads
    os.register_at_fork(after_in_child=_side_loops.clear)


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


async def cancel_all(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Returns once they have all ended."""
    listed = list(tasks)
    for task in listed:
        task.cancel()
    await asyncio.gather(*listed, return_exceptions=True)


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


def blocking_form(
    name: str, make: Callable[P, Made], act: Callable[[Made], Coroutine[Any, Any, T]]
) -> Callable[P, T]:
    def form(*args: P.args, **kwargs: P.kwargs) -> T:
        return wait_for(act(make(*args, **kwargs)))

    return _described(form, name, make)


def awaitable_form(
    name: str, make: Callable[P, Made], act: Callable[[Made], Coroutine[Any, Any, T]]
) -> Callable[P, Coroutine[Any, Any, T]]:
    async def form(*args: P.args, **kwargs: P.kwargs) -> T:
        return await act(make(*args, **kwargs))

    return _described(form, name, make)


def _described(form: F, name: str, make: Callable[..., Any]) -> F:
    form.__name__ = form.__qualname__ = name
    form.__doc__ = make.__doc__
    signature = inspect.signature(make).replace(return_annotation=inspect.Signature.empty)
    vars(form)["__signature__"] = signature
    return form


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Also inside a running event loop, such as a notebook's: the work then gets its own thread."""
    if not is_in_a_loop():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    ended: Future[None] = Future()

    def serve() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            ended.set_result(None)

    threading.Thread(target=serve, daemon=True).start()
    try:
        ended.result()
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(task.cancel)
        ended.result()
        raise
    return task.result()


def is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
