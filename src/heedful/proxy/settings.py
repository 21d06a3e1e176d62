"""What a proxy stands in front of, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from heedful.live.conversations import Conversations
from heedful.proxy.child import Child
from heedful.proxy.relay import Relay
from heedful.proxy.upstream import Send, Upstream


@dataclass(frozen=True)
class Settings:
    conversations: Conversations
    command: Sequence[str] = ()
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    conversation: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    timeout: float = 60

    async def open(self, broadcast: Send) -> Relay:
        upstream: Upstream
        if self.url is None:
            upstream = await Child.start(self.command, broadcast)
        else:
            from heedful.proxy.remote import Remote  # aiohttp is slow to import

            upstream = Remote(self.url, self.headers, broadcast)
        return Relay(upstream, self.conversations, self.timeout)
