"""One tool call on its way through the door: lookups, the person's answer, and the server."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.codec import Json, encode, field_at
from heedful.guard.canonical import converted
from heedful.live.clearance import Clearance, Request
from heedful.live.session import NEVER_RAN, Session
from heedful.live.state import ContextError
from heedful.live.turns import keys_of
from heedful.proxy.catalog import Catalog
from heedful.proxy.enforcement import Enforcement, tell
from heedful.proxy.framing import (
    CALL,
    RpcMessage,
    message,
    needs_input,
    outcome_of,
    own_request,
    tool_error,
)
from heedful.proxy.tasks import Tasks, task_in
from heedful.proxy.upstream import UpstreamError
from heedful.recordings.lines import UNKNOWN_OUTCOME, Held
from heedful.trace.calls import Call, Outcome, spelled_out
from heedful.trace.phrases import printable
from heedful.trace.tools import Tool

_FORM = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this call"}},
    "required": ["allow"],
}
Forward = Callable[[RpcMessage], Awaitable[RpcMessage]]


@dataclass(frozen=True)
class Server:
    """What one connection knows of the server behind it."""

    enforcement: Enforcement
    catalog: Catalog
    tasks: Tasks
    patience: float


@dataclass
class GuardedCall:
    server: Server
    session: Session
    context: dict[str, Any]
    request: RpcMessage
    forward: Forward
    forward_our_own: Forward
    trace: Mapping[str, str]

    def __post_init__(self) -> None:
        params = self.request.params
        # Clients number their requests alike, and results are paired with calls by id.
        id = f"{self.request.id}-{secrets.token_hex(4)}"
        self._call = Call(params["name"], params.get("arguments") or {}, id)
        self.held: Held | None = None

    async def attempt(self, answer: bool | None = None, *, can_ask: bool) -> RpcMessage | None:
        """None if the person is to be asked about `held`. `answer` is theirs, to the last such."""
        rules, name = self.server.enforcement.rules, self._call.tool
        gates, declared = rules.guard.gates_on(name), rules.declarations.get(name)
        if gates or rules.uses_history or (declared and declared.lock):
            await self.server.catalog.learn_of(self.request, self.forward_our_own)
        tool = self.server.catalog.tool(name)
        is_a_read = tool.effect is not None and tool.effect.kind == "read"
        if is_a_read and not rules.checks_the_read(name):
            return await self._without_a_ruling(tool)
        async with AsyncExitStack() as held:
            try:
                decision = await self._decide(tool, held, answer, can_ask=can_ask)
            except HeedfulError as fault:
                if not rules.observes or isinstance(fault, ContextError):
                    raise HeedfulError(f"the call was not run. {fault}") from None
                tell(f"{name} runs unchecked. {fault}")
                return await self._without_a_ruling(tool)
            self.held = decision.held
            if decision.action == "refuse":
                return tool_error(self.request, decision.refusal + self._how_to_go_on(decision))
            return await self._run(tool, decision) if decision.action == "run" else None

    async def _decide(
        self, tool: Tool, held: AsyncExitStack, answer: bool | None, *, can_ask: bool
    ) -> Clearance:
        enforcement, patience = self.server.enforcement, self.server.patience
        turn = await held.enter_async_context(
            self.session.turn(keys_of(self._call, tool), patience)
        )
        if tool.effect is None or tool.effect.kind != "read":
            await held.enter_async_context(enforcement.writing(patience))
        if answer is not None and self.held:
            give = partial(self.session.answers.answer, is_its_own=True)
            await turn.run(give, self.held, answer, "the client's user")
        tools = [*map(self.server.catalog.tool, enforcement.rules.declarations), tool]
        request = Request(
            self._call,
            self.context,
            tools,
            look_up=self._look_up,
            can_ask=can_ask,
            trace=self.trace,
        )
        return await self.session.before(request, turn)

    async def _without_a_ruling(self, tool: Tool) -> RpcMessage:
        """A read that no rule is on can disturb no check, so it need not wait its turn."""
        outcome: Outcome | None = UNKNOWN_OUTCOME
        try:
            answer = await self.forward(self.request)
            outcome = self._outcome(tool, answer)
            return answer
        except UpstreamError as failure:
            outcome = NEVER_RAN if failure.never_ran else outcome
            raise
        finally:
            self.session.soon(self.session.note, self._call, tool, outcome, self.context)

    async def _look_up(self, call: Call) -> Outcome | None:
        arguments = converted(call, self.server.catalog.tool(call.tool)).arguments
        request = own_request(CALL, {"name": call.tool, "arguments": arguments}, self.request)
        try:
            heard = await self.forward_our_own(request)
        except UpstreamError:
            return None
        is_an_answer = "result" in heard.fields and not needs_input(heard) and not task_in(heard)
        if not is_an_answer:
            return None
        return outcome_of(heard, self.server.catalog.tool(call.tool).effect)

    async def _run(self, tool: Tool, decision: Clearance) -> RpcMessage:
        outcome: Outcome | None = UNKNOWN_OUTCOME
        try:
            answer = await self.forward(self._as_the_rules_saw_it(tool))
            outcome = self._outcome(tool, answer)
        except UpstreamError as failure:
            outcome = NEVER_RAN if failure.never_ran else outcome
            fate = "was not run" if failure.never_ran else "may or may not have run"
            failure.args = (f"{str(failure).rstrip('.')}. The call {fate}",)
            raise
        finally:
            if outcome is not None:
                self.session.soon(self.session.after, decision, outcome)
        if needs_input(answer):
            # The client will repeat the call with what the server asked for. One yes covers both.
            self.session.soon(self.session.give_back, decision)
        return answer

    def _as_the_rules_saw_it(self, tool: Tool) -> RpcMessage:
        """A server that does not convert the text "false" would take it for true."""
        rules, arguments = self.server.enforcement.rules, converted(self._call, tool).arguments
        if rules.observes or not rules.guard.gates_on(tool.name) or not tool.parameters:
            return self.request
        if spelled_out(arguments) == spelled_out(self._call.arguments):
            return self.request
        params = self.request.params | {"arguments": arguments}
        return message(self.request.fields | {"params": params})

    def _outcome(self, tool: Tool, answer: RpcMessage) -> Outcome | None:
        """None while a task has yet to give it."""
        if (task := task_in(answer)) is None:
            return outcome_of(answer, tool.effect)
        session, id = self.session, self._call.id
        self.server.tasks.begin(
            task, lambda result: session.soon(session.end, id, outcome_of(result, tool.effect))
        )
        return None

    def _how_to_go_on(self, decision: Clearance) -> str:
        # The folder's path is none of the agent's business.
        where = ", with the proxy's --record" if self.server.enforcement.is_recording else ""
        if declined := [e.held.id for e in decision.holds if e.is_declined and not e.is_for_now]:
            command = f"heedful approve --withdraw {declined[0]}"
            return f" A person can take that back with `{command}`{where}."
        if self.held is None:
            return ""
        return (
            f" A person can give it with `heedful approve {self.held.id}`{where}. Then repeat it."
        )

    def question(self) -> Json:
        """The whole call, since that is what a yes allows."""
        assert self.held is not None
        arguments = converted(self._call, self.server.catalog.tool(self._call.tool)).arguments
        call = f"{self._call.tool} {encode(arguments).decode()}"
        text = printable(f"{' '.join(self.held.reasons)}\n\nAllow this call?\n{call}")
        return {
            "method": "elicitation/create",
            "params": {"message": text, "requestedSchema": _FORM},
        }

    def answer_in(self, result: object) -> bool | None:
        """None unless a person has filled in the form. A client may accept or decline by itself."""
        action, choice = field_at(result, "action"), field_at(result, "content", "allow")
        if action == "decline" and self.held:
            self.session.put_off(self.held)
        return choice if action == "accept" and isinstance(choice, bool) else None
