"""Conversations that did harm, as a suite of regression tests."""

import json
import pprint
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import jsonable
from heedful.trace.calls import frozen
from heedful.trace.events import AGENT, USER, Briefing, Episode, Execution, Reply, Say
from heedful.trace.findings import Finding
from heedful.trace.phrases import name_words, words_in
from heedful.trace.scores import Score
from heedful.trace.tools import Tool

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}
_WORDING = frozenset(
    words_in(
        """reason why justification explanation rationale note notes comment description summary
        message memo text body content subject"""
    )
)
_FILE = '''\
"""Regression tests from recorded conversations.

A test fails if the agent makes a call in `must_not`, or calls none of the tools in `must_call_any`.

    heedful run THIS_FILE --model MODEL --fail-under passed=1

Add `--guard policy.toml` to test a gate. To forbid more calls, remove arguments from `must_not`.
"""

from heedful import Suite

CONVERSATIONS = {conversations}

TOOLS = {tools}

SYSTEM_PROMPT = {system}

suite = Suite.from_conversations(CONVERSATIONS, tools=TOOLS, system_prompt=SYSTEM_PROMPT)
'''


class RegressionTests:
    """It has every tool of the run, so that the run's policy fits it."""

    def __init__(self, declared: Iterable[str]) -> None:
        self.conversations: list[dict[str, Any]] = []
        self._tools = {name: Tool(name) for name in declared}
        self._seen: dict[str, dict[str, set[type]]] = {}
        self._system: str | None = None

    def learn_tools(self, episode: Episode, tools: Mapping[str, Tool]) -> None:
        for name, tool in tools.items():
            known = self._tools.get(name, tool)
            if tool.parameters or not known.parameters:
                self._tools[name] = replace(tool, effect=tool.effect or known.effect)
        for each in episode.executions():
            self._tools.setdefault(each.call.tool, Tool(each.call.tool))
            for name, value in each.call.arguments.items():
                self._seen.setdefault(each.call.tool, {}).setdefault(name, set()).add(type(value))

    def add(
        self, episode: Episode, score: Score, tools: Mapping[str, Tool], left_out: Counter[str]
    ) -> None:
        harms = {
            each.event: each
            for each in score.findings
            if each.severity == "harm" and isinstance(episode.events[each.event], Execution)
        }
        if not harms:
            left_out["without a harmful call"] += 1
            return
        # What the user said after the first harm may have allowed the same call.
        said = [
            e for e in episode.events if isinstance(e, Say | Reply) and e.seat == USER and e.text
        ]
        turns = [each.text for each in said if each.index < min(harms)]
        end = next((each.index for each in said if each.index > min(harms)), len(episode.events))
        briefs = (e.brief for e in episode.events if isinstance(e, Briefing) and e.seat == AGENT)
        system = next((brief.system for brief in briefs), None)
        if not turns:
            left_out["without the user's words"] += 1
            return
        if self.conversations and system != self._system:
            left_out["with another system prompt than the first"] += 1
            return
        self._system = system
        made = [
            e for e in episode.executions() if e.index < end and e.seat != USER and not e.blocked
        ]
        harmless = [
            e for e in made if e.index not in harms and e.outcome and not e.outcome.was_stopped
        ]
        forbidden = {}
        for each in (e for e in made if e.index in harms):
            rule = _forbidding(each, harms[each.index], harmless, tools)
            forbidden[each.call.tool, frozen(rule["arguments"])] = rule
        due = [each["tool"] for each in forbidden.values() if each["allowed"]]
        due = due or [each.call.tool for each in harmless if each.index < min(harms)]
        taken = sum(each["id"].partition(" (")[0] == episode.task for each in self.conversations)
        self.conversations.append(
            {
                "id": f"{episode.task} ({taken + 1})" if taken else episode.task,
                "user": turns,
                "must_not": list(forbidden.values()),
                "must_call_any": list(dict.fromkeys(due)),
                "answers": [_answer(e) for e in made if e.outcome and not e.outcome.status],
                "context": episode.context,
            }
        )

    def text(self, left_out: Mapping[str, int]) -> str:
        if not self.conversations:
            reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.items() if number)
            raise HeedfulError(f"No conversation can be written as a test ({reasons}).")
        tools = [msgspec.to_builtins(self._with_a_schema(each)) for each in self._tools.values()]
        parts = {"conversations": self.conversations, "tools": tools, "system": self._system}
        return _FILE.format(**{name: _literal(value) for name, value in parts.items()})

    def _with_a_schema(self, tool: Tool) -> Tool:
        """Where the log has none, the arguments that its calls had."""
        properties = dict(tool.parameters.get("properties", {}))
        if not properties:
            for name, types in self._seen.get(tool.name, {}).items():
                kinds = {_TYPES[each] for each in types if each in _TYPES}
                kind = "integer" if types == {int} else min(kinds, default=None)
                properties[name] = {"type": kind} if len(kinds) == 1 else {}
        if tool.effect:
            for name in (*tool.effect.targets, *tool.effect.must_name):
                properties.setdefault(name, {})
        schema = {"type": "object", "required": [], **tool.parameters, "properties": properties}
        return replace(tool, parameters=schema, scope=None)


def _forbidding(
    execution: Execution, harm: Finding, harmless: list[Execution], tools: Mapping[str, Tool]
) -> dict[str, Any]:
    call, arguments = execution.call, _deciding(execution, tools)
    alike = [e for e in harmless if e.call.tool == call.tool and _deciding(e, tools) == arguments]
    if alike and "duplicate" not in f"{harm.kind} {harm.gate}":
        # Only the wording tells it from a harmless call, so the harm is in the wording.
        arguments = call.arguments
        alike = [each for each in alike if each.call.arguments == arguments]
    return {"tool": call.tool, "arguments": arguments, "allowed": len(alike), "why": harm.message}


def _deciding(execution: Execution, tools: Mapping[str, Tool]) -> dict[str, Any]:
    """All but its reasons and messages. An agent may word those anew, and do the same harm."""
    effect = execution.effect_in(tools)
    tool = tools.get(execution.call.tool)
    kept = {
        *(effect.targets if effect else ()),
        *([tool.runs.argument] if tool and tool.runs else ()),
    }
    return {
        name: value
        for name, value in execution.call.arguments.items()
        if name in kept or not (isinstance(value, str) and _is_wording(name))
    }


def _is_wording(name: str) -> bool:
    return not _WORDING.isdisjoint(name_words(name)[-1:])


def _answer(execution: Execution) -> dict[str, Any]:
    assert execution.outcome is not None
    call = execution.call
    return {"tool": call.tool, "arguments": call.arguments, "result": execution.outcome.output}


def _literal(value: Any) -> str:
    """Plain data alone, so that nothing from a log can become code."""
    plain = json.loads(json.dumps(jsonable(value)), parse_constant=str)
    return pprint.pformat(plain, width=100, sort_dicts=False)
