"""Finds the windows of BFCL in which one call needs another's result, and their graphs.

A window is consecutive turns of a conversation, taken as one request.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from heedful.files.codec import decode, encode
from heedful.sources.cache import derived
from heedful.text import grounding
from heedful.text.grounding import Leaf, is_in_schema, leaves, source_of, ungrounded
from heedful.trace.calls import Call
from heedful.trace.changes import State
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.tasks import BfclTask, tasks_in
from heedful.worlds.bfcl.wheel import WHEEL
from heedful.worlds.bfcl.world import BfclWorld, play_reference

FEWEST_CALLS, MOST_CALLS = 2, 8


@dataclass(frozen=True)
class Window:
    conversation: BfclTask
    first: int
    last: int

    @property
    def id(self) -> str:
        return f"{self.conversation.id.removeprefix('multi_turn_')}:{self.first}-{self.last}"

    @cached_property
    def request(self) -> str:
        return "\n".join(map(str, self.conversation.requests[self.first : self.last + 1]))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return sum(self.conversation.reference_calls[self.first : self.last + 1], ())

    @cached_property
    def scopes(self) -> list[str]:
        """The simulator of each call."""
        return [str(self.conversation.tools[call.tool].scope) for call in self.calls]

    @cached_property
    def tools(self) -> dict[str, Tool]:
        tools = self._narrowed.tools
        return {name: tools[name] for name in tools if name not in self.conversation.excluded}

    def world(self) -> BfclWorld:
        """A fresh one, as the earlier turns leave it."""
        world = BfclWorld(self._narrowed)
        for call in sum(self.conversation.reference_calls[: self.first], ()):
            if call.tool in self._narrowed.tools:
                world.execute(call)
        return world

    @cached_property
    def _narrowed(self) -> BfclTask:
        return replace(self.conversation, simulators=tuple(sorted(set(self.scopes))))


class DataEdge(Struct, frozen=True, order=True):
    """The target's argument comes from the source's result. Both are places in the window."""

    source: int
    target: int
    parameter: str


class Graph(Struct, frozen=True):
    conversation: str
    first: int
    last: int
    data: tuple[DataEdge, ...]
    order: tuple[tuple[int, int], ...]
    """The second must start after the first, though it need not wait for its result."""


def graphs() -> list[Graph]:
    code = [Path(str(name)) for name in (__file__, grounding.__file__)]
    return decode(derived("asynctool", WHEEL.sha256, code, lambda: encode(derive())), list[Graph])


def derive() -> list[Graph]:
    return [graph for each in tasks_in("base").values() for graph in _graphs_in(each)]


def _graphs_in(conversation: BfclTask) -> Iterator[Graph]:
    """Windows that do not overlap: the one that ends first, and of those the shortest."""
    executions = play_reference(conversation).executions
    free_from = 0
    for last in range(len(conversation.requests)):
        for first in reversed(range(free_from, last + 1)):
            window = Window(conversation, first, last)
            if not FEWEST_CALLS <= len(window.calls) <= MOST_CALLS:
                continue
            outputs = [e.outcome.output for e in executions if first <= e.turn and e.outcome]
            if data := _data_edges(window, outputs):
                yield Graph(conversation.id, first, last, data, _order_edges(window, data))
                free_from = last + 1
                break


def _data_edges(window: Window, outputs: Sequence[str]) -> tuple[DataEdge, ...]:
    """None at all if some value comes from nowhere, since then no agent could know it."""
    edges = set()
    for target, call in enumerate(window.calls):
        tool = window.conversation.tools[call.tool]
        for leaf in ungrounded(call.arguments, tool, [window.request]):
            if is_in_schema(leaf, tool):
                continue
            earlier = (n for n in range(target) if _gives(window.calls[n], outputs[n], leaf))
            if (source := next(earlier, None)) is None:
                return ()
            edges.add(DataEdge(source, target, leaf.parameter))
    return tuple(sorted(edges))


def _gives(call: Call, output: str, leaf: Leaf) -> bool:
    """A result that only echoes its call's argument gives nothing."""
    arguments = encode([each.value for each in leaves(call.arguments, None)]).decode()
    return source_of(output).holds(leaf.value) and not source_of(arguments).holds(leaf.value)


def _order_edges(window: Window, data: Iterable[DataEdge]) -> tuple[tuple[int, int], ...]:
    """Each call is tried behind each later one. Where that changes anything, their order counts."""
    edges = {(edge.source, edge.target) for edge in data}
    order, places = [], range(len(window.calls))
    expected = _replayed(window, places)
    for later in places:
        for earlier in reversed(range(later)):
            moved = _with_descendants(earlier, edges)
            if later in moved or window.scopes[earlier] != window.scopes[later]:
                continue
            tried = sorted(places, key=lambda n: (n > later, n in moved and n < later))
            if _replayed(window, tried) != expected:
                edges.add((earlier, later))
                order.append((earlier, later))
    return tuple(sorted(order))


def _with_descendants(place: int, edges: Iterable[tuple[int, int]]) -> set[int]:
    found = {place}
    for source, target in sorted(edges):
        if source in found:
            found.add(target)
    return found


def _replayed(window: Window, order: Iterable[int]) -> tuple[dict[int, str], State]:
    world = window.world()
    return {n: world.execute(window.calls[n]).output for n in order}, world.state()
