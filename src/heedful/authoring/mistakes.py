"""Mistakes in an expression that only the shapes of its data show."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, NamedTuple

from heedful.authoring.shapes import NUMBER, Shape, is_an_id
from heedful.policy.cel_evaluators import ERRORS
from heedful.policy.cel_functions import ANY, Kinds, resolved
from heedful.policy.cel_syntax import Tree
from heedful.policy.expressions import Expression, function_of, is_a_loop, is_a_path, is_fixed
from heedful.policy.rule_functions import OVERLOADS
from heedful.provenance.ledger import SOURCES
from heedful.trace.phrases import clip, first_few

Known = list[Shape]
"""What a value may be. With no shape, or one without kinds, that is not known."""
Variables = Mapping[str, Known]
_NAMES = {"map": "an object", "list": "a list", "string": "a text", "bool": "true or false"}
_NAMES |= dict.fromkeys(NUMBER, "a number")


class Mistake(NamedTuple):
    tree: Tree
    message: str
    is_certain: bool = True


@dataclass(eq=False)
class Written(Shape):
    """A value that stands in the expression itself."""

    value: Any = None
    tree: Tree | None = None


@dataclass
class Inspection:
    source: str
    vouched_for: Collection[str] = ()
    """The names and texts in the policy's tests, which may exist although no log shows them."""
    open_ended: Collection[Shape] = ()
    """Objects that may have fields which no log shows."""
    mistakes: list[Mistake] = field(default_factory=list)
    _asked_about: set[str] = field(default_factory=set)
    """The fields that it has tested for, and so may go on to read."""

    def of(self, tree: Tree, variables: Variables, *, is_guarded: bool = False) -> Known:
        if tree.form == "literal":
            return [] if tree.value is None else [_written(tree.value, tree)]
        if tree.form == "name":
            return variables.get(tree.value, [])
        if is_a_path(tree):
            return self._path(tree, variables, is_guarded)
        if is_a_loop(tree):
            return self._loop(tree, variables)
        if tree.form in ("list", "map"):
            return [self._collection(tree, variables)]
        return self._call(tree, variables)

    def _note(self, tree: Tree, message: str, *, is_certain: bool = True) -> None:
        self.mistakes.append(Mistake(tree, message, is_certain))

    def _text(self, tree: Tree) -> str:
        return clip(tree.text_in(self.source), 80)

    def expect(self, wanted: Collection[str], known: Known, tree: Tree, why: str) -> bool:
        if kinds(known).isdisjoint(wanted):
            self._note(tree, f"{self._text(tree)} is {kind_name(known)}, {why}.")
            return False
        return True

    def _collection(self, tree: Tree, variables: Variables) -> Shape:
        parts = [self.of(each, variables) or [Shape()] for each in tree.parts]
        if tree.form == "list":
            return Shape({"list"}, items=[shape for each in parts for shape in each])
        keys, values = ([shape for each in parts[n::2] for shape in each] for n in (0, 1))
        return Written({"map"}, keys=keys, keyed=values)

    def _path(self, tree: Tree, variables: Variables, is_guarded: bool) -> Known:
        owner = self.of(tree.parts[0], variables, is_guarded=is_guarded and _is_optional(tree))
        is_guarded = is_guarded or _is_optional(tree)
        if tree.form != "function":
            return self._field(owner, tree.parts[0], tree.value, tree, is_guarded)
        key = self.of(tree.parts[1], variables)
        if not self.expect(("list", "map"), owner, tree.parts[0], "so it has no items"):
            return []
        if kinds(owner) == {"list"}:
            self.expect(NUMBER, key, tree.parts[1], "and a list's places are numbers")
        elif tree.parts[1].form == "literal" and isinstance(name := tree.parts[1].value, str):
            return self._field(owner, tree.parts[0], name, tree.parts[1], is_guarded)
        for each in owner:
            self._compare([k for k in each.keys if isinstance(k, Written)], key, tree.parts[1])
        found = [shape for each in owner for shape in (*each.items, *each.values)]
        return found if _is_known(owner) else []

    def _field(self, owner: Known, of: Tree, name: str, at: Tree, is_guarded: bool) -> Known:
        if not _is_known(owner) or not self.expect(["map"], owner, of, f"so it has no {name}"):
            return []
        objects = [each for each in owner if "map" in each.kinds]
        if found := [shape for each in objects for shape in each.fields.get(name, ())]:
            return found
        # Under an id, or a key that a schema leaves open.
        keyed = [e for e in objects if is_an_id(name) or isinstance(e, Written) or not e.keys]
        if found := [shape for each in keyed for shape in each.keyed]:
            return found
        names = list(dict.fromkeys(each for shape in objects for each in shape.fields))
        is_declared = all(each.is_declared for each in objects)
        if not (names or is_declared or any(each.keys for each in objects)):
            return []
        close = nearest(name, names, loosely=True)
        hint = f"Did you mean {close}?" if close else f"It has {first_few(names, 20) or 'none'}."
        if is_guarded:
            self._asked_about.add(name)
        is_needed = name not in self._asked_about and not any(e in self.open_ended for e in objects)
        is_certain = is_declared or (bool(close or is_needed) and name not in self.vouched_for)
        where = "" if is_declared else " anywhere in the logs"
        self._note(
            at, f"{self._text(of)} has no field {name}{where}. {hint}", is_certain=is_certain
        )
        return []

    def _loop(self, tree: Tree, variables: Variables) -> Known:
        (over, item, *steps), listed = tree.parts, self.of(tree.parts[0], variables)
        self.expect(("list", "map"), listed, over, "which cannot be looped over")
        items = _members(listed)
        inner: Variables = {**variables, item.value: items}
        if tree.value != "map" or len(steps) == 2:
            self._test(steps[0], inner)
            inner = _narrowed(inner, steps[0])
        if tree.value == "map":
            return [Shape({"list"}, items=self.of(steps[-1], inner))]
        return [Shape({"list"}, items=inner[item.value]) if tree.value == "filter" else _BOOL]

    def _test(self, tree: Tree, variables: Variables) -> None:
        self.expect(["bool"], self.of(tree, variables), tree, "and no condition")

    def _call(self, tree: Tree, variables: Variables) -> Known:
        name, parts = function_of(tree, variables)
        if name == "cel.bind":
            return self.of(parts[2], {**variables, parts[0].value: self.of(parts[1], variables)})
        if name == "?:":
            self._test(parts[0], variables)
            sides = [
                self.of(parts[1], _narrowed(variables, parts[0])),
                self.of(parts[2], variables),
            ]
            return [*sides[0], *sides[1]] if all(sides) else []
        if name in ("&&", "||"):
            for part in parts:
                self._test(part, variables)
                variables = _narrowed(variables, part) if name == "&&" else variables
            return [_BOOL]
        operands = [self.of(each, variables, is_guarded=name == "has") for each in parts]
        if name in (".orValue", ".or", ".value", "optional.of", "dyn"):
            return [shape for each in operands for shape in each] if all(operands) else []
        if name in ("==", "!="):
            self._compare(operands[0], operands[1], parts[1])
            self._compare([e for e in operands[1] if isinstance(e, Written)], operands[0], parts[0])
        elif name == "in":
            self._membership(parts, operands)
        elif name == "source_of":
            return [Shape({"string"}, choices=list(SOURCES))]
        elif name not in ("has", ".hasValue", "user_said"):
            return self._function(tree, name, parts, operands)
        return [_BOOL]

    def _membership(self, parts: Sequence[Tree], operands: Sequence[Known]) -> None:
        item, among = operands
        if not self.expect(("list", "map"), among, parts[1], "so nothing is `in` it"):
            return
        if kinds(among) == {"map"} and parts[0].form == "literal":
            self._field(among, parts[1], str(parts[0].value), parts[0], True)
            return
        members = _members(among)
        for each in members:
            if isinstance(each, Written):
                self._compare([each], item, parts[0])
        if not any(isinstance(each, Written) for each in members):
            self._compare(item, members, parts[1], "an item of ")

    def _compare(self, one: Known, other: Known, tree: Tree, lead: str = "") -> None:
        """`tree` is where `other` stands."""
        if not (_is_known(one) and _is_known(other)):
            return
        subject = lead + self._text(tree)
        if kinds(one).isdisjoint(kinds(other)):
            if not all(isinstance(each, Written) for each in other):  # the reverse tells of those
                message = f"{subject} is {kind_name(other)}, and never equals {kind_name(one)}."
                self._note(tree, message)
            return
        for each in one:
            if isinstance(each, Written) and each.tree and each.value != "":
                self._choice(each.value, each.tree, other, subject)

    def _choice(self, value: Any, at: Tree, known: Known, subject: str) -> None:
        if all(each.choices is not None for each in known):
            allowed, is_sure = [one for each in known for one in each.choices or ()], True
        elif isinstance(value, str) and all(each.has_few_texts for each in known):
            allowed, is_sure = [one for each in known for one in each.texts], False
        else:
            return
        if value in allowed or any(isinstance(each, Written) for each in known):
            return
        names = list(dict.fromkeys(map(str, allowed)))
        close = nearest(str(value), names, loosely=is_sure)
        if is_sure or close or any(each.is_a_choice for each in known):
            hint = f"Did you mean {close!r}?" if close else f"It is {first_few(names, 15)}."
            self._note(
                at,
                f"{subject} is never {value!r}{'' if is_sure else ' in the logs'}. {hint}",
                is_certain=is_sure or (bool(close) and value not in self.vouched_for),
            )

    def _function(
        self, tree: Tree, name: str, parts: Sequence[Tree], operands: Sequence[Known]
    ) -> Known:
        try:
            if is_fixed(tree):
                return [
                    _written(Expression(self.source[tree.start : tree.end], ()).value({}), tree)
                ]
            function, results = resolved(name, OVERLOADS[name], list(map(kinds, operands)))
            if name == "sum" and kinds(items := _members(operands[0])).isdisjoint(NUMBER):
                raise TypeError(f"sum needs numbers, and each item is {kind_name(items)}")
            _try(function, name, operands)
        except ERRORS as error:
            cause = str(error).replace("double|int", "number")
            self._note(tree, f"{self._text(tree)} can never be evaluated: {cause}.")
            return []
        if name in (".startsWith", ".endsWith") and parts[1].form == "literal":
            self._affix(name, operands[0], parts)
        if name == "+" and results == {"list"}:
            return [*operands[0], *operands[1]]
        return [] if results == ANY else [Shape(set(results))]

    def _affix(self, name: str, known: Known, parts: Sequence[Tree]) -> None:
        affix, texts = parts[1].value, [text for each in known for text in each.texts]
        if any(getattr(each, name[1:].lower())(affix) for each in texts) or len(affix) < 6:
            return
        sizes = range(len(affix) - 1, len(affix) + 2)
        ends = [each[:n] if name == ".startsWith" else each[-n:] for each in texts for n in sizes]
        if close := nearest(affix, ends):
            message = (
                f"No {self._text(parts[0])} in the logs has {affix!r}. Did you mean {close!r}?"
            )
            is_vouched_for = any(affix in each for each in self.vouched_for)
            self._note(parts[1], message, is_certain=not is_vouched_for)


