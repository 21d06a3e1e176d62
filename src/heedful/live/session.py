"""One live conversation behind the door, and the rulings on its calls.

A transport calls `before` and, if the call ran, `after`. One that keeps its turn from `before` to
`after` lets no other call slip between a check and its write.
"""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from heedful.coding.disk_history import DiskHistory
from heedful.coding.lost_work import lost_work
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.files.state import name_of
from heedful.guard.canonical import completed
from heedful.guard.door import Consent, LookUp
from heedful.guard.gate import LOCK
from heedful.guard.partial_state import PartialState
from heedful.live import keys
from heedful.live.answers import Answers
from heedful.live.approvals import A_TURN, EarlierHolds, Hold
from heedful.live.keys import LockedCall
from heedful.live.rules import Rules
from heedful.live.state import ConversationState
from heedful.live.turns import Turn
from heedful.masks.records import masked_call
from heedful.policy.explicit_consent import is_settled_in_the_chat
from heedful.recordings.lines import Ended, Held, Line, Offered, masked_line
from heedful.recordings.stores import DamagedError, Store, StoreError
from heedful.shell.values import AtRisk
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution, Fire
from heedful.trace.phrases import show_call
from heedful.trace.tools import Effect, Tool
from heedful.unasked.gate import review_of

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

NEVER_RAN = Outcome("(The call never reached its tool.)", True, (), status="cancelled")


async def _no_answer(call: Call) -> None:
    return None


@dataclass(frozen=True)
class Request:
    """A call, with what its transport knows and can do."""

    call: Call
    context: Mapping[str, Any]
    tools: Sequence[Tool] = ()
    """The call's own, and those that gates may look things up with."""
    read_state: Callable[[], PartialState] = PartialState
    look_up: LookUp = _no_answer
    can_ask: bool = False
    """If so, a call that needs an answer is only held, and is not yet recorded as refused."""
    approval: str | None = None
    """The call is made only for the sake of this approval, which must still stand."""
    is_a_preview: bool = False
    """It may be held, but it is neither made nor refused."""
    folder: str | None = None
    """Where it runs. By default, the context's `cwd`."""
    client_asks: bool = False
    """A question is left to the agent's client, which makes the call only after a yes."""
    inspection: "Inspection | None" = None
    """Its command on the disk, where the transport has followed it already."""


@dataclass(frozen=True)
class Clearance:
    action: Literal["run", "ask", "refuse"]
    """After `ask`, put `held` to the person, give their `answer`, and call `before` again."""
    execution: Execution
    held: Held | None = None
    """The call, if all that it lacks is a person's approval."""
    holds: Sequence[Hold] = ()
    """The held calls that this one is, with their answers."""

    @property
    def refusal(self) -> str:
        return self.execution.outcome.output if self.execution.outcome else ""


