"""The shortest schedule of a graph of slow calls, found exactly.

For each length in turn, a search gives every call a deadline. It abandons a branch as soon as the
calls could not meet their deadlines even if none had to wait for another.
"""

import heapq
from collections.abc import Sequence
from itertools import count

from msgspec import Struct


class TimedCall(Struct, frozen=True):
    """A call. It names only nodes that come before it in the list."""

    delay: int
    needs: tuple[int, ...] = ()
    """Calls whose results must have arrived."""
    after: tuple[int, ...] = ()
    """Calls that must have started, if only earlier in the same reply."""


class Schedule(Struct, frozen=True):
    makespan: int
    """The tick at whose end the last result arrives."""
    starts: tuple[tuple[int, int], ...]
    """Each node with its tick, in the order of starting."""


def shortest_schedule(nodes: Sequence[TimedCall], width: int | None = 1) -> Schedule:
    search = _Search(nodes, width or len(nodes))
    for makespan in count():
        if (starts := search.within(makespan)) is not None:
            return Schedule(makespan, tuple(starts.items()))
    raise AssertionError


class _Search:
    def __init__(self, nodes: Sequence[TimedCall], width: int) -> None:
        self._width = width
        # For each node, the ticks that must pass after each of its predecessors has started.
        self._lags = [
            dict.fromkeys(node.after, 0) | {each: nodes[each].delay + 1 for each in node.needs}
            for node in nodes
        ]
        self._tails = [node.delay for node in nodes]
        for index in reversed(range(len(nodes))):
            for before, lag in self._lags[index].items():
                self._tails[before] = max(self._tails[before], lag + self._tails[index])

    def within(self, makespan: int) -> dict[int, int] | None:
        self._deadlines = [makespan - tail for tail in self._tails]
        self._tried: set[tuple[int, int, tuple[tuple[int, int], ...]]] = set()
        return self._extend({}, 1, 0)

    def _extend(self, starts: dict[int, int], tick: int, used: int) -> dict[int, int] | None:
        if len(starts) == len(self._lags):
            return starts
        if used == self._width:
            tick, used = tick + 1, 0
        earliest = self._earliest(starts, tick)
        state = (tick, used, tuple(earliest.items()))
        if state in self._tried or not self._could_fit(earliest, tick, used):
            return None
        self._tried.add(state)
        ready = [
            n for n, at in earliest.items() if at == tick and self._lags[n].keys() <= starts.keys()
        ]
        if not ready:
            # Only then is a tick left idle: starting a ready call sooner never delays another.
            return self._extend(starts, tick + 1, 0)
        for node in sorted(ready, key=self._deadlines.__getitem__):
            if (found := self._extend({**starts, node: tick}, tick, used + 1)) is not None:
                return found
        return None

    def _earliest(self, starts: dict[int, int], tick: int) -> dict[int, int]:
        earliest: dict[int, int] = {}
        for node, lags in enumerate(self._lags):
            if node not in starts:
                waits = ((starts.get(each) or earliest[each]) + lag for each, lag in lags.items())
                earliest[node] = max([tick, *waits])
        return earliest

    def _could_fit(self, earliest: dict[int, int], tick: int, used: int) -> bool:
        """Earliest deadline first, which is exact for calls that are independent."""
        waiting = sorted(((at, self._deadlines[n]) for n, at in earliest.items()), reverse=True)
        released: list[int] = []
        while waiting or released:
            while waiting and waiting[-1][0] <= tick:
                heapq.heappush(released, waiting.pop()[1])
            for _ in range(min(self._width - used, len(released))):
                if heapq.heappop(released) < tick:
                    return False
            tick, used = tick + 1, 0
        return True
