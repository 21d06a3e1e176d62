"""A server at an address, over streamable HTTP."""

import asyncio
import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import aiohttp
from yarl import URL

from heedful.files.codec import field_at
from heedful.proxy import framing
from heedful.proxy.event_stream import LONGEST_PAUSE, EventStream
from heedful.proxy.framing import RpcMessage
from heedful.proxy.tokens import TokenCommand
from heedful.proxy.upstream import Route, Send, UpstreamError

SESSION = "Mcp-Session-Id"
_REVISION = "MCP-Protocol-Version"
_ACCEPTED = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_INITIALIZED = "notifications/initialized"
_MOST_REDIRECTS, _MOST_FAILED_RESUMPTIONS = 5, 3
_UNREACHED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
_OAUTH = (
    "the server wants an OAuth sign-in, which a client cannot make through a proxy. Give the proxy "
    "--token-command with a command that prints an access token, or have the client send one"
)


class Remote:
    def __init__(
        self, url: str, headers: Mapping[str, str], tokens: TokenCommand | None, broadcast: Send
    ) -> None:
        self._url, self._own_headers, self._broadcast = url, headers, broadcast
        self._tokens = tokens
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=None, connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            connector=aiohttp.TCPConnector(limit=0),
            trust_env=True,
        )
        self._session: dict[str, str] = {}
        self._greeting: RpcMessage | None = None
        self._renewing = asyncio.Lock()
        self._listening: asyncio.Task[None] | None = None
        self._credentials: dict[str, str] = {}

    async def request(self, message: RpcMessage, route: Route) -> RpcMessage:
        if (answer := await self._send(message, route)) is None:
            raise UpstreamError("the server gave no answer")
        if answer.id == message.id:
            return answer
        return framing.message(answer.fields | {"id": message.id})

    async def notify(self, message: RpcMessage, route: Route) -> None:
        await self._send(message, route)

    async def _send(self, message: RpcMessage, route: Route) -> RpcMessage | None:
        session = self._session
        try:
            return await self._post(message, route)
        except UpstreamError as error:
            if error.status != 404 or SESSION not in session or message.method == "initialize":
                raise
        await self._renew(session, route)
        return await self._post(message, route) if message.is_a_request else None

    async def _renew(self, ended: dict[str, str], route: Route) -> None:
        """The server has ended the session. A client on stdio has no way to learn of that."""
        async with self._renewing:
            if self._session is ended and self._greeting is not None:
                try:
                    await self._post(self._greeting, replace(route))
                    await self._post(framing.message({"method": _INITIALIZED}), replace(route))
                except UpstreamError as error:
                    error.never_ran = True
                    raise

    async def _post(self, message: RpcMessage, route: Route) -> RpcMessage | None:
        headers, stream = self._headers(message, route), EventStream()
        try:
            response = await self._open("POST", headers, message.raw)
        except aiohttp.ClientError as error:
            cause = f"the server cannot be reached ({type(error).__name__})"
            raise UpstreamError(cause, never_ran=isinstance(error, _UNREACHED)) from None
        async with response:
            route.status = response.status
            is_ended = response.status == 404 and SESSION in headers
            is_readable = response.status not in (401, 403) and not is_ended
            answer = await _answer_in(response, stream, route) if is_readable else None
            if answer is None and response.status >= 300:
                raise _refusal(
                    response, has_credentials="Authorization" in headers or bool(self._tokens)
                )
        if answer is None and message.is_a_request:
            answer = await self._resume(headers | _session_of(response), stream, route)
        self._follow_the_handshake(message, response, answer)
        return answer

    def _follow_the_handshake(
        self, sent: RpcMessage, response: aiohttp.ClientResponse, answer: RpcMessage | None
    ) -> None:
        if sent.method == "initialize" and answer and "result" in answer.fields:
            revision = field_at(answer.fields, "result", "protocolVersion")
            named = {_REVISION: revision} if isinstance(revision, str) else {}
            self._greeting, self._session = sent, _session_of(response) | named
        elif sent.method == _INITIALIZED:
            if self._listening:
                self._listening.cancel()
            self._listening = asyncio.create_task(self._listen())

    async def _resume(
        self, headers: dict[str, str], stream: EventStream, route: Route
    ) -> RpcMessage | None:
        """The call is under way, so nothing that goes wrong here shows that it did not run."""
        failures = 0
        while (last_id := stream.last_id) and failures < _MOST_FAILED_RESUMPTIONS:
            await asyncio.sleep(stream.pause)
            with suppress(aiohttp.ClientError, UpstreamError):
                async with await self._open("GET", _for_a_stream(headers, stream)) as response:
                    if response.ok and (answer := await _answer_in(response, stream, route)):
                        return answer
                    if response.ok and stream.pause:  # a server may end its streams, to be polled
                        continue
            failures = failures + 1 if stream.last_id == last_id else 0
        return None

    async def _open(
        self, method: str, headers: dict[str, str], body: bytes | None = None
    ) -> aiohttp.ClientResponse:
        """Follows a redirect that keeps the request and the origin, and renews a refused token."""
        url, token = URL(self._url), await self._tokens.token() if self._tokens else None
        is_renewed = False
        for _ in range(_MOST_REDIRECTS + 1):
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            response = await self._http.request(
                method, url, data=body, headers=headers | bearer, allow_redirects=False
            )
            if (further := _redirect_in(response)) is not None:
                url = further
            elif response.status == 401 and self._tokens and not is_renewed:
                token, is_renewed = await self._tokens.token(other_than=token), True
            else:
                break
            response.release()
        return response

    def _headers(self, message: RpcMessage, route: Route) -> dict[str, str]:
        """Those that name the method and tool come from the body, which is what the gates saw."""
        theirs = {n.title(): v for n, v in route.headers.items() if n.lower() == "authorization"}
        self._credentials = theirs | {name.title(): v for name, v in self._own_headers.items()}
        headers = _ACCEPTED | self._credentials
        if message.method != "initialize":
            headers |= self._session
        if isinstance(message.revision, str):
            headers |= {
                n: v for n, v in route.headers.items() if n.lower().startswith("mcp-param-")
            }
            name = next(filter(None, map(message.params.get, ("name", "uri", "taskId"))), None)
            headers |= {_REVISION: message.revision, "Mcp-Method": str(message.method)}
            if isinstance(name, str):
                headers["Mcp-Name"] = _header_value(name)
        return headers

    async def _listen(self) -> None:
        """For what the server says outside any request, for as long as the session lasts."""
        stream, failures = EventStream(), 0
        while True:
            failures += 1
            headers = _for_a_stream(self._credentials | self._session, stream)
            with suppress(aiohttp.ClientError, ValueError, UpstreamError):
                async with await self._open("GET", headers) as response:
                    if response.status < 500 and response.content_type != "text/event-stream":
                        return  # it offers no such stream
                    if response.ok:
                        failures = 0
                        async for heard in stream.messages(response):
                            await self._broadcast(heard)
            await asyncio.sleep(min(max(stream.pause, 0.05) * 2 ** min(failures, 9), LONGEST_PAUSE))

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        if SESSION in self._session:
            with suppress(aiohttp.ClientError, TimeoutError, UpstreamError):
                ending = self._open("DELETE", self._credentials | self._session)
                (await asyncio.wait_for(ending, 1)).release()
        await self._http.close()


