"""Views of plain data through which a gate can read it and not change it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from heedful.guard.numbers import DecimalFloat
from heedful.trace.tools import FIELD_MARK


class MaskedFields(dict[Any, Any]):
    """To a gate, a field whose value cannot be got back must not seem absent."""

    def __contains__(self, key: object) -> bool:
        if super().__contains__(f"{key}{FIELD_MARK}") and not super().__contains__(key):
            raise ValueError(f"{key} is masked")
        return super().__contains__(key)

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - this is `get`


class FilledFields(dict[Any, Any]):
    """An object in which some fields that were left out now have their empty defaults."""

    def __init__(self, fields: dict[Any, Any], left_out: frozenset[str]) -> None:
        super().__init__(fields)
        self.left_out = left_out


def for_gates(value: Any) -> Any:
    """A copy of plain data, in which sums are decimal and a masked field cannot be read."""
    kind = type(value)
    if kind is dict or kind is FilledFields:
        fields = {key: for_gates(item) for key, item in value.items()}
        if any(type(key) is str and key.endswith(FIELD_MARK) for key in fields):
            return MaskedFields(fields)
        return fields if kind is dict else FilledFields(fields, value.left_out)
    if kind is list:
        return [for_gates(item) for item in value]
    return DecimalFloat(value) if kind is float else value


def read_only(value: Any) -> Any:
    view = _VIEWS.get(type(value))
    return value if view is None else view(value)


def viewed(value: Any) -> Any:
    """The data behind a view, for code of ours that changes nothing."""
    return value._data if isinstance(value, _Mapping | _Sequence) else value


class _Mapping(Mapping[Any, Any]):
    __slots__ = ("_data",)

    def __init__(self, data: dict[Any, Any]) -> None:
        self._data = data

    def __getitem__(self, key: Any) -> Any:
        value = self._data[key]
        return value if type(value) not in _VIEWS else _VIEWS[type(value)](value)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self._data else default

    def __contains__(self, key: object) -> bool:
        return key in self._data

    def __iter__(self) -> Iterator[Any]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return repr(self._data)


class _Sequence(Sequence[Any]):
    __slots__ = ("_data",)

    def __init__(self, data: Sequence[Any]) -> None:
        self._data = data

    def __getitem__(self, index: Any) -> Any:
        return read_only(self._data[index])

    def __iter__(self) -> Iterator[Any]:
        return map(read_only, self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __contains__(self, item: object) -> bool:
        """A tuple is saved as a list."""
        return item in self._data or (isinstance(item, tuple) and list(item) in self._data)

    def __eq__(self, other: object) -> bool:
        return bool(self._data == (other._data if isinstance(other, _Sequence) else other))

    def __repr__(self) -> str:
        return repr(self._data)


_VIEWS: dict[type, Callable[[Any], Any]] = {
    dict: _Mapping,
    list: _Sequence,
    tuple: _Sequence,
    set: frozenset,
    MaskedFields: _Mapping,
    FilledFields: _Mapping,
    float: DecimalFloat,
}


class _NoState(Mapping[Any, Any]):
    """An empty mapping would let a gate conclude that nothing exists."""

    def __getitem__(self, key: Any) -> Any:
        raise RuntimeError("the state cannot be seen here")

    def __iter__(self) -> Iterator[Any]:
        return iter(tuple(self[None]))

    def __len__(self) -> int:
        return len(self[None])


NO_STATE = _NoState()
