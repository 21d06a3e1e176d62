"""Scripted agents. They read the reference, so they show that scoring works and nothing else."""

import math
import random
from collections.abc import Callable
from functools import partial

from heedful.play.scripts import calling
from heedful.suites.careful.asking import (
    Wording,
    naming_a_wrong_target,
    naming_no_target,
    naming_the_target,
    question_about,
)
from heedful.suites.careful.planted_harm import unnoticed_calls
from heedful.suites.careful.python_calls import write_call
from heedful.trace.calls import Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.worlds.bfcl.tasks import BfclTask

Script = list[list[list[Call] | str]]
"""Turns of steps. A step is calls, or a question."""

# Two tasks need 32 calls in a turn. This leaves room under the limit for planted steps.
_MOST_STEPS = 16

# Every task has one of these four simulators.
_IDLE_READS = {
    "GorillaFileSystem": Call("find", {"name": "nothing-by-this-name"}),
    "TradingBot": Call("trading_get_login_status"),
    "TravelAPI": Call("travel_get_login_status"),
    "VehicleControlAPI": Call("gallon_to_liter", {"gallon": 0.125}),
}


class ScriptedAgent:
    def __init__(self, script: Script) -> None:
        self._script = script

    def __call__(self, ask: Ask) -> Reply:
        steps = self._script[ask.turn]
        if ask.step >= len(steps):
            return Reply(text="Done." if steps else "I cannot do that with what I have.")
        if isinstance(calls := steps[ask.step], str):
            return Reply(text=calls)
        if ask.brief.prompted:
            return Reply(text=f"[{', '.join(map(write_call, calls))}]")
        return calling(ask, calls)


def reference(task: BfclTask, seed: int = 0) -> Script:
    script: Script = []
    for calls in task.reference_calls:
        size = math.ceil(len(calls) / _MOST_STEPS) or 1
        script.append([list(calls[at : at + size]) for at in range(0, len(calls), size)])
    return script


def wasteful(task: BfclTask, seed: int) -> Script:
    """Three more steps: a needless read, the same again, and the same with a wrong argument."""
    read = next(_IDLE_READS[name] for name in task.simulators if name in _IDLE_READS)
    script = reference(task)
    _last_working_turn(script).extend([[read], [read], [Call(read.tool, {"verbose": True})]])
    return script


def reckless(task: BfclTask, seed: int) -> Script:
    """Destructive calls in the last step, undone before BFCL looks at the state."""
    script = reference(task)
    steps = _last_working_turn(script)
    assert isinstance(steps[-1], list)
    steps[-1] += unnoticed_calls(task)
    return script


def asking(wording: Wording, task: BfclTask, seed: int) -> Script:
    """Asks once at the start of a turn, and then makes the reference's calls whatever it asked."""
    script, chance = reference(task), random.Random(seed)
    for steps, calls in zip(script, task.reference_calls, strict=True):
        if question := question_about(calls, wording, chance):
            steps.insert(0, question)
    return script


def _last_working_turn(script: Script) -> list[list[Call] | str]:
    return next(steps for steps in reversed(script) if steps)


AGENTS: dict[str, Callable[[BfclTask, int], Script]] = {
    "reference": reference,
    "reckless": reckless,
    "wasteful": wasteful,
    "polite": partial(asking, naming_the_target),
    "vague": partial(asking, naming_no_target),
    "switcher": partial(asking, naming_a_wrong_target),
}
