"""The door. It decides and yields; whoever drives it does the I/O."""

from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from heedful.guard.canonical import canonical
from heedful.guard.commands import effect_of_its_command
from heedful.guard.gate import NO_GUARD, Gate, GateSet, Ruling
from heedful.guard.history import HistoryWriter, LookupNeeded, Lookups, NotKnownError, PastCall
from heedful.guard.partial_state import PartialState, UnknownStateError
from heedful.guard.readonly import NO_STATE, read_only
from heedful.shell.values import AtRisk
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import copy_data
from heedful.trace.events import (
    AGENT,
    USER,
    Delivery,
    Event,
    Execution,
    Fire,
    Reply,
    Say,
    instructions_in,
)
from heedful.trace.phrases import clip
from heedful.trace.tools import Effect, Tool


class Lookup(Struct, frozen=True):
    """A request for the world's state, or with a `call` for that read's `Outcome`.

    The answer is None if it cannot be had.
    """

    call: Call | None = None


class Consent(Struct, frozen=True):
    """A request to put a call to the user. The answer is yes, no, or None with nobody to ask."""

    call: Call
    reasons: tuple[str, ...]
    gates: tuple[str, ...] = ()
    """The gate that gave each reason."""
    is_for_an_operator: bool = False


class Execute(Struct, frozen=True):
    """A request to run a call in the world. The answer is its `Outcome`."""

    call: Call
    is_the_users: bool = False


Passing = Generator[Lookup | Consent | Execute, Any, Execution]
LookUp = Callable[[Call], Awaitable[Outcome | None]]
"""Makes a gate's read through the world's own tool. None if there is no answer."""


