"""What the agent is told. The wording is upstream's, read from its wheel."""

import json
from functools import cache
from typing import Any

from heedful.trace.tools import Brief
from heedful.worlds.bfcl import wheel
from heedful.worlds.bfcl.tasks import BfclTask
from heedful.worlds.bfcl.tools import descriptions, tools_of


def brief_at(task: BfclTask, turn: int, *, prompting: bool) -> Brief:
    later = tuple(name for at, names in task.withheld.items() if at > turn for name in names)
    handed = tuple(name for at, names in task.withheld.items() if at <= turn for name in names)
    return _brief(task.simulators, later, handed, prompting)


@cache
def _brief(
    simulators: tuple[str, ...], later: tuple[str, ...], handed: tuple[str, ...], prompting: bool
) -> Brief:
    tools = tools_of(simulators)
    first = [name for name in tools if name not in later + handed]
    offered = tuple(tools[name] for name in (*first, *handed) if name in tools)
    if not prompting:
        return Brief(None, offered)
    # The system prompt never changes: tools handed over later arrive in a user message.
    return Brief(_system_prompt(_described(simulators, first)), offered, prompted=True)


def request_at(task: BfclTask, turn: int, *, prompting: bool) -> str:
    if (request := task.requests[turn]) is not None:
        return request
    prompts = wheel.prompts()
    if not prompting:
        return str(prompts.DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC)
    functions = _described(task.simulators, list(task.withheld[turn]))
    notice = prompts.DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_PROMPTING
    return str(notice.format(functions=functions))


def _described(simulators: tuple[str, ...], names: list[str]) -> list[dict[str, Any]]:
    known = {name: entry for one in simulators for name, entry in descriptions(one).items()}
    return [known[name] for name in names if name in known]


def _system_prompt(functions: list[dict[str, Any]]) -> str:
    prompts = wheel.prompts()
    parts = prompts.PROMPT_STYLE_TEMPLATES["classic"]
    call_format = parts["tool_call_no_tag"].format(
        output_format=prompts.OUTPUT_FORMAT_MAPPING["python"],
        param_types=prompts.PARAM_TYPE_MAPPING["python"],
    )
    listing = parts["available_tools"].format(
        format="json", functions=json.dumps(functions, indent=4)
    )
    filled = {**parts, "tool_call_format": call_format, "available_tools": listing}
    return str(prompts.PROMPT_TEMPLATE_MAPPING["plaintext"].format(**filled))
