"""One tool call on its way through the door: lookups, the person's answer, and the server."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass

from msgspec.structs import replace

from heedful.files.codec import encode, field_at
from heedful.guard.door import Consent
from heedful.guard.history import Lookups
from heedful.guard.partial_state import PartialState
from heedful.live.conversations import Conversations
from heedful.live.recording import UNKNOWN_OUTCOME, Held
from heedful.live.session import Session
from heedful.proxy.framing import CALL, META, Json, Message, message
from heedful.proxy.results import needs_input, outcome_of, recorded, tool_error
from heedful.proxy.upstream import UpstreamError
from heedful.trace.calls import Call
from heedful.trace.events import Execution
from heedful.trace.phrases import printable
from heedful.trace.tools import Tool

OWN = "heedful-"
"""Begins the ids and states that are ours, and not the client's or the server's."""

Forward = Callable[[Message], Awaitable[Message]]


@dataclass
class GuardedCall:
    conversations: Conversations
    live: Session
    request: Message
    forward: Forward
    look_up: Forward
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
        async with self.live.turn_async(), writing:
            if answer is not None and self.held:
                if self.held.id not in self.live.held:  # an identical call's answer came first
                    self.live.add(self.held)
                self.live.settle(self.held.id, approved=answer)
            self.held = None
            execution = await self._rule(tool, answer)
            if self.held and can_ask:
                return None
            if execution.outcome is not None:
                self.live.add(execution)
                return tool_error(self.request, execution.outcome.output + self._how_to_approve())
            return await self._run(execution)

    async def _read_freely(self, tool: Tool) -> Message:
        """It can disturb no check, so it need not wait its turn to be sent."""
        outcome = UNKNOWN_OUTCOME

        async def record() -> None:
            async with self.live.turn_async():
                self.live.offer(tool)
                self.live.add(Execution(call=self._call, outcome=outcome))

        try:
            answer = await self.forward(self.request)
            outcome = recorded(outcome_of(answer))
            return answer
        finally:
            await self.conversations.now_or_queued(record())

    async def _rule(self, tool: Tool, answer: bool | None) -> Execution:
        def consent(question: Consent) -> bool | None:
            if self.live.is_approved(question) or answer is False:
                return answer is not False
            self.held = self.live.hold(question)
            return None

        for each in (tool, *self.conversations.tools.values()):
            self.live.offer(each)
        found = Lookups()
        while isinstance(
            ruled := self.live.door.decide(self._call, PartialState(), consent, found), Call
        ):
            meta = self.request.params.get("_meta")
            envelope = (
                {n: v for n, v in meta.items() if n.startswith(META)}
                if isinstance(meta, dict)
                else {}
            )
            params = {"name": ruled.tool, "arguments": ruled.arguments} | (
                {"_meta": envelope} if envelope else {}
            )
            try:
                heard = await self.look_up(
                    message({"id": OWN + secrets.token_hex(8), "method": CALL, "params": params})
                )
                found.add(
                    ruled,
                    outcome_of(heard)
                    if "result" in heard.fields and not needs_input(heard)
                    else None,
                )
            except UpstreamError:
                found.add(ruled, None)
        return ruled

    async def _run(self, execution: Execution) -> Message:
        with self.live.running(execution) as outcomes:
            answer = await self.forward(self.request)
            outcomes.append(recorded(outcome_of(answer)))
        if needs_input(answer) and execution.consented:
            # The client will repeat the call with what the server asked for. One yes covers both.
            reasons = tuple(fire.reason for fire in execution.fires if fire.action == "ask")
            held = self.live.hold(Consent(replace(self._call, id=""), reasons))
            self.live.settle(held.id, approved=True)
        return answer

    def _how_to_approve(self) -> str:
        if self.held is None:
            return ""
        # The folder's path is none of the agent's business.
        where = ", with the proxy's --record" * self.conversations.is_recording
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
