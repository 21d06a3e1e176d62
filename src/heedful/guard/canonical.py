"""The one form of a call that gates, approvals and the search for duplicates all use.

It is made from the stored call and its tool's schema, so it is the same live and read back.
"""

import math
import posixpath
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at, parse_if_json
from heedful.guard.numbers import LenientDecimal, WholeNumber, decimal_of
from heedful.guard.readonly import FilledFields, for_gates
from heedful.trace.calls import Call
from heedful.trace.plain_data import python_arguments
from heedful.trace.tools import FIELD_MARK, Tool

Schema = dict[str, Any]
Convert = Callable[[Any, Sequence[Schema]], Any]
"""Takes a value, and the alternatives that the schema allows for it."""
Fill = Callable[[Schema, Schema], Schema]
"""Takes an object's own fields, and the defaults of those that it lacks."""

_NUMBER = re.compile(r"[+-]?(?:\d[\d_]{0,60}(?:\.[\d_]{0,60})?|\.\d{1,60})(?:[eE][+-]?\d{1,2})?")
# As pydantic reads them, and with it most servers in Python.
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string"}
_KINDS |= {list: "array", dict: "object", type(None): "null"}
_DEEPEST_REFERENCE = 8


def converted(call: Call, tool: Tool | None) -> Call:
    """With each value in the type that the schema asks for, where it can be read as one."""
    return _mapped(call, tool, _in_its_type, lambda given, defaults: given)


def completed(call: Call, tool: Tool | None) -> Call:
    """What a recording stores: converted, and with each default that is not empty."""
    return _mapped(call, tool, _in_its_type, _with_those_not_empty)


def _with_those_not_empty(given: Schema, defaults: Schema) -> Schema:
    return given | {name: value for name, value in defaults.items() if value}


def _with_all(given: Schema, defaults: Schema) -> Schema:
    if not (empty := frozenset(name for name, value in defaults.items() if not value)):
        return given | defaults
    return FilledFields(given | defaults, empty)


def canonical(call: Call, tool: Tool | None) -> Call:
    """As a gate sees it: converted, with defaults, normalised paths and exact numbers."""
    if call.types:
        call = replace(call, arguments=python_arguments(call, LenientDecimal), types=())
    arguments = for_gates(_mapped(call, tool, _as_gates_see_it, _with_all).arguments)
    if tool and tool.effect:
        for name in tool.effect.paths:
            if name in arguments.keys():  # noqa: SIM118 - `in` refuses a masked name
                arguments[name] = _normal_paths(arguments[name])
    return replace(call, arguments=arguments)


def identity(tool: str, arguments: Mapping[Any, Any]) -> Hashable:
    """Of a canonical call. 500 is 500.0, and the key 7 is the key "7", but true is not 1."""
    return (tool, _hashable(arguments))


def _hashable(value: Any) -> Hashable:
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, int):
        return value
    if isinstance(value, float | Decimal):
        # Format 1 stored a Decimal as the nearest float.
        return int(value) if math.isfinite(value) and value == int(value) else float(value)
    if isinstance(value, Mapping):
        return frozenset((str(key), _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, Sequence) else repr(value)


def normal_path(path: str) -> str:
    """By its text alone. Links are not followed."""
    return posixpath.normpath(re.sub("^/+", "/", path))


def _normal_paths(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_normal_paths, value))
    return normal_path(value) if isinstance(value, str) and value else value


def _mapped(call: Call, tool: Tool | None, convert: Convert, fill: Fill) -> Call:
    if tool is None or not tool.parameters or call.problem or call.uncaptured:
        return call
    root = tool.parameters

    def walk(value: Any, schema: Any, depth: int) -> Any:
        if not (options := list(alternatives(schema, root))) or depth > 32:
            return value
        value = convert(value, options) if depth else value
        if isinstance(value, list) and (shape := _shape_of(value, options, "array")):
            first = shape.get("prefixItems")
            schemas = [
                *(first if isinstance(first, list) else ()),
                *[shape.get("items")] * len(value),
            ]
            return [walk(*pair, depth + 1) for pair in zip(value, schemas, strict=False)]
        if isinstance(value, dict) and (shape := _shape_of(value, options, "object")):
            named, other = _properties(shape), shape.get("additionalProperties")
            given = fill(dict(value), _defaults(named, value))
            for name, item in given.items():
                given[name] = walk(item, named.get(name, other), depth + 1)
            return given
        return value

    return replace(call, arguments=walk(call.arguments, root, 0))


