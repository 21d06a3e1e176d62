"""A host's own objects as plain data, which can be compared, shown to a gate and saved."""

import dataclasses
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from heedful.files.codec import encode

_DEEPEST = 40


def as_data(value: Any, depth: int = 0) -> Any:
    """A copy. An object becomes its public fields, and what has none becomes its text."""
    if isinstance(value, Enum):
        return as_data(value.value, depth)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal):
        return float(value)
    if depth > _DEEPEST:
        return "…"
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [as_data(item, depth + 1) for item in value]
    if (fields := fields_of(value)) is None:
        return str(value)
    return {as_key(key): as_data(item, depth + 1) for key, item in fields.items()}


def as_key(key: Any) -> str | int:
    key = key.value if isinstance(key, Enum) else key
    return key if isinstance(key, str | int) else str(key)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, Enum | UUID):
        return None
    names = getattr(value, "__struct_fields__", None)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif names is None and not callable(value):
        names = [*getattr(value, "__dict__", ()), *(getattr(value, "model_extra", None) or ())]
    public = {name: getattr(value, name) for name in names or () if not name.startswith("_")}
    return public or None


def as_output(result: Any) -> str:
    """What a model is shown of a tool's result."""
    return result if isinstance(result, str) else encode(as_data(result)).decode()
