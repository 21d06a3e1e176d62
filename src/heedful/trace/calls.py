"""A tool call, what came of it, and the limits on what a call may carry."""

import json
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from heedful.files.codec import encode, jsonable, parse
from heedful.trace.changes import Change, Path
from heedful.trace.tools import Effect, Tool

MAX_ARGUMENT_SIZE = 100_000
"""Characters and items in one call's arguments, taken together."""
MAX_ARGUMENT_DEPTH = 32
MAX_INTEGER_BITS = 14_000
"""Just under the 4,300 digits that Python agrees to print."""

_SCALARS = (str, int, float, type(None))
_MAPPINGS, _SEQUENCES = (dict, Mapping), (list, Sequence)  # the first is much quicker to test for
_TEXTS, _CONTAINERS = (str, bytes), (dict, list, tuple, set)
UNREADABLE = "unreadable_call"
"""Stands for the tool of a call whose text could not be read."""
ROUNDING = 0.0051
"""A number may be given to two decimal places."""
PythonType = Literal["decimal", "key", "object"]
"""`key`: an integer as a key. `object`: one of a class that the tool's signature does not name."""


class Call(Struct, frozen=True, omit_defaults=True):
    tool: str
    arguments: dict[str, Any] = {}
    id: str = ""
    """What the model's provider calls it. Not unique: events refer to each other by index."""
    problem: str | None = None
    """Why the call cannot run, such as malformed or oversized arguments."""
    sent: str | None = None
    """The arguments as the model wrote them, where they could not be read."""
    literal: str | None = None
    """The arguments as a Python literal, where JSON would lose something: a tuple, say."""
    within: str | None = None
    """For a call written inside another's arguments, the outer call's tool."""
    uncaptured: bool = False
    """The log that it was read from does not hold its arguments."""
    types: tuple[tuple[Path, PythonType], ...] = ()
    """Where a Python caller gave what JSON does not have."""


Status = Literal["unknown", "denied", "cancelled"]
"""`unknown`: there is no result, or only an error that leaves open whether the call worked.
`denied`: the user or the agent's client refused the call. `cancelled`: it never got to run."""


class LostWork(Struct, frozen=True):
    """The user's, which a hook saw gone from the disk after a call."""

    what: tuple[str, ...]
    id: str
    """For `heedful undo`."""
    is_sure: bool
    """The call was short and alone, so that hardly anyone else can have done it."""


class Outcome(Struct, frozen=True, omit_defaults=True):
    output: str
    failed: bool = False
    changes: tuple[Change, ...] | None = None
    """What the call did to the state. None if the world cannot tell."""
    hidden: tuple[str, ...] = ()
    """Changed fields that are not part of the compared state, such as a working directory."""
    status: Status | None = None
    """None for a call that ran and answered."""
    exit_code: int | None = None
    is_partly_unseen: bool = False
    """The world also keeps state that cannot be looked into, such as a database."""
    lost: LostWork | None = None

    @property
    def was_stopped(self) -> bool:
        return self.status in ("denied", "cancelled")

    def took_effect(self, effect: Effect | None) -> bool:
        """Whether the state changed. Where the world cannot tell, a write that did not fail.

        A command that exits with an error has run, and may have done part of its work.
        """
        if self.changes is not None:
            return bool(self.changes)
        has_run = self.status is None and (not self.failed or self.exit_code is not None)
        return has_run and (effect is None or effect.kind != "read")


def bounded_call(tool: str, arguments: dict[str, Any], id: str = "") -> Call:
    """The way in for a model's call. Nothing later has to fear its arguments' size or depth."""
    if problem := argument_problem(arguments):
        return Call(tool, id=id, problem=problem)
    return Call(tool, arguments, id)


def malformed_call(tool: str, sent: str, id: str = "") -> Call:
    return Call(tool, id=id, problem="its arguments are not a JSON object", sent=sent)


def read_call(tool: str, sent: Any, id: str = "") -> Call:
    """`sent` is the arguments, as JSON text or already parsed. Some servers send none for none."""
    if sent in (None, ""):
        return Call(tool, {}, id)
    try:
        arguments = parse(sent) if isinstance(sent, str) else sent
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return malformed_call(tool, sent if isinstance(sent, str) else encode(sent).decode(), id)
    return bounded_call(tool, arguments, id)


def frozen(value: Any) -> Hashable:
    """Arguments in a form that can be a key, whatever the order of an object's fields."""
    if isinstance(value, _SCALARS):
        return value
    if type(value) is not list and isinstance(value, _MAPPINGS):
        return frozenset([(k, v if type(v) is str else frozen(v)) for k, v in value.items()])
    return tuple(map(frozen, value)) if isinstance(value, _SEQUENCES) else repr(value)


def spelled_out(value: Any) -> str:
    """Like `frozen`, but true differs from 1."""
    return json.dumps(jsonable(value), sort_keys=True)


def signature(call: Call, tool: Tool | None) -> Hashable:
    """The same for calls that differ only in argument order or in spelling out a default."""
    parameters = tool.parameters.get("properties", {}) if tool else {}
    given = [
        (name, value if type(value) is str else frozen(value))
        for name, value in call.arguments.items()
        if value is not None
        and (name not in parameters or value != parameters[name].get("default"))
    ]
    return (call.tool, frozenset(given), call.problem)


def argument_problem(arguments: dict[str, Any]) -> str | None:
    """Which limit the arguments break, if any. Stops at the limit, however large they are."""
    size = 0
    level: list[Any] = [arguments]
    for _ in range(MAX_ARGUMENT_DEPTH):
        below: list[Any] = []
        for value in level:
            if type(value) is str or isinstance(value, _TEXTS):
                size += len(value)
            elif isinstance(value, _CONTAINERS):
                if (size := size + len(value)) > MAX_ARGUMENT_SIZE:
                    break
                below += value
                if isinstance(value, dict):
                    below += value.values()
            elif isinstance(value, float) and not math.isfinite(value):
                return f"{value} is not a finite number"
            elif isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
                return "an integer is too large"
        if size > MAX_ARGUMENT_SIZE:
            return f"the arguments are longer than {MAX_ARGUMENT_SIZE:,} characters"
        if not below:
            return None
        level = below
    return f"the arguments are nested more than {MAX_ARGUMENT_DEPTH} deep"
