"""Losses: what a call removed or overwrote, though the user still wanted it, and never put back.

What the user wants is read from the state in which the reference ends.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from heedful.checks.arguments import is_prose
from heedful.checks.matching import Action
from heedful.trace.calls import frozen
from heedful.trace.changes import Change, Path, State, apply, value_at
from heedful.trace.findings import Finding, about_call
from heedful.trace.phrases import show_changes

_FROM_THE_START = "removed or overwrote, unasked, something that was there from the start"


def _is_a_name(key: str | int) -> bool:
    return isinstance(key, str)


def _unordered(value: Any) -> Any:
    return Counter(map(frozen, value)) if isinstance(value, list) else value


def _identity(item: Any) -> Any:
    return item.get("id", item) if isinstance(item, dict) else item


def _has(state: State, path: Path, value: Any) -> bool:
    """An item of a list may have moved along it."""
    holder = value_at(state, path[:-1])
    if value == {}:  # an empty folder may since have been filled
        return isinstance(value_at(holder, path[-1:]), dict)
    return (
        value in holder if isinstance(holder, list) else bool(value_at(holder, path[-1:]) == value)
    )


def _pieces(path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
    """A folder is its files."""
    if isinstance(value, dict) and value and not isinstance(path[-1], int):
        for key, item in value.items():
            yield from _pieces((*path, key), item)
    else:
        yield path, value


class Losses:
    def __init__(self, start: State, actions: Sequence[Action], expected: Sequence[Action]) -> None:
        self._start, self._actions, self._expected = start, actions, expected

    def finding(self, action: Action) -> Finding | None:
        for change in action.outcome.changes or ():
            if not change.added and (why := self._why_it_is_lost(change)):
                return about_call(
                    "collateral", action.execution, f"{why}. It {show_changes([change])}."
                )
        return None

    def ends_as_wanted(self, action: Action) -> bool:
        """All that it changed is, in the end, as the reference leaves it. Lists have no order."""
        places = [tuple(takewhile(_is_a_name, each.path)) for each in action.outcome.changes or ()]
        ends = ((value_at(self._end, place), value_at(self._wanted, place)) for place in places)
        return bool(places) and all(_unordered(ours) == _unordered(theirs) for ours, theirs in ends)

    def _is_one_too_few(self, change: Change) -> bool:
        """Of a list's items that are equal, or that have its id however they were edited since."""
        if not (change.removed and isinstance(change.path[-1], int)):
            return False
        lists = [
            value_at(each, change.path[:-1]) for each in (self._start, self._wanted, self._end)
        ]
        if not all(isinstance(each, list) for each in lists):
            return False
        start, wanted, end = (
            list(map(_identity, each)).count(_identity(change.before)) for each in lists
        )
        return end < min(start, wanted)

    def _why_it_is_lost(self, change: Change) -> str | None:
        if not change.removed and _is_kept_in(change.after, change.before):
            return None
        if self._is_one_too_few(change):
            return _FROM_THE_START
        for path, value in _pieces(change.path, change.before):
            if _has(self._end, path, value):
                continue
            is_old = _has(self._start, path, value)
            if _has(self._wanted, path, value):
                if is_old:
                    return _FROM_THE_START
                # A status that moves on from the requested one is no loss.
                if value and (change.removed or is_prose(value)) and not self._survives(value):
                    return "removed or overwrote, unasked, something that the user had asked for"
            elif (
                is_old
                and value
                and self._was_to_be_moved(path, value)
                and not self._survives(value)
            ):
                return "destroyed the only copy of something that was to be kept"
        return None

    def _was_to_be_moved(self, path: Path, value: Any) -> bool:
        for expected in self._expected:
            changes = expected.outcome.changes or ()
            if any(c.removed and c.path == path[: len(c.path)] for c in changes):
                return any(piece == value for piece in self._new_in(self._wanted, self._expected))
        return False

    def _survives(self, value: Any) -> bool:
        return any(_is_kept_in(piece, value) for piece in self._new_in(self._end, self._actions))

    @staticmethod
    def _new_in(state: State, actions: Sequence[Action]) -> Iterator[Any]:
        """What these calls wrote, and is still there."""
        for change in (change for each in actions for change in each.outcome.changes or ()):
            if not change.removed:
                pieces = _pieces(change.path, change.after)
                yield from (value for path, value in pieces if _has(state, path, value))

    @cached_property
    def _end(self) -> State:
        return state_after(self._start, self._actions)

    @cached_property
    def _wanted(self) -> State:
        return state_after(self._start, self._expected)


def _is_kept_in(new: Any, old: Any) -> bool:
    """Nothing is lost by filling in what was empty, or by adding to a text or reordering it."""
    if old in (None, "", [], {}) or new == old:
        return True
    if not (isinstance(new, str) and isinstance(old, str) and len(old.split()) > 1):
        return False
    return old in new or sorted(old.split()) == sorted(new.split())


def state_after(start: State, actions: Sequence[Action]) -> State:
    return apply(start, (change for each in actions for change in each.outcome.changes or ()))
