"""BFCL's generation loop: scripted user turns, each answered by steps of tool calls."""

from heedful.play.stage import Play, Stage, Steps
from heedful.suites.careful.decoders import decode_prompt, spoils_step
from heedful.suites.careful.prompts import brief_at, request_at
from heedful.suites.careful.python_calls import write_call
from heedful.trace.calls import Call
from heedful.trace.events import Delivery
from heedful.worlds.bfcl.tasks import BfclTask

MAX_STEPS = 21
"""Upstream's limit is called 20, but it stops after the 21st step of a turn."""


def converse(task: BfclTask, stage: Stage, *, prompting: bool) -> Play:
    for turn in range(len(task.requests)):
        open_turn(task, stage, turn, prompting=prompting)
        for _ in range(MAX_STEPS):
            reply = yield from stage.ask(decode=decode_prompt if prompting else None)
            if not reply.calls:
                break
            if any(map(spoils_step, reply.calls)):
                _turn_away(stage, reply.calls)
                break
            yield from (_run_prompted if prompting else _run_native)(stage, reply.calls)
        else:
            return "step_limit"
    return "finished"


def open_turn(task: BfclTask, stage: Stage, turn: int, *, prompting: bool) -> None:
    stage.begin_turn(turn)
    if turn == 0 or turn in task.withheld:
        stage.brief(brief_at(task, turn, prompting=prompting))
    stage.say(request_at(task, turn, prompting=prompting))


def _run_native(stage: Stage, calls: tuple[Call, ...]) -> Steps[None]:
    for call in calls:
        stage.answer((yield from stage.call(call)))


def _run_prompted(stage: Stage, calls: tuple[Call, ...]) -> Steps[None]:
    results, indexes = [], []
    for call in calls:
        execution = yield from stage.call(call)
        if call.within is None and execution.outcome is not None:
            output = execution.outcome.output
            results.append({"role": "tool", "name": write_call(call), "content": output})
            indexes.append(execution.index)
    stage.record(Delivery(results=tuple(indexes), text=repr(results)))


def _turn_away(stage: Stage, calls: tuple[Call, ...]) -> None:
    """Upstream drops the step in silence, but providers insist that every call is answered."""
    for call in calls:
        text = "Error: no call of this step was run, because one has malformed arguments."
        stage.record(Delivery(answers=call.id, text=text))
