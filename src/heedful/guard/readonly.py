"""Views of plain data through which it can be read and not changed. Nothing is copied."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def read_only(value: Any) -> Any:
    view = _VIEWS.get(type(value))
    return value if view is None else view(value)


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
