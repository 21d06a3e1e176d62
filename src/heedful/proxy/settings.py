"""What a proxy stands in front of, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from heedful.proxy.catalog import Catalog
from heedful.proxy.child import Child
from heedful.proxy.enforcement import Enforcement
from heedful.proxy.framing import RpcMessage
from heedful.proxy.relay import Relay
from heedful.proxy.tokens import TokenCommand
from heedful.proxy.upstream import Send, Upstream


@dataclass(frozen=True)
class ProxySettings:
    enforcement: Enforcement
    command: Sequence[str] = ()
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token_command: TokenCommand | None = None
    conversation: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    timeout: float = 60

    async def open(self, send: Send) -> Relay:
        """`send` takes what the server says outside any request."""
        catalog = Catalog(self.enforcement)

        async def broadcast(heard: RpcMessage) -> None:
            catalog.hear(heard)
            await send(heard)

        upstream: Upstream
        if self.url is None:
            upstream = await Child.start(self.command, broadcast)
        else:
            from heedful.proxy.remote import Remote  # aiohttp is slow to import

            upstream = Remote(self.url, self.headers, self.token_command, broadcast)
        return Relay(upstream, self.enforcement, catalog, self.timeout)
