"""What the agent is told, and the paper's way of writing a call as JSON text."""

import re
from functools import lru_cache
from typing import Any

from heedful.files.codec import encode, objects_in
from heedful.play.clock import WAIT_TOOL
from heedful.suites.asynctool.mixes import TASK, Mix, label_of, tool_delay, without_task
from heedful.trace.calls import Call, bounded_call
from heedful.trace.phrases import count
from heedful.trace.tools import Brief

_RULES = """\
You are given several independent tasks at once. Finish them all, in as little time as you can. \
Each task has its own data and its own tools, and every call must say which task it is for. Nobody \
will answer a question, and everything that is asked is approved. Do each step with a tool, \
calculations and conversions too, and change nothing that was not asked for.

Time passes in ticks, and each of your replies is one tick. {width} A call takes effect at once, \
but its result comes later. {delay} Until then you get a handle, and the result arrives under \
"completed" with the answer to a later reply.

Never use a value before the result that gives it has arrived, even if you think that you know it. \
Meanwhile, make calls that do not need it, in any task. If there are none, call wait."""
_NATIVE = "When every task is finished and nothing is pending, reply with no call."
_PROMPTED = """\
To call a tool, reply with a JSON object and nothing else{several}:
{{"id": "task_1", "func_name": "the tool's name", "params": {{"a parameter": "its value"}}}}
To wait, reply {{"func_name": "wait"}}. When every task is finished and nothing is pending, reply \
ALL COMPLETED.

The tools:
{tools}"""
_HEADING = re.compile(r"^## (task_\d+) \(tools: .*\)\n", re.MULTILINE)
_NAME = re.compile(r"func_name\W{1,6}(\w{1,64})")


@lru_cache(maxsize=256)
def brief_for(mix: Mix, prompting: bool) -> Brief:
    width = mix.pace.calls_per_tick
    calls = "any number of calls" if width is None else count(width, "call")
    rules = _RULES.format(width=f"A reply may start {calls}.", delay=_delays(mix))
    several = "" if width == 1 else " (or with a list of them)"
    protocol = _PROMPTED.format(several=several, tools=_listing(mix)) if prompting else _NATIVE
    tools = (*mix.tools.values(), WAIT_TOOL)
    return Brief(f"{rules}\n\n{protocol}", tools, prompted=prompting, one_call=width == 1)


def _delays(mix: Mix) -> str:
    """They are stated, or the optimum would be unfair."""
    delay = mix.pace.delay
    lead = "The result of a call in tick t comes at the end of tick t + d"
    if isinstance(delay, int):
        return f"{lead}, and d is {delay}."
    if delay != "per-tool":
        return f"{lead}, and d is {delay.replace('-', ' or ')}, at random."
    groups: dict[int, list[str]] = {}
    for name in mix.tools:
        groups.setdefault(tool_delay(name), []).append(name)
    listed = "; ".join(f"{ticks} for {', '.join(groups[ticks])}" for ticks in sorted(groups))
    return f"{lead}, and d is {listed}."


def _listing(mix: Mix) -> str:
    tools = {name: tool for each in mix.members for name, tool in each.window.tools.items()}
    described = (
        {"name": n, "description": t.description, "params": t.parameters} for n, t in tools.items()
    )
    return "\n".join(encode(each).decode() for each in described)


def requests_of(mix: Mix) -> str:
    return "\n\n".join(
        f"## {label} (tools: {', '.join(each.window.tools)})\n{each.window.request}"
        for label, each in mix.labelled.items()
    )


def request_in(message: str, label: str | None) -> str:
    """One sub-task's part of what `requests_of` wrote."""
    parts = _HEADING.split(message)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True)).get(str(label), "")


def write_calls(calls: list[Call]) -> str:
    objects = [
        {"id": label_of(call), "func_name": call.tool, "params": without_task(call).arguments}
        for call in calls
    ]
    return encode(objects[0] if len(objects) == 1 else objects).decode()


def read_calls(text: str) -> tuple[Call, ...]:
    """Prose and code fences around the objects are ignored."""
    calls = tuple(_call(fields) for fields in objects_in(text) if "func_name" in fields)
    if not calls and (name := _NAME.search(text)):
        return (Call(name[1], problem="it is not valid JSON"),)
    return calls


def _call(fields: dict[str, Any]) -> Call:
    tool, given = str(fields["func_name"]), fields.get("params") or {}
    if not isinstance(given, dict):
        return Call(tool, problem="its params are not a JSON object")
    label = fields.get("id")
    return bounded_call(tool, given if label is None else {TASK: label, **given})
