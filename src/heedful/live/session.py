"""One live conversation behind the door, and the rulings on its calls.

A transport calls `before` and, if the call ran, `after`. One that keeps its turn from `before` to
`after` lets no other call slip between a check and its write.
"""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from heedful.coding.disk_history import DiskHistory
from heedful.coding.lost_work import lost_work
from heedful.errors import HeedfulError
from heedful.files.state import name_of
from heedful.guard.canonical import completed
from heedful.guard.door import Consent
from heedful.live import keys
from heedful.live.answers import Answers
from heedful.live.approvals import A_TURN, EarlierHolds
from heedful.live.clearance import Clearance, Request, kept_out, objected_to
from heedful.live.explanations import values_read
from heedful.live.keys import LockedCall
from heedful.live.rules import Rules
from heedful.live.signals import Signals
from heedful.live.state import ConversationState
from heedful.live.turns import Turn
from heedful.live.waiting import soon
from heedful.masks.records import masked_call
from heedful.policy.explicit_consent import is_for_the_user, is_settled_in_the_chat
from heedful.recordings.lines import Ended, Held, Line, Offered, masked_line
from heedful.recordings.stores import DamagedError, Store, StoreError
from heedful.shell.values import AtRisk
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution
from heedful.trace.phrases import show_call
from heedful.trace.tools import Effect, Tool
from heedful.unasked.gate import review_of

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

NEVER_RAN = Outcome("(The call never reached its tool.)", True, (), status="cancelled")
_MOST_READ = 40


class Session:
    def __init__(self, id: str, rules: Rules, store: Store, signals: Signals | None = None) -> None:
        self.id, self._store, self._signals = id, store, signals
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
        state, began = self.state, time.time_ns()
        taken = () if state.rules.observes or request.is_a_preview else turn.keys
        inspection, is_settled = None, False

        def settle() -> None:
            nonlocal is_settled
            is_settled = self._commit(decision, version, request)
            if is_settled and decision.action == "run" and not request.is_a_preview:
                try:
                    self.take(taken, decision.execution.call, decision.execution.effect)
                    turn.check()
                except StoreError:
                    is_settled = False
                    if not request.can_be_repeated:
                        self.after(decision, NEVER_RAN)
                    raise

        while not is_settled:
            call, version, holds, holder = await turn.run(self._prepare, request, taken)
            if holder:
                decision = kept_out(call, holder, state.door.effect_of(call))
            else:
                inspection = request.inspection or self._inspected(call)
                at_risk = inspection.at_risk if inspection else None
                decision = await self._decide(request, call, holds, at_risk)
            try:
                await turn.run(settle)
            except BaseException:  # cancelled while the store was at work
                if is_settled and decision.action == "run" and not request.is_a_preview:
                    self.soon(self.after, decision, NEVER_RAN)
                raise
        if inspection and decision.action == "run" and not request.is_a_preview:
            inspection.goes_ahead(call.id)
        if self._signals and _is_recorded(decision, request):
            self._signals.send(
                self.id,
                decision.execution,
                state.rules,
                held=decision.held.id if decision.held else None,
                hide=state.without_masked_values,
                began=began,
                trace=request.trace,
            )
        return decision

    def soon(self, work: Callable[..., object], *arguments: Any) -> None:
        """Without blocking an event loop, and ahead of the next ruling or the end of the turn."""
        soon(self._store, work, *arguments)

    def _prepare(
        self, request: Request, taken: Sequence[str]
    ) -> tuple[Call, int, EarlierHolds, LockedCall | None]:
        """The call as it is stored, the state's version, and what stands in the call's way."""
        state = self.state
        with state.mutex:
            if not request.is_caught_up:
                state.catch_up()
            if request.enters:
                state.check_context(request.context, is_whole=True)
            state.recognise(request.call.arguments)
            state.save_the_unsaved()
            state.admit(request.context)
            for tool in request.tools:
                state.offer(tool)
            if self._store.is_remote and state.rules.may_read_history:
                state.load_the_history()  # or a gate would, on the event loop
            state.door.set_context(state.context | dict(request.context))
            folder = request.folder or state.door.history.context.get("cwd")
            state.door.folder = folder if isinstance(folder, str) else None
            state.door.time = time.time()
            call = completed(request.call, state.door.tools.get(request.call.tool))
            version, holds = state.version, state.holds(call)
        approved = [each.held.id for each in holds.same if each.is_approved]
        if request.approval and request.approval not in approved:
            raise HeedfulError(f"{request.approval} is not approved, or has been used.")
        return call, version, holds, keys.holder_of(self._store, taken)

    def take(
        self,
        taken: Sequence[str],
        call: Call,
        effect: Effect | None,
        until: float | None = None,
        id: str = "",
    ) -> None:
        """Keeps those keys for the call: `until` then, or else until its outcome is known."""
        if taken and not (effect and effect.kind == "read"):
            with self.state.mutex:
                mask = self.state.mask
                shown = show_call(self.state.hidden(masked_call(call, mask) if mask else call))
            locked = LockedCall(
                id or secrets.token_hex(6), shown, self.id, time.time(), call.id, until
            )
            if until is None:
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
            if request.client_asks and not question.is_for_an_operator:
                left_to_the_client.append(question)
                return True
            ids = tuple(each.held.id for each in same)
            why = (question.reasons, question.gates, ids, question.is_for_an_operator)
            new = Held(secrets.token_hex(6), call, *why)
            held = asked[0].held if asked else new
            return None

        left_to_the_client: list[Consent] = []
        execution = await state.door.decide(
            call, request.read_state, request.look_up, consent, at_risk=at_risk
        )
        if held and held.time is None:
            asking = (each for each in state.door.guard.gates if each.name in held.gates)
            read = (line for each in asking for line in values_read(each, execution, state.door))
            held = replace(held, read=tuple(dict.fromkeys(read))[:_MOST_READ])
        if left_to_the_client:
            execution = replace(execution, consented=None, is_left_to_the_client=True)
        if objections and not any(f.blocked and f.action != "ask" for f in execution.fires):
            execution = objected_to(execution, objections[0])
        if execution.outcome is None or (call.problem and state.rules.observes):
            ids = tuple(each.held.id for each in same if not each.is_declined)
            return Clearance("run", replace(execution, outcome=None, settles=ids), None, same)
        can_ask = (
            held and request.can_ask and not any(f.is_for_an_operator for f in execution.fires)
        )
        can_ask = can_ask and held and self._put_off.get(held.id, 0) < time.time()
        in_the_chat = held and is_for_the_user(held.gates, state.door) and state.door.history.turn
        return Clearance("ask" if can_ask else "refuse", execution, held, same, bool(in_the_chat))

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

    def _commit(self, decision: Clearance, version: int, request: Request) -> bool:
        """False if something that bears on the ruling has happened since it began."""
        state, held, execution = self.state, decision.held, decision.execution
        with state.mutex:
            if held and state.mask:  # a reason may repeat what its gate read
                masked_line(execution, state.mask)
            lines: list[Line] = [held] if held and held.id not in state.approvals.entries else []
            if _is_recorded(decision, request):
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
        self.free_the_keys(id, outcome)

    def free_the_keys(self, id: str, outcome: Outcome) -> bool:
        """False if this process took none for that call."""
        if (taken := self._keys.pop(id, None)) and outcome.status != "unknown":
            keys.give_back(self._store, *taken, self._save)
        return taken is not None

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


def _is_recorded(decision: Clearance, request: Request) -> bool:
    is_still_held = decision.held and decision.held.time and request.was_held
    return not (decision.action == "ask" or request.is_a_preview or is_still_held)
