"""A server's tools with their schemas, which give each call its canonical form."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from heedful.files.codec import field_at
from heedful.live.rules import Rules
from heedful.proxy.enforcement import Enforcement, tell
from heedful.proxy.framing import LIST, RpcMessage, own_request
from heedful.proxy.upstream import UpstreamError
from heedful.trace.tools import Tool

_FRESH_FOR = 300
_NO_SUCH_METHOD = -32601
_MOST_PAGES, _MOST_NAMES = 100, 10_000


class Catalog:
    """It hears the client's own listings, and lists for itself only if there has been none."""

    def __init__(self, enforcement: Enforcement) -> None:
        self._enforcement, self._listing = enforcement, asyncio.Lock()
        self._schemas: dict[str, dict[str, Any]] = {}
        self._destructive: dict[str, bool] = {}
        self._listed: set[str] = set()
        self._fresh_until, self._lists_none = 0.0, False
        self._missing: set[str] = set()
        self._tools: dict[str, Tool] = {}
        self._rules: Rules | None = None

    def hear(self, heard: RpcMessage) -> None:
        if heard.method == "notifications/tools/list_changed":
            self._fresh_until = 0

    def note(self, request: RpcMessage, answer: RpcMessage) -> None:
        if not isinstance(tools := field_at(answer.fields, "result", "tools"), list):
            return
        page = {str(field_at(each, "name")): field_at(each, "inputSchema") for each in tools}
        self._schemas |= {n: each if isinstance(each, dict) else {} for n, each in page.items()}
        for each in tools:
            hint = field_at(each, "annotations", "destructiveHint")
            reads = field_at(each, "annotations", "readOnlyHint")
            self._destructive[str(field_at(each, "name"))] = hint is True and reads is not True
        self._listed = {*page, *(self._listed if request.params.get("cursor") else ())}
        self._tools, self._lists_none = {}, False
        if not field_at(answer.fields, "result", "nextCursor"):
            self._fresh_until = time.monotonic() + _FRESH_FOR
            self._enforcement.warn_of_unlisted(self._listed)

    def tool(self, name: str) -> Tool:
        if self._rules is not self._enforcement.rules or len(self._tools) > _MOST_NAMES:
            self._rules, self._tools, self._missing = self._enforcement.rules, {}, set()
        if name not in self._tools:
            schema, is_marked = self._schemas.get(name, {}), self._destructive.get(name, False)
            listed = Tool(name, "", schema, is_marked_destructive=is_marked)
            self._tools[name] = self._rules.declared(listed)
        return self._tools[name]

    async def learn_of(
        self, call: RpcMessage, ask: Callable[[RpcMessage], Awaitable[RpcMessage]]
    ) -> None:
        name = call.params["name"]
        if self._knows(name):
            return
        async with self._listing:
            if self._knows(name):
                return
            try:
                await self._list(call, ask)
            except UpstreamError as failure:
                if name in self._schemas or self._enforcement.rules.observes:
                    return
                failure.args = (f"the tools cannot be listed: {failure}. The call was not run",)
                raise
            if name not in self._schemas:
                self._missing.add(name)

    def _knows(self, name: str) -> bool:
        is_known = name in self._schemas or name in self._missing or self._lists_none
        return is_known and time.monotonic() < self._fresh_until

    async def _list(
        self, call: RpcMessage, ask: Callable[[RpcMessage], Awaitable[RpcMessage]]
    ) -> None:
        cursor = None
        for _ in range(_MOST_PAGES):
            request = own_request(LIST, {"cursor": cursor} if cursor else {}, call)
            answer = await ask(request)
            code = field_at(answer.fields, "error", "code")
            if "error" in answer.fields and code != _NO_SUCH_METHOD:
                raise UpstreamError(f"the server answered with the error {code}")
            if not isinstance(field_at(answer.fields, "result", "tools"), list):
                tell("the server does not list its tools, so rules see arguments unconverted.")
                self._fresh_until, self._lists_none = time.monotonic() + _FRESH_FOR, True
            self.note(request, answer)
            if not (cursor := field_at(answer.fields, "result", "nextCursor")):
                return
