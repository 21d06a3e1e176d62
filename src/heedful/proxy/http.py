"""Serves any number of clients over streamable HTTP."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from heedful.errors import HeedfulError
from heedful.files.codec import parse_if_json
from heedful.proxy.child import Child
from heedful.proxy.framing import META, MOST_BYTES, RefusedError, RpcMessage, from_client, message
from heedful.proxy.listening import Access, is_the_secret, listening
from heedful.proxy.relay import Caller, Relay
from heedful.proxy.remote import SESSION
from heedful.proxy.settings import ProxySettings
from heedful.proxy.upstream import Route

_MOST_SESSIONS, _IDLE_SECONDS, _MOST_UNSENT = 100, 1_800, 1_000


@dataclass(eq=False)
class _Client:
    """A session of the older generation. Each has a server of its own."""

    relay: Relay
    conversation: str
    unsent: asyncio.Queue[RpcMessage]
    last_seen: float = field(default_factory=time.monotonic)


class _Reply:
    """Plain JSON, unless something must be sent ahead of the answer."""

    def __init__(self, request: web.Request, headers: dict[str, str]) -> None:
        self._request, self._headers = request, headers
        self._stream: web.StreamResponse | None = None

    async def open(self) -> web.StreamResponse:
        if self._stream is None:
            self._stream = web.StreamResponse(
                headers=self._headers | {"Content-Type": "text/event-stream"}
            )
            await self._stream.prepare(self._request)
        return self._stream

    async def write(self, raw: bytes) -> None:
        with suppress(ConnectionError):
            await (await self.open()).write(b"event: message\ndata: " + raw + b"\n\n")

    async def finish(self, answer: bytes | None, route: Route) -> web.StreamResponse:
        if self._stream is not None:
            if answer:
                await self.write(answer)
            return self._stream
        if answer is None:
            return web.Response(status=202)
        status = route.refusal.status if route.refusal else route.status
        headers = self._headers | (route.refusal.headers if route.refusal else {})
        status = status if status and status >= 400 else 200
        return web.Response(
            body=answer, status=status, headers=headers, content_type="application/json"
        )


class _Front:
    def __init__(self, settings: ProxySettings, access: Access) -> None:
        self._settings, self._access = settings, access
        self._clients: dict[str, _Client] = {}
        self._stateless: Relay | None = None
        self._opening = asyncio.Lock()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        headers = self._admitted(request)
        client = self._clients.get(request.headers.get(SESSION, ""))
        if client is None and SESSION in request.headers:
            raise web.HTTPNotFound(text="There is no such session.")
        if client is not None:
            client.last_seen = time.monotonic()
        if request.method == "POST":
            return await self._post(request, client, headers)
        if client is None or request.method not in ("GET", "DELETE"):
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        if request.method == "DELETE":
            await self._end(request.headers[SESSION])
            return web.Response()
        reply = _Reply(request, {})
        await reply.open()
        while True:
            await reply.write((await client.unsent.get()).raw)

    def _admitted(self, request: web.Request) -> dict[str, str]:
        """The headers to pass on, which never hold our own token."""
        access, headers = self._access, dict(request.headers)
        access.check_origin(request, takes_any_on_loopback=True)
        if not access.token or is_the_secret(
            request.headers.get("X-Heedful-Token", ""), access.token
        ):
            return headers
        access.check_token(request)
        return {name: value for name, value in headers.items() if name.lower() != "authorization"}

    async def _post(
        self, request: web.Request, client: _Client | None, headers: dict[str, str]
    ) -> web.StreamResponse:
        try:
            heard = from_client(await request.read())
            context = parse_if_json(request.headers.get("X-Heedful-Context", "{}"))
            if not isinstance(context, dict):
                raise RefusedError("X-Heedful-Context must be a JSON object")
            extra: dict[str, str] = {}
            if client is None and isinstance(heard, RpcMessage) and heard.method == "initialize":
                extra[SESSION] = secrets.token_hex(16)
                client = self._clients[extra[SESSION]] = await self._begin()
            relay = client.relay if client else await self._shared(heard)
        except RefusedError as refusal:
            return web.Response(
                body=refusal.answer.raw, status=400, content_type="application/json"
            )
        except HeedfulError as failure:
            raise web.HTTPBadGateway(text=str(failure)) from None
        named = request.headers.get("X-Heedful-Conversation") or self._settings.conversation
        caller = Caller(
            named or (client.conversation if client else None), context | self._settings.context
        )
        reply = _Reply(request, extra)
        route = Route(lambda each: reply.write(each.raw), headers)
        if client is None and isinstance(heard, RpcMessage):
            return await reply.finish(await _under_own_ids(relay, heard, route, caller), route)
        # In a session, a dropped connection is no cancellation.
        serving = asyncio.create_task(relay.serve(heard, route, caller))
        await asyncio.wait([serving])
        if serving.cancelled():
            return await reply.open()
        return await reply.finish(serving.result(), route)

    async def _begin(self) -> _Client:
        for id, client in list(self._clients.items()):
            if time.monotonic() - client.last_seen > _IDLE_SECONDS:
                await self._end(id)
        if len(self._clients) >= _MOST_SESSIONS:
            raise web.HTTPServiceUnavailable(text="There are too many sessions.")
        unsent = asyncio.Queue[RpcMessage](_MOST_UNSENT)

        async def keep(heard: RpcMessage) -> None:
            with suppress(asyncio.QueueFull):
                unsent.put_nowait(heard)

        return _Client(
            await self._settings.open(keep), self._settings.enforcement.unnamed(), unsent
        )

    async def _shared(self, heard: RpcMessage | list[RpcMessage]) -> Relay:
        if not isinstance(heard, RpcMessage) or (heard.is_a_request and heard.revision is None):
            raise RefusedError("the request has no session, so initialize first")

        async def drop(unowned: RpcMessage) -> None:
            """It may be about any client's request."""

        async with self._opening:
            old = self._stateless.upstream if self._stateless else None
            if isinstance(old, Child) and old.ended.done():
                await old.close()
                self._stateless = None
            self._stateless = self._stateless or await self._settings.open(drop)
            return self._stateless

    async def _end(self, id: str) -> None:
        if client := self._clients.pop(id, None):
            await client.relay.upstream.close()
            self._settings.enforcement.end(client.conversation)

    async def close(self) -> None:
        shared = [self._stateless.upstream.close()] if self._stateless else []
        await asyncio.gather(*map(self._end, list(self._clients)), *shared)


