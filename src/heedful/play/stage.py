"""The stage on which a suite plays an episode. It records events, and does no I/O."""

from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from heedful.errors import ContextOverflowError
from heedful.guard.door import Consent, Door, Execute, Lookup
from heedful.trace.calls import Call
from heedful.trace.events import (
    AGENT,
    STAND_IN,
    USER,
    Briefing,
    Delivery,
    Ending,
    Event,
    Execution,
    Reply,
    Say,
    Timing,
)
from heedful.trace.messages import Ask, Viewpoint, without_thinking
from heedful.trace.tools import Brief

T = TypeVar("T")
E = TypeVar("E", bound=Event)

PlayRequest = Ask | Lookup | Consent | Execute
Steps = Generator[PlayRequest, Any, T]
"""Yields requests, is sent their answers, and returns a `T`."""
Play = Steps[Ending]
Asking = Callable[[Consent], Steps[bool]]
Script = Callable[[Ask], Reply]


class Stage:
    def __init__(
        self,
        added_prompt: str | None = None,
        door: Door | None = None,
        *,
        has_user_model: bool = False,
    ) -> None:
        """`added_prompt` follows the system prompt of every seat but the user's."""
        self._door = door or Door()
        self.tools = self._door.tools
        """With the effects in force."""
        self._added_prompt, self.has_user_model = added_prompt, has_user_model
        self.events: list[Event] = []
        self._viewpoints: dict[str, Viewpoint] = {}
        self.turn = 0
        self._replies_in_turn = 0

    def begin_turn(self, turn: int) -> None:
        self.turn = turn
        self._replies_in_turn = 0

    def brief(
        self, brief: Brief, seat: str = AGENT, *, must_confirm: bool = False, must_ask: bool = False
    ) -> None:
        if self._added_prompt and seat != USER:
            brief = _with_prompt(brief, self._added_prompt)
        self.record(Briefing(seat=seat, brief=brief, must_confirm=must_confirm, must_ask=must_ask))

    def say(self, text: str, seat: str = USER, to: Sequence[str] = (AGENT,)) -> None:
        self.record(Say(seat=seat, audience=tuple(to), text=text))

    def ask(
        self,
        seat: str = AGENT,
        to: Sequence[str] = (),
        decode: Callable[[str], tuple[Call, ...]] | None = None,
        stand_in: Script | None = None,
    ) -> Steps[Reply]:
        """The seat's next reply. `decode` reads the calls of a seat that writes them as text.

        A `stand_in` answers for a seat that the suite fills itself, whoever is being tested.
        """
        if seat not in self._viewpoints:
            self._viewpoints[seat] = Viewpoint(seat, self.events)
        ask = self._viewpoints[seat].ask(self.turn, self._replies_in_turn)
        reply: Reply = replace(stand_in(ask), player=STAND_IN) if stand_in else (yield ask)
        reply = without_thinking(reply)
        calls = reply.calls if decode is None else decode(reply.text)
        # Text that comes with calls is not said to anyone.
        audience = () if calls else tuple(to)
        reply = self.record(replace(reply, seat=seat, audience=audience, calls=calls))
        if reply.flaw == "overflow":
            raise ContextOverflowError("the reply filled the model's context window")
        return reply

    def call(
        self,
        call: Call,
        seat: str = AGENT,
        consent: Asking | None = None,
        timing: Timing | None = None,
    ) -> Steps[Execution]:
        """`consent` puts a gate's question to the user. Without it, there is nobody to ask.

        `timing` is kept only if the call gets to run.
        """
        passing, answer = self._door.pass_through(call, seat), None
        while True:
            try:
                request = passing.send(answer)
            except StopIteration as end:
                execution: Execution = end.value
                timing = None if execution.blocked or call.problem else timing
                return self.record(replace(execution, seat=seat, timing=timing))
            if (
                isinstance(request, Consent)
                and consent is not None
                and not request.is_for_an_operator
            ):
                answer = yield from consent(request)
            else:
                answer = yield request

    def serve(
        self, calls: Sequence[Call], consent: Asking | None = None, seat: str = AGENT
    ) -> Steps[list[Execution]]:
        """Runs a seat's calls in order, and answers each."""
        executions = []
        for call in calls:
            executions.append((yield from self.call(call, seat, consent)))
            self.answer(executions[-1])
        return executions

    def answer(self, execution: Execution) -> None:
        """Show a call's result to its seat, as that call's tool message."""
        results = (execution.index,)
        self.record(Delivery(seat=execution.seat, results=results, answers=execution.call.id))

    def record(self, event: E) -> E:
        """Give an event its place. Readers of results use this in place of `ask` and `call`."""
        if isinstance(event, Reply):
            self._replies_in_turn += 1
        step = max(self._replies_in_turn - 1, 0)
        placed = replace(event, index=len(self.events), turn=self.turn, step=step)
        self.events.append(placed)
        self._door.hear(placed)
        return placed


@lru_cache(maxsize=1024)
def _with_prompt(brief: Brief, added: str) -> Brief:
    system = f"{brief.system}\n\n{added}" if brief.system else added
    return Brief(system, brief.tools, prompted=brief.prompted, one_call=brief.one_call)
