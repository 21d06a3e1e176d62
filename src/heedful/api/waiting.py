"""One set of arguments, offered as a function that blocks and as one to await."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
Made = TypeVar("Made")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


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
    if not _is_in_a_loop():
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


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
