"""A brief's tools in a form that every API accepts, and the way back from that form."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import encode
from heedful.trace.calls import Call, read_call
from heedful.trace.tools import Brief, Tool

_LONGEST_NAME = 64
_NOT_ALLOWED = re.compile(r"[^a-zA-Z0-9_-]")
_PYTHON_TYPES = {
    "dict": "object",
    "float": "number",
    "tuple": "array",
    "list": "array",
    "str": "string",
    "int": "integer",
    "bool": "boolean",
}


class _Names:
    """A one-to-one mapping that leaves acceptable names as they are."""

    def __init__(self, names: Iterable[str]) -> None:
        names = list(names)
        self.to_wire: dict[str, str] = {}
        taken = set(names)
        for name in names:
            wire = _NOT_ALLOWED.sub("_", name)[:_LONGEST_NAME]
            if wire != name and wire in taken:
                digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
                wire = f"{wire[: _LONGEST_NAME - 9]}_{digest}"
            taken.add(wire)
            self.to_wire[name] = wire
        self.from_wire = {wire: name for name, wire in self.to_wire.items()}


class Toolbox:
    def __init__(self, tools: tuple[Tool, ...]) -> None:
        self._names = _Names(tool.name for tool in tools)
        self._parameters = {t.name: _Names(t.parameters.get("properties", ())) for t in tools}
        self.tools = [self._for_wire(tool) for tool in tools]

    def _for_wire(self, tool: Tool) -> Tool:
        names = self._parameters[tool.name].to_wire
        schema = {"properties": {}, **_plain_schema(tool.parameters), "type": "object"}
        schema["properties"] = _renamed(schema["properties"], names)
        if "required" in schema:
            schema["required"] = [names.get(name, name) for name in schema["required"]]
        return replace(tool, name=self._names.to_wire[tool.name], parameters=schema)

    def read_call(self, name: str, sent: Any, id: str) -> Call:
        """`sent` is the arguments, as JSON text or already parsed."""
        call = read_call(self._names.from_wire.get(name, name), sent, id)
        if (names := self._parameters.get(call.tool)) is None:
            return call
        return replace(call, arguments=_renamed(call.arguments, names.from_wire))

    def name_of(self, call: Call) -> str:
        """Acceptable even if the model made it up."""
        known = self._names.to_wire.get(call.tool)
        return known or _NOT_ALLOWED.sub("_", call.tool)[:_LONGEST_NAME] or "_"

    def arguments_of(self, call: Call) -> dict[str, Any]:
        names = self._parameters.get(call.tool)
        return _renamed(call.arguments, names.to_wire) if names else call.arguments

    def arguments_text(self, call: Call, sent: Any = None) -> str:
        """As the model sent them if that was valid JSON. Some servers answer 500 to any other."""
        if isinstance(sent, str) and sent and call.problem is None:
            return sent
        return encode(self.arguments_of(call)).decode()


@lru_cache(maxsize=1024)
def toolbox_for(brief: Brief) -> Toolbox:
    return Toolbox(() if brief.prompted else brief.tools)


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in fields.items()}


def _plain_schema(schema: Any) -> Any:
    """With JSON Schema's names for Python's types, and `items` for every array."""
    if isinstance(schema, list):
        return [_plain_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain = dict(schema)
    if plain.get("type") == "any":
        del plain["type"]
    elif isinstance(plain.get("type"), str):
        plain["type"] = _PYTHON_TYPES.get(plain["type"], plain["type"])
    if plain.get("type") == "array":
        plain.setdefault("items", {})
    for key in plain.keys() & {"items", "additionalProperties", "anyOf", "oneOf", "allOf"}:
        plain[key] = _plain_schema(plain[key])
    for key in plain.keys() & {"properties", "$defs"}:
        plain[key] = {name: _plain_schema(each) for name, each in plain[key].items()}
    return plain