class Session:
    def __init__(self, id: str, rules: Rules, store: Store) -> None:
        self.id, self._store = id, store
        self.state, self._name = ConversationState(id, rules, store), name_of(id)
        self.answers = Answers(id, self.state)
        self._file_notes: list[dict[str, Any]] = []
        self._keys: dict[str, tuple[Sequence[str], LockedCall]] = {}
        """Of the calls whose outcomes are awaited, by their ids."""
        self._put_off: dict[str, float] = {}
        """Until when each of these held calls is not put to the client again."""
        self.companion: object = None
        """What the transport keeps for as long as the session is in memory."""

    def turn(self, taken: Sequence[str] = (), patience: float | None = None) -> Turn:
        return Turn(self._store, self._name, taken, patience)

    def enter(self, context: Mapping[str, Any]) -> None:
        """Refuses another context. A fault of the store is left for the first call to report."""
        with self.state.mutex:
            with suppress(StoreError, DamagedError):
                self.state.catch_up()
            self.state.check_context(context, is_whole=True)

    async def before(self, request: Request, turn: Turn) -> Clearance:
        """Rules on a call and records it.

        It waits only if `look_up` does, so a caller with no event loop can use `finish_now`.
        """
        state = self.state
        taken = () if state.rules.observes or request.is_a_preview else turn.keys
        inspection = None
        while True:
            with state.mutex:
                state.catch_up()
                state.recognise(request.call.arguments)
                state.save_the_unsaved()
                state.admit(request.context)
                for tool in request.tools:
                    state.offer(tool)
                state.door.set_context(state.context | dict(request.context))
                folder = request.folder or state.door.history.context.get("cwd")
                state.door.folder = folder if isinstance(folder, str) else None
                state.door.time = time.time()
                call = completed(request.call, state.door.tools.get(request.call.tool))
                version, holds = state.version, state.holds(call)
            approved = [each.held.id for each in holds.same if each.is_approved]
            if request.approval and request.approval not in approved:
                raise HeedfulError(f"{request.approval} is not approved, or has been used.")
            if holder := keys.holder_of(self._store, taken):
                decision = _kept_out(call, holder, state.door.effect_of(call))
            else:
                inspection = request.inspection or self._inspected(call)
                decision = await self._decide(
                    request, call, holds, inspection.at_risk if inspection else None
                )
            if self._commit(decision, version, is_a_preview=request.is_a_preview):
                break
        if decision.action == "run" and not request.is_a_preview:
            try:
                self._take(taken, decision.execution)
                turn.check()
            except StoreError:
                self.after(decision, NEVER_RAN)
                raise
            if inspection:
                inspection.goes_ahead(call.id)
        return decision

    def _take(self, taken: Sequence[str], execution: Execution) -> None:
        if taken and not (execution.effect and execution.effect.kind == "read"):
            with self.state.mutex:
                call, mask = execution.call, self.state.mask
                shown = show_call(self.state.hidden(masked_call(call, mask) if mask else call))
            locked = LockedCall(secrets.token_hex(6), shown, self.id, time.time())
            self._keys[call.id] = (taken, locked)
            keys.take(self._store, taken, locked)

    async def _decide(
        self, request: Request, call: Call, holds: EarlierHolds, at_risk: AtRisk | None
    ) -> Clearance:
        state, held, same, changed = self.state, None, holds.same, holds.changed
        objections = [] if state.rules.observes else [*(e for e in same if e.is_declined), *changed]

        def consent(question: Consent) -> bool | None:
            nonlocal held
            if objections:
                return False
            with state.mutex:
                as_stored = state.mask.message if state.mask else str
                asked = [each for each in same if each.covers(question, as_stored)]
            if any(each.is_approved for each in asked):
                return True
            if is_settled_in_the_chat(question, state.door):
                return True
            if request.client_asks:
                left_to_the_client.append(question)
                return True
            ids = tuple(each.held.id for each in same)
            new = Held(secrets.token_hex(6), call, question.reasons, question.gates, ids)
            held = asked[0].held if asked else new
            return None

        left_to_the_client: list[Consent] = []
        execution = await state.door.decide(
            call, request.read_state, request.look_up, consent, at_risk=at_risk
        )
        if left_to_the_client:
            execution = replace(execution, consented=None, is_left_to_the_client=True)
        if objections and not any(f.blocked and f.action != "ask" for f in execution.fires):
            execution = _objected_to(execution, objections[0])
        if execution.outcome is None or (call.problem and state.rules.observes):
            ids = tuple(each.held.id for each in same if not each.is_declined)
            return Clearance("run", replace(execution, outcome=None, settles=ids), None, same)
        can_ask = held and request.can_ask and self._put_off.get(held.id, 0) < time.time()
        return Clearance("ask" if can_ask else "refuse", execution, held, same)

    def put_off(self, held: Held) -> None:
        """The client declined, perhaps by itself. The call stays held, and is not asked about."""
        now = time.time()
        self._put_off = {id: end for id, end in self._put_off.items() if end > now}
        self._put_off[held.id] = now + A_TURN

    def _inspected(self, call: Call) -> "Inspection | None":
        """Only where the host has named the folder is this disk known to be the command's."""
        door = self.state.door
        runs, folder = (tool := door.tools.get(call.tool)) and tool.runs, door.folder
        if not (runs and folder and Path(folder).is_dir()):
            return None
        gates = {each.name for each in door.guard.gates_on(call.tool)}
        is_a_read = (effect := door.effect_of(call)) and effect.kind == "read"
        if "secrets" not in gates and (is_a_read or gates.isdisjoint((lost_work.name, "git_care"))):
            return None
        from heedful.coding.inspection import Inspection

        files = DiskHistory(self._file_notes, lambda: door.history.message_times)
        command = (runs.language, runs.argument)
        return Inspection(
            command, call.arguments, runs.programs, files, folder=folder, project=folder
        )

    def _commit(self, decision: Clearance, version: int, *, is_a_preview: bool) -> bool:
        """False if something that bears on the ruling has happened since it began."""
        state, held, execution = self.state, decision.held, decision.execution
        with state.mutex:
            if held and state.mask:  # a reason may repeat what its gate read
                masked_line(execution, state.mask)
            lines: list[Line] = [held] if held and held.id not in state.approvals.entries else []
            if decision.action != "ask" and not is_a_preview:
                lines.append(execution)
            is_a_read = execution.effect is not None and execution.effect.kind == "read"
            # If a power cut took this line, the call could be made again.
            must_last = bool(execution.settles) or (state.rules.uses_history and not is_a_read)
            for line in lines:
                sync = must_last and decision.action == "run"
                while state.version != version or not state.try_to_add(line, sync=sync):
                    if state.version != version:
                        return False
                version = state.version
        return True

    def after(self, decision: Clearance, outcome: Outcome) -> None:
        """It never fails: the call has been made, and its caller must have the result."""
        self.end(decision.execution.call.id, outcome)
        if outcome.was_stopped:
            self.give_back(decision)

    def end(self, id: str, outcome: Outcome) -> None:
        """By the call's id alone, for another process than that of `before`."""
        self.state.record(Ended(outcome, id), {})
        if self._file_notes:
            DiskHistory(self._file_notes).end(id)
        if (taken := self._keys.pop(id, None)) and outcome.status != "unknown":
            keys.give_back(self._store, *taken, self._save)

    def _save(self) -> None:
        with self.state.mutex, suppress(DamagedError):
            self.state.catch_up()
            self.state.save_the_unsaved()

    def give_back(self, decision: Clearance) -> None:
        """The approval of a call that did not get to act."""
        for entry in decision.holds:
            if entry.is_approved and entry.settled:
                self.state.record(entry.held, {})
                self.state.record(entry.settled, {})

    def note(
        self, call: Call, tool: Tool, outcome: Outcome | None, context: Mapping[str, Any]
    ) -> None:
        """A call that was made without a ruling."""
        self.state.record(Offered(tool), context)
        made = Execution(call=completed(call, tool), outcome=outcome, effect=tool.effect)
        self.state.record(made, context)

    def objection_to(self, reply: str) -> str | None:
        with self.state.mutex:
            self.state.catch_up()
            doubt = review_of(self.state.door.history).doubt_about_reply(reply)
        return doubt.reason if doubt and doubt.is_harm else None