async def _answer_in(
    response: aiohttp.ClientResponse, stream: EventStream, route: Route
) -> RpcMessage | None:
    """What comes before it goes to the client."""
    try:
        async for heard in stream.messages(response):
            if heard.method is None:
                return heard
            await route.send(heard)
    except (aiohttp.ClientError, ValueError) as error:
        if response.ok and (isinstance(error, ValueError) or stream.last_id is None):
            cause = f"the server's answer cannot be read ({type(error).__name__})"
            raise UpstreamError(cause) from None
    return None


def _refusal(response: aiohttp.ClientResponse, *, has_credentials: bool) -> UpstreamError:
    status, challenge = response.status, response.headers.get("WWW-Authenticate", "")
    text = f"the server answered {status}"
    if status == 401 and not has_credentials:
        # The client would begin a sign-in, and stop at metadata that names another address.
        if "resource_metadata" in challenge:
            return UpstreamError(_OAUTH, never_ran=True)
        text += ", and wants credentials: give the proxy --header or --token-command"
    elif status < 400:
        text += ", a redirect that is not followed: give the proxy its target as --url"
    headers = {"WWW-Authenticate": challenge} if challenge else {}
    never_ran = status in (301, 307, 308) or (400 <= status < 500 and status not in (408, 499))
    return UpstreamError(text, status, headers, never_ran=never_ran)


def _redirect_in(response: aiohttp.ClientResponse) -> URL | None:
    if response.status in (307, 308) and "Location" in response.headers:
        with suppress(ValueError):
            target = response.url.join(URL(response.headers["Location"]))
            return target if target.origin() == response.url.origin() else None
    return None


def _session_of(response: aiohttp.ClientResponse) -> dict[str, str]:
    return {SESSION: response.headers[SESSION]} if SESSION in response.headers else {}


def _for_a_stream(headers: dict[str, str], stream: EventStream) -> dict[str, str]:
    resumed = {"Last-Event-ID": stream.last_id} if stream.last_id else {}
    return headers | {"Accept": "text/event-stream"} | resumed


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
