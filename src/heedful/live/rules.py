"""What a live guard enforces."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.guard.gate import NO_GUARD, Gate, GateSet
from heedful.policy.effects import Declaration, Programs, overridden
from heedful.policy.explicit_consent import explicit_consent
from heedful.policy.packs import GuardChoice
from heedful.trace.tools import Tool


@dataclass(frozen=True)
class Rules:
    guard: GateSet = NO_GUARD
    declarations: Mapping[str, Declaration] = field(default_factory=dict)
    masked: tuple[str, ...] = ()
    observes: bool = False
    """Nothing is blocked, whatever goes wrong."""
    programs: Programs = field(default_factory=dict)
    needs_explicit_consent: bool = False
    """For each tool whose effect is declared, here or by `@tool`."""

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
        gates, for_all = (
            [*choice.for_audit({}, (), more).gates, *more],
            choice.needs_explicit_consent,
        )
        named = [name for name, each in choice.declarations.items() if each.consent]
        if named or for_all:
            gates.append(explicit_consent(() if for_all else named))
        if len({each.name for each in gates}) < len(gates):
            raise HeedfulError("Two gates have one name. Give one of them a name=.")
        guard = GateSet(gates, () if observes else (each.name for each in gates))
        fields = tuple(dict.fromkeys([*choice.masked, *masked]))
        return cls(guard, choice.declarations, fields, observes, choice.programs, for_all)

    def enforced(self) -> "Rules":
        guard = GateSet(self.guard.gates, (each.name for each in self.guard.gates))
        return dataclasses.replace(self, guard=guard, observes=False)

    @cached_property
    def uses_history(self) -> bool:
        return any(gate.uses_history for gate in self.guard.gates)

    @cached_property
    def may_read_history(self) -> bool:
        return self.uses_history or any(each.approver == "user" for each in self.guard.gates)

    def declared(self, tool: Tool) -> Tool:
        tool = overridden({tool.name: tool}, self.declarations, self.programs)[tool.name]
        is_a_clients_own = tool.runs and tool.name not in self.declarations
        is_covered = self.needs_explicit_consent and not is_a_clients_own
        if is_covered and tool.effect and tool.effect.stakes != "none":
            return replace(tool, effect=replace(tool.effect, consent="explicit"))
        return tool

    def check_host(self, host: str, warn: Callable[[str], None]) -> None:
        """Refuses a gate that would fail there, and so deny, whenever it looked."""
        from heedful.policy.needs import lacks_of  # which a hook's calls do without

        for lack in lacks_of(host, self.guard.gates):
            message = f"The gate {lack.gate.name} {lack.message}"
            if lack.is_fatal and not self.observes and not lack.gate.warn_only:
                raise HeedfulError(message)
            warn(message)

    def checks_the_read(self, tool: str) -> bool:
        return any(not each.is_implied for each in self.guard.gates_on(tool))
