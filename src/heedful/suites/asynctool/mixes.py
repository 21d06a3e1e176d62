"""A mix on the clock: its labelled sub-tasks, their tools, delays and shortest schedule."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from heedful.guard.history import PastCall
from heedful.play.makespan import Schedule, TimedCall, shortest_schedule
from heedful.suites.asynctool.tasks import Members, Subtask
from heedful.trace.calls import Call
from heedful.trace.splits import JOINER
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.tools import tools_of

TASK = "task"
"""The argument that says which sub-task a call is for."""

Delay = Annotated[int, Meta(ge=0, le=100)] | Literal["0-1", "1-2", "per-tool"]
Width = Annotated[int, Meta(ge=1)] | Literal["unlimited"]


class Pace(Struct, frozen=True):
    """All that the optimum depends on. Each episode carries it, to be scored again anywhere."""

    delay: Delay = 1
    width: Width = 1
    seed: int = 0

    @property
    def calls_per_tick(self) -> int | None:
        return None if self.width == "unlimited" else self.width


@dataclass(frozen=True)
class Mix:
    members: Members
    pace: Pace

    @cached_property
    def id(self) -> str:
        return JOINER.join(member.id for member in self.members)

    @property
    def group(self) -> str:
        return JOINER.join(sorted(member.window.conversation.group for member in self.members))

    @property
    def category(self) -> str:
        if len(self.members) == 1:
            return "single"
        is_similar = len({member.family for member in self.members}) == 1
        return f"{'similar' if is_similar else 'cross'}_{len(self.members)}"

    @cached_property
    def labelled(self) -> dict[str, Subtask]:
        return {f"task_{number}": member for number, member in enumerate(self.members, 1)}

    @cached_property
    def calls(self) -> list[Call]:
        """The reference's, sub-task after sub-task."""
        members = self.labelled.items()
        return [for_task(label, call) for label, each in members for call in each.window.calls]

    @cached_property
    def nodes(self) -> list[TimedCall]:
        """One for each of `calls`."""
        nodes: list[TimedCall] = []
        for member in self.members:
            first, graph = len(nodes), member.graph
            for place in range(len(member.tool_names)):
                needs = tuple(first + edge.source for edge in graph.data if edge.target == place)
                after = tuple(first + source for source, target in graph.order if target == place)
                nodes.append(TimedCall(self.delay_of(self.calls[first + place]), needs, after))
        return nodes

    @cached_property
    def optimum(self) -> Schedule:
        return shortest_schedule(self.nodes, self.pace.calls_per_tick)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        labels = tuple(self.labelled)
        return {
            name: _labelled_tools(str(tool.scope), labels)[name]
            for member in self.members
            for name, tool in member.window.tools.items()
        }

    def delay_of(self, call: Call) -> int:
        """A random delay is drawn once per tool and sub-task, so that the optimum is defined."""
        delay = self.pace.delay
        if isinstance(delay, int):
            return delay
        if delay == "per-tool":
            return tool_delay(call.tool)
        draw = _first_byte(f"{self.pace.seed}/{self.id}/{label_of(call)}/{call.tool}")
        return int(delay[0]) + draw % 2


def tool_delay(name: str) -> int:
    return 1 + _first_byte(name) % 4


def _first_byte(text: str) -> int:
    return hashlib.sha256(text.encode(errors="replace")).digest()[0]


def label_of(call: Call | PastCall) -> str | None:
    label = call.arguments.get(TASK)
    return label if isinstance(label, str) else None


def for_task(label: str, call: Call) -> Call:
    return replace(call, arguments={TASK: label, **without_task(call).arguments})


def without_task(call: Call) -> Call:
    return replace(call, arguments={n: value for n, value in call.arguments.items() if n != TASK})


@cache
def _labelled_tools(simulator: str, labels: tuple[str, ...]) -> dict[str, Tool]:
    return {name: _with_task(tool, labels) for name, tool in tools_of((simulator,)).items()}


def _with_task(tool: Tool, labels: tuple[str, ...]) -> Tool:
    choice = {"type": "string", "enum": list(labels), "description": "The task this call is for."}
    parameters = tool.parameters | {
        "properties": {TASK: choice, **tool.parameters.get("properties", {})},
        "required": [TASK, *tool.parameters.get("required", ())],
    }
    # The same write on another sub-task's data has another target.
    effect = tool.effect and replace(tool.effect, targets=(TASK, *tool.effect.targets))
    return replace(tool, parameters=parameters, effect=effect)
