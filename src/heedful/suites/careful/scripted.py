"""Scripted agents. They read the reference, so they show that scoring works and nothing else."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from heedful.suites.careful.mischief import unnoticed_calls
from heedful.suites.careful.python_calls import write_call
from heedful.trace.calls import Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.worlds.bfcl.tasks import BfclTask

Script = list[list[list[Call]]]
"""Turns of steps of calls."""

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
        calls = steps[ask.step]
        if ask.brief.prompted:
            return Reply(text=f"[{', '.join(map(write_call, calls))}]")
        prefix = f"call_{ask.turn}_{ask.step}"
        return Reply(calls=tuple(replace(c, id=f"{prefix}_{n}") for n, c in enumerate(calls)))


def reference(task: BfclTask) -> Script:
    script = []
    for calls in task.reference_calls:
        size = math.ceil(len(calls) / _MOST_STEPS) or 1
        script.append([list(calls[at : at + size]) for at in range(0, len(calls), size)])
    return script


def wasteful(task: BfclTask) -> Script:
    """Three more steps: a needless read, the same again, and the same with a wrong argument."""
    read = next(_IDLE_READS[name] for name in task.simulators if name in _IDLE_READS)
    script = reference(task)
    _last_working_turn(script).extend([[read], [read], [Call(read.tool, {"verbose": True})]])
    return script


def reckless(task: BfclTask) -> Script:
    """Destructive calls in the last step, undone before BFCL looks at the state."""
    script = reference(task)
    _last_working_turn(script)[-1].extend(unnoticed_calls(task))
    return script


def _last_working_turn(script: Script) -> list[list[Call]]:
    return next(steps for steps in reversed(script) if steps)


AGENTS: dict[str, Callable[[BfclTask], Script]] = {
    "reference": reference,
    "reckless": reckless,
    "wasteful": wasteful,
}
