"""CEL expressions: checked when a policy loads, and made into a tree of functions."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from heedful.policy import cel_evaluators as make
from heedful.policy.cel_evaluators import Evaluator
from heedful.policy.cel_functions import ANY, TYPES, Kinds, kind_of, resolved
from heedful.policy.cel_syntax import MistakeError, Tree, parse
from heedful.policy.rule_functions import ABOUT_THE_CONVERSATION, CONVERSATION, OVERLOADS
from heedful.trace.phrases import did_you_mean

_BOOL, _LIST, _MAP, _OPTIONAL = (frozenset([e]) for e in ("bool", "list", "map", "optional"))
_LOOPS = {("all", 3), ("exists", 3), ("exists_one", 3), ("filter", 3), ("map", 3), ("map", 4)}
_NAMESPACES = ("strings", "optional", "cel")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")

Compiled = tuple[Evaluator, Kinds]
"""With the kinds of value that it may give."""
Bound = Mapping[str, Kinds]
"""The variables of the loops and bindings around a part."""
Watch = Callable[[str, Any], None]


class ExpressionError(ValueError):
    def __init__(self, source: str, place: int, cause: str) -> None:
        lines = source[:place].split("\n")
        super().__init__(f"{len(lines)}:{len(lines[-1]) + 1}: {cause}")
        self.lines_before = len(lines) - 1


def is_a_loop(tree: Tree) -> bool:
    return tree.form == "method" and (tree.value, len(tree.parts)) in _LOOPS


def is_a_path(tree: Tree) -> bool:
    return tree.form.endswith("field") or (tree.form == "function" and tree.value[0] == "[")


def is_fixed(tree: Tree) -> bool:
    """Its value is the same for every call."""
    return not any(
        each.form == "name" or (each.form == "function" and each.value in ABOUT_THE_CONVERSATION)
        for each in tree.nodes()
    )


def function_of(tree: Tree, variables: Collection[str]) -> tuple[str, tuple[Tree, ...]]:
    """What a call names, and its operands. A method's name begins with a dot."""
    if tree.form != "method":
        return tree.value, tree.parts
    if (owner := tree.parts[0].dotted) in _NAMESPACES and owner not in variables:
        return f"{owner}.{tree.value}", tree.parts[1:]
    return f".{tree.value}", tree.parts


