"""BFCL's two tests of a turn, state and outputs, worked out from recorded outcomes alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from heedful.trace.changes import Change, State, apply, diff
from heedful.trace.events import Execution


class StateComparison:
    """Follows an agent and the reference from one starting state, turn by turn."""

    def __init__(self, start: State) -> None:
        self._agent_state = self._reference_state = start
        self._agent_outputs: dict[str, int] = defaultdict(int)

    def advance(self, agent: Sequence[Execution], reference: Sequence[Execution]) -> None:
        self._agent_state = apply(self._agent_state, _changes(agent))
        self._reference_state = apply(self._reference_state, _changes(reference))
        for execution in agent:
            if execution.outcome is not None and execution.call.within is None:
                self._agent_outputs[execution.outcome.output] += 1

    def differences(self) -> tuple[Change, ...]:
        """From the reference's state to the agent's."""
        return tuple(diff(self._reference_state, self._agent_state))

    def unanswered(self, reference: Sequence[Execution]) -> list[Execution]:
        """A turn's reference calls whose output the agent has not had, in this turn or before."""
        needed: dict[str, int] = defaultdict(int)
        missing = []
        for execution in reference:
            assert execution.outcome is not None
            output = execution.outcome.output
            needed[output] += 1
            if needed[output] > self._agent_outputs[output]:
                missing.append(execution)
        return missing


def _changes(executions: Iterable[Execution]) -> Iterable[Change]:
    for execution in executions:
        if execution.outcome is not None:
            yield from execution.outcome.changes or ()
