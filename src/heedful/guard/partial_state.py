"""State that is known only in part: what gates read of it live, or what a log's reads showed.

A gate that looks at anything else fails, so it can never conclude that a thing is absent.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from msgspec import UNSET

from heedful.files.codec import encode, parse, parse_if_json
from heedful.guard.history import History, PastCall
from heedful.guard.numbers import LenientDecimal
from heedful.guard.readonly import read_only
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Path, value_at
from heedful.trace.events import Reading
from heedful.trace.phrases import name_words, own_name
from heedful.trace.plain_data import as_data, as_key, fields_of
from heedful.trace.tools import BLANK, FIELD_MARK

_LOOKS = {"get", "read", "fetch", "look", "lookup", "find", "load", "retrieve", "view", "show"}
_TIMED_OUT = re.compile(r"timed? ?out", re.IGNORECASE)


class UnknownStateError(Exception):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{shown_path(path)} is not known here")


def shown_path(path: Path) -> str:
    return f"state{''.join(f'[{key!r}]' for key in path)}"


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
        if reading.kind == "decimal":
            return LenientDecimal(reading.value)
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
        if isinstance(value, Decimal):
            return Reading(path, "decimal", str(value))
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
    """`state["orders"][7]` is the latest result of a read such as `get_order(7)`.

    What gates read live, in `readings`, comes first.
    """

    def __init__(self, history: History, readings: Sequence[Reading] = ()) -> None:
        super().__init__(readings)
        self._history = history
        self._live = set(self.readings)

    def at(self, path: Path) -> Any:
        value = super().at(path)
        if len(path) > 1 and (path, False) not in self._live:
            self.stale_uses += 1
        return value

    def find(self, path: Path, of_keys: bool) -> Reading:
        calls = self._history.fold(_by_argument, dict)
        if len(path) == 1:
            tools = self._history.fold(_tools_called, set)
            if not of_keys and any(self._fills(name, str(path[0])) for name in tools):
                return Reading(path, "table")
        elif path and not of_keys:
            latest = _latest(
                calls.get(str(path[1]), ()),
                lambda past: len(past.arguments) == 1 and self._fills(past.tool, str(path[0])),
                self._history,
            )
            record = latest and _shown_by(latest)
            if record is not None and (value := value_at(record, path[2:])) is not UNSET:
                return Reading(path, "value", value)
        raise UnknownStateError(path)

    def _fills(self, name: str, table: str) -> bool:
        tool = self._history.tool(name)
        if tool and tool.effect and tool.effect.fills:
            return tool.effect.fills == table
        said = (*_LOOKS, "up", "details", "info", "by", "id")
        nouns = [each for each in name_words(own_name(name)) if each not in said]
        names_the_table = "_".join(nouns) in (table, table.removesuffix("s"))
        return names_the_table and _is_a_read(name, self._history)


def remembered_answer(history: History, lookup: Call) -> Outcome | None:
    """What the agent's own calls show of a lookup's answer."""
    named = values_in(lookup.arguments)
    by_value = history.fold(_by_argument, dict)
    naming = {id(past) for value in named for past in by_value.get(value, ())}
    latest = _latest(
        [past for past in history.calls() if id(past) in naming or not named],
        lambda past: past.tool == lookup.tool and as_data(past.arguments) == lookup.arguments,
        history,
    )
    return Outcome(latest.output, latest.failed) if latest and latest.output else None


def _latest(
    calls: Sequence[PastCall], is_the_read: Callable[[PastCall], bool], history: History
) -> PastCall | None:
    """Of calls that name a record. A write makes it stale, unless its result is the record."""
    latest = None
    for past in calls:
        if is_the_read(past):
            latest = past
        elif latest is not None and _may_have_written(past, history):
            old, new = _shown_by(latest), _shown_by(past)
            latest = past if old and new and _is_the_same_record(old, new, past) else None
    return latest


def _is_a_read(name: str, history: History) -> bool:
    """Of a tool whose effect is not declared, only the name tells."""
    if (tool := history.tool(name)) and tool.effect:
        return tool.effect.kind == "read"
    words = name_words(own_name(name))
    is_a_state = words[1:] and words[-1] == "read"  # as in `mark_read`
    return not (_LOOKS.isdisjoint(words) or is_a_state or {"and", "or"} & {*words})


def _may_have_written(past: PastCall, history: History) -> bool:
    may_have_run = past.took_effect or not past.failed or bool(_TIMED_OUT.search(past.output[:200]))
    return may_have_run and not _is_a_read(past.tool, history)


def _shown_by(past: PastCall) -> dict[str, Any] | None:
    """To a gate, a masked field would seem absent."""
    record = None if past.failed else parse_if_json(past.output)
    is_masked = FIELD_MARK in past.output or BLANK in past.output
    return record if isinstance(record, dict) and not is_masked else None


def _is_the_same_record(old: dict[str, Any], new: dict[str, Any], write: PastCall) -> bool:
    """It has all the old fields, and the old value in one that the write names it by."""
    named = values_in(write.arguments)
    return old.keys() <= new.keys() and any(
        isinstance(value, str | int) and str(value) in named and new[name] == value
        for name, value in old.items()
    )


def values_in(arguments: Any) -> set[str]:
    """Those that could be a record's key, at any depth."""
    if isinstance(arguments, str | int):
        return {str(arguments)}
    items = arguments.values() if isinstance(arguments, Mapping) else arguments
    if not isinstance(items, Iterable):
        return set()
    return {text for each in items for text in values_in(each)}


def _by_argument(calls: dict[str, list[PastCall]], past: PastCall) -> dict[str, list[PastCall]]:
    for value in values_in(past.arguments):
        calls.setdefault(value, []).append(past)
    return calls


def _tools_called(tools: set[str], past: PastCall) -> set[str]:
    tools.add(past.tool)
    return tools
