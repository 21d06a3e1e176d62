"""State that is known only in part: what gates read of it live, or what a log's reads showed.

A gate that looks at anything else fails, so it can never conclude that a thing is absent.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from heedful.files.codec import encode, parse
from heedful.guard.history import History, PastCall
from heedful.guard.readonly import read_only
from heedful.trace.changes import Path
from heedful.trace.events import Reading
from heedful.trace.plain_data import as_data, as_key, fields_of

_LOOKS = re.compile(r"get|read|fetch|look|find|load|retrieve|view|show")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+")


class UnknownStateError(Exception):
    def __init__(self, path: Path) -> None:
        super().__init__(f"state{''.join(f'[{key!r}]' for key in path)} is not known here")


class PartialState(Mapping[Any, Any]):
    """Answers from a list of readings. Subclasses add to it when they are asked something new."""

    def __init__(self, readings: Sequence[Reading] = ()) -> None:
        self.readings = {(each.path, each.kind == "keys"): each for each in readings}
        self.stale_uses = 0

    def __getitem__(self, key: Any) -> Any:
        return self.at((as_key(key),))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys_at(()))

    def __len__(self) -> int:
        return len(self.keys_at(()))

    def at(self, path: Path) -> Any:
        reading = self._reading(path, False)
        if reading.kind == "absent":
            raise KeyError(path[-1])
        return _Table(self, path) if reading.kind == "table" else read_only(reading.value)

    def keys_at(self, path: Path) -> list[Any]:
        return list(self._reading(path, True).value)

    def _reading(self, path: Path, of_keys: bool) -> Reading:
        if (path, of_keys) not in self.readings:
            self.readings[path, of_keys] = self.find(path, of_keys)
        return self.readings[path, of_keys]

    def find(self, path: Path, of_keys: bool) -> Reading:
        raise UnknownStateError(path)


class _Table(Mapping[Any, Any]):
    def __init__(self, state: PartialState, path: Path) -> None:
        self._state, self._path = state, path

    def __getitem__(self, key: Any) -> Any:
        return self._state.at((*self._path, as_key(key)))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._state.keys_at(self._path))

    def __len__(self) -> int:
        return len(self._state.keys_at(self._path))


class WatchedState(PartialState):
    """The host's live state. A gate gets each value as it will be saved, to rule alike later."""

    def __init__(self, live: Callable[[], Mapping[Any, Any]]) -> None:
        super().__init__()
        self._live = live
        self._tables: dict[Path, Any] = {}

    def find(self, path: Path, of_keys: bool) -> Reading:
        self._tables = self._tables or {(): self._live()}
        if of_keys:
            return Reading(path, "keys", list(map(as_key, fields_of(self._tables[path]) or ())))
        try:
            value = _item(self._tables[path[:-1]], path[-1])
        except KeyError:
            return Reading(path, "absent")
        if not isinstance(value, Mapping) and fields_of(value) is None:
            return Reading(path, "value", parse(encode(as_data(value))))
        self._tables[path] = value
        return Reading(path, "table")


def _item(table: Any, key: str | int) -> Any:
    """An object's properties count as its fields, and a key such as a UUID is known by its text."""
    if not isinstance(table, Mapping):
        if not isinstance(key, str) or key.startswith("_") or not hasattr(table, key):
            raise KeyError(key)
        return getattr(table, key)
    if (
        isinstance(table, dict)
        and key not in table
        and type(next(iter(table), "")) not in (str, int)
    ):
        return {as_key(each): value for each, value in table.items()}[key]
    return table[key]


class RememberedState(PartialState):
    """`state["orders"][7]` is the latest result of a read such as `get_order(7)`."""

    def __init__(self, history: History) -> None:
        super().__init__()
        self._history = history

    def at(self, path: Path) -> Any:
        value = super().at(path)
        self.stale_uses += len(path) == 2
        return value

    def find(self, path: Path, of_keys: bool) -> Reading:
        if len(path) == 1 and not of_keys:
            return Reading(path, "table")
        shown = () if of_keys else self._history.fold(_records, dict).get(str(path[-1]), ())
        for past, record in reversed(shown):
            if self._fills(past.tool, str(path[0])):
                return Reading(path, "value", record)
        raise UnknownStateError(path)

    def _fills(self, name: str, table: str) -> bool:
        tool = self._history.tool(name)
        if tool and tool.effect and tool.effect.fills:
            return tool.effect.fills == table
        words = [word.casefold() for word in _NAME_PARTS.findall(name)]
        is_a_read = (
            tool.effect.kind == "read" if tool and tool.effect else any(map(_LOOKS.match, words))
        )
        nouns = [
            w
            for w in words
            if not _LOOKS.match(w) and w not in ("up", "details", "info", "by", "id")
        ]
        return is_a_read and "_".join(nouns) in (table, table.removesuffix("s"))


Records = dict[str, list[tuple[PastCall, Any]]]


def _records(records: Records, past: PastCall) -> Records:
    """Results of calls with one argument, by that argument."""
    if len(past.arguments) == 1 and not past.failed and past.output.startswith("{"):
        try:
            record = parse(past.output)
        except (ValueError, RecursionError):
            return records
        records.setdefault(str(*past.arguments.values()), []).append((past, record))
    return records
