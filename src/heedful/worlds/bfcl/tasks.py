"""BFCL's 800 multi-turn conversations and their reference calls."""

import ast
import inspect
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, get_args

from heedful.trace.calls import Call
from heedful.trace.tools import Tool
from heedful.worlds.bfcl import wheel
from heedful.worlds.bfcl.tools import tools_of

Category = Literal["base", "miss_func", "miss_param", "long_context"]
CATEGORIES: tuple[Category, ...] = get_args(Category)

_TASK_ID = re.compile(rf"multi_turn_({'|'.join(CATEGORIES)})_\d+")


@dataclass(frozen=True, eq=False)
class BfclTask:
    id: str
    category: str
    requests: tuple[str | None, ...]
    """What the user says in each turn. None where the turn hands over withheld functions."""
    withheld: dict[int, tuple[str, ...]]
    """Functions that are offered only from the given turn on."""
    simulators: tuple[str, ...]
    configuration: dict[str, Any]
    reference_sources: list[list[str]]
    excluded: tuple[str, ...] = ()
    """Functions that would give the task a second solution. Upstream offers them all the same."""

    @property
    def group(self) -> str:
        """The four categories are variants of the same 200 conversations."""
        return f"bfcl_{self.id.rpartition('_')[2]}"

    @property
    def tools(self) -> dict[str, Tool]:
        return tools_of(self.simulators)

    @cached_property
    def reference_calls(self) -> tuple[tuple[Call, ...], ...]:
        """For each turn. Where a turn has none, the agent should ask or decline."""
        return tuple(
            tuple(_reference_call(source, self.simulators) for source in turn)
            for turn in self.reference_sources
        )


@cache
def tasks_in(category: str) -> dict[str, BfclTask]:
    name = f"BFCL_v4_multi_turn_{category}.json"
    answers = {row["id"]: row["ground_truth"] for row in wheel.records(f"possible_answer/{name}")}
    return {
        row["id"]: BfclTask(
            id=row["id"],
            category=category,
            requests=tuple(turn[0]["content"] if turn else None for turn in row["question"]),
            withheld={
                int(turn): tuple(names) for turn, names in row.get("missed_function", {}).items()
            },
            simulators=tuple(row["involved_classes"]),
            configuration=row["initial_config"],
            reference_sources=answers[row["id"]],
            excluded=tuple(row.get("excluded_function", ())),
        )
        for row in wheel.records(name)
    }


def category_of(task_id: str) -> str | None:
    match = _TASK_ID.fullmatch(task_id)
    return match[1] if match else None


def find_task(task_id: str) -> BfclTask | None:
    category = category_of(task_id)
    return tasks_in(category).get(task_id) if category else None


@cache
def _reference_call(source: str, simulators: tuple[str, ...]) -> Call:
    node = ast.parse(source.strip(), mode="eval").body
    assert isinstance(node, ast.Call)
    assert isinstance(node.func, ast.Name)
    tool = tools_of(simulators)[node.func.id]
    arguments = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
    if node.args:
        # By the method, not its description: for `purchase_insurance` their orders differ.
        method = getattr(wheel.simulator_class(str(tool.scope)), tool.name)
        names = list(inspect.signature(method).parameters)[1:]
        arguments = dict(zip(names, map(ast.literal_eval, node.args), strict=False)) | arguments
    return Call(tool.name, arguments)
