"""What is known of the values at one place in some data, from a schema or from examples."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from heedful.guard.canonical import alternatives, kinds_of
from heedful.policy.cel_functions import kind_of
from heedful.trace.tools import BLANK, FIELD_MARK

NUMBER = frozenset(["int", "double"])
_MOST_TEXTS, _MOST_FIELDS, _DEEPEST = 40, 200, 12
_KINDS = {
    "string": {"string"},
    "integer": NUMBER,
    "number": NUMBER,
    "boolean": {"bool"},
    "array": {"list"},
    "object": {"map"},
}
_AN_ID = re.compile(r"\d.*\d|@|/")


def is_an_id(key: str) -> bool:
    """As against the name of a field."""
    return bool(_AN_ID.search(key))


@dataclass(eq=False)
class Shape:
    kinds: set[str] = field(default_factory=set)
    """CEL's, without null. With none, nothing is known."""
    fields: dict[str, list["Shape"]] = field(default_factory=dict)
    keyed: list["Shape"] = field(default_factory=list)
    """Of the values whose keys are ids."""
    keys: list["Shape"] = field(default_factory=list)
    """Of those keys."""
    items: list["Shape"] = field(default_factory=list)
    texts: Counter[str] = field(default_factory=Counter)
    """The first few that were seen."""
    seen: int = 0
    choices: list[Any] | None = None
    """All that it can be."""
    required: list[str] = field(default_factory=list)
    is_declared: bool = False
    """A schema gives its kinds and its fields, so that examples add none."""

    @classmethod
    def of(cls, *values: Any) -> Self:
        made = cls()
        for each in values:
            made.add(each)
        return made

    @classmethod
    def of_a_schema(cls, schema: Any, root: Any = None, depth: int = 0) -> Self:
        made, root = cls(), root or schema
        options = [e for e in alternatives(schema, root) if kinds_of(e) != {"null"}]
        if not options or depth > _DEEPEST or not all(map(kinds_of, options)):
            return made
        made.kinds = {k for e in options for name in kinds_of(e) for k in _KINDS.get(name, ())}
        listed = [[e["const"]] if "const" in e else e.get("enum") for e in options]
        if all(isinstance(each, list) for each in listed):
            made.choices = [value for each in listed for value in each or ()]
        made.is_declared = all(map(_is_closed, options))
        for each in options:
            made._take_the_parts(each, root, depth + 1)
        if len(options) == 1 and isinstance(required := options[0].get("required"), list):
            made.required = list(map(str, required))
        return made

    def _take_the_parts(self, schema: dict[str, Any], root: Any, depth: int) -> None:
        if schema.get("format") == "decimal":
            self.kinds |= NUMBER
        if isinstance(named := schema.get("properties"), dict):
            for name, part in named.items():
                self.fields.setdefault(name, []).append(Shape.of_a_schema(part, root, depth))
        if "items" in schema:
            self.items.append(Shape.of_a_schema(schema["items"], root, depth))
        if isinstance(others := schema.get("additionalProperties"), dict):
            self.keyed.append(Shape.of_a_schema(others, root, depth))

    def add(self, value: Any, depth: int = 0) -> None:
        if value is None or depth > _DEEPEST or (type(value) is str and BLANK in value):
            return
        self.seen += 1
        if not self.is_declared:
            self.kinds |= NUMBER if (kind := kind_of(value)) in NUMBER else {kind}
        if isinstance(value, str):
            if len(self.texts) < _MOST_TEXTS or value in self.texts:
                self.texts[value] += 1
        elif isinstance(value, list):
            for item in value:
                _first(self.items).add(item, depth + 1)
        elif isinstance(value, dict):
            for key, item in value.items():
                self._add_under(str(key), item, depth + 1)

    def _add_under(self, key: str, item: Any, depth: int) -> None:
        if key in self.fields:
            self.fields[key][0].add(item, depth)
        elif key.endswith(FIELD_MARK):
            self.fields.setdefault(key.removesuffix(FIELD_MARK), [Shape()])[0].seen += 1
        elif self.is_declared:
            return
        elif is_an_id(key) or len(self.fields) >= _MOST_FIELDS:
            _first(self.keys).add(key)
            _first(self.keyed).add(item, depth)
        else:
            _first(self.fields.setdefault(key, [])).add(item, depth)

    @property
    def has_few_texts(self) -> bool:
        """So that all which were seen are kept."""
        return 0 < len(self.texts) < _MOST_TEXTS

    @property
    def is_a_choice(self) -> bool:
        """A few short texts, each of which comes again and again."""
        is_short = all(len(each) < 40 and not is_an_id(each) for each in self.texts)
        return 0 < len(self.texts) <= min(12, self.texts.total() / 3) and is_short

    @property
    def values(self) -> list["Shape"]:
        """Of an object, under any key."""
        return [*self.keyed, *(each for shapes in self.fields.values() for each in shapes)]


def _is_closed(schema: dict[str, Any]) -> bool:
    """A schema that lists fields is taken to list them all."""
    is_listed = "properties" in schema and not schema.get("additionalProperties")
    return is_listed or "object" not in kinds_of(schema)


def _first(shapes: list[Shape]) -> Shape:
    if not shapes:
        shapes.append(Shape())
    return shapes[0]