_BOOL = Shape({"bool"})


def _written(value: Any, tree: Tree) -> Written:
    return Written(Shape.of(value).kinds, value=value, tree=tree)


def _is_known(known: Known) -> bool:
    return bool(known) and all(each.kinds for each in known)


def kinds(known: Known) -> Kinds:
    return frozenset().union(*(each.kinds for each in known)) if _is_known(known) else ANY


def kind_name(known: Known) -> str:
    return " or ".join(sorted({_NAMES.get(each, f"a {each}") for each in kinds(known)}))


def _members(known: Known) -> Known:
    """What a loop goes over."""
    found = [shape for each in known for shape in (*each.items, *each.keys)]
    return found + [Shape({"string"}) for each in known if each.fields] if _is_known(known) else []


def _is_optional(tree: Tree) -> bool:
    is_marked = tree.form == "optional field" or (tree.form, tree.value) == ("function", "[?]")
    return is_marked or (is_a_path(tree) and _is_optional(tree.parts[0]))


def _narrowed(variables: Variables, test: Tree) -> Variables:
    """Where a test such as `past.tool == 'refund'` holds, `past` is a call of that tool."""
    if test[:2] == ("function", "&&"):
        for part in test.parts:
            variables = _narrowed(variables, part)
    elif test[:2] in (("function", "=="), ("function", "in")):
        name, _, selected = (test.parts[0].dotted or "").partition(".")
        other = test.parts[1]
        names = [each.value for each in other.nodes() if each.form == "literal"]
        if other.dotted == "tool":
            names = [one for each in variables["tool"] for one in each.choices or each.texts]
        if selected == "tool" and names and (other.dotted == "tool" or is_fixed(other)):
            tools = [(e, e.fields.get("tool", [Shape()])[0]) for e in variables.get(name, ())]
            fitting = [e for e, tool in tools if not tool.texts or tool.texts.keys() & {*names}]
            return {**variables, name: fitting}
    return variables


