"""One client's connection. All but tool calls is relayed as it came."""

import asyncio
import secrets
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.codec import field_at
from heedful.live.signals import TRACE_HEADERS
from heedful.live.waiting import unblocked
from heedful.proxy.calls import GuardedCall, Server
from heedful.proxy.catalog import Catalog
from heedful.proxy.enforcement import Enforcement
from heedful.proxy.framing import (
    CALL,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    LIST,
    META,
    OWN,
    RpcMessage,
    error,
    has_lookalike,
    message,
    tool_error,
)
from heedful.proxy.tasks import Tasks
from heedful.proxy.upstream import Route, Upstream, UpstreamError
from heedful.trace.calls import spelled_out

_ENDLESS = ("subscriptions/listen", "tasks/result")
_MOST_QUESTIONS = 1_000
_TIMEOUTS_FOR_A_PERSON = 10
_RETRY_FIELDS = ("requestState", "inputResponses")


@dataclass(frozen=True)
class Caller:
    """Who the host says is calling. Nothing in a message can change it."""

    conversation: str | None
    context: dict[str, Any]


class Relay:
    def __init__(
        self, upstream: Upstream, enforcement: Enforcement, catalog: Catalog, timeout: float
    ) -> None:
        self.upstream, self._enforcement, self._timeout = upstream, enforcement, timeout
        self._server = Server(enforcement, catalog, Tasks(), timeout)
        self._capabilities: Any = None
        self._serving: dict[Any, asyncio.Task[Any] | None] = {}
        self._answers: dict[Any, asyncio.Future[RpcMessage]] = {}
        self._questions: OrderedDict[str, tuple[Caller, GuardedCall]] = OrderedDict()
        self._waiting_on_the_client: dict[Any, Route] = {}

    async def serve(
        self, heard: RpcMessage | list[RpcMessage], route: Route, caller: Caller
    ) -> bytes | None:
        """A batch is taken apart, so that each of its calls meets the door."""
        if isinstance(heard, RpcMessage):
            answer = await self.handle(heard, route, caller)
            return answer.raw if answer else None
        found = await asyncio.gather(
            *(self.handle(each, route, caller) for each in heard), return_exceptions=True
        )
        answers = [each.raw for each in found if isinstance(each, RpcMessage)]
        return b"[" + b",".join(answers) + b"]" if answers else None

    async def handle(self, heard: RpcMessage, route: Route, caller: Caller) -> RpcMessage | None:
        """The answer, if it is a request."""
        if not heard.is_a_request:
            await self._pass_on(heard, route)
            return None
        if heard.id in self._serving:
            return error(
                heard.id, INVALID_REQUEST, "Heedful: a request with this id is in progress."
            )
        self._serving[heard.id] = asyncio.current_task()
        try:
            if heard.method == "initialize":
                self._capabilities = heard.params.get("capabilities")
            if heard.method == CALL:
                return await self._call(heard, route, caller)
            answer = await self._forward(route, heard)
            if heard.method == LIST:
                self._server.catalog.note(heard, answer)
            self._server.tasks.note(heard, answer)
            return answer
        except (UpstreamError, HeedfulError, OSError) as failure:
            route.refusal = (
                failure if isinstance(failure, UpstreamError) and failure.status else None
            )
            return error(heard.id, INTERNAL_ERROR, f"Heedful: {str(failure).rstrip('.')}.")
        finally:
            del self._serving[heard.id]

    async def _pass_on(self, heard: RpcMessage, route: Route) -> None:
        if heard.method is None and (answer := self._answers.pop(heard.id, None)):
            answer.set_result(heard)
            return
        if heard.method == CALL or str(heard.id).startswith(OWN):
            return  # a call without an id could not be told that it is refused
        if heard.method is None and (waiting := self._waiting_on_the_client.pop(heard.id, None)):
            waiting.allow(self._timeout)
        with suppress(UpstreamError, TimeoutError):
            async with asyncio.timeout(self._timeout):
                await self.upstream.notify(heard, route)
        cancelled = (
            heard.params.get("requestId") if heard.method == "notifications/cancelled" else None
        )
        if isinstance(cancelled, str | int) and (task := self._serving.get(cancelled)):
            task.cancel()

    async def _forward(self, route: Route, request: RpcMessage) -> RpcMessage:
        async def relay(heard: RpcMessage) -> None:
            """A sign of life starts the clock again, and a person is given longer."""
            seconds = self._timeout * (_TIMEOUTS_FOR_A_PERSON if heard.is_a_request else 1)
            own.allow(None if request.method in _ENDLESS else seconds)
            if heard.is_a_request:
                self._waiting_on_the_client[heard.id] = own
            self._server.catalog.hear(heard)
            await route.send(heard)

        try:
            async with asyncio.timeout(
                None if request.method in _ENDLESS else self._timeout
            ) as deadline:
                own = replace(route, send=relay, deadline=deadline)
                answer = await self.upstream.request(request, own)
        except TimeoutError:
            raise UpstreamError("the server gave no usable answer in time") from None
        route.status = own.status
        return answer

    async def _call(self, request: RpcMessage, route: Route, caller: Caller) -> RpcMessage:
        await self._enforcement.refresh()
        if not self._enforcement.rules.observes and (reason := self._unfit(request, caller)):
            return tool_error(request, f"Error: {reason}")
        call, answer = self._resumed(request, caller) or (None, None)
        id = call.session.id if call else caller.conversation or self._enforcement.unnamed()
        session = self._enforcement.conversations.session(id)
        context = caller.context | {"conversation": id}
        await unblocked(self._enforcement.conversations.store, session.enter, context)
        # A lookup's arguments are not the client's, so its headers for them do not apply.
        plain = {
            name: v
            for name, v in route.headers.items()
            if not name.lower().startswith("mcp-param-")
        }
        ways = partial(self._forward, route), partial(self._forward, replace(route, headers=plain))
        earlier, sent = call, {name.lower(): value for name, value in route.headers.items()}
        trace = {
            n: v for n in TRACE_HEADERS if isinstance(v := request.meta(n) or sent.get(n), str)
        }
        call = GuardedCall(self._server, session, context, _restored(request, call), *ways, trace)
        call.held = earlier.held if earlier else None
        is_able = self._can_ask(request) and (earlier is None or answer is not None)
        is_over = True
        try:
            if (result := await call.attempt(answer, can_ask=is_able)) is None and request.revision:
                is_over = False
                return self._ask_by_result(request, call, caller)
            if result is None:
                result = await call.attempt(await self._ask_by_request(call, route), can_ask=False)
        finally:
            if is_over and caller.conversation is None:
                self._enforcement.end(id)
        assert result is not None
        return result

    def _unfit(self, request: RpcMessage, caller: Caller) -> str | None:
        """Why the rules could not be relied on for this call."""
        name = request.params["name"]
        if has_lookalike([name], self._enforcement.names):
            return "that name differs from a guarded tool's only in case or spacing."
        gates = self._enforcement.rules.guard.gates_on(name)
        if caller.conversation is None and any(each.uses_history for each in gates):
            return "a rule needs the history. The host must send X-Heedful-Conversation."
        return None

    def _can_ask(self, request: RpcMessage) -> bool:
        capabilities = (
            request.meta(f"{META}clientCapabilities") if request.revision else self._capabilities
        )
        modes = field_at(capabilities, "elicitation")
        return isinstance(modes, dict) and (not modes or "form" in modes)

    async def _ask_by_request(self, call: GuardedCall, route: Route) -> bool | None:
        id = OWN + secrets.token_hex(16)
        self._answers[id] = answer = asyncio.get_running_loop().create_future()
        try:
            await route.send(message({"id": id, **call.question()}))
            return call.answer_in((await answer).fields.get("result"))
        finally:
            self._answers.pop(id, None)

    def _ask_by_result(self, request: RpcMessage, call: GuardedCall, caller: Caller) -> RpcMessage:
        state = OWN + secrets.token_hex(16)
        self._questions[state] = (caller, call)
        if len(self._questions) > _MOST_QUESTIONS:
            self._questions.popitem(last=False)
        result = {"resultType": "input_required", "inputRequests": {"heedful": call.question()}}
        return message({"id": request.id, "result": result | {"requestState": state}})

    def _resumed(
        self, request: RpcMessage, caller: Caller
    ) -> tuple[GuardedCall, bool | None] | None:
        """An answer counts once, and only for the caller and the very call asked about."""
        asked, call = self._questions.pop(str(request.params.get("requestState")), (None, None))
        if call is None or asked != caller:
            return None
        if any(
            spelled_out(request.params.get(name)) != spelled_out(call.request.params.get(name))
            for name in ("name", "arguments")
        ):
            return None
        return call, call.answer_in(field_at(request.params, "inputResponses", "heedful"))


def _restored(request: RpcMessage, asked: GuardedCall | None) -> RpcMessage:
    """Without our question's state, and with any that the server had given."""
    if not str(request.params.get("requestState")).startswith(OWN):
        return request
    params = {name: value for name, value in request.params.items() if name not in _RETRY_FIELDS}
    if asked:
        params |= {n: v for n, v in asked.request.params.items() if n in _RETRY_FIELDS}
    return message(request.fields | {"params": params})
