"""Differences between states. A state is nested dictionaries and lists, and is never mutated."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET, Struct

State = dict[str, Any]
Path = tuple[Any, ...]


class Change(Struct, frozen=True):
    """One value that differs. An addition has no `before`, and a removal no `after`."""

    path: Path
    before: Any = UNSET
    after: Any = UNSET

    @property
    def added(self) -> bool:
        return self.before is UNSET

    @property
    def removed(self) -> bool:
        return self.after is UNSET


def diff(before: Any, after: Any, path: Path = (), *, exact: bool = False) -> Iterator[Change]:
    """The changes that turn `before` into `after`. There are none just when the two are `==`.

    With `exact`, 2 also differs from 2.0, as it does in a hash of the state's JSON.
    """
    if isinstance(before, dict) and isinstance(after, dict):
        if exact or before != after:
            yield from _diff_dicts(before, after, path, exact)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _diff_lists(before, after, path, exact)
    elif before != after or (exact and type(before) is not type(after)):
        yield Change(path, before, after)


def _diff_dicts(before: State, after: State, path: Path, exact: bool) -> Iterator[Change]:
    for key, value in before.items():
        if key not in after:
            yield Change((*path, key), before=value)
        elif value is not after[key]:
            yield from diff(value, after[key], (*path, key), exact=exact)
    for key, value in after.items():
        if key not in before:
            yield Change((*path, key), after=value)


def _diff_lists(before: list[Any], after: list[Any], path: Path, exact: bool) -> Iterator[Change]:
    def same(left: Any, right: Any) -> bool:
        return bool(left == right) and not (exact and any(diff(left, right, exact=True)))

    # Equal ends are set aside, so that removing one item does not read as rewriting the rest.
    start, before_end, after_end = 0, len(before), len(after)
    while start < min(before_end, after_end) and same(before[start], after[start]):
        start += 1
    while start < min(before_end, after_end) and same(before[before_end - 1], after[after_end - 1]):
        before_end -= 1
        after_end -= 1
    shared_end = min(before_end, after_end)
    for index in range(start, shared_end):
        yield from diff(before[index], after[index], (*path, index), exact=exact)
    for index in reversed(range(shared_end, before_end)):
        yield Change((*path, index), before=before[index])
    for index in range(shared_end, after_end):
        yield Change((*path, index), after=after[index])


def apply(state: State, changes: Iterable[Change]) -> State:
    """A new state, which shares with the old one all that the changes leave alone."""
    for change in changes:
        state = _applied(state, change, 0)
    return state


def _applied(container: Any, change: Change, depth: int) -> Any:
    key = change.path[depth]
    container = container.copy()
    if depth + 1 < len(change.path):
        container[key] = _applied(container[key], change, depth + 1)
    elif change.removed:
        del container[key]
    elif change.added and isinstance(container, list):
        container.insert(key, change.after)
    else:
        container[key] = change.after
    return container


def value_at(state: Any, path: Path) -> Any:
    """UNSET if there is none."""
    for key in path:
        try:
            state = state[key] if isinstance(state, dict | list) else UNSET
        except (LookupError, TypeError):
            return UNSET
    return state


def copy_data(value: Any) -> Any:
    """A deep copy of plain data, several times faster than `copy.deepcopy`."""
    kind = type(value)
    if kind is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) in _CONTAINERS:
                copy[key] = copy_data(item)
        return copy
    if kind is list:
        return [copy_data(item) if type(item) in _CONTAINERS else item for item in value]
    if kind is tuple:
        return tuple(copy_data(item) for item in value)
    return set(value) if kind is set else value


_CONTAINERS = frozenset({dict, list, tuple, set})
