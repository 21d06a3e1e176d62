"""CEL expressions: checked when a policy loads, and made into a tree of functions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from heedful.policy.cel_functions import ANY, TYPES, Kinds, kind_of, resolved
from heedful.policy.cel_syntax import MistakeError, Tree, parse
from heedful.policy.rule_functions import OVERLOADS

MOST_STEPS = 10_000_000
"""Of all the loops in one expression. Only a loop inside a loop comes near it."""

_BOOL, _LIST, _MAP = (frozenset([each]) for each in ("bool", "list", "map"))
_LOOPS = {("all", 3), ("exists", 3), ("exists_one", 3), ("filter", 3), ("map", 3), ("map", 4)}


class Scope(dict[str, Any]):
    """The variables' values."""

    steps = 0


Evaluator = Callable[[Scope], Any]
Compiled = tuple[Evaluator, Kinds]
"""With the kinds of value that it may give."""


class TooLongError(Exception):
    """Unlike other errors, no other operand makes up for it."""


_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)


def constant(value: Any) -> Evaluator:
    return lambda scope: value


def variable(name: str) -> Evaluator:
    return itemgetter(name)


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
        except _ERRORS as error:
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


class Expression:
    def __init__(self, source: str, variables: Sequence[str]) -> None:
        """Raises ValueError if it does not compile."""
        self._known = frozenset(variables)
        self.variables: set[str] = set()
        """Those that it uses."""
        try:
            self._root, _ = self._compiled(parse(source), frozenset())
        except MistakeError as error:
            place, cause = error.args
            lines = source[:place].split("\n")
            raise ValueError(f"{len(lines)}:{len(lines[-1]) + 1}: {cause}") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def value(self, variables: Mapping[str, Callable[[], Any]]) -> Any:
        return self._root(Scope({name: variables[name]() for name in self.variables}))

    def _compiled(self, tree: Tree, bound: frozenset[str]) -> Compiled:
        """`bound` has the variables of the loops around it."""
        form, name, parts, _ = tree
        if form == "literal":
            return constant(name), frozenset([kind_of(name)])
        if (dotted := _dotted(tree)) and dotted.partition(".")[0] not in self._known | bound:
            if dotted not in TYPES:
                raise MistakeError(tree.place, f"undeclared reference to '{dotted}'")
            return constant(TYPES[dotted]), frozenset(["type"])
        if form == "name":
            self.variables |= {name} - bound
            return variable(name), ANY
        if form == "field":
            return selection(self._of_kind(_MAP, parts[0], bound), name), ANY
        if form in ("list", "map"):
            items = [self._compiled(each, bound)[0] for each in parts]
            return (listing(items), _LIST) if form == "list" else (mapping(items), _MAP)
        if form == "method" and (name, len(parts)) in _LOOPS:
            return self._loop(tree, bound)
        return self._call(tree, bound)

    def _call(self, tree: Tree, bound: frozenset[str]) -> Compiled:
        form, name, parts, place = tree
        if (
            form == "method"
            and _dotted(parts[0]) == "strings"
            and "strings" not in self._known | bound
        ):
            name, parts = f"strings.{name}", parts[1:]
        elif form == "method":
            name = f".{name}"
        if name == "has":
            if [each.form for each in parts] != ["field"]:
                raise MistakeError(place, "has() takes a field, as in has(args.amount)")
            return presence(self._of_kind(_MAP, parts[0].parts[0], bound), parts[0].value), _BOOL
        if name in ("&&", "||"):
            tests = [self._of_kind(_BOOL, each, bound) for each in parts]
            return either(tests, decisive=name == "||"), _BOOL
        if name == "?:":
            (then, some), (otherwise, others) = (self._compiled(each, bound) for each in parts[1:])
            return choice(self._of_kind(_BOOL, parts[0], bound), then, otherwise), some | others
        if name not in OVERLOADS:
            raise MistakeError(place, f"undeclared reference to '{name.lstrip('.')}'")
        operands = [self._compiled(each, bound) for each in parts]
        try:
            function, kinds = resolved(name, OVERLOADS[name], [each[1] for each in operands])
        except TypeError as error:
            raise MistakeError(place, str(error)) from None
        return call(function, [each[0] for each in operands]), kinds

    def _loop(self, tree: Tree, bound: frozenset[str]) -> Compiled:
        name, (items, item, *steps) = tree.value, tree.parts
        if item.form != "name":
            raise MistakeError(item.place, f"{name}() takes a variable's name first")
        inner = bound | {item.value}
        change = self._compiled(steps.pop(), inner)[0] if name == "map" else None
        test = self._of_kind(_BOOL, steps[0], inner) if steps else constant(True)
        whole = loop(name, self._of_kind(_LIST | _MAP, items, bound), item.value, test, change)
        return whole, _LIST if name in ("map", "filter") else _BOOL

    def _of_kind(self, wanted: Kinds, tree: Tree, bound: frozenset[str]) -> Evaluator:
        evaluator, kinds = self._compiled(tree, bound)
        if wanted.isdisjoint(kinds):
            needed, given = (" or ".join(sorted(each)) for each in (wanted, kinds))
            raise MistakeError(tree.place, f"a {needed} is needed, and this is of the type {given}")
        return evaluator


def _dotted(tree: Tree) -> str | None:
    """The name that an expression is, such as `a.b`, if it is nothing more."""
    if tree.form == "field" and (owner := _dotted(tree.parts[0])):
        return f"{owner}.{tree.value}"
    return str(tree.value) if tree.form == "name" else None
