"""Anthropic's Messages API."""

import re
from collections.abc import Iterator
from itertools import groupby

from heedful.files.codec import Json
from heedful.models.adapter import Adapter, call_id, joined, tokens
from heedful.models.toolbox import Toolbox, toolbox_for
from heedful.trace.calls import Call
from heedful.trace.events import Flaw, Reply, Usage
from heedful.trace.messages import Ask, Message

DEFAULT_MAX_TOKENS = 16_384
"""The API demands a limit, and thinking counts against it."""
_ONE_CALL = {"type": "auto", "disable_parallel_tool_use": True}
_THINKING = ("thinking", "redacted_thinking")
_SHARES_FOR_THINKING = {"minimal": 0.0, "low": 0.125, "medium": 0.25, "high": 0.5}
"""Of the output limit, for a model that takes a budget. Any higher effort gets three quarters."""
_LEAST_BUDGET = 1_024
_FLAWS: dict[str | None, Flaw] = {
    "max_tokens": "truncated",
    "refusal": "refusal",
    "model_context_window_exceeded": "overflow",
}


class Anthropic(Adapter):
    default_url = "https://api.anthropic.com"
    path = "/messages"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    token_variable = "ANTHROPIC_AUTH_TOKEN"
    _takes_a_budget = False

    def endpoint(self, base_path: str) -> str:
        # Anthropic's SDK takes the address without /v1, and OpenAI's with it. Either will do.
        root = super().endpoint(base_path).removesuffix(self.path).removesuffix("/v1")
        return f"{root}/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def request(self, ask: Ask) -> Json:
        toolbox, effort = toolbox_for(ask.brief), self.model.reasoning_effort
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in toolbox.tools
        ]
        system = [{"type": "text", "text": ask.brief.system}] if ask.brief.system else []
        messages = _messages(ask, toolbox)
        if messages and messages[-1]["role"] == "user":
            messages[-1]["content"] = _cached(messages[-1]["content"])
        limit = self.model.max_output_tokens or DEFAULT_MAX_TOKENS
        return {
            "model": self.model.name,
            "max_tokens": limit,
            "tools": _cached(tools) or None,
            "tool_choice": _ONE_CALL if self.wants_one_call(ask) else None,
            "system": _cached(system) or None,
            "messages": messages,
            "temperature": self.model.temperature,
            **(self._thinking(effort, limit) if effort else {}),
        }

    def _thinking(self, effort: str, limit: int) -> Json:
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if not self._takes_a_budget:
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        budget = max(int(limit * _SHARES_FOR_THINKING.get(effort, 0.75)), _LEAST_BUDGET)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def learn(self, complaint: str) -> None:
        super().learn(complaint)
        if "disabled" not in complaint and re.search("adaptive|effort parameter", complaint):
            self._takes_a_budget = True

    def advice(self, complaint: str) -> str | None:
        if self.model.reasoning_effort == "none" and "thinking" in complaint:
            return "This model always thinks. Give another --reasoning-effort, or none at all."
        return None

    def reply(self, answer: Json, ask: Ask) -> Reply:
        blocks, toolbox, usage = answer["content"], toolbox_for(ask.brief), answer.get("usage")
        fresh = tokens(usage, "input_tokens")
        read = tokens(usage, "cache_read_input_tokens")
        written = tokens(usage, "cache_creation_input_tokens")
        total = None if fresh is None else fresh + (read or 0) + (written or 0)
        uses = (block for block in blocks if block.get("type") == "tool_use")
        return Reply(
            text=joined(blocks, "text"),
            calls=tuple(
                toolbox.read_call(
                    str(use["name"]), use.get("input"), call_id(use.get("id"), ask, n)
                )
                for n, use in enumerate(uses)
            ),
            reasoning=joined(blocks, "thinking", "thinking"),
            flaw=_FLAWS.get(answer.get("stop_reason")),
            usage=Usage(total, tokens(usage, "output_tokens"), read, written),
            payload=blocks,
        )


def _cached(blocks: list[Json]) -> list[Json]:
    """Everything up to and including the last block is cached."""
    if not blocks:
        return []
    return [*blocks[:-1], {**blocks[-1], "cache_control": {"type": "ephemeral"}}]


def _messages(ask: Ask, toolbox: Toolbox) -> list[Json]:
    """Neighbours of one role are merged, which puts a step's results first in one user message."""
    blocks = [
        ("assistant" if message.role == "assistant" else "user", block)
        for message in ask.messages
        for block in _blocks(message, toolbox)
    ]
    return [
        {"role": role, "content": [block for _, block in group]}
        for role, group in groupby(blocks, lambda pair: pair[0])
    ]


def _blocks(message: Message, toolbox: Toolbox) -> Iterator[Json]:
    """The API refuses blank text, even where it sent that itself."""
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.answers, "content": message.text}
    elif message.role == "user":
        yield {"type": "text", "text": message.text if message.text.strip() else "(no reply)"}
    else:
        calls, blocks = iter(message.calls), []
        for block in message.payload or [{"type": "text", "text": message.text}]:
            if block.get("type") == "tool_use":
                if call := next(calls, None):
                    blocks.append(block | _tool_use(call, toolbox))
            elif block.get("type") != "text" or (block.get("text") or "").strip():
                blocks.append(block)
        blocks += [_tool_use(call, toolbox) for call in calls]
        if message.is_under_another_brief:  # its signature is bound to the tools that it had
            blocks = [each for each in blocks if each.get("type") not in _THINKING]
        while blocks and blocks[-1].get("type") in _THINKING:
            blocks.pop()  # cut off while thinking; a message may not end that way
        yield from blocks


def _tool_use(call: Call, toolbox: Toolbox) -> Json:
    name, arguments = toolbox.name_of(call), toolbox.arguments_of(call)
    return {"type": "tool_use", "id": call.id, "name": name, "input": arguments}
