"""What a live guard enforces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from heedful.errors import HeedfulError
from heedful.guard.effects import Declaration, Programs, overridden
from heedful.guard.gate import NO_GUARD, Gate, GateSet
from heedful.guard.packs import GuardChoice
from heedful.trace.tools import Tool


@dataclass(frozen=True)
class Rules:
    guard: GateSet = NO_GUARD
    declarations: Mapping[str, Declaration] = field(default_factory=dict)
    masked: tuple[str, ...] = ()
    observes: bool = False
    """Nothing is blocked, whatever goes wrong."""
    programs: Programs = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        choice: GuardChoice,
        more: Sequence[Gate] = (),
        masked: Sequence[str] = (),
        *,
        observes: bool = False,
    ) -> Self:
        choice.check([{}], ())
        gates = [*choice.for_audit({}, ()).gates, *more]
        if len({each.name for each in gates}) < len(gates):
            raise HeedfulError("Two gates have one name. Give one of them a name=.")
        guard = GateSet(gates, () if observes else (each.name for each in gates))
        fields = tuple(dict.fromkeys([*choice.masked, *masked]))
        return cls(guard, choice.declarations, fields, observes, choice.programs)

    @cached_property
    def uses_history(self) -> bool:
        return any(gate.uses_history for gate in self.guard.gates)

    def declared(self, tool: Tool) -> Tool:
        return overridden({tool.name: tool}, self.declarations, self.programs)[tool.name]