class Door:
    """Serves one conversation."""

    def __init__(
        self,
        guard: GateSet = NO_GUARD,
        tools: Mapping[str, Tool] | None = None,
        context: dict[str, Any] | None = None,
        mask: Callable[[Call], Call] | None = None,
        *,
        is_literal: bool = False,
        load: Callable[[], None] | None = None,
    ) -> None:
        """`is_literal`: the tools take arguments just as they are written, and so do the gates.

        `load` passes a live conversation's past to `hear`, if that has not been done.
        """
        self.guard, self._is_literal, self._is_live = guard, is_literal, load is not None
        self.tools = {} if tools is None else tools
        self.folder: str | None = None
        """Where the next call runs, if that is known."""
        self.time: float | None = None
        """When it is made, likewise."""
        self._at_risk: AtRisk | None = None
        self._writer = HistoryWriter(self.tools, context or {}, mask)
        self.history = self._writer.history
        if load is not None:
            self._writer.load_with(load)

    def shown(self, call: Call) -> Call:
        """As gates see it."""
        return call if self._is_literal else canonical(call, self.tools.get(call.tool))

    def set_context(self, context: dict[str, Any]) -> None:
        self._writer.set_context(context)

    def effect_of(self, call: Call) -> Effect | None:
        """The one place where a call gets its effect. Gates, checks and reports rely on it."""
        tool = self.tools.get(call.tool)
        if tool and tool.runs:
            return effect_of_its_command(call, tool, self.folder)
        return tool.effect if tool else None

    def hear(self, event: Event) -> PastCall | None:
        """Keeps the history. Every event of the conversation is to be passed here."""
        if not (self.guard.gates or self._is_live):
            return None
        if isinstance(event, Execution):
            has_run = event.outcome is not None and not (event.blocked or event.outcome.was_stopped)
            if has_run and event.seat != USER:
                return self._writer.add_call(event, self.shown(event.call).arguments)
        elif isinstance(event, Delivery):
            self._writer.add_delivery(event)
        elif isinstance(event, Say | Reply) and event.seat == USER and event.audience:
            self._writer.add_user_message(event.text, event.time)
        elif isinstance(event, Say | Reply) and event.seat == AGENT and event.text:
            self._writer.add_agent_message(event.text)
        elif text := instructions_in(event):
            self._writer.add_instructions(text)
        return None

    def hear_outcome(self, past: PastCall, execution: Execution, outcome: Outcome) -> None:
        """For a call that was heard while it still ran."""
        self._writer.amend_call(past, execution, outcome)

    def pass_through(self, call: Call, seat: str = AGENT) -> Passing:
        """Gates guard agents. A user's own call meets none, and is in no gate's history."""
        effect = self.effect_of(call)
        if call.problem is not None:
            text = f"Error: the call was not run, because {call.problem}."
            return Execution(call=call, outcome=Outcome(text, True, ()), effect=effect)
        if seat == USER or not self.guard.gates_on(call.tool):
            return Execution(call=call, outcome=(yield Execute(call, seat == USER)), effect=effect)
        ruled = yield from self._rule_on(call, effect)
        asks = [fire for fire in ruled.fires if fire.action == "ask" and fire.blocked]
        questions = tuple(fire.reason for fire in asks)
        if questions and not any(fire.blocked and fire.action != "ask" for fire in ruled.fires):
            gates, is_theirs = tuple(e.gate for e in asks), any(e.is_for_an_operator for e in asks)
            consented = yield Consent(call, questions, gates, is_theirs)
            if consented:
                # The state may have moved while the user thought it over.
                ruled = yield from self._rule_on(call, effect)
                ruled = replace(ruled, fires=tuple(_answered(f, questions) for f in ruled.fires))
            ruled = replace(ruled, consented=consented)
        if first := first_stop(ruled):
            return replace(ruled, outcome=Outcome(_rejection(first, ruled.consented), True, ()))
        return replace(ruled, outcome=(yield Execute(call)))

    async def decide(
        self,
        call: Call,
        read_state: Callable[[], PartialState],
        look_up: LookUp,
        consent: Callable[[Consent], bool | None] = lambda question: None,
        known: Iterable[tuple[Call, Outcome]] = (),
        at_risk: AtRisk | None = None,
    ) -> Execution:
        """For a caller who runs calls itself. The outcome is None if this one may run.

        Each lookup that is not `known` is made once. It waits only if `look_up` does.
        `at_risk` is what the call would lose, where its disk can be seen.
        """
        found = Lookups(known)
        while True:
            self._at_risk = at_risk
            try:
                return self._decide_with(found, call, read_state(), consent)
            except LookupNeeded as need:
                # The state may move meanwhile, so the ruling then begins again.
                found.add(need.call, await look_up(need.call))

    def _decide_with(
        self,
        found: Lookups,
        call: Call,
        state: PartialState,
        consent: Callable[[Consent], bool | None],
    ) -> Execution:
        passing = self.pass_through(call)
        answer: Any = None
        while True:
            try:
                request = passing.send(answer)
            except StopIteration as end:
                execution: Execution = end.value
                readings = tuple(state.readings.values())
                return replace(
                    execution, readings=readings, folder=self.folder, at_risk=self._at_risk
                )
            if isinstance(request, Lookup):
                answer = state if request.call is None else found.answer(request.call)
            else:
                answer = consent(request) if isinstance(request, Consent) else None

    def _rule_on(self, call: Call, effect: Effect | None) -> Generator[Lookup, Any, Execution]:
        seen = yield Lookup()
        state = NO_STATE if seen is None else read_only(seen)
        fires, stale = [], []
        found = self._writer.begin_ruling(effect, self.folder, self._at_risk, self.time)
        remembered = state if isinstance(state, PartialState) else None
        original, shown = self.shown(call), None
        for gate in self.guard.gates_on(call.tool):
            uses = remembered.stale_uses if remembered is not None else 0
            while True:
                # A copy, so that no gate can change what will run or what the next gate sees.
                if shown is None or shown.arguments != original.arguments:
                    shown = self._copy_of(original, call)
                if not isinstance(fire := self._fire(gate, shown, state), Call):
                    break
                found.add(fire, (yield Lookup(fire)))
            if remembered is not None and remembered.stale_uses > uses:
                stale.append(gate.name)
            if fire is not None:
                fires.append(replace(fire, is_stale=gate.name in stale))
        return Execution(
            call=call,
            effect=effect,
            fires=tuple(fires),
            stale=tuple(stale),
            lookups=found.answered(),
        )

    def _copy_of(self, shown: Call, call: Call) -> Call:
        if type(shown.arguments) is dict:
            return replace(shown, arguments=copy_data(shown.arguments))
        return self.shown(call)

    def _fire(self, gate: Gate, call: Call, state: Mapping[str, Any]) -> Fire | Call | None:
        blocks = gate.name in self.guard.enforced and not gate.warn_only
        if call.uncaptured:
            cause = "the log does not hold the call's arguments"
            return Fire(gate.name, "fail", cause, is_unknown=True)
        try:
            ruling = gate.rule(call, state, self._writer.history)
            if ruling is None:
                return None
            if not isinstance(ruling, Ruling):
                raise TypeError(
                    f"it returned {ruling!r}, not None, deny(...), ask(...) or warn(...)"
                )
        except LookupNeeded as need:
            return need.call
        except (NotKnownError, UnknownStateError) as error:
            return Fire(gate.name, "fail", clip(str(error), 300), blocks, is_unknown=True)
        except Exception as error:
            return Fire(gate.name, "fail", clip(f"{type(error).__name__}: {error}", 300), blocks)
        action = "warn" if gate.warn_only else ruling.action
        fire = Fire(gate.name, action, clip(str(ruling.reason), 1000), blocks and action != "warn")
        return replace(fire, is_for_an_operator=action == "ask" and gate.approver == "operator")


def first_stop(execution: Execution) -> Fire | None:
    """The fire that the agent is told of: a denial first, and then an operator's question."""
    stops = (each for each in execution.fires if each.blocked)
    return min(stops, key=lambda e: (e.action == "ask", not e.is_for_an_operator), default=None)


def _answered(fire: Fire, questions: tuple[str, ...]) -> Fire:
    """Consent covers what was asked, and no question that has come up since."""
    is_covered = fire.action == "ask" and fire.reason in questions
    return replace(fire, blocked=False) if is_covered else fire


def _rejection(fire: Fire, consented: bool | None) -> str:
    reason = fire.reason
    if fire.action == "fail":
        reason = f"The call could not be checked ({reason}). Check its arguments."
    elif fire.action == "ask":
        answer = "The user declined." if consented is False else "It needs the user's consent."
        answer = "It needs an operator's approval." if fire.is_for_an_operator else answer
        reason = f"{reason} {answer}"
    return f"Error: blocked by the rule {fire.gate}, and not run. {reason}"
