"""The routes that an agent's application calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode, parse
from heedful.live.signals import TRACE_HEADERS
from heedful.live.waiting import unblocked
from heedful.proxy.enforcement import Enforcement, tell
from heedful.proxy.listening import Access
from heedful.recordings.stores import DamagedError, StoreError
from heedful.server.calls import Exchange, NoSuchCallError
from heedful.server.messages import ROUTES, Accepted, Before, BeforeAnswer, Problem, Tools, openapi
from heedful.trace.calls import argument_problem


class Api:
    def __init__(
        self, enforcement: Enforcement, access: Access, on_hold: Callable[[], None]
    ) -> None:
        self._enforcement, self._access, self._on_hold = enforcement, access, on_hold

    def routes(self) -> list[web.RouteDef]:
        async def document(request: web.Request) -> web.Response:
            return _json(openapi())

        posts = [web.post(f"/v1/{name}", partial(self._handle, name)) for name in ROUTES]
        return [*posts, web.get("/openapi.json", document)]

    async def _handle(self, name: str, request: web.Request) -> web.Response:
        try:
            self._access.check_origin(request)
            self._access.check_token(request)
            asked = _read(await request.read(), ROUTES[name].takes)
        except web.HTTPException as refusal:
            challenge = {n: v for n, v in refusal.headers.items() if n == "WWW-Authenticate"}
            return _json(Problem(refusal.text or ""), refusal.status, challenge)
        await self._enforcement.refresh()
        conversations = self._enforcement.conversations
        exchange = Exchange(conversations, asked.conversation, asked.context)
        try:
            if not isinstance(asked, Before):
                await unblocked(conversations.store, getattr(exchange, name), asked)
                return _json(Accepted())
            trace = {n: request.headers[n] for n in TRACE_HEADERS if n in request.headers}
            answer = await exchange.before(asked, trace)
        except (StoreError, DamagedError) as fault:
            tell(f"{name} failed in {asked.conversation!r}. {fault}")
            if isinstance(asked, Before) and self._enforcement.rules.observes:
                return _json(BeforeAnswer("allow", "It runs unchecked.", arguments=asked.arguments))
            if isinstance(fault, DamagedError):
                return _json(Problem("The conversation's recording is damaged."), 409)
            return _json(Problem("The recordings cannot be reached."), 503, {"Retry-After": "1"})
        except HeedfulError as fault:
            return _json(Problem(str(fault)), 404 if isinstance(fault, NoSuchCallError) else 409)
        if answer.held:
            self._on_hold()
        return _json(answer, 200, {"Idempotent-Replayed": "true"} if exchange.is_a_repeat else {})


def _read(body: bytes, kind: type[Any]) -> Any:
    try:
        asked = convert(parse(body), kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise web.HTTPBadRequest(text=f"The request cannot be read: {error!s:.300}.") from None
    parts = [asked.context, *(each.arguments for each in getattr(asked, "lookups", ()))]
    parts += [each.parameters for each in asked.tools] if isinstance(asked, Tools) else []
    if problem := next(filter(None, map(argument_problem, parts)), None):
        raise web.HTTPBadRequest(text=f"A context, lookup or schema is past a limit: {problem}.")
    return asked


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")
