"""A server that we start, on its standard input and output."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from heedful.errors import HeedfulError
from heedful.files.codec import parse
from heedful.proxy.enforcement import tell
from heedful.proxy.framing import META, MOST_BYTES, RpcMessage, on_one_line
from heedful.proxy.upstream import Route, Send, UpstreamError
from heedful.redaction.detector import redacted

TOKEN_VARIABLE = "HEEDFUL_PROXY_TOKEN"
_GRACE = 0.5
_PATIENCE_AFTER_RUBBISH = 5


class Child:
    def __init__(self, process: asyncio.subprocess.Process, broadcast: Send) -> None:
        self._process, self._broadcast = process, broadcast
        self._pending: dict[Any, tuple[RpcMessage, Route, asyncio.Future[RpcMessage]]] = {}
        self.ended = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, command: Sequence[str], broadcast: Send) -> Self:
        """`broadcast` takes what belongs to no request."""
        environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=MOST_BYTES,
                env=environment,
                start_new_session=True,  # so that what it starts can be ended with it
            )
        except OSError as error:
            raise HeedfulError(
                f"The server {command[0]} cannot be started: {error.strerror}."
            ) from None
        return cls(process, broadcast)

    async def request(self, message: RpcMessage, route: Route) -> RpcMessage:
        answer = asyncio.get_running_loop().create_future()
        self._pending[message.id] = (message, route, answer)
        try:
            await self.notify(message, route)
            found: RpcMessage = await answer
            return found
        finally:
            del self._pending[message.id]

    async def notify(self, message: RpcMessage, route: Route) -> None:
        assert self._process.stdin is not None
        if self.ended.done():
            raise UpstreamError("the server has exited", never_ran=True)
        try:
            self._process.stdin.write(message.raw + b"\n")
            await self._process.stdin.drain()
        except OSError:
            raise UpstreamError("the server has exited") from None

    async def _listen(self) -> None:
        assert self._process.stdout is not None
        watch = asyncio.create_task(self._sweep_up())
        try:
            with suppress(ValueError):  # a line beyond the limit
                while line := await self._process.stdout.readline():
                    await self._hear(line)
        finally:
            watch.cancel()
            for *_, answer in self._pending.values():
                if not answer.done():
                    answer.set_exception(UpstreamError("the server has exited"))

    async def _sweep_up(self) -> None:
        """What a dead server started may hold its output open."""
        while self._process.returncode is None:
            await asyncio.sleep(_GRACE)
        self._signal(is_final=True)

    async def _hear(self, line: bytes) -> None:
        try:
            heard = RpcMessage(parse(line), on_one_line(line))
            is_an_answer = heard.method is None and heard.id in self._pending
            is_sound = heard.method is not None or bool(heard.fields.keys() & {"result", "error"})
        except (ValueError, RecursionError, AttributeError, TypeError):
            is_sound = is_an_answer = False
        if not is_sound:
            self._complain(line)
        elif is_an_answer and not (answer := self._pending[heard.id][2]).done():
            answer.set_result(heard)
        elif heard.method is not None:
            await self._way_back(heard)(heard)

    def _complain(self, line: bytes) -> None:
        if line.strip():
            printed = redacted(repr(line[:2_000]))[:200]
            tell(f"the server printed {printed}, which is no message.")
            for _, route, _ in self._pending.values():
                route.allow(_PATIENCE_AFTER_RUBBISH, at_most=True)

    def _way_back(self, heard: RpcMessage) -> Send:
        token, subscription = heard.params.get("progressToken"), heard.meta(f"{META}subscriptionId")
        for id, (asked, route, _) in self._pending.items():
            if id == subscription or (token is not None and token == asked.meta("progressToken")):
                return route.send
        # In a session, a server's own request most likely serves the latest of the client's.
        latest = [route for asked, route, _ in self._pending.values() if asked.revision is None]
        return latest[-1].send if latest and heard.is_a_request else self._broadcast

    async def close(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        for is_final in (False, True):
            await asyncio.wait([self.ended], timeout=_GRACE)
            self._signal(is_final=is_final)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE)
        self.ended.cancel()

    def _signal(self, *, is_final: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if os.name == "posix":
                os.killpg(self._process.pid, signal.SIGKILL if is_final else signal.SIGTERM)
            else:
                self._process.kill()