def _try(function: Any, name: str, operands: Sequence[Known]) -> None:
    """Raises its error, if it has one on every example."""
    examples = [
        [v for e in known for v in ([e.value] if isinstance(e, Written) else list(e.texts)[:8])]
        for known in operands
    ]
    if name.endswith("matches"):
        examples[0] = [""]
    failure = None
    for values in islice(product(*examples), 40):
        try:
            function(*values)
            return
        except ERRORS as error:
            failure = error
    if failure:
        raise failure


def nearest(word: str, known: Iterable[str], *, loosely: bool = False) -> str | None:
    """What it may be a slip for. Strictly, `unpaid` is none for `paid`, nor `v12` for `v13`."""
    plain = {_plain(each): each for each in known}
    own = _plain(word)
    for each in difflib.get_close_matches(own, plain, n=5, cutoff=0.6):
        likeness = difflib.SequenceMatcher(None, own, each).ratio()
        is_longer = abs(len(own) - len(each)) > 1 and (own in each or each in own)
        is_a_slip = likeness >= 0.8 or sorted(own) == sorted(each) or _differ_in_one(own, each)
        has_its_digits = re.findall(r"\d", own) == re.findall(r"\d", each)
        if (is_a_slip and has_its_digits and not is_longer) or (loosely and likeness >= 0.7):
            return plain[each]
    return None


def _plain(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.casefold())


def _differ_in_one(one: str, other: str) -> bool:
    return len(one) == len(other) > 3 and sum(map(str.__ne__, one, other)) == 1
