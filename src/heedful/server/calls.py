"""A remote agent's requests, each of which may come twice, and to any server of the store."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from heedful.errors import HeedfulError
from heedful.guard.canonical import completed, converted, identity
from heedful.guard.door import first_stop
from heedful.guard.gate import LOCK
from heedful.guard.history import LookupNeeded
from heedful.live import keys
from heedful.live.clearance import Clearance, Request, kept_out
from heedful.live.conversations import Conversations
from heedful.live.rules import Rules
from heedful.live.turns import Turn, keys_of
from heedful.live.waiting import unblocked
from heedful.masks.fields import SHORT_BLANK
from heedful.play.drive import finish_now
from heedful.recordings.lines import Ended
from heedful.redaction.detector import MARK
from heedful.server.messages import (
    After,
    Before,
    BeforeAnswer,
    ChatMessage,
    Context,
    Read,
    Tools,
)
from heedful.trace.calls import Call, Outcome, bounded_call, frozen
from heedful.trace.events import AGENT, CLIENT, USER, Execution, Reply, Say
from heedful.trace.plain_data import as_output
from heedful.trace.tools import BLANK, FIELD_MARK, Effect, Tool
from heedful.worlds.outcomes import failure, returned

SECONDS_FOR_LOOKUPS = 30
_PATIENCE = 30


class NoSuchCallError(HeedfulError):
    pass


class Exchange:
    """One request. Whatever it answers is in the recording by then."""

    def __init__(self, conversations: Conversations, id: str, context: Mapping[str, Any]) -> None:
        self._session, self._store = conversations.session(id), conversations.store
        self._state, self._context = self._session.state, {**context, "conversation": id}
        self.is_a_repeat = False

    def _catch_up(self) -> None:
        with self._state.mutex:
            self._state.catch_up()
            self._state.admit(self._context)
            self._state.load_the_history()

    def _tool(self, name: str) -> Tool:
        """As the conversation was told of it, under today's policy."""
        told = self._state.recorded_tools.get(name) or Tool(name)
        tool = self._state.rules.declared(Tool(name, told.description, told.parameters))
        return told if told == tool else tool

    async def before(self, asked: Before, trace: Mapping[str, str]) -> BeforeAnswer:
        call = bounded_call(asked.tool, asked.arguments, asked.id)
        if (declared := self._state.rules.declarations.get(call.tool)) and declared.lock:
            await unblocked(self._store, self._catch_up)  # its keys depend on its schema
        taken = () if self._state.rules.observes else keys_of(call, self._tool(call.tool))
        async with self._session.turn(taken, _PATIENCE) as turn:
            return await turn.run(self._before, call, asked, turn, trace)

    def _before(
        self, call: Call, asked: Before, turn: Turn, trace: Mapping[str, str]
    ) -> BeforeAnswer:
        self._catch_up()
        if (earlier := self._state.calls.get(call.id)) is not None:
            self._check_that_it_is(earlier, call)
            if answer := self._repeated(earlier, call, turn):
                self.is_a_repeat = True
                return answer
        rules, tool = self._state.rules, self._tool(call.tool)
        # What was read before its keys were taken may be out of date.
        ticket = self._ticket_for(call, tool, turn)
        given = (each for each in asked.lookups if not ticket or each.ticket == ticket)
        answers = {(each.tool, frozen(each.arguments)): each for each in given}

        async def look_up(lookup: Call) -> Outcome:
            arguments = converted(lookup, reader := self._tool(lookup.tool)).arguments
            if (answer := answers.get((lookup.tool, frozen(arguments)))) is None:
                raise LookupNeeded(Call(lookup.tool, arguments))
            return _outcome(answer.result, answer.failed, reader.effect)

        gates = rules.guard.gates_on(call.tool)
        # Which tools a Python gate looks things up with is not known.
        reads = {n for each in gates for n in (each.looks_up if each.explain else _reads(rules))}
        request = Request(
            call,
            self._context,
            [*map(self._tool, sorted(reads)), tool],
            look_up=look_up,
            is_caught_up=True,
            can_be_repeated=True,
            was_held=earlier is not None,
            trace=trace,
        )
        try:
            return self._answer(finish_now(self._session.before(request, turn)), call)
        except LookupNeeded as need:
            until = time.time() + SECONDS_FOR_LOOKUPS
            self._session.take(turn.keys, call, tool.effect, until, ticket)
            reason = (
                "A rule needs this read. Repeat the request with it and its result in `lookups`."
            )
            return BeforeAnswer(
                "lookup", reason, lookup=Read(need.call.tool, need.call.arguments, ticket)
            )

    def _ticket_for(self, call: Call, tool: Tool, turn: Turn) -> str:
        """It stays the same for as long as the call keeps its keys. Empty if it takes none."""
        if not turn.keys or (tool.effect and tool.effect.kind == "read"):
            return ""
        holder = keys.holder_of(self._store, turn.keys)
        if holder is None or (holder.conversation, holder.call_id) != (self._session.id, call.id):
            return secrets.token_hex(6)
        keys.drop(self._store, turn.keys, holder)
        return holder.id

    def _check_that_it_is(self, earlier: Execution, call: Call) -> None:
        door, stored = self._state.door, completed(call, self._tool(call.tool))
        with self._state.mutex:
            self._state.recognise(call.arguments)
        both = (self._state.as_recorded(door.shown(each)) for each in (earlier.call, stored))
        if len({identity(each.tool, each.arguments) for each in both}) > 1:
            raise HeedfulError(f"The id {call.id} belongs to another call of this conversation.")

    def _repeated(self, earlier: Execution, call: Call, turn: Turn) -> BeforeAnswer | None:
        """None if it was only put off, and is to be ruled on again."""
        stops = [each for each in earlier.fires if each.blocked]
        if earlier.outcome is None:
            holder = keys.holder_of(self._store, turn.keys)
            if holder and (holder.conversation, holder.call_id) != (self._session.id, call.id):
                return self._answer(kept_out(call, holder, earlier.effect), call)
            if holder:  # its server may have died between two keys
                keys.take(self._store, turn.keys, holder)
            else:
                self._session.take(turn.keys, call, earlier.effect)
            return self._answer(Clearance("run", earlier), call)
        if not (stops or earlier.call.problem):
            return BeforeAnswer(
                "deny", "Error: this call has been made already, and is not run again."
            )
        is_put_off = all(each.action == "ask" or each.gate == LOCK for each in stops)
        if stops and is_put_off and earlier.consented is None:
            return None
        return self._answer(Clearance("refuse", earlier), call)

    def _answer(self, clearance: Clearance, call: Call) -> BeforeAnswer:
        if clearance.action == "run":
            arguments = converted(call, self._tool(call.tool)).arguments
            return BeforeAnswer("allow", arguments=None if call.problem else arguments)
        rule = first.gate if (first := first_stop(clearance.execution)) else None
        if held := clearance.held:
            return BeforeAnswer("held", clearance.refusal + clearance.advice, rule, held=held.id)
        return BeforeAnswer("deny", clearance.refusal, rule)

    def after(self, told: After) -> None:
        with self._state.mutex:
            self._state.catch_up()
            self._state.load_the_history()
            while (begun := self._state.calls.get(told.id)) and begun.outcome is None:
                self._state.admit(self._context)
                outcome = _outcome(told.result, told.failed, begun.effect)
                self._state.try_to_add(Ended(outcome, told.id))
        if begun is None:
            raise NoSuchCallError(f"The conversation has no call {told.id}.")
        if begun.blocked or begun.outcome is None:
            raise HeedfulError(f"The call {told.id} was not allowed.")
        meant = _outcome(told.result, told.failed, begun.effect)
        if meant.failed != begun.outcome.failed or _differ(begun.outcome.output, meant.output):
            raise HeedfulError(f"The call {told.id} has another result already.")
        is_elsewhere = not self._session.free_the_keys(told.id, begun.outcome)
        if is_elsewhere and begun.effect and begun.effect.lock and begun.outcome.status is None:
            for each in keys.locked_calls(self._store):
                if (each.conversation, each.call_id) == (self._session.id, told.id):
                    keys.unlock(self._store, each.id)

    def messages(self, told: ChatMessage) -> None:
        line: Say | Reply = Reply(audience=(USER,), text=told.text, id=told.id)
        if told.role != "assistant":
            seat = USER if told.role == "user" else CLIENT
            line = Say(seat=seat, audience=(AGENT,), text=told.text, id=told.id)
        with self._state.mutex:
            self._catch_up()
            while (text := self._state.messages.get(told.id)) is None:
                self._state.try_to_add(line)
        if _differ(text, told.text):
            raise HeedfulError(f"The id {told.id} belongs to another message of this conversation.")

    def context(self, told: Context) -> None:
        self._catch_up()

    def tools(self, told: Tools) -> None:
        with self._state.mutex:
            self._catch_up()
            for each in told.tools:
                tool = Tool(each.name, each.description, each.parameters)
                self._state.offer(self._state.rules.declared(tool))


def _differ(stored: str, given: str) -> bool:
    """That cannot be told of a text with hidden parts."""
    marks = (SHORT_BLANK, BLANK, FIELD_MARK, MARK.decode())
    return stored != given and not any(each in stored for each in marks)


def _reads(rules: Rules) -> list[str]:
    return [name for name, each in rules.declarations.items() if each.effect == "read"]


def _outcome(result: Any, failed: bool | None, effect: Effect | None) -> Outcome:
    if failed is None:
        return returned(result, effect)
    return failure(as_output(result), effect) if failed else Outcome(as_output(result))
