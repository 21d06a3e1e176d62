"""A server at an address, over streamable HTTP."""

import asyncio
import base64
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress

import aiohttp

from heedful.files.codec import field_at, parse
from heedful.proxy import framing
from heedful.proxy.framing import MOST_BYTES, Message, on_one_line
from heedful.proxy.upstream import Route, Send, UpstreamError

SESSION = "Mcp-Session-Id"
_REVISION = "MCP-Protocol-Version"
_ACCEPTED = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


class Remote:
    def __init__(self, url: str, headers: Mapping[str, str], broadcast: Send) -> None:
        self._url, self._own_headers, self._broadcast = url, headers, broadcast
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=None, connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            connector=aiohttp.TCPConnector(limit=0),
            trust_env=True,
        )
        self._session: dict[str, str] = {}
        self._listening: asyncio.Task[None] | None = None
        self._last_headers: dict[str, str] = {}

    async def request(self, message: Message, route: Route) -> Message:
        async with aclosing(self._post(message, route)) as stream:
            async for heard in stream:
                if heard.method is not None:
                    await route.send(heard)
                    continue
                if message.method == "initialize":
                    revision = field_at(heard.fields, "result", "protocolVersion")
                    if isinstance(revision, str):
                        self._session[_REVISION] = revision
                return (
                    heard
                    if heard.id == message.id
                    else framing.message(heard.fields | {"id": message.id})
                )
        raise UpstreamError("the server gave no answer")

    async def notify(self, message: Message, route: Route) -> None:
        async for _ in self._post(message, route):
            pass
        if message.method == "notifications/initialized" and self._listening is None:
            self._listening = asyncio.create_task(self._listen())

    async def _post(self, message: Message, route: Route) -> AsyncGenerator[Message, None]:
        headers = self._headers(message, route)
        try:
            async with self._http.post(
                self._url, data=message.raw, headers=headers, allow_redirects=False
            ) as response:
                if message.method == "initialize" and SESSION in response.headers:
                    self._session[SESSION] = response.headers[SESSION]
                route.status = response.status
                if response.status not in (401, 403):
                    async for each in _messages(response):
                        yield each
                if response.status >= 300:
                    challenge = {
                        n: v for n, v in response.headers.items() if n.lower() == "www-authenticate"
                    }
                    raise UpstreamError(
                        f"the server answered {response.status}", response.status, challenge
                    )
        except (aiohttp.ClientError, ValueError) as error:
            raise UpstreamError(
                f"the server cannot be reached or read ({type(error).__name__})"
            ) from None

    def _headers(self, message: Message, route: Route) -> dict[str, str]:
        """Those that name the method and tool come from the body, which is what the gates saw."""
        theirs = {n.title(): v for n, v in route.headers.items() if n.lower() == "authorization"}
        self._last_headers = theirs | dict(self._own_headers) | self._session
        headers = _ACCEPTED | self._last_headers
        if isinstance(message.revision, str):
            headers |= {
                n: v for n, v in route.headers.items() if n.lower().startswith("mcp-param-")
            }
            name = message.params.get("name") or message.params.get("uri")
            headers |= {_REVISION: message.revision, "Mcp-Method": str(message.method)}
            if isinstance(name, str):
                headers["Mcp-Name"] = _header_value(name)
        return headers

    async def _listen(self) -> None:
        with suppress(aiohttp.ClientError, ValueError):
            headers = self._last_headers | {"Accept": "text/event-stream"}
            async with self._http.get(
                self._url, headers=headers, allow_redirects=False
            ) as response:
                async for heard in _messages(response):
                    if response.ok:
                        await self._broadcast(heard)

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        if SESSION in self._session:
            with suppress(aiohttp.ClientError, TimeoutError):
                ending = self._http.delete(
                    self._url, headers=self._last_headers, allow_redirects=False
                )
                (await asyncio.wait_for(ending, 1)).release()
        await self._http.close()


def _header_value(text: str) -> str:
    is_plain = (
        text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?")
    )
    return (
        text
        if is_plain
        else f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
    )


async def _messages(response: aiohttp.ClientResponse) -> AsyncIterator[Message]:
    is_a_stream, buffer = response.content_type == "text/event-stream", bytearray()
    async for chunk in response.content.iter_any():
        buffer += chunk.replace(b"\r", b"")
        if len(buffer) > MOST_BYTES:
            raise ValueError("a message is too long")
        while is_a_stream and (end := buffer.find(b"\n\n")) >= 0:
            lines = bytes(buffer[:end]).split(b"\n")
            del buffer[: end + 2]
            if data := b"".join(line[5:] for line in lines if line.startswith(b"data:")).strip():
                yield _message(data)
    if buffer.strip() and not is_a_stream and (response.ok or b'"jsonrpc"' in buffer):
        yield _message(bytes(buffer))


def _message(raw: bytes) -> Message:
    if not isinstance(fields := parse(raw), dict) or not fields.keys() & {
        "method",
        "result",
        "error",
    }:
        raise ValueError("it is no message")
    return Message(fields, on_one_line(raw))
