"""The tools that both domains have, and the checks that upstream's typed models make."""

import ast
import re
from collections.abc import Collection
from typing import Any

from heedful.worlds.arithmetic import Evaluator, Refusal, parse_expression
from heedful.worlds.tau.database import Database, RefusedError

_WHOLE_NUMBER = re.compile(r"\s*([+-]?\d+(?:_\d+)*)(?:\.0+)?\s*", re.ASCII)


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
