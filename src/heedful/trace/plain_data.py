"""A host's own objects as plain data, which can be compared, shown to a gate and saved."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from heedful.files.codec import encode
from heedful.trace.calls import Call, PythonType, bounded_call
from heedful.trace.changes import Path

_DEEPEST = 40
_PLAIN = frozenset({str, int, float, bool, type(None)})


def as_data(
    value: Any,
    depth: int = 0,
    *,
    decimal: Callable[[Decimal], Any] = float,
    other: Callable[[Any], Any] = str,
    is_opaque: Callable[[Any], bool] | None = None,
    properties: bool = False,
) -> Any:
    """A copy. An object becomes its public fields. If it has none or `is_opaque`, `other` gets it.

    With `properties`, a private field counts too if a property of its name shows it.
    """

    def copy(value: Any, depth: int) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, Enum):
            return copy(value.value, depth)
        if isinstance(value, Decimal):
            return decimal(value)
        if isinstance(value, str | int | float):  # JSON's encoder takes no subclass
            return _as_its_base(value)
        if depth > _DEEPEST:
            return "…"
        if isinstance(value, set | frozenset):
            value = sorted(value, key=repr)
        if isinstance(value, Sequence) and not isinstance(value, bytes):
            return [copy(item, depth + 1) for item in value]
        fields = (
            None if is_opaque and type(value) is not dict and is_opaque(value) else fields_of(value)
        )
        if fields is None:
            return other(value)
        if properties and not isinstance(value, Mapping):
            fields = {**fields, **_behind_properties(value)}
        return {as_key(key): copy(item, depth + 1) for key, item in fields.items()}

    return copy(value, depth)


def _behind_properties(value: Any) -> dict[str, Any]:
    names = (name[1:] for name in own_fields(value) if name[:1] == "_")
    return {n: getattr(value, n) for n in names if isinstance(getattr(type(value), n, 0), property)}


def _as_its_base(value: str | float) -> str | float:
    if isinstance(value, str):
        return str.__str__(value)
    return float(value) if isinstance(value, float) else int(value)


def as_key(key: Any) -> str | int:
    key = key.value if isinstance(key, Enum) else key
    return key if isinstance(key, str | int) else str(key)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, Enum | UUID | PurePath):
        return None
    names = getattr(value, "__struct_fields__", None)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif names is None and not callable(value):
        names = [*own_fields(value), *(getattr(value, "model_extra", None) or ())]
    public = {name: getattr(value, name) for name in names or () if not name.startswith("_")}
    return public or None


def own_fields(value: Any) -> list[str]:
    """Private ones too, and those in slots."""
    declared = (vars(kind).get("__slots__", ()) for kind in type(value).__mro__)
    slots = [name for each in declared for name in ([each] if isinstance(each, str) else each)]
    filled = [name for name in slots if name[:2] != "__" and hasattr(value, name)]
    return [*getattr(value, "__dict__", ()), *filled]


def as_output(result: Any) -> str:
    """What a model is shown of a tool's result."""
    return result if isinstance(result, str) else encode(as_data(result)).decode()


def stored_call(tool: str, arguments: Mapping[str, Any], id: str = "") -> Call:
    """A Python caller's arguments in JSON's types, with a note of each that was of another."""
    types: list[tuple[Path, PythonType]] = []
    clashes: list[Path] = []

    def in_json(value: Any, path: Path) -> Any:
        if isinstance(value, Decimal):
            types.append((path, "decimal"))
            is_short = not value.is_finite() or Decimal(repr(float(value))) == value
            return float(value) if is_short else str(value)
        if isinstance(value, list):
            return [in_json(item, (*path, place)) for place, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        types.extend(((*path, str(key)), "key") for key in value if type(key) is int)
        found = {str(key): in_json(item, (*path, str(key))) for key, item in value.items()}
        if len(found) < len(value):
            clashes.append(path)
        return found

    call = bounded_call(tool, in_json(as_data(arguments, decimal=Decimal), ()), id)
    if clashes:
        return Call(tool, id=id, problem="two keys of an argument are the same as text")
    return replace(call, types=tuple(types)) if types and not call.problem else call


def python_arguments(call: Call, decimal: Callable[[str], Any] = Decimal) -> dict[str, Any]:
    """The way back from `stored_call`."""
    types = set(call.types)

    def in_python(value: Any, path: Path) -> Any:
        if isinstance(value, list):
            return [in_python(item, (*path, place)) for place, item in enumerate(value)]
        if not isinstance(value, dict):
            return decimal(str(value)) if (path, "decimal") in types else value
        return {
            int(key) if ((*path, key), "key") in types else key: in_python(item, (*path, key))
            for key, item in value.items()
        }

    return dict(in_python(call.arguments, ()))
