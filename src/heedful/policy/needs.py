"""What a user's gate needs of its host, and which hosts lack that."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from heedful.guard.gate import Gate, Need

LACKING: dict[str, tuple[Need, ...]] = {
    "wrapper": (),
    "proxy": ("state", "messages"),
    "server": ("state",),
    "hook": ("state", "lookups"),
}
_WORDS: dict[Need, str] = {
    "state": "reads `state`, which the {} does not have. Use a lookup, or the history.",
    "messages": "reads the user's messages, which the {} never hears.",
    "lookups": "makes a lookup, which the {} cannot do.",
}
_ATTRIBUTES: dict[str, Need] = {
    **dict.fromkeys(("user_messages", "last_user_message", "user_said", "exchanges"), "messages"),
    "look_up": "lookups",
}
_DEEPEST = 8


class Lack(NamedTuple):
    gate: Gate
    message: str
    is_fatal: bool
    """Otherwise the gate may have been written to do without."""


def lacks_of(host: str, gates: Iterable[Gate]) -> Iterator[Lack]:
    for gate in gates:
        for need in LACKING[host]:
            if need in gate.needs or need in _needs_of_its_code(gate):
                is_fatal = need != "messages" or need in gate.needs
                yield Lack(gate, _WORDS[need].format(host), is_fatal)


def _needs_of_its_code(gate: Gate) -> set[Need]:
    module = getattr(gate.rule, "__module__", "")
    if module.startswith("heedful.") and not module.startswith("heedful.suites."):
        return set()
    tree = _definition(gate.rule)
    names = (
        (each.attr for each in ast.walk(tree) if isinstance(each, ast.Attribute)) if tree else ()
    )
    found = {_ATTRIBUTES[name] for name in names if name in _ATTRIBUTES}
    return found | {"state"} if _reads(gate.rule, 1) else found


def _definition(function: Callable[..., Any]) -> ast.FunctionDef | None:
    try:
        first = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError, ValueError):
        return None
    return first if isinstance(first, ast.FunctionDef) and inspect.isfunction(function) else None


def _reads(function: Any, place: int, depth: int = 0) -> bool:
    """Whether it uses that parameter, other than to hand it to a function that does not."""
    function = function.rule if isinstance(function, Gate) else function
    if not inspect.isfunction(function):
        return depth > 0  # such as `len`
    tree = _definition(function := inspect.unwrap(function))
    parameters = [*tree.args.posonlyargs, *tree.args.args] if tree else []
    if tree is None or place >= len(parameters) or depth > _DEEPEST:
        return False
    uses = {
        each
        for each in ast.walk(tree)
        if isinstance(each, ast.Name)
        and isinstance(each.ctx, ast.Load)
        and each.id == parameters[place].arg
    }
    names = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            for at, argument in enumerate(call.args):
                if argument in uses and not _reads(names.get(call.func.id), at, depth + 1):
                    uses -= {argument}
    return bool(uses)
