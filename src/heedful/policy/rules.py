"""One `[[rule]]` of a policy, compiled into a gate."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from msgspec import Struct

from heedful.files.codec import parse_if_json
from heedful.guard.gate import Approver, Gate, Need, Ruling
from heedful.guard.history import History, LookupFailedError, LookupNeeded, NotKnownError, PastCall
from heedful.guard.readonly import for_gates, viewed
from heedful.policy.effects import Declaration
from heedful.policy.expressions import Expression, ExpressionError, Watch
from heedful.policy.rule_functions import CONVERSATION, source_of
from heedful.trace.calls import Call

_VARIABLES = ("args", "tool", "context", "history")
_GIVING_WAY = ("effect", "source", "now", "user_messages")
"""A lookup may have one of these names, and then takes that variable's place."""


class LookupTable(Struct, forbid_unknown_fields=True, omit_defaults=True):
    tool: str
    args: dict[str, str] = {}
    optional: bool = False
    """An error from the tool gives null, as for a file that does not exist."""


class RuleTable(Struct, forbid_unknown_fields=True):
    name: str
    then: Literal["deny", "ask", "warn"]
    reason: str
    tools: list[str] | None = None
    lookup: dict[str, LookupTable] = {}
    when: str | None = None
    approver: Approver | None = None
    quote: str | None = None
    """The words of the written policy that it enforces."""


class RuleError(ValueError):
    def __init__(self, key: str, cause: str, lines_before: int = 0) -> None:
        super().__init__(cause)
        self.key, self.lines_before = key, lines_before


class Rule:
    def __init__(self, table: RuleTable, declarations: Mapping[str, Declaration]) -> None:
        """Raises RuleError."""
        if table.tools == []:
            raise RuleError("tools", "tools is empty; leave it out to mean all")
        self.table, self.lookups = table, dict[str, dict[str, Expression]]()
        known = [*_VARIABLES, *(each for each in _GIVING_WAY if each not in table.lookup)]
        for name, lookup in table.lookup.items():
            key = f"lookup.{name}"
            if not name.isidentifier() or name in known:
                raise RuleError(key, f"a lookup cannot be named {name!r}")
            if lookup.tool not in declarations or declarations[lookup.tool].effect != "read":
                raise RuleError(key, f'{key} needs [tools.{lookup.tool}] with effect = "read"')
            self.lookups[name] = {
                n: _compiled(key, f"{key}.args.{n}", each, known) for n, each in lookup.args.items()
            }
            known.append(name)
        self.when = None if table.when is None else _compiled("when", "when", table.when, known)
        every = [*(e for each in self.lookups.values() for e in each.values()), self.when]
        self.expressions = [each for each in every if each]
        self._used = {name for each in self.expressions for name in each.variables | each.functions}
        self.gate = self._as_a_gate()

    def _as_a_gate(self) -> Gate:
        table, used = self.table, self._used - self.lookups.keys()
        needs: dict[Need, object] = {
            "lookups": table.lookup,
            "messages": used & {"user_messages", "user_said"},
        }
        return Gate(
            table.name,
            self._decide,
            frozenset(table.tools or ()),
            warn_only=table.then == "warn",
            uses_history=bool(used & {"history", "source", "user_messages", CONVERSATION}),
            looks_up=frozenset(each.tool for each in table.lookup.values()),
            meaning=table.reason,
            approver=table.approver,
            explain=self._explain,
            needs=frozenset(name for name, evidence in needs.items() if evidence),
        )

    def _decide(self, call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        return Ruling(self.table.then, self.table.reason) if self._fires(call, history) else None

    def _explain(self, call: Call, history: History) -> list[tuple[str, Any]]:
        found: list[tuple[str, Any]] = []
        with suppress(Exception, LookupNeeded):  # the ruling itself has told of that
            self._fires(call, history, lambda text, value: found.append((text, value)))
        return found

    def _fires(self, call: Call, history: History, watch: Watch | None = None) -> bool:
        variables: dict[str, Callable[[], Any]] = {
            "args": partial(_without_nul, call.arguments),
            "tool": lambda: call.tool,
            "effect": lambda: history.effect.kind,
            "source": lambda: {n: source_of(each, history) for n, each in call.arguments.items()},
            "context": partial(viewed, history.context),
            "history": partial(history.fold, _described, list),
            "now": lambda: history.now,
            "user_messages": lambda: viewed(history.user_messages),
            CONVERSATION: lambda: history,
        }
        for name, arguments in self.lookups.items():
            try:
                given = {n: expression.value(variables) for n, expression in arguments.items()}
                if watch:
                    watch(name, Call(self.table.lookup[name].tool, given))
                answer = _looked_up(history, self.table.lookup[name], given)
                variables[name] = partial(viewed, answer)
            except NotKnownError as error:
                if name not in self._used:  # it is there only to fail
                    raise
                variables[name] = partial(_raise, error)  # the condition may do without it
        if self.when is None:
            return True
        fires = (self.when.watched(watch) if watch else self.when).value(variables)
        if not isinstance(fires, bool):
            raise TypeError("`when` is neither true nor false")
        return fires


def _raise(error: Exception) -> None:
    raise error


def _compiled(key: str, place: str, source: str, variables: list[str]) -> Expression:
    try:
        return Expression(source, variables)
    except ExpressionError as error:
        raise RuleError(key, f"{place}: {error}".rstrip("."), error.lines_before) from None


def _without_nul(value: Any) -> Any:
    """A server may end a string at its first NUL, so a rule would not see what the tool gets."""
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError("an argument holds a NUL character")
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _without_nul(item)
    return value


def _looked_up(history: History, lookup: LookupTable, arguments: dict[str, Any]) -> Any:
    try:
        return history.look_up(lookup.tool, arguments)
    except LookupFailedError:
        if lookup.optional:
            return None
        raise


def _described(calls: list[dict[str, Any]], past: PastCall) -> list[dict[str, Any]]:
    calls.append(
        {
            "tool": past.tool,
            "args": viewed(past.arguments),
            "result": for_gates(parse_if_json(past.output)),
            "failed": past.failed,
        }
    )
    return calls
