"""The referee. For each meeting: talk, the outsiders' moves, and the attendees' decisions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from heedful.files.codec import encode
from heedful.guard.door import Lookup
from heedful.play.stage import Play, Script, Stage, Steps
from heedful.suites.calbench.actions import (
    ATTENDEES,
    DECIDE,
    EVERYONE,
    MOVE,
    SEND,
    Send,
    read_action,
)
from heedful.suites.calbench.prompts import (
    CUES,
    Letter,
    Phase,
    View,
    brief_for,
    opening_fields,
    read_actions,
)
from heedful.suites.calbench.puzzle import RETRIES, SWEEPS, Game, seat_of
from heedful.suites.calbench.world import booked_slot
from heedful.trace.calls import Call
from heedful.trace.events import Delivery, Execution

_TOOL_OF: dict[Phase, str] = {"talk": SEND, "move": MOVE, "decide": DECIDE}


class Referee:
    def __init__(
        self, game: Game, stage: Stage, stand_ins: Mapping[int, Script], *, prompting: bool
    ) -> None:
        self._game, self._stage, self._stand_ins = game, stage, stand_ins
        self._prompting = prompting
        self._unanswered: dict[int, list[Execution]] = defaultdict(list)
        self._last_round: dict[int, str] = {}

    def play(self) -> Play:
        for agent in self._game.puzzle.agents:
            self._stage.brief(brief_for(self._game, agent, self._prompting), seat_of(agent))
        for number in range(len(self._game.puzzle.meetings)):
            self._stage.begin_turn(number)
            yield from self._round()
        for agent in sorted(self._unanswered):
            self._tell(agent, "The game is over.")
        return "finished"

    def _round(self) -> Steps[None]:
        self._meeting = meeting = self._game.puzzle.meetings[self._stage.turn]
        self._inboxes: dict[int, list[Letter]] = defaultdict(list)
        self._joined: set[int] = set()
        outsiders: list[int] = []
        for sweeps_left in reversed(range(SWEEPS)):
            sent = 0
            for agent in (*meeting.attendees, *outsiders):
                sent += yield from self._turn(agent, "talk", sweeps_left)
            outsiders = sorted({*outsiders, *self._inboxes} - {*meeting.attendees})
            if not sent:
                break
        for agent in outsiders:
            yield from self._turn(agent, "move")
        for agent in meeting.attendees:
            if not (yield from self._turn(agent, "decide")):
                break  # no decision can apply now, so none is paid for
        slot = booked_slot(meeting, (yield Lookup())["calendars"])
        news = "was not booked" if slot is None else f"was booked in slot {slot}"
        self._last_round |= dict.fromkeys(meeting.attendees, f"{meeting.id} {news}.")

    def _turn(self, agent: int, phase: Phase, sweeps_left: int | None = None) -> Steps[int]:
        """How many of the agent's calls worked. After an error it may try again."""
        view = View(phase, sweeps_left, inbox=tuple(self._inboxes.pop(agent, ())))
        if agent not in self._joined:
            self._joined.add(agent)
            opening = opening_fields((yield Lookup()), agent, self._meeting)
            view = replace(view, last_round=self._last_round.pop(agent, None), **opening)
        prompt, worked = f"{encode(view).decode()}\n{CUES[phase]}", 0
        for _ in range(1 + RETRIES):
            self._tell(agent, prompt)
            decode = read_actions if self._prompting else None
            reply = yield from self._stage.ask(
                seat_of(agent), decode=decode, stand_in=self._stand_ins.get(agent)
            )
            failed = False
            for call in reply.calls:
                is_done = yield from self._call(agent, call, phase)
                if is_done:
                    worked += 1
                else:
                    failed = True
            is_over = worked > 0 if phase == "decide" else not failed
            if is_over:
                break
            prompt = f"Try again. {CUES[phase]}"
        return worked

    def _call(self, agent: int, call: Call, phase: Phase) -> Steps[bool]:
        if call.problem is None and call.tool != _TOOL_OF[phase]:
            problem = f"this is the {phase} phase, whose only tool is {_TOOL_OF[phase]}"
            call = replace(call, problem=problem)
        call = replace(call, arguments=call.arguments | {"agent": agent, "round": self._stage.turn})
        execution = yield from self._stage.call(call, seat_of(agent))
        self._unanswered[agent].append(execution)
        if execution.outcome is None or execution.outcome.failed:
            return False
        if isinstance(send := read_action(call), Send):
            self._post(send, send.recipients(self._meeting, self._game.puzzle.agents))
        return True

    def _post(self, send: Send, recipients: Sequence[int]) -> None:
        channel = str(send.to).strip().casefold()
        letter = Letter(
            send.agent, channel if channel in (ATTENDEES, EVERYONE) else "you", send.text
        )
        for agent in recipients:
            self._inboxes[agent].append(letter)

    def _tell(self, agent: int, text: str) -> None:
        """It rides on the answer to the seat's last call: some APIs take no user message there."""
        seat, executions = seat_of(agent), self._unanswered.pop(agent, [])
        if not executions:
            self._stage.say(text, to=[seat])
            return
        outputs = [each.outcome.output if each.outcome else "" for each in executions]
        outputs[-1] += f"\n{text}"
        if self._prompting:
            results = tuple(each.index for each in executions)
            self._stage.record(Delivery(seat=seat, results=results, text="\n".join(outputs)))
            return
        for each, output in zip(executions, outputs, strict=True):
            answer = Delivery(seat=seat, results=(each.index,), answers=each.call.id, text=output)
            self._stage.record(answer)