class Expression:
    def __init__(self, source: str, variables: Collection[str], watch: Watch | None = None) -> None:
        """Raises ValueError if it does not compile. `watch` hears the values that explain it."""
        self.source, self._known, self._watch = source, frozenset(variables), watch
        self.variables: set[str] = set()
        """Those that it uses."""
        self.functions: set[str] = set()
        try:
            self.tree = parse(source)
            self._telling = _telling_parts(self.tree) if watch else set()
            self._root, _ = self._compiled(self.tree, {})
        except MistakeError as error:
            raise ExpressionError(source, *error.args) from None
        except RecursionError:
            raise ExpressionError(source, 0, "it is nested too deeply") from None

    def value(self, variables: Mapping[str, Callable[[], Any]]) -> Any:
        return self._root(make.scope_of(self.variables, variables))

    def watched(self, watch: Watch) -> "Expression":
        return Expression(self.source, self._known, watch)

    def _compiled(self, tree: Tree, bound: Bound) -> Compiled:
        evaluator, kinds = self._bare(tree, bound)
        if self._watch and id(tree) in self._telling:
            return make.watched(evaluator, tree.text_in(self.source), self._watch), kinds
        return evaluator, kinds

    def _bare(self, tree: Tree, bound: Bound) -> Compiled:
        form, name, parts = tree[:3]
        if form == "literal":
            return make.constant(name), frozenset([kind_of(name)])
        if (dotted := tree.dotted) and (root := dotted.partition(".")[0]) not in {
            *self._known,
            *bound,
        }:
            if dotted not in TYPES:
                hint = did_you_mean(root, [*self._known, *bound])
                cause = f"undeclared reference to '{dotted}'{hint and '.'}{hint}"
                raise MistakeError(tree.place, cause)
            return make.constant(TYPES[dotted]), frozenset(["type"])
        if form == "name":
            self.variables |= {name} - bound.keys()
            return make.variable(name), bound.get(name, ANY)
        if is_a_path(tree):
            return self._path(tree, bound)
        if form in ("list", "map"):
            items = [self._compiled(each, bound)[0] for each in parts]
            return (make.listing(items), _LIST) if form == "list" else (make.mapping(items), _MAP)
        return self._loop(tree, bound) if is_a_loop(tree) else self._call(tree, bound)

    def _path(self, tree: Tree, bound: Bound) -> Compiled:
        """Once a step of it is optional, so are those after it."""
        owner, is_an_index = self._compiled(tree.parts[0], bound), tree.form == "function"
        key = self._compiled(tree.parts[1], bound) if is_an_index else None
        if owner[1] == _OPTIONAL or tree.form == "optional field" or tree.value == "[?]":
            at = key[0] if key else make.constant(tree.value)
            return make.optional_item(owner[0], at), _OPTIONAL
        if key:
            return _applied("[]", [owner, key], tree.place)
        return make.selection(_of_kind(_MAP, owner, tree.parts[0]), tree.value), ANY

    def _call(self, tree: Tree, bound: Bound) -> Compiled:
        name, parts = function_of(tree, {*self._known, *bound})
        if name == "has":
            return self._presence(tree, bound), _BOOL
        if name == "cel.bind":
            if len(parts) != 3 or parts[0].form != "name":
                raise MistakeError(tree.place, "cel.bind() takes a name, its value and a result")
            given, kinds = self._compiled(parts[1], bound)
            body, kinds = self._compiled(parts[2], {**bound, parts[0].value: kinds})
            return make.binding(parts[0].value, given, body), kinds
        operands = [self._compiled(each, bound) for each in parts]
        if name in ("&&", "||"):
            tests = [_of_kind(_BOOL, *each) for each in zip(operands, parts, strict=True)]
            return make.either(tests, decisive=name == "||"), _BOOL
        if name == "?:":
            test, (then, some), (otherwise, others) = operands
            return make.choice(_of_kind(_BOOL, test, parts[0]), then, otherwise), some | others
        if name in (".or", ".orValue") and len(parts) == 2:
            first, unwraps = _of_kind(_OPTIONAL, operands[0], parts[0]), name == ".orValue"
            result = make.fallback(first, operands[1][0], unwraps=unwraps)
            return result, ANY if unwraps else _OPTIONAL
        if name in ABOUT_THE_CONVERSATION:
            self.variables.add(CONVERSATION)
            operands.append((make.variable(CONVERSATION), frozenset(["History"])))
        self.functions.add(name)
        return _applied(name, operands, tree.place)

    def _presence(self, tree: Tree, bound: Bound) -> Evaluator:
        if [each.form for each in tree.parts] != ["field"]:
            raise MistakeError(tree.place, "has() takes a field, as in has(args.amount)")
        field, owner = tree.parts[0].value, self._compiled(tree.parts[0].parts[0], bound)
        if owner[1] == _OPTIONAL:
            item = make.optional_item(owner[0], make.constant(field))
            return lambda scope: item(scope).is_there
        return make.presence(_of_kind(_MAP, owner, tree.parts[0].parts[0]), field)

    def _loop(self, tree: Tree, bound: Bound) -> Compiled:
        name, (items, item, *steps) = tree.value, tree.parts
        if item.form != "name":
            raise MistakeError(item.place, f"{name}() takes a variable's name first")
        inner = {**bound, item.value: ANY}
        change = self._compiled(steps.pop(), inner)[0] if name == "map" else None
        test = make.constant(True)
        if steps:
            test = _of_kind(_BOOL, self._compiled(steps[0], inner), steps[0])
        listed = _of_kind(_LIST | _MAP, self._compiled(items, bound), items)
        whole = make.loop(name, listed, item.value, test, change)
        return whole, _LIST if name in ("map", "filter") else _BOOL


def _applied(name: str, operands: list[Compiled], place: int) -> Compiled:
    if name not in OVERLOADS:
        known = [*OVERLOADS, *(f".{each}" for each, _ in _LOOPS), ".orValue", "has", "cel.bind"]
        hint = did_you_mean(name.lstrip("."), [each.lstrip(".") for each in known])
        cause = f"undeclared reference to '{name.lstrip('.')}'{hint and '.'}{hint}"
        raise MistakeError(place, cause)
    try:
        function, kinds = resolved(name, OVERLOADS[name], [each[1] for each in operands])
    except TypeError as error:
        raise MistakeError(place, str(error)) from None
    return make.call(function, [each[0] for each in operands]), kinds


def _of_kind(wanted: Kinds, compiled: Compiled, tree: Tree) -> Evaluator:
    evaluator, kinds = compiled
    if wanted.isdisjoint(kinds):
        needed, given = (" or ".join(sorted(each)) for each in (wanted, kinds))
        raise MistakeError(tree.place, f"a {needed} is needed, and this is of the type {given}")
    return evaluator


def _telling_parts(root: Tree) -> set[int]:
    """The ids of the whole paths, of what is compared, and of the tests that are no comparison."""
    found, inside = set(), set()
    for tree in root.nodes():
        if is_a_path(tree) or is_a_loop(tree):
            inside.add(id(tree.parts[0]))
        is_an_operator = tree.form == "function" and tree.value in (*COMPARISONS, "&&", "||", "!")
        for part in tree.parts:
            is_a_test = part.form == "function" and part.value in (*COMPARISONS, "&&", "||", "!")
            if is_a_path(part) or (is_an_operator and not is_a_test and not is_fixed(part)):
                found.add(id(part))
    return (found | ({id(root)} if is_a_path(root) else set())) - inside
