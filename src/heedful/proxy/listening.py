"""What the proxy and the server share over HTTP: who gets in, and the routes for monitoring."""

import hmac
import ipaddress
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from aiohttp import web

from heedful.errors import HeedfulError, needs_extra
from heedful.live.waiting import unblocked
from heedful.recordings.stores import Store, StoreError


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_the_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    token: str | None
    variable: str
    """The one that gives the token."""
    origins: Collection[str] = ()

    def __post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise HeedfulError(
                f"To listen on {self.host}, set {self.variable} to a secret that clients must send."
            )

    def check_origin(self, request: web.Request, *, takes_any_on_loopback: bool = False) -> None:
        try:
            origin = urlsplit(request.headers["Origin"]) if "Origin" in request.headers else None
            is_near = origin is None or origin.geturl() in self.origins
            if origin and not is_near:
                is_own = origin.netloc == request.host
                is_near = is_loopback(origin.hostname) if takes_any_on_loopback else is_own
            # Without a token, a name that a stranger has pointed at loopback must not get in.
            is_near &= bool(self.token or is_loopback(urlsplit(f"//{request.host}").hostname))
        except ValueError:
            is_near = False
        if not is_near:
            raise web.HTTPForbidden(text="This origin or host is not allowed.")

    def check_token(self, request: web.Request) -> None:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.token and not is_the_secret(given, self.token):
            text = f"The token ({self.variable}) is missing or wrong."
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})


@asynccontextmanager
async def listening(
    application: web.Application, access: Access, store: Store, path: str = ""
) -> AsyncIterator[str]:
    """Serves it with `/healthz` and `/metrics`, and gives its address."""

    async def health(request: web.Request) -> web.Response:
        try:
            await unblocked(store, store.setting, "health")
        except StoreError:
            raise web.HTTPServiceUnavailable(text="The recordings cannot be reached.") from None
        return web.Response(text="ok")

    async def metrics(request: web.Request) -> web.Response:
        access.check_origin(request)
        if not is_loopback(access.host):
            access.check_token(request)
        if (library := sys.modules.get("prometheus_client")) is None:
            raise web.HTTPNotFound(text=needs_extra("This route", "monitoring"))
        kind = {"Content-Type": library.CONTENT_TYPE_LATEST}
        return web.Response(body=library.generate_latest(), headers=kind)

    application.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(
        application, access_log=None, handler_cancellation=True, shutdown_timeout=0.2
    )
    await runner.setup()
    host, port = access.host, access.port
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1_024).start()
        except OSError as error:
            raise HeedfulError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
        address = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        print(f"Listening on {address}{path}", file=sys.stderr, flush=True)
        yield address
    finally:
        await runner.cleanup()
