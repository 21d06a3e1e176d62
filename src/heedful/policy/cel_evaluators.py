"""The functions that a compiled CEL expression is a tree of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from heedful.guard.history import NotKnownError
from heedful.policy.cel_functions import Maybe

MOST_STEPS = 10_000_000
"""Of all the loops in one expression. Only a loop inside a loop comes near it."""


class Scope(dict[str, Any]):
    """The variables' values."""

    steps = 0


Evaluator = Callable[[Scope], Any]


class TooLongError(Exception):
    """Unlike other errors, no other operand makes up for it."""


ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)


class _Failed(NamedTuple):
    """In place of a variable's value. It is raised only if the variable is read."""

    error: Exception


def scope_of(names: Iterable[str], variables: Mapping[str, Callable[[], Any]]) -> Scope:
    scope = Scope()
    for name in names:
        try:
            scope[name] = variables[name]()
        except NotKnownError as error:
            scope[name] = _Failed(error)
    return scope


def constant(value: Any) -> Evaluator:
    return lambda scope: value


def variable(name: str) -> Evaluator:
    def value(scope: Scope) -> Any:
        if type(found := scope[name]) is _Failed:
            raise found.error
        return found

    return value


def binding(name: str, given: Evaluator, body: Evaluator) -> Evaluator:
    def value(scope: Scope) -> Any:
        outer = scope.get(name)
        try:
            scope[name] = given(scope)
        except ERRORS as error:
            scope[name] = _Failed(error)
        try:
            return body(scope)
        finally:
            scope[name] = outer

    return value


def watched(inner: Evaluator, text: str, watch: Callable[[str, Any], None]) -> Evaluator:
    def value(scope: Scope) -> Any:
        watch(text, found := inner(scope))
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

    return lambda scope: _has(_an_object(owner(scope), field), field)


def _has(fields: Mapping[Any, Any], key: Any) -> bool:
    return key in fields and key not in getattr(fields, "left_out", ())


def optional_item(owner: Evaluator, key: Evaluator) -> Evaluator:
    def value(scope: Scope) -> Maybe:
        if type(items := owner(scope)) is Maybe:
            if not items.is_there:
                return items
            items = items.value
        at = key(scope)
        if isinstance(items, list) and isinstance(at, int):
            return Maybe(True, items[at]) if 0 <= at < len(items) else Maybe()
        return Maybe(True, items[at]) if _has(_an_object(items, at), at) else Maybe()

    return value


def fallback(first: Evaluator, second: Evaluator, *, unwraps: bool) -> Evaluator:
    def value(scope: Scope) -> Any:
        if type(maybe := first(scope)) is not Maybe:
            raise TypeError("only an optional, such as args.?note, has or() and orValue()")
        return second(scope) if not maybe.is_there else maybe.value if unwraps else maybe

    return value


def _an_object(value: Any, field: str) -> Mapping[Any, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"{field} was looked for in something that is no object")
    return value


def listing(items: Sequence[Evaluator]) -> Evaluator:
    return lambda scope: [item(scope) for item in items]


def mapping(parts: Sequence[Evaluator]) -> Evaluator:
    """Keys and values take turns."""
    entries = list(zip(parts[::2], parts[1::2], strict=True))
    return lambda scope: {key(scope): value(scope) for key, value in entries}


def call(function: Callable[..., Any], operands: Sequence[Evaluator]) -> Evaluator:
    if len(operands) == 2:
        left, right = operands
        return lambda scope: function(left(scope), right(scope))
    return lambda scope: function(*[each(scope) for each in operands])


def choice(test: Evaluator, then: Evaluator, otherwise: Evaluator) -> Evaluator:
    return lambda scope: then(scope) if _truth(test(scope)) else otherwise(scope)


def either(tests: Sequence[Evaluator], *, decisive: bool) -> Evaluator:
    return lambda scope: _decided(tests, scope, decisive)


def _truth(value: Any) -> bool:
    if type(value) is not bool:
        raise TypeError("a condition is neither true nor false")
    return value


def _decided(tests: Iterable[Evaluator], scope: Scope, decisive: bool) -> bool:
    """As in CEL, a test that decides makes up for another's error, in either order."""
    failure = None
    for test in tests:
        try:
            if _truth(test(scope)) is decisive:
                return decisive
        except ERRORS as error:
            failure = failure or error
    if failure is not None:
        raise failure
    return not decisive


def loop(
    macro: str, items: Evaluator, item: str, test: Evaluator, change: Evaluator | None
) -> Evaluator:
    result = change or variable(item)

    def rounds(listed: Iterable[Any], scope: Scope) -> Iterator[Evaluator]:
        for scope[item] in listed:
            scope.steps += 1
            if scope.steps > MOST_STEPS:
                raise TooLongError(f"its loops take more than {MOST_STEPS:,} steps")
            yield test

    def value(scope: Scope) -> Any:
        if not isinstance(listed := items(scope), list | dict):
            raise TypeError("only a list or an object can be looped over")
        outer = scope.get(item)
        try:
            if macro in ("all", "exists"):
                return _decided(rounds(listed, scope), scope, macro == "exists")
            kept = [result(scope) for each in rounds(listed, scope) if _truth(each(scope))]
            return len(kept) == 1 if macro == "exists_one" else kept
        finally:
            scope[item] = outer

    return value
