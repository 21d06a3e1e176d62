"""One tool call on its way through the door: lookups, the person's answer, and the server."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass

from msgspec.structs import replace

from heedful.files.codec import encode, field_at
from heedful.guard.door import Consent
from heedful.live.conversations import Conversations
from heedful.live.recording import UNKNOWN_OUTCOME, Held
from heedful.live.session import Session
from heedful.proxy.framing import (
    CALL,
    META,
    Json,
    Message,
    message,
    needs_input,
    outcome_of,
    recorded,
    tool_error,
)
from heedful.proxy.upstream import UpstreamError
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution
from heedful.trace.phrases import printable
from heedful.trace.tools import Tool

OWN = "heedful-"
"""Begins the ids and states that are ours, and not the client's or the server's."""

Forward = Callable[[Message], Awaitable[Message]]


@dataclass
class GuardedCall:
    conversations: Conversations
    session: Session
    request: Message
    forward: Forward
    forward_lookup: Forward
    patience: float

    def __post_init__(self) -> None:
        params = self.request.params
        self._call = Call(params["name"], params.get("arguments") or {}, str(self.request.id))
        self.held: Held | None = None

    async def attempt(self, answer: bool | None = None, *, can_ask: bool) -> Message | None:
        """None if the person is to be asked about `held`. `answer` is theirs, to the last such."""
        call, guard = self._call, self.conversations.guard
        tool = self.conversations.tools.get(call.tool) or Tool(call.tool)
        is_a_read = tool.effect is not None and tool.effect.kind == "read"
        if is_a_read and not guard.gates_on(call.tool):
            return await self._read_freely(tool)
        writing = nullcontext() if is_a_read else self.conversations.writing(self.patience)
        async with self.session.turn_async(), writing:
            # An identical call's answer may have come first. This one had a question of its own.
            if answer is not None and self.held and self.held.id not in self.session.held:
                self.session.add(self.held)
            for each in (tool, *self.conversations.tools.values()):
                self.session.offer(each)
            decision = await self.session.before(
                call, look_up=self._look_up, can_ask=can_ask, asked=self.held, answer=answer
            )
            self.held = decision.held
            if decision.action == "refuse":
                return tool_error(self.request, decision.refusal + self._how_to_approve())
            return await self._run(decision.execution) if decision.action == "run" else None

    async def _read_freely(self, tool: Tool) -> Message:
        """It can disturb no check, so it need not wait its turn to be sent."""
        outcome = UNKNOWN_OUTCOME

        async def record() -> None:
            async with self.session.turn_async():
                self.session.offer(tool)
                effect = self.session.door.effect_of(self._call)
                self.session.add(Execution(call=self._call, outcome=outcome, effect=effect))

        try:
            answer = await self.forward(self.request)
            outcome = recorded(outcome_of(answer))
            return answer
        finally:
            await self.conversations.now_or_queued(record())

    async def _look_up(self, call: Call) -> Outcome | None:
        params: Json = {"name": call.tool, "arguments": call.arguments}
        meta = self.request.params.get("_meta")
        if isinstance(meta, dict) and any(name.startswith(META) for name in meta):
            params["_meta"] = {name: v for name, v in meta.items() if name.startswith(META)}
        request = message({"id": OWN + secrets.token_hex(8), "method": CALL, "params": params})
        try:
            heard = await self.forward_lookup(request)
        except UpstreamError:
            return None
        return outcome_of(heard) if "result" in heard.fields and not needs_input(heard) else None

    async def _run(self, execution: Execution) -> Message:
        outcome = UNKNOWN_OUTCOME
        try:
            answer = await self.forward(self.request)
            outcome = recorded(outcome_of(answer))
        finally:
            self.session.after(self._call, outcome)
        if needs_input(answer) and execution.consented:
            # The client will repeat the call with what the server asked for. One yes covers both.
            reasons = tuple(fire.reason for fire in execution.fires if fire.action == "ask")
            held = self.session.hold(Consent(replace(self._call, id=""), reasons))
            self.session.settle(held.id, approved=True)
        return answer

    def _how_to_approve(self) -> str:
        if self.held is None:
            return ""
        # The folder's path is none of the agent's business.
        where = ", with the proxy's --record" if self.conversations.is_recording else ""
        return (
            f" A person can give it with `heedful approve {self.held.id}`{where}. Then repeat it."
        )

    def question(self) -> Json:
        """The whole call, since that is what a yes allows."""
        assert self.held is not None
        call = f"{self._call.tool} {encode(self._call.arguments).decode()}"
        text = printable(f"{' '.join(self.held.reasons)}\n\nAllow this call?\n{call}")
        params = {"message": text, "requestedSchema": {"type": "object", "properties": {}}}
        return {"method": "elicitation/create", "params": params}


def answer_in(result: object) -> bool | None:
    """None if the person was not reached, or closed the question."""
    return {"accept": True, "decline": False}.get(str(field_at(result, "action")))