async def _under_own_ids(
    relay: Relay, heard: RpcMessage, route: Route, caller: Caller
) -> bytes | None:
    """Stateless clients share one server, and may all have chosen the same id or progress token."""
    if not heard.is_a_request:
        return None
    own, token, send = secrets.token_hex(16), heard.meta("progressToken"), route.send

    async def back(told: RpcMessage) -> None:
        params = dict(told.params)
        if params.get("progressToken") == own:
            params["progressToken"] = token
        if told.meta(f"{META}subscriptionId") == own:
            params["_meta"] = params["_meta"] | {f"{META}subscriptionId": heard.id}
        await send(told if params == told.params else message(told.fields | {"params": params}))

    meta = heard.params["_meta"] | ({} if token is None else {"progressToken": own})
    asked = message(heard.fields | {"id": own, "params": heard.params | {"_meta": meta}})
    route.send = back
    try:
        answer = await relay.handle(asked, route, caller)
    except asyncio.CancelledError:
        if isinstance(relay.upstream, Child):  # which cannot see that the client has hung up
            notice = {"method": "notifications/cancelled", "params": {"requestId": own}}
            await relay.handle(message(notice), route, caller)
        raise
    return message(answer.fields | {"id": heard.id}).raw if answer else None


async def serve_http(settings: ProxySettings, stop: asyncio.Event, access: Access) -> None:
    front, application = _Front(settings, access), web.Application(client_max_size=MOST_BYTES)
    application.router.add_route("*", "/mcp", front.handle)
    try:
        async with listening(application, access, settings.enforcement.conversations.store, "/mcp"):
            await stop.wait()
    finally:
        await front.close()
