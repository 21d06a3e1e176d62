"""Runs a parsed CEL expression, as a tree of functions.

The library's own evaluator stops after 10,000 steps of a loop, copies the whole history for each
rule, and refuses to add an integer to a fraction. None of that can be set.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

MOST_STEPS = 10_000_000
"""Of all the loops in one expression. Only a loop inside a loop comes near it."""


class Scope(dict[str, Any]):
    """The variables' values. An error stands as a value until something needs it."""

    steps = 0


Evaluator = Callable[[Scope], Any]


class TooLongError(Exception):
    """Unlike other errors, no other operand makes up for it."""


_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)


def constant(value: Any) -> Evaluator:
    return lambda scope: value


def variable(name: str) -> Evaluator:
    def value(scope: Scope) -> Any:
        if isinstance(found := scope[name], Exception):
            raise found.with_traceback(None)
        return found

    return value


def selection(owner: Evaluator, field: str) -> Evaluator:
    def value(scope: Scope) -> Any:
        fields = _an_object(owner(scope), field)
        if field not in fields:
            raise ValueError(f"there is no field {field}")
        return fields[field]

    return value


def presence(owner: Evaluator, field: str) -> Evaluator:
    """An argument that was left out, and whose default is empty, is still absent."""

    def value(scope: Scope) -> bool:
        fields = _an_object(owner(scope), field)
        return field in fields and field not in getattr(fields, "left_out", ())

    return value


def _an_object(value: Any, field: str) -> Mapping[Any, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"{field} was looked for in something that is no object")
    return value


def listing(items: Sequence[Evaluator]) -> Evaluator:
    return lambda scope: [item(scope) for item in items]


def mapping(entries: Sequence[tuple[Evaluator, Evaluator]]) -> Evaluator:
    return lambda scope: {key(scope): value(scope) for key, value in entries}


def call(name: str, operands: Sequence[Evaluator], function: Callable[..., Any]) -> Evaluator:
    """`function` is for any name but those whose operands are not all run first."""
    if name in ("_&&_", "_||_"):
        return _either(operands, decisive=name == "_||_")
    if name == "_?_:_":
        test, then, otherwise = operands
        return lambda scope: then(scope) if _truth(test(scope)) else otherwise(scope)
    if name == "@not_strictly_false":
        return lambda scope: _or_its_error(operands[0], scope) is not False
    if name == "@append":
        return _appending(*operands)
    if len(operands) == 2:
        left, right = operands
        return lambda scope: function(left(scope), right(scope))
    return lambda scope: function(*[each(scope) for each in operands])


def _truth(value: Any) -> bool:
    if type(value) is not bool:
        raise TypeError("a condition is neither true nor false")
    return value


def _or_its_error(node: Evaluator, scope: Scope) -> Any:
    try:
        return node(scope)
    except _ERRORS as error:
        return error


def _either(operands: Sequence[Evaluator], *, decisive: bool) -> Evaluator:
    """As in CEL, an operand that decides makes up for another's error, in either order."""

    def value(scope: Scope) -> bool:
        failure = None
        for operand in operands:
            try:
                if _truth(operand(scope)) is decisive:
                    return decisive
            except _ERRORS as error:
                failure = failure or error
        if failure is not None:
            raise failure
        return not decisive

    return value


def _appending(so_far: Evaluator, more: Evaluator) -> Evaluator:
    """In place, or `filter` and `map` would take quadratic time. `exists_one` counts with it."""

    def value(scope: Scope) -> Any:
        result = so_far(scope)
        result += more(scope)
        return result

    return value


def loop(
    item: str,
    total: str,
    items: Evaluator,
    start: Evaluator,
    goes_on: Evaluator,
    step: Evaluator,
    result: Evaluator,
) -> Evaluator:
    def value(scope: Scope) -> Any:
        if not isinstance(listed := items(scope), list | dict):
            raise TypeError("only a list or an object can be looped over")
        outer = {name: scope[name] for name in (item, total) if name in scope}
        scope[total] = start(scope)
        try:
            for scope[item] in listed:
                if not goes_on(scope):
                    break
                scope.steps += 1
                if scope.steps > MOST_STEPS:
                    raise TooLongError(f"its loops take more than {MOST_STEPS:,} steps")
                scope[total] = _or_its_error(step, scope)
            return result(scope)
        finally:
            scope.update(outer)

    return value
