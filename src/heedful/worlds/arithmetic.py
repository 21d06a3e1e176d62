"""Python literals and bounded arithmetic: all of `eval` that a model's arguments may use."""

import ast
import builtins
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heedful.trace.calls import MAX_ARGUMENT_SIZE, MAX_INTEGER_BITS

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Invert: operator.invert,
}
_SEQUENCES = (str, bytes, list, tuple)
# The closing quote is optional, so that an unclosed one cannot make the search quadratic.
_STRING = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?""", re.DOTALL)


class UnreadableError(ValueError):
    """Python itself would reject the text."""


class TooLargeError(ValueError):
    """The text has too many parts to be parsed in bounded time and memory."""


@dataclass(frozen=True)
class Refusal:
    """Stands in for a value that Python would compute and we will not."""

    reason: str


def parse_expression(text: str) -> ast.expr:
    # Long strings are cheap to parse. It is everything else that takes memory.
    if len(text) > MAX_ARGUMENT_SIZE and len(_STRING.sub("''", text)) > MAX_ARGUMENT_SIZE:
        raise TooLargeError(f"the calls are longer than {MAX_ARGUMENT_SIZE:,} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes such as \d, which Python accepts
            return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UnreadableError(str(error)) from None


class Evaluator:
    """Evaluates the expressions of one reply, which share one budget."""

    def __init__(self, names: Mapping[str, Any] | None = None) -> None:
        self._names = names or {}
        self._budget = MAX_ARGUMENT_SIZE

    def evaluate(self, node: ast.expr) -> Any:
        try:
            return self._value(node)
        except (TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise UnreadableError(str(error)) from None

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.JoinedStr(values=[ast.Constant(value=text)]):
                return text  # an f-string with nothing to fill in
            case ast.List():
                return [self._value(item) for item in node.elts]
            case ast.Tuple():
                return tuple(self._value(item) for item in node.elts)
            case ast.Set():
                return {self._value(item) for item in node.elts}
            case ast.Dict() if None not in node.keys:
                pairs = zip(node.keys, node.values, strict=True)
                return {self._value(key): self._value(value) for key, value in pairs if key}
            case ast.UnaryOp():
                return self._operate(node.op, self._value(node.operand))
            case ast.BinOp():
                return self._operate(node.op, self._value(node.left), self._value(node.right))
            case ast.Name() if node.id in self._names:
                return self._names[node.id]
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and not hasattr(builtins, part.id):
                raise UnreadableError(f"name {part.id!r} is not defined")
        return Refusal("an argument is code, and only literals and arithmetic are allowed")

    def _operate(self, operation: ast.AST, *operands: Any) -> Any:
        if refusal := next((value for value in operands if isinstance(value, Refusal)), None):
            return refusal
        if type(operation) not in _OPERATORS:
            raise UnreadableError("unsupported operator")
        if len(operands) == 2 and not self._affordable(operation, *operands):
            return Refusal("an argument's arithmetic is too large to compute")
        return _OPERATORS[type(operation)](*operands)

    def _affordable(self, operation: ast.AST, left: Any, right: Any) -> bool:
        if isinstance(left, int) and isinstance(right, int):
            return _result_bits(operation, left, right) <= MAX_INTEGER_BITS
        if isinstance(right, _SEQUENCES) and isinstance(operation, ast.Mult):
            left, right = right, left
        if not isinstance(left, _SEQUENCES):
            return True
        if isinstance(operation, ast.Mod):
            return False  # a format's width can ask for any amount of memory
        size = len(left) + (len(right) if isinstance(right, _SEQUENCES) else 0)
        if isinstance(operation, ast.Mult) and isinstance(right, int):
            # Repeated containers share their parts, so their true size could not be counted.
            if isinstance(left, list | tuple) and any(isinstance(v, list | tuple) for v in left):
                return False
            size *= max(right, 0)
        if size > self._budget:
            return False
        self._budget -= size
        return True


def power_bits(base: int, exponent: int) -> int:
    """About how many bits `base ** exponent` has: never more than it has, nor under half."""
    return (abs(base).bit_length() - 1) * exponent if base and exponent > 0 else 0


def _result_bits(operation: ast.AST, left: int, right: int) -> int:
    if isinstance(operation, ast.Pow):
        return power_bits(left, right)
    if isinstance(operation, ast.LShift):
        return left.bit_length() + right
    return left.bit_length() + right.bit_length()
