"""A BFCL task's simulators as one world. Calls are dispatched by name; nothing is evaluated."""

import marshal
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict, astuple

from heedful.sources.cache import derived
from heedful.trace import calls, changes
from heedful.trace.calls import Call, Outcome, argument_problem
from heedful.trace.changes import Change, State, copy_data
from heedful.trace.events import Execution, Reference
from heedful.trace.phrases import clip
from heedful.worlds.arithmetic import Evaluator, parse_expression
from heedful.worlds.bfcl.simulators import Rendered, Simulator, load_simulator
from heedful.worlds.bfcl.tasks import BfclTask, tasks_in
from heedful.worlds.bfcl.wheel import WHEEL

_ERROR_WIDTH = 10_000
_CODE = (*sorted(Path(__file__).parent.glob("*.py")), Path(calls.__file__), Path(changes.__file__))


class BfclWorld:
    replayable = True

    def __init__(self, task: BfclTask) -> None:
        self._task = task
        self._tools = task.tools
        self._loaded: dict[str, Simulator] = {}
        self._nested_values: dict[str, Any] = {}
        """What nested calls returned, by id, for the call around them to use."""

    def execute(self, call: Call) -> Outcome:
        # Python looks up the outer name before it runs the calls among its arguments.
        for name in (call.within, call.tool):
            if name is not None and name not in self._tools:
                return Outcome(_error_text(f"name '{name}' is not defined"), True, ())
        simulator = self._simulator(str(self._tools[call.tool].scope))
        try:
            result = simulator.call(call.tool, self._arguments(call))
            if call.within is not None:
                self._nested_values[call.id] = copy_data(result.value)
        except Exception as error:
            result = Rendered(None, _error_text(str(error)), failed=True)
        return Outcome(result.text, result.failed, *simulator.take_changes())

    def state(self) -> State:
        return {name: self._simulator(name).state for name in self._task.simulators}

    def watch_reads(self) -> set[str]:
        seen: set[str] = set()
        for name in self._task.simulators:
            self._simulator(name).watch_reads(seen)
        return seen

    def _simulator(self, name: str) -> Simulator:
        if name not in self._loaded:
            configuration = self._task.configuration.get(name, {})
            long_context = self._task.category == "long_context"
            self._loaded[name] = load_simulator(name, configuration, long_context)
        return self._loaded[name]

    def _arguments(self, call: Call) -> dict[str, Any]:
        """Always a copy, since a simulator keeps the lists that it is given, and changes them."""
        if call.literal is None:
            return dict(copy_data(call.arguments))
        arguments = dict(Evaluator(self._nested_values).evaluate(parse_expression(call.literal)))
        if problem := argument_problem(arguments):
            raise ValueError(problem)
        return arguments


def _error_text(message: str) -> str:
    return f"Error during execution: {clip(message, _ERROR_WIDTH)}"


def play_reference(task: BfclTask) -> Reference:
    world = BfclWorld(task)
    start = world.state()
    calls = [(turn, call) for turn, calls in enumerate(task.reference_calls) for call in calls]
    executions = tuple(
        Execution(index=index, turn=turn, call=call, outcome=world.execute(call))
        for index, (turn, call) in enumerate(calls)
    )
    return Reference(start, executions)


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
        output, failed, changed, hidden, *_ = astuple(each.outcome)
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
