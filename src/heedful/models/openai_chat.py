"""OpenAI's Chat Completions API, which vLLM, Ollama, llama.cpp and most gateways speak too."""

import os
from types import TracebackType
from typing import Any, Self

import aiohttp

from heedful.errors import ContextOverflowError, EpisodeError
from heedful.trace.calls import Call, bounded_call, malformed_call
from heedful.trace.codec import encode, parse
from heedful.trace.events import Reply, Usage
from heedful.trace.messages import Ask, Message
from heedful.trace.phrases import clip
from heedful.trace.tools import Tool

_OVERFLOW = ("context_length_exceeded", "exceed_context_size_error", "maximum context length")


class OpenAIChat:
    def __init__(self, name: str, base_url: str | None) -> None:
        self._name = name
        base = base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        self._url = f"{base.rstrip('/')}/chat/completions"

    async def __aenter__(self) -> Self:
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get("OPENAI_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        timeout = aiohttp.ClientTimeout(total=600)
        self._session = aiohttp.ClientSession(headers=headers, timeout=timeout)
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._session.close()

    async def __call__(self, ask: Ask) -> Reply:
        try:
            async with self._session.post(self._url, data=encode(self._request(ask))) as response:
                status, text = response.status, await response.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise EpisodeError(f"the model's server gave no answer: {error!r}") from None
        if status != 200:
            overflow = any(sign in text for sign in _OVERFLOW)
            kind = ContextOverflowError if overflow else EpisodeError
            raise kind(f"HTTP {status}: {clip(text, 500)}")
        try:
            return _reply(parse(text))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise EpisodeError(f"not a chat completion: {clip(text, 500)}") from None

    def _request(self, ask: Ask) -> dict[str, Any]:
        system = [{"role": "system", "content": ask.brief.system}] if ask.brief.system else []
        body = {"model": self._name, "messages": [*system, *map(_message, ask.messages)]}
        if ask.brief.tools and not ask.brief.prompted:
            body["tools"] = [_tool(tool) for tool in ask.brief.tools]
        return body


def _tool(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _message(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.answers
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool, "arguments": encode(call.arguments).decode()},
            }
            for call in message.calls
        ]
    return wire


def _reply(answer: dict[str, Any]) -> Reply:
    message, usage = answer["choices"][0]["message"], answer.get("usage") or {}
    return Reply(
        text=message.get("content") or "",
        calls=tuple(map(_call, message.get("tool_calls") or ())),
        usage=Usage(usage.get("prompt_tokens"), usage.get("completion_tokens")),
    )


def _call(wire: dict[str, Any]) -> Call:
    name, sent = wire["function"]["name"], wire["function"]["arguments"]
    try:
        arguments = parse(sent)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return malformed_call(name, sent, wire["id"])
    return bounded_call(name, arguments, wire["id"])
