"""Serves one client, on our standard input and output."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from heedful.concurrency.threads import cancel_all, in_thread
from heedful.proxy.child import Child
from heedful.proxy.framing import (
    INTERNAL_ERROR,
    MOST_BYTES,
    RefusedError,
    RpcMessage,
    error,
    from_client,
)
from heedful.proxy.relay import Caller
from heedful.proxy.settings import ProxySettings
from heedful.proxy.upstream import Route

_LAST_ANSWERS = 1.0
"""Seconds for what is under way when the client's input ends."""


async def serve_stdio(settings: ProxySettings, stop: asyncio.Event) -> bool:
    """Whether the server outlived the client."""
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # so that a gate's print spoils no message

    def write(raw: bytes) -> None:
        with suppress(OSError):
            output.write(raw + b"\n")
            output.flush()

    async def send(message: RpcMessage) -> None:
        write(message.raw)

    relay, loop = await settings.open(send), asyncio.get_running_loop()
    caller = Caller(settings.conversation or settings.enforcement.unnamed(), settings.context)
    tasks: set[asyncio.Task[None]] = set()
    is_closing = False

    async def serve(line: bytes) -> None:
        try:
            heard = from_client(line)
        except RefusedError as refusal:
            write(refusal.answer.raw)
            return
        try:
            if answer := await relay.serve(heard, Route(send), caller):
                write(answer)
        except asyncio.CancelledError:
            if is_closing and isinstance(heard, RpcMessage) and heard.is_a_request:
                text = "Heedful: the proxy ended before the server answered."
                write(error(heard.id, INTERNAL_ERROR, text).raw)
            raise

    def begin(line: bytes) -> None:
        task = loop.create_task(serve(line))
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    reading = asyncio.wrap_future(
        in_thread(_read_lines, lambda line: loop.call_soon_threadsafe(begin, line))
    )
    ended = [relay.upstream.ended] if isinstance(relay.upstream, Child) else []
    try:
        await asyncio.wait(
            [reading, loop.create_task(stop.wait()), *ended], return_when=asyncio.FIRST_COMPLETED
        )
        if tasks and not stop.is_set():
            await asyncio.wait(tasks, timeout=_LAST_ANSWERS)
        return not any(each.done() for each in ended)
    finally:
        is_closing = True
        await cancel_all(tasks)
        await relay.upstream.close()
        if settings.conversation is None:
            settings.enforcement.end(str(caller.conversation))


def _read_lines(take: Callable[[bytes], object]) -> None:
    """In a thread, which works for any kind of input on any system."""
    with os.fdopen(os.dup(0), "rb") as stream:
        while line := stream.readline(MOST_BYTES):
            is_too_long = False
            while len(line) == MOST_BYTES and not line.endswith(b"\n"):
                is_too_long, line = True, stream.readline(MOST_BYTES)
            if is_too_long or line.strip():
                take(b"too long" if is_too_long else line)
