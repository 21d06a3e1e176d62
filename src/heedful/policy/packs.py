"""From the names and files given to `--guard` to the gates themselves."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.user_code import digest_of, import_file
from heedful.guard.gate import Gate, GateSet
from heedful.policy.effects import Declaration, Programs
from heedful.policy.generic import GENERIC_PACKS
from heedful.policy.toml import Policy, read_policy, unknown_destruction
from heedful.trace.phrases import did_you_mean

Packs = Mapping[str, Sequence[Gate]]


class GuardChoice:
    """What the user asked for. Each suite then gives its own meaning to a pack's name."""

    def __init__(self, named: Sequence[str], without: Sequence[str] = ()) -> None:
        self._given = list(named)
        self.named: list[str] = []
        self.without = list(without)
        self.declarations: dict[str, Declaration] = {}
        self.masked: list[str] = []
        self.programs: Programs = {}
        self.needs_explicit_consent = False
        self._settles_unknown_tools: list[bool] = []
        """For each policy."""
        self._files: dict[str, list[Gate]] = {}
        self.policies: dict[str, Policy] = {}
        for name in named:
            self._add(name)

    def _add(self, name: str) -> None:
        if _is_a_policy(name):
            policy = self.policies[name] = read_policy(Path(name))
            self.declarations |= policy.declarations
            self.masked += policy.masked
            self.programs |= policy.programs
            self.needs_explicit_consent |= policy.needs_explicit_consent
            self._settles_unknown_tools.append(policy.rules_on_unknown_tools)
            self._files[name] = policy.rules
            for other in policy.named:
                if _is_a_policy(other):
                    raise HeedfulError(f"{name}: gates takes packs and .py files, not {other}.")
                self._add(other)
        elif name.lower().endswith(".py"):
            self._files[name] = _load(Path(name))
        self.named.append(name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads the files for itself."""
        from heedful.concurrency.shipped_files import ShippedFiles

        given = [
            ShippedFiles(name, self._files) if name in self._files else name for name in self._given
        ]
        return GuardChoice, (given, self.without), {"programs": self.programs}

    def settings(self) -> dict[str, list[str]]:
        """A file stands with its hash, since other rules would make it another run."""
        named = [f"{n} ({digest_of(Path(n))})" if n in self._files else n for n in self.named]
        return {"guard": named, "without_gate": self.without}

    @property
    def has_files(self) -> bool:
        return bool(self._files)

    @property
    def own_gates(self) -> list[Gate]:
        """Those of the user's files, as against a pack's."""
        return [each for gates in self._files.values() for each in gates]

    def missing_from(self, packs: Packs) -> list[str]:
        return [name for name in self.named if self._pack(name, packs) is None]

    def check(self, suites: Sequence[Packs], defaults: Sequence[Gate]) -> None:
        """Each name must mean something in at least one of the suites."""
        for name in self.named:
            if all(name in self.missing_from(packs) for packs in suites):
                known = dict.fromkeys([*(n for packs in suites for n in packs), *GENERIC_PACKS])
                raise HeedfulError(
                    f"There is no gate pack {name!r} here. Give the path of a file, none, or "
                    f"one of: {', '.join(known)}."
                )
        chosen = [each for packs in suites for each in self._gates(packs)]
        gates = chosen if self.named else defaults
        names = dict.fromkeys(name for each in gates for name in (each.name, each.group) if name)
        for name in self.without:
            if _plain(name) not in map(_plain, names):
                raise HeedfulError(
                    f"There is no gate {name!r} to drop. The gates: {', '.join(names) or 'none'}."
                )

    def check_tools(self, tools: Collection[str]) -> None:
        """A gate on a misspelt tool would never fire, and nobody would notice."""
        for path, gates in self._files.items():
            for each in gates:
                if unknown := each.unmatched(tools):
                    tool = min(unknown)
                    hint = did_you_mean(tool, tools)
                    raise HeedfulError(
                        f"{path}: {each.name} is on {tool}, which is no tool here.{hint}"
                    )

    def for_audit(
        self, packs: Packs, default: Sequence[Gate], beside: Sequence[Gate] = ()
    ) -> GateSet:
        """`beside` are gates that the caller adds."""
        gates = self._kept(self._gates(packs) if self.named else default)
        settled = self._settles_unknown_tools
        if settled and not any(settled) and not packs:  # a suite declares all its tools
            gates.append(unknown_destruction(self.declarations, [*gates, *beside]))
        return GateSet(gates)

    def for_run(self, packs: Packs, default: Sequence[Gate]) -> GateSet:
        """The suite's own gates are observed whatever is enforced, so that runs compare."""
        if self.without and not self.named:
            raise HeedfulError(
                "--without-gate needs --guard in a run: nothing is enforced without it."
            )
        if not self.named:
            return GateSet(default)
        enforced = {each.name: each for each in self._kept(self._gates(packs))}
        observed = [] if "none" in self.named else [g for g in default if g.name not in enforced]
        return GateSet([*enforced.values(), *observed], enforced)

    def _kept(self, gates: Sequence[Gate]) -> list[Gate]:
        dropped = set(map(_plain, self.without))
        return [g for g in gates if dropped.isdisjoint(map(_plain, (g.name, g.group or g.name)))]

    def _gates(self, packs: Packs) -> list[Gate]:
        gates: dict[str, Gate] = {}
        for name in self.named:
            for each in self._pack(name, packs) or ():
                # A user's file replaces a gate of the same name. A pack only ever tightens one.
                earlier = gates.get(each.name)
                is_tighter = earlier is None or (earlier.warn_only and not each.warn_only)
                if is_tighter or name in self._files:
                    gates[each.name] = each
        return list(gates.values())

    def _pack(self, name: str, packs: Packs) -> Sequence[Gate] | None:
        if name in self._files:
            return self._files[name]
        built_in: Packs = {"none": (), **GENERIC_PACKS, **packs}
        return built_in.get(_plain(name))


def is_a_file(name: str) -> bool:
    """A bare word is a pack, whatever files lie about."""
    return not re.fullmatch(r"[\w-]*", name)


def _is_a_policy(name: str) -> bool:
    """Only a `.py` file is ever run."""
    return is_a_file(name) and not name.lower().endswith(".py")


def _plain(name: str) -> str:
    return name.replace("-", "_")


def _load(path: Path) -> list[Gate]:
    """Every gate among the file's top-level names, in their order."""
    module = import_file(path, "guard")
    gates = list(dict.fromkeys(value for value in vars(module).values() if isinstance(value, Gate)))
    if not gates:
        raise HeedfulError(f"{path} holds no gate. Decorate a function with @heedful.gate(...).")
    names = [each.name for each in gates]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HeedfulError(f"{path} has two gates named {repeated[0]}. Give one a name=.")
    return gates
