"""Makes up arguments that a tool is likely to accept, from its schema and what the world holds."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from heedful.trace.calls import Call
from heedful.trace.changes import State
from heedful.trace.tools import Tool

_QUOTED_WORD = re.compile(r"""["']([\w-]{1,30})["']""")
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_LONGEST_VALUE = 80
_LARGEST_TABLE, _ROWS_TO_LEARN = 25, 3
"""Of a larger table, a few rows stand for the rest."""


class ArgumentMaker:
    """Serves one world, and learns names and ids from it as it is used."""

    def __init__(self, examples: Mapping[str, Sequence[Call]], chance: random.Random) -> None:
        self._examples = examples
        self._chance = chance
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self._by_type: dict[type, list[Any]] = defaultdict(list)

    def learn(self, value: State | list[Any]) -> None:
        """Remember the keys and values in a state, an output, or arguments that worked."""
        named: Iterable[tuple[Any, Any]]
        named = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        if len(value) > _LARGEST_TABLE:
            named = self._chance.sample(list(named), _ROWS_TO_LEARN)
        for name, item in named:
            if name is not None:
                self._by_type[type(name)].append(name)
            if isinstance(item, dict | list):
                self.learn(item)
            elif not isinstance(item, str) or len(item) <= _LONGEST_VALUE:
                self._by_type[type(item)].append(item)
                self._by_name[str(name)].append(item)

    def call(self, tool: Tool) -> Call:
        arguments = self._object(tool.parameters)
        examples = self._examples.get(tool.name)
        if examples and self._chance.random() < 0.5:
            example = self._chance.choice(examples).arguments
            arguments |= {name: v for name, v in example.items() if self._chance.random() < 0.75}
        return Call(tool.name, arguments)

    def _object(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self._value(name, parameter)
            for name, parameter in schema.get("properties", {}).items()
            if name in schema.get("required", ()) or self._chance.random() < 0.6
        }

    def _value(self, name: str, schema: Mapping[str, Any]) -> Any:
        choose, roll = self._chance.choice, self._chance.random
        if "enum" in schema:
            return choose(schema["enum"])
        schema = choose(schema["anyOf"]) if "anyOf" in schema else schema
        kind = schema.get("type", "string")
        kind = choose(kind) if isinstance(kind, list) else kind
        if kind == "object":
            return self._object(schema)
        if kind == "array":
            item = {"description": schema.get("description", ""), **schema.get("items", {})}
            return [self._value(name, item) for _ in range(choose((1, 1, 2, 4)))]
        types = _TYPES.get(kind, ())
        # Descriptions often quote the values that a parameter takes.
        quoted = _QUOTED_WORD.findall(schema.get("description", "")) if kind == "string" else []
        named = [value for value in self._by_name.get(name, ()) if type(value) in types]
        seen = self._by_type.get(choose(types)) if types else None
        for values, share in ((quoted, 0.8), (named, 0.7), (seen, 0.7)):
            if values and roll() < share:
                return choose(values)
        return self._fresh(kind)

    def _fresh(self, kind: str) -> Any:
        fresh: dict[str, Sequence[Any]] = {
            "string": ("alpha", "beta", "gamma", "2030-01-15"),
            "integer": (0, 1, 2, 5, 10),
            "number": (0, 0.5, 1, 5, 20, 100),
            "boolean": (True, False),
        }
        return self._chance.choice(fresh.get(kind, (None,)))