def _kept_out(call: Call, holder: LockedCall, effect: Effect | None) -> Clearance:
    reason = (
        "An earlier call on the same key has not ended, or its outcome is not known. Try again "
        f"later. A person who has checked it can free the key with `heedful unlock {holder.id}`."
    )
    outcome = Outcome(f"Error: blocked by the rule {LOCK}, and not run. {reason}", True, ())
    fires = (Fire(LOCK, "deny", reason, blocked=True),)
    return Clearance("refuse", Execution(call=call, effect=effect, fires=fires, outcome=outcome))


def _objected_to(execution: Execution, entry: Hold) -> Execution:
    """A person's answer stands even if the gates no longer ask."""
    held, answer = entry.held, entry.settled
    assert answer is not None
    asked = next((fire for fire in execution.fires if fire.blocked), None)
    fire = asked or Fire(next(iter(held.gates), "consent"), "ask", held.reasons[0], blocked=True)
    if answer.call is not None:
        arguments = encode(answer.call.arguments).decode()
        verdict = f"A person approved it only with these arguments, so use them: {arguments}"
    else:
        reason = f" Their reason: {answer.reason.rstrip('.')}." if answer.reason else ""
        advice = " Do not make this call again"
        advice += " unless they ask for it." if answer.is_for_now else "."
        verdict = f"The user declined.{reason}{advice}"
    text = f"Error: blocked by the rule {fire.gate}, and not run. {fire.reason} {verdict}"
    fires = execution.fires if asked else (*execution.fires, fire)
    return replace(execution, fires=fires, consented=False, outcome=Outcome(text, True, ()))
