"""A mix's world. Each sub-task has simulators of its own, even where two use the same tools."""

from collections.abc import Iterable

from msgspec.structs import replace

from heedful.suites.asynctool.mixes import TASK, Mix, label_of, without_task
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State
from heedful.trace.events import Execution, Reference, Strand


class MixWorld:
    replayable = True

    def __init__(self, mix: Mix) -> None:
        self._worlds = {label: each.window.world() for label, each in mix.labelled.items()}

    def execute(self, call: Call) -> Outcome:
        label = str(label_of(call))
        if label not in self._worlds:  # only in an edited recording: play lets no such call through
            return Outcome("Error: there is no such task.", True, ())
        outcome = self._worlds[label].execute(without_task(call))
        changes = tuple(
            replace(change, path=(f"{label}/{change.path[0]}", *change.path[1:]))
            for change in outcome.changes or ()
        )
        hidden = tuple(f"{label}/{name}" for name in outcome.hidden)
        return replace(outcome, changes=changes, hidden=hidden)

    def state(self) -> State:
        return {
            f"{label}/{simulator}": state
            for label, world in self._worlds.items()
            for simulator, state in world.state().items()
        }


def play_calls(mix: Mix, calls: Iterable[Call]) -> Reference:
    world = MixWorld(mix)
    start = world.state()
    executions = (Execution(index=n, call=c, outcome=world.execute(c)) for n, c in enumerate(calls))
    strands = (
        Strand(m.window.request, (TASK, label), m.flows) for label, m in mix.labelled.items()
    )
    return Reference(start, tuple(executions), tuple(strands))
