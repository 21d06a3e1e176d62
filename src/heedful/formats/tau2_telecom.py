"""One recorded telecom run as an episode, with what upstream's world left to chance."""

import re
from typing import Any

from msgspec.structs import replace

from heedful.formats.tau2_transcripts import messages_of, record_messages, recorded_episode
from heedful.play.stage import Stage
from heedful.suites.tau2.telecom.play import OPENING
from heedful.suites.tau2.telecom.prompts import agent_brief
from heedful.suites.tau2.telecom.tasks import TelecomTask
from heedful.trace.events import AGENT, CLIENT, Delivery, Episode, Execution
from heedful.worlds.tau.telecom import DONE, STOPPED

_NEW_BILL = re.compile(r'"(B[0-9a-f]{8})"')


def telecom_episode(task: TelecomTask, run: dict[str, Any]) -> Episode:
    messages, stage = messages_of(run), Stage()
    stage.brief(agent_brief(task))
    if task.is_solo:
        stage.say(OPENING, CLIENT)
        if messages and messages[-1].get("content") == STOPPED:
            # Upstream keeps the call's answer in place of the call.
            call = {"content": None, "tool_calls": [{"name": DONE, "arguments": {}, "id": DONE}]}
            messages[-1:] = [messages[-1] | call, {"role": "tool", "content": STOPPED}]
    record_messages(stage, messages)
    recorded = [
        (execution, event.text or "")
        for event in stage.events
        if isinstance(event, Delivery)
        if isinstance(execution := stage.events[event.results[0]], Execution)
    ]
    episode = recorded_episode(_as_recorded(task, recorded), run, tuple(stage.events))
    return replace(episode, context=task.context)


def _as_recorded(task: TelecomTask, recorded: list[tuple[Execution, str]]) -> TelecomTask:
    ids = dict.fromkeys(key for _, output in recorded for key in _NEW_BILL.findall(output))
    task = replace(task, start=replace(task.start, new_bill_ids=tuple(ids)))
    if not any(execution.call.tool == "connect_vpn" for execution, _ in recorded):
        return task
    slow = replace(task, start=replace(task.start, has_slow_vpn=True))
    return max((task, slow), key=lambda each: _agreements(each, recorded))


def _agreements(task: TelecomTask, recorded: list[tuple[Execution, str]]) -> int:
    """How many of the recorded outputs a replay on this task gives too."""
    world, agreeing = task.world(), 0
    for execution, output in recorded:
        execute = world.execute if execution.seat == AGENT else world.execute_for_user
        if execute(execution.call).output == output:
            agreeing += 1
    return agreeing
