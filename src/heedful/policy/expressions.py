"""CEL expressions: checked when a policy loads, and made into a tree of functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heedful.policy import evaluation
from heedful.policy.cel_functions import ANY, TYPES, Kinds, kind_of, resolved
from heedful.policy.cel_syntax import MistakeError, Tree, parse
from heedful.policy.evaluation import Evaluator, Scope
from heedful.policy.rule_functions import OVERLOADS

Compiled = tuple[Evaluator, Kinds]
"""With the kinds of value that it may give."""
_BOOL, _LIST, _MAP = (frozenset([each]) for each in ("bool", "list", "map"))
_LOOPS = {("all", 3), ("exists", 3), ("exists_one", 3), ("filter", 3), ("map", 3), ("map", 4)}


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
            return evaluation.constant(name), frozenset([kind_of(name)])
        if (dotted := _dotted(tree)) and dotted.partition(".")[0] not in self._known | bound:
            if dotted not in TYPES:
                raise MistakeError(tree.place, f"undeclared reference to '{dotted}'")
            return evaluation.constant(TYPES[dotted]), frozenset(["type"])
        if form == "name":
            self.variables |= {name} - bound
            return evaluation.variable(name), ANY
        if form == "field":
            return evaluation.selection(self._of_kind(_MAP, parts[0], bound), name), ANY
        if form in ("list", "map"):
            items = [self._compiled(each, bound)[0] for each in parts]
            return (
                (evaluation.listing(items), _LIST)
                if form == "list"
                else (evaluation.mapping(items), _MAP)
            )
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
            return evaluation.presence(
                self._of_kind(_MAP, parts[0].parts[0], bound), parts[0].value
            ), _BOOL
        if name in ("&&", "||"):
            tests = [self._of_kind(_BOOL, each, bound) for each in parts]
            return evaluation.either(tests, decisive=name == "||"), _BOOL
        if name == "?:":
            (then, some), (otherwise, others) = (self._compiled(each, bound) for each in parts[1:])
            return evaluation.choice(
                self._of_kind(_BOOL, parts[0], bound), then, otherwise
            ), some | others
        if name not in OVERLOADS:
            raise MistakeError(place, f"undeclared reference to '{name.lstrip('.')}'")
        operands = [self._compiled(each, bound) for each in parts]
        try:
            function, kinds = resolved(name, OVERLOADS[name], [each[1] for each in operands])
        except TypeError as error:
            raise MistakeError(place, str(error)) from None
        return evaluation.call(function, [each[0] for each in operands]), kinds

    def _loop(self, tree: Tree, bound: frozenset[str]) -> Compiled:
        name, (items, item, *steps) = tree.value, tree.parts
        if item.form != "name":
            raise MistakeError(item.place, f"{name}() takes a variable's name first")
        inner = bound | {item.value}
        change = self._compiled(steps.pop(), inner)[0] if name == "map" else None
        test = self._of_kind(_BOOL, steps[0], inner) if steps else evaluation.constant(True)
        loop = evaluation.loop(
            name, self._of_kind(_LIST | _MAP, items, bound), item.value, test, change
        )
        return loop, _LIST if name in ("map", "filter") else _BOOL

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
