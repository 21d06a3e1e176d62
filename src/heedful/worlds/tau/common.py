"""What every domain has: its record, a database, two tools, and upstream's checks of types."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from heedful.trace.calls import Call
from heedful.trace.changes import Change, State, copy_data, diff
from heedful.trace.phrases import clip
from heedful.trace.tools import Tool
from heedful.worlds.arithmetic import Evaluator, Refusal, parse_expression

Record = dict[str, Any]
_WHOLE_NUMBER = re.compile(r"\s*([+-]?\d+(?:_\d+)*)(?:\.0+)?\s*", re.ASCII)


class RefusedError(Exception):
    """A tool's own refusal. Its text is upstream's, which the agent sees."""


class Database:
    def __init__(self, base: State) -> None:
        self.state = base
        """Replaced at each commit, and never mutated."""
        self._drafts: dict[tuple[str, str], Record] = {}

    def get(self, table: str, key: Any, missing: str) -> Record:
        """For reading only, and as it was at the last commit."""
        if key not in self.state[table]:
            raise RefusedError(missing)
        record: Record = self.state[table][key]
        return record

    def edit(self, table: str, key: Any, missing: str = "") -> Record:
        if (table, key) not in self._drafts:
            self._drafts[table, key] = copy_data(self.get(table, key, missing))
        return self._drafts[table, key]

    def put(self, table: str, key: str, record: Record) -> None:
        self._drafts[table, key] = record

    def commit(self) -> tuple[Change, ...]:
        """Also after a call that failed: upstream rolls nothing back."""
        changes: list[Change] = []
        for (table, key), record in self._drafts.items():
            records = self.state[table]
            made = [Change((table, key), after=record)]
            if key in records:
                made = list(diff(records[key], record, (table, key), exact=True))
            if made:
                self.state = {**self.state, table: {**records, key: record}}
                changes += made
        self._drafts.clear()
        return tuple(changes)


def run_tool(tools: object, call: Call, offered: Collection[str]) -> tuple[str, bool]:
    """What the caller is shown, and whether the call failed."""
    if call.tool not in offered:
        return f"Error: Tool '{call.tool}' not found.", True
    try:
        result = getattr(tools, call.tool)(**copy_data(call.arguments))
        return result if isinstance(result, str) else json.dumps(result), False
    except Exception as error:
        return f"Error: {clip(str(error), 1_000)}", True


def as_floats(records: Iterable[Record], field: str) -> None:
    for record in records:
        if field in record:
            record[field] = float(record[field])


class Tools:
    """Each public method is a tool. Whatever it raises is shown to the agent as an error."""

    is_first_edition = False
    """The original tau-bench, whose tools validate nothing and word their errors in lower case."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def calculate(self, expression: str) -> str:
        if set(expression) - set("0123456789+-*/(). "):
            raise RefusedError("Invalid characters in expression")
        tree = parse_expression(expression.strip())
        if any(isinstance(node, ast.Call) for node in ast.walk(tree)):
            raise ValueError("an operator is missing before a bracket")
        value = Evaluator().evaluate(tree)
        if isinstance(value, Refusal):
            raise ValueError("the result is too large")
        return str(round(float(value), 2))

    def transfer_to_human_agents(self, summary: str) -> str:
        return "Transfer successful"


class Edition(Struct, frozen=True, omit_defaults=True):
    """By default tau2-bench. The original tau-bench changed in two ways over its life."""

    is_first: bool = False
    drops_cabin: bool = False
    """A change of cabin is charged for and not stored."""
    says_province: bool = False
    """A user's address has a `province` where later ones have a `state`."""


TAU2 = Edition()


@dataclass(frozen=True, kw_only=True)
class Domain:
    """All that sets one domain's world apart from another's."""

    name: str
    owned: str
    """The table of the records that belong to a user."""
    tools: Callable[[Edition], type[Tools]]
    as_typed: Callable[[State], None]
    """Gives the published database the field order, nulls and floats of upstream's models."""
    as_first_edition: Callable[[State], None] | None = None
    """Puts back the records that the original tau-bench had otherwise."""
    newer_tools: Mapping[str, Tool] = field(default_factory=dict)
    """Those that the pinned source lacks, each under the name of the tool that it follows."""


def whole(value: Any, name: str) -> int:
    """100.0 and "100" are 100."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value)):
        return int(match[1])
    raise ValueError(f"{name} must be a whole number")


def text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a string")
    return value


def one_of(value: Any, name: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}")
