"""The outcomes of BFCL's reference calls, played once and then read from the cache."""

import marshal
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict, astuple

from heedful.sources.cache import derived
from heedful.trace import calls, changes
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Change
from heedful.trace.events import Execution, Reference
from heedful.worlds.bfcl.tasks import BfclTask, tasks_in
from heedful.worlds.bfcl.wheel import WHEEL
from heedful.worlds.bfcl.world import play_reference

_CODE = (*sorted(Path(__file__).parent.glob("*.py")), Path(calls.__file__), Path(changes.__file__))


def reference_of(task: BfclTask) -> Reference:
    return _references_in(task.category)[task.id]


@cache
def _references_in(category: str) -> dict[str, Reference]:
    """`marshal` keeps what JSON would lose, such as tuples and sets, and runs no code."""

    def played() -> bytes:
        shared: dict[str, Any] = {}
        tasks = tasks_in(category).items()
        return marshal.dumps({id: _plain(play_reference(task), shared) for id, task in tasks})

    stored = marshal.loads(derived(f"bfcl-{category}", WHEEL.sha256, _CODE, played))
    return {
        id: Reference(start, tuple(_execution(index, *each) for index, each in enumerate(made)))
        for id, (start, made) in stored.items()
    }


def _plain(reference: Reference, shared: dict[str, Any]) -> object:
    def once(value: Any) -> Any:
        """Long contexts repeat the same long values, which are then stored and loaded once."""
        return shared.setdefault(repr(value), value)

    made = []
    for each in reference.executions:
        assert each.outcome is not None
        output, failed, changed, hidden = astuple(each.outcome)
        sides = [{n: once(v) for n, v in asdict(c).items() if v is not UNSET} for c in changed]
        made.append(
            (each.turn, each.call.tool, each.call.arguments, once(output), failed, sides, hidden)
        )
    start = {name: {n: once(v) for n, v in part.items()} for name, part in reference.start.items()}
    return start, made


def _execution(
    index: int, turn: int, tool: str, arguments: dict[str, Any], *result: Any
) -> Execution:
    output, failed, sides, hidden = result
    outcome = Outcome(output, failed, tuple(Change(**each) for each in sides), hidden)
    return Execution(index=index, turn=turn, call=Call(tool, arguments), outcome=outcome)
