"""Inspect AI's side of the cost of a step. Its arguments: the URL, the samples, a log folder."""

import sys

import inspect_ai
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef
from thirty_tools import described, result


def _tool(number):
    async def look_up(name: str, limit: int) -> str:
        return result(name, limit)

    return ToolDef(described(look_up, number), name=f"tool_{number}").as_tool()


url, samples, folder = sys.argv[1:]
task = Task(
    dataset=[Sample("Look it all up.", target="Done") for _ in range(int(samples))],
    solver=[use_tools([_tool(number) for number in range(30)]), generate()],
    scorer=includes(),
)
(log,) = inspect_ai.eval(
    task,
    model="openai/m",
    model_base_url=url,
    model_args={"responses_api": False},
    max_connections=8,
    log_dir=folder,
    display="none",
)
assert log.status == "success", log.error
assert len(log.samples[0].messages) == 20
