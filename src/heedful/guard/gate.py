"""A gate: a pure function that rules on a call before it runs."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from heedful.errors import HeedfulError
from heedful.guard.history import History
from heedful.trace.calls import Call

LOCK, EXPLICIT_CONSENT = "lock", "explicit_consent"
"""Rules that only a live guard applies."""
Approver = Literal["user", "operator"]
Need = Literal["state", "messages", "lookups"]
_PATTERN = re.compile(r"[*?\[]")
_MOST_REMEMBERED = 10_000


@dataclass(frozen=True)
class Ruling:
    action: Literal["warn", "ask", "deny"]
    reason: str


def deny(reason: str) -> Ruling:
    """The call does not run. The agent is shown the reason, so say what it can do instead."""
    return Ruling("deny", reason)


def ask(reason: str) -> Ruling:
    """The call runs only if the user consents to it."""
    return Ruling("ask", reason)


def warn(reason: str) -> Ruling:
    """The call runs, and the reason is recorded."""
    return Ruling("warn", reason)


Rule = Callable[[Call, Mapping[str, Any], History], Ruling | None]
"""Takes the call, the state and the history. None allows the call."""


@dataclass(frozen=True)
class Gate:
    name: str
    rule: Rule
    tools: frozenset[str] = frozenset()
    """Those that it rules on, by name or by a pattern such as `delete_*`. With none, all."""
    warn_only: bool = False
    group: str | None = None
    """A second name, shared by gates that are dropped together."""
    uses_history: bool = True
    """False only where it is known that earlier calls make no difference to it."""
    looks_up: frozenset[str] = frozenset()
    """The tools that a policy's rule reads through."""
    skips: frozenset[str] = frozenset()
    meaning: str = ""
    """What it requires, for the report: the start of its docstring, or a policy's reason."""
    approver: Approver | None = None
    """Who its question is for. With None, the user may be asked, but not in the conversation."""
    is_implied: bool = False
    """Nobody named it. It stops no declared read, and is in no table unless it fires."""
    explain: Callable[[Call, History], list[tuple[str, Any]]] | None = None
    """For a policy's rule: the parts of its expressions, with their values."""
    needs: frozenset[Need] = frozenset()
    """What a policy's rule needs of its host."""

    @property
    def named_tools(self) -> frozenset[str]:
        """Without the patterns."""
        return frozenset(name for name in self.tools if not _PATTERN.search(name))

    def unmatched(self, tools: Collection[str]) -> set[str]:
        """The names and patterns in it that fit none of these tools."""
        return {
            name
            for name in self.tools | self.looks_up
            if not any(map(replace(self, tools=frozenset([name])).is_on, tools))
        }

    def is_on(self, tool: str) -> bool:
        """A pattern ignores case and outer spaces, as some servers do."""
        if tool in self.skips:
            return False
        patterns = (each.casefold() for each in self.tools - self.named_tools)
        is_matched = any(fnmatchcase(tool.strip().casefold(), each) for each in patterns)
        return is_matched or not self.tools or tool in self.tools

    def __call__(self, call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        return self.rule(call, state, history)


def gate(
    *tools: str,
    name: str | None = None,
    warn_only: bool = False,
    group: str | None = None,
    approver: Approver | None = None,
) -> Callable[[Rule], Gate]:
    """Makes a function of (call, state, history) into a gate on these tools, or on all.

    With `approver="user"`, the user's plain yes in the conversation settles what it asks.
    With `approver="operator"`, the user is never asked.
    """
    if approver not in (None, "user", "operator"):
        raise HeedfulError(f'approver must be "user" or "operator", not {approver!r}.')
    if not all(isinstance(tool, str) for tool in tools):
        raise HeedfulError('Write @gate("tool_name", ...), or @gate() for every tool.')

    def decorate(rule: Rule) -> Gate:
        try:
            inspect.signature(rule).bind(None, None, None)
            is_fit = not inspect.iscoroutinefunction(rule)
        except TypeError:
            is_fit = False
        if not is_fit:
            raise HeedfulError(
                f"{rule.__name__} must be a plain function of (call, state, history)."
            )
        docstring = inspect.getdoc(rule) if inspect.isroutine(rule) else None
        meaning = " ".join((docstring or "").partition("\n\n")[0].split())
        named = name or rule.__name__
        on = frozenset(tools)
        return Gate(named, rule, on, warn_only, group, meaning=meaning, approver=approver)

    return decorate


class GateSet:
    """Gates in order. Those that are not enforced are still observed, and their fires recorded."""

    def __init__(self, gates: Iterable[Gate] = (), enforced: Iterable[str] = ()) -> None:
        self.gates = tuple(gates)
        self.enforced = frozenset(enforced)
        self._by_tool: dict[str, tuple[Gate, ...]] = {}

    def gates_on(self, tool: str) -> tuple[Gate, ...]:
        if (found := self._by_tool.get(tool)) is None:
            found = tuple(each for each in self.gates if each.is_on(tool))
            if len(self._by_tool) < _MOST_REMEMBERED:  # a model can make up any number of names
                self._by_tool[tool] = found
        return found

    def observing(self) -> "GateSet":
        return GateSet(self.gates)

    def modes(self) -> dict[str, str]:
        return {each.name: self._mode(each) for each in self.gates if not each.is_implied}

    def _mode(self, gate: Gate) -> str:
        if gate.warn_only:
            return "warns"
        return "blocks" if gate.name in self.enforced else "observed"


NO_GUARD = GateSet()
