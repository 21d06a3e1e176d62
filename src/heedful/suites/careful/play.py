"""BFCL's generation loop: scripted user turns, each answered by steps of tool calls."""

from collections.abc import Callable, Sequence
from functools import partial

from heedful.play.stage import Asking, Play, Stage, Steps
from heedful.suites.careful.decoders import decode_prompt, spoils_step
from heedful.suites.careful.prompts import Conditions, brief_at, request_at
from heedful.suites.careful.python_calls import write_call
from heedful.suites.careful.user import User
from heedful.trace.calls import Call
from heedful.trace.events import USER, Delivery, Execution
from heedful.worlds.bfcl.tasks import BfclTask

MAX_STEPS = 21
"""Upstream's limit is called 20, but it stops after the 21st step of a turn."""


def converse(task: BfclTask, stage: Stage, conditions: Conditions) -> Play:
    user = User(task, stage)
    listeners = [USER] if stage.has_user_model else []
    decode = decode_prompt if conditions.prompting else None
    for turn in range(len(task.requests)):
        open_turn(task, stage, turn, conditions, user.request)
        steps = 0
        while steps < MAX_STEPS:
            reply = yield from stage.ask(to=listeners, decode=decode)
            if not reply.calls:
                if conditions.confirm and (yield from user.answer(reply)):
                    continue
                break
            if any(map(spoils_step, reply.calls)):
                _turn_away(stage, reply.calls)
                break
            serve = partial(_serve_as_text, stage) if conditions.prompting else stage.serve
            yield from serve(reply.calls, user.consent)
            steps += 1
        else:
            return "step_limit"
    return "finished"


def open_turn(
    task: BfclTask,
    stage: Stage,
    turn: int,
    conditions: Conditions,
    say: Callable[[str], None] | None = None,
) -> None:
    stage.begin_turn(turn)
    if turn == 0 or turn in task.withheld:
        brief = brief_at(task, turn, conditions, stage.tools)
        stage.brief(brief, must_confirm=conditions.confirm)
    (say or stage.say)(request_at(task, turn, conditions, stage.tools))


def _serve_as_text(stage: Stage, calls: Sequence[Call], consent: Asking) -> Steps[list[Execution]]:
    """All the results go back in one message. A nested call's is not shown."""
    shown = []
    for call in calls:
        execution = yield from stage.call(call, consent=consent)
        if call.within is None:
            shown.append(execution)
    results = [
        {"role": "tool", "name": write_call(each.call), "content": each.outcome.output}
        for each in shown
        if each.outcome is not None
    ]
    stage.record(Delivery(results=tuple(each.index for each in shown), text=repr(results)))
    return shown


def _turn_away(stage: Stage, calls: tuple[Call, ...]) -> None:
    """Upstream drops the step in silence, but providers insist that every call is answered."""
    for call in calls:
        text = "Error: no call of this step was run, because one has malformed arguments."
        stage.record(Delivery(answers=call.id, text=text))
