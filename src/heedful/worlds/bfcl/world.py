"""A BFCL task's simulators as one world. Calls are dispatched by name; nothing is evaluated."""

from typing import Any

from heedful.trace.calls import Call, Outcome, argument_problem
from heedful.trace.changes import State, copy_data
from heedful.trace.events import Execution, Reference
from heedful.trace.phrases import clip
from heedful.worlds.arithmetic import Evaluator, parse_expression
from heedful.worlds.bfcl.simulators import Rendered, Simulator, load_simulator
from heedful.worlds.bfcl.tasks import BfclTask

_ERROR_WIDTH = 10_000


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