def alternatives(schema: Any, root: Schema, depth: int = 0) -> Iterator[Schema]:
    if not isinstance(schema, dict) or depth > _DEEPEST_REFERENCE:
        return
    parts = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if isinstance(reference := schema.get("$ref"), str):
        parts = [field_at(root, *reference.split("/")[1:]) if reference[:1] == "#" else {}]
    if not isinstance(parts, list) or "type" in schema:
        yield schema
    else:
        for part in parts[:20]:
            yield from alternatives(part, root, depth + 1)


def _properties(shape: Schema) -> Schema:
    named = shape.get("properties")
    return named if isinstance(named, dict) else {}


def _defaults(named: Schema, given: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: each["default"]
        for name, each in named.items()
        if name not in given
        and isinstance(each, dict)
        and "default" in each
        and name + FIELD_MARK not in given
    }


def _shape_of(value: Any, options: Sequence[Schema], kind: str) -> Schema | None:
    """Of several kinds of object, the one that it can be."""
    shapes = [each for each in options if kind in (kinds_of(each) or {kind})]
    if len(shapes) > 1 and isinstance(value, dict):
        shapes = [each for each in shapes if _can_be(value, each)]
    return shapes[0] if len(shapes) == 1 else None


def _can_be(value: dict[str, Any], shape: Schema) -> bool:
    required = shape.get("required")
    if isinstance(required, list) and any(str(name) not in value for name in required):
        return False
    fixed = {name: field_at(each, "const") for name, each in _properties(shape).items()}
    return all(const in (None, value.get(name, const)) for name, const in fixed.items())


def kinds_of(schema: Schema) -> set[str]:
    """Empty if it takes anything."""
    named = schema.get("type")
    if named is not None:
        return {str(each) for each in named} if isinstance(named, list) else {str(named)}
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return {_KINDS.get(type(each), "") for each in values} if isinstance(values, list) else set()


def _allowed(options: Sequence[Schema]) -> set[str]:
    kinds = [kinds_of(each) for each in options]
    return set().union(*kinds) if all(kinds) else set()


def _in_its_type(value: Any, options: Sequence[Schema]) -> Any:
    kinds, kind = _allowed(options), _KINDS.get(type(value))
    # This is how pydantic describes a Decimal.
    if kind == "string" and "number" in kinds and any("pattern" in each for each in options):
        kinds = kinds - {"string"}
    if not kinds or kind in kinds or kind is None or _is_a_decimal(options):
        return value
    return _from_text(value, kinds) if kind == "string" else _from_another_scalar(value, kinds)


def _from_text(text: str, kinds: set[str]) -> Any:
    if kinds & {"integer", "number"} and (number := number_in(text)) is not None:
        if number == number.to_integral_value():
            return int(number)
        if "number" in kinds and decimal_of(float(number)) == number:
            return float(number)
    if "boolean" in kinds and text.strip().casefold() in _TRUTHS:
        return _TRUTHS[text.strip().casefold()]
    if "null" in kinds and text == "null":
        return None
    parsed = parse_if_json(text)
    return parsed if _KINDS[type(parsed)] in kinds else text


def _from_another_scalar(value: Any, kinds: set[str]) -> Any:
    if not isinstance(value, int | float) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        return value
    if kinds & {"integer", "number"}:
        return int(value) if value == int(value) else value
    if "boolean" in kinds and value in (0, 1):
        return bool(value)
    if "string" in kinds and not isinstance(value, bool):
        return str(int(value) if value == int(value) else value)
    return value


def number_in(text: str) -> Decimal | None:
    return Decimal(text.strip()) if _NUMBER.fullmatch(text.strip()) else None


def _is_a_decimal(options: Sequence[Schema]) -> bool:
    return any(each.get("format") == "decimal" for each in options)


def _as_gates_see_it(value: Any, options: Sequence[Schema]) -> Any:
    value = _in_its_type(value, options)
    if type(value) in (str, int, float) and _is_a_decimal(options):
        number = number_in(value) if isinstance(value, str) else decimal_of(value)
        return value if number is None else LenientDecimal(number)
    return WholeNumber(value) if type(value) is int and "number" in _allowed(options) else value
