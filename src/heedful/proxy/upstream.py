"""What the proxy needs of the server behind it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from heedful.proxy.framing import RpcMessage

Send = Callable[[RpcMessage], Awaitable[None]]


class UpstreamError(Exception):
    """No answer came. An HTTP server's refusal keeps its `status` and `headers`."""

    def __init__(
        self,
        text: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        never_ran: bool = False,
    ) -> None:
        super().__init__(text)
        self.status, self.headers, self.never_ran = status, dict(headers or {}), never_ran


@dataclass
class Route:
    """The way back to the client, for what the server sends while it works on one message."""

    send: Send
    headers: Mapping[str, str] = field(default_factory=dict)
    """The client's own, where it speaks HTTP."""
    deadline: asyncio.Timeout | None = None
    status: int | None = None
    """Of the answer, where the server speaks HTTP."""
    refusal: UpstreamError | None = None

    def allow(self, seconds: float | None, *, at_most: bool = False) -> None:
        if self.deadline is not None and not self.deadline.expired():
            when = None if seconds is None else asyncio.get_running_loop().time() + seconds
            if not at_most or (when or 0) < (self.deadline.when() or float("inf")):
                self.deadline.reschedule(when)


class Upstream(Protocol):
    async def request(self, message: RpcMessage, route: Route) -> RpcMessage: ...

    async def notify(self, message: RpcMessage, route: Route) -> None:
        """For whatever gets no answer."""

    async def close(self) -> None: ...
