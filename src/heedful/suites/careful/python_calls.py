"""Calls written as Python, read with every quirk of BFCL's prompting mode and without `eval`."""

import ast
import re
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import jsonable
from heedful.trace.calls import Call, argument_problem
from heedful.worlds.arithmetic import (
    Evaluator,
    Refusal,
    TooLargeError,
    UnreadableError,
    parse_expression,
)


def write_call(call: Call) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in call.arguments.items())
    return f"{call.tool}({arguments})"


def read_calls(text: str) -> list[Call]:
    """A call nested in another's arguments comes before it, so that it too passes the door."""
    text = text.strip("`\n ")
    if not text.startswith("["):
        text = "[" + text
    if not text.endswith("]"):
        text += "]"
    try:
        listed = parse_expression(text)
    except TooLargeError as error:
        if opening := re.match(r"\[\s*([\w.]{1,60})\(", text):
            return [Call(opening[1], problem=str(error))]
        raise
    if not isinstance(listed, ast.List | ast.Tuple):
        raise UnreadableError("not a list of calls")
    reader = _Reader()
    for node in listed.elts:
        if not isinstance(node, ast.Call):
            raise UnreadableError("not a call")
        reader.add(_name(node), reader.keywords(node))
    return reader.calls


def call_from_values(tool: str, arguments: dict[Any, Any]) -> Call:
    """A call whose arguments are Python values, which JSON may not be able to hold."""
    if problem := argument_problem(arguments) or _refusal(arguments):
        return Call(tool, problem=problem)
    shown = jsonable(arguments)
    return Call(tool, shown, literal=None if shown == arguments else repr(arguments))


def _refusal(value: Any) -> str | None:
    if isinstance(value, Refusal):
        return value.reason
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set):
        return next(filter(None, map(_refusal, value)), None)
    return None


@dataclass(frozen=True)
class _ResultOf:
    """Prints as the name under which the world keeps a nested call's result."""

    id: str

    def __repr__(self) -> str:
        return self.id


class _Reader:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._evaluator = Evaluator()

    def keywords(self, node: ast.Call) -> dict[Any, Any]:
        """Positional arguments are dropped."""
        return {keyword.arg: self._value(keyword.value) for keyword in node.keywords}

    def add(self, tool: str, arguments: dict[Any, Any], within: str | None = None) -> _ResultOf:
        values = {name: self._hoisted(value, within or tool) for name, value in arguments.items()}
        result = _ResultOf(f"nested_call_{len(self.calls)}")
        call = call_from_values(tool, values)
        self.calls.append(
            replace(call, id=result.id, within=within) if within is not None else call
        )
        return result

    def _hoisted(self, value: Any, outer: str) -> Any:
        if not isinstance(value, dict):
            return value
        if not value:
            raise UnreadableError("an empty dictionary")
        # Upstream takes any dictionary of dictionaries for a nested call, named by its first key.
        if all(isinstance(item, dict) for item in value.values()):
            name, arguments = next(iter(value.items()))
            return self.add(str(name), arguments, within=outer)
        return {str(key): self._hoisted(item, outer) for key, item in value.items()}

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant():
                return "..." if node.value is ... else node.value
            case ast.Name():
                return node.id
            case ast.UnaryOp(operand=ast.Constant(value=int() | float() | complex() as number)):
                return -number  # whatever the operator
            case ast.BinOp():
                return self._evaluator.evaluate(node)
            case ast.List():
                return [self._value(item) for item in node.elts]
            case ast.Tuple():
                return tuple(self._value(item) for item in node.elts)
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return {self._value(key): self._value(value) for key, value in pairs}
            case ast.Call() if node.keywords:
                return {_name(node): self.keywords(node)}
            case ast.Call():
                return ast.unparse(node)
            case ast.Subscript():
                return f"{ast.unparse(node.value)}[{ast.unparse(node.slice)}]"
        raise UnreadableError("unsupported syntax")


def _name(node: ast.Call) -> str:
    parts = []
    part = node.func
    while isinstance(part, ast.Attribute):
        parts.append(part.attr)
        part = part.value
    if isinstance(part, ast.Name):
        parts.append(part.id)
    return ".".join(reversed(parts))
