"""OpenAI's Chat Completions API, which vLLM, Ollama, llama.cpp and most gateways speak too."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from heedful.files.codec import Json
from heedful.models.adapter import Adapter, call_id, joined, tokens, unreadable_call
from heedful.models.settings import Model
from heedful.models.toolbox import Toolbox, toolbox_for
from heedful.trace.calls import Call
from heedful.trace.events import Flaw, Reply, Usage
from heedful.trace.messages import Ask, Message

_FLAWS: dict[str | None, Flaw] = {"length": "truncated", "content_filter": "refusal"}
# In an answer, but refused in a request.
_OUTPUT_ONLY = {"annotations", "audio", "function_call", "index", "parsed", "parsed_arguments"}
# Gemini refuses a call in the history that lacks its signature, unless this stands in its place.
_STAND_IN = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_UNSIGNED = {"tool_calls": [{"extra_content": _STAND_IN}]}


class OpenAIChat(Adapter):
    path = "/chat/completions"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # OpenAI's reasoning models refuse the older name, and Ollama knows no other.
        is_openai = "api.openai.com" in (model.base_url or self.default_url)
        self._limit_field = "max_completion_tokens" if is_openai else "max_tokens"
        self._takes_a_seed = True
        self._needs_a_reply_to_results = self._needs_reasoning = False

    def request(self, ask: Ask) -> Json:
        return {
            "model": self.model.name,
            "messages": list(self._as_it_wants(chat_messages(ask))),
            "tools": chat_tools(ask) or None,
            "parallel_tool_calls": False if self.wants_one_call(ask) else None,
            "temperature": self.model.temperature,
            "seed": ask.seed if self._takes_a_seed else None,
            "reasoning_effort": self.model.reasoning_effort,
            self._limit_field: self.model.max_output_tokens,
        }

    def _as_it_wants(self, messages: list[Json]) -> Iterator[Json]:
        before = ""
        for message in messages:
            if self._needs_a_reply_to_results and (before, message["role"]) == ("tool", "user"):
                yield {"role": "assistant", "content": "(no reply)"}
            if self._needs_reasoning and message["role"] == "assistant":
                yield {"reasoning_content": " ", **message}
            else:
                yield message
            before = message["role"]

    def reply(self, answer: Json, ask: Ask) -> Reply:
        return read_completion(answer, ask)

    def learn(self, complaint: str) -> None:
        super().learn(complaint)
        if "max_completion_tokens" in complaint and "max_tokens" in complaint:
            self._limit_field = "max_completion_tokens"
        if re.search(r"\bseed\b", complaint):
            self._takes_a_seed = False
        if "'user' after role 'tool'" in complaint:  # Mistral
            self._needs_a_reply_to_results = True
        if re.search(
            "(?i)missing.*reasoning_content|reasoning_content.*(must be|is missing)", complaint
        ):
            self._needs_reasoning = True  # DeepSeek

    def advice(self, complaint: str) -> str | None:
        if "v1/responses" in complaint:
            return f"Name the model as openai-responses/{self.model.name}, which uses that API."
        return None


def chat_tools(ask: Ask) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in toolbox_for(ask.brief).tools
    ]


def chat_messages(ask: Ask) -> list[Json]:
    toolbox = toolbox_for(ask.brief)
    system = [{"role": "system", "content": ask.brief.system}] if ask.brief.system else []
    return [*system, *(_message(message, toolbox) for message in ask.messages)]


def _message(message: Message, toolbox: Toolbox) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.answers, "content": message.text}
    if message.role == "user":
        return {"role": "user", "content": message.text}
    # What we do not know goes back too: reasoning and signatures hide under many names.
    wire = _returnable(message.payload or {"content": message.text})
    native_calls = wire.pop("tool_calls", ())
    if message.calls:
        pairs = zip_longest(message.calls, native_calls[: len(message.calls)])
        wire["tool_calls"] = [_call(call, native or {}, toolbox) for call, native in pairs]
    return {"content": None if message.calls else "", **wire, "role": "assistant"}


def _returnable(native: Json) -> Json:
    return {
        name: value
        for name, value in native.items()
        if value is not None and value != [] and name not in _OUTPUT_ONLY
    }


def _call(call: Call, native: Json, toolbox: Toolbox) -> Json:
    sent = native.get("function", {}).get("arguments")
    function = {"name": toolbox.name_of(call), "arguments": toolbox.arguments_text(call, sent)}
    return {**_returnable(native), "id": call.id, "type": "function", "function": function}


def read_completion(answer: Json, ask: Ask) -> Reply:
    choice = answer["choices"][0]
    # Gemini adds a cause after a colon, and leaves the message out.
    ending = str(choice.get("finish_reason"))
    if "MALFORMED_FUNCTION_CALL" in ending.upper():
        call = unreadable_call(ending, ask)
        return Reply(calls=(call,), usage=_usage(answer.get("usage")), payload=_UNSIGNED)
    flaw = _FLAWS.get(ending.partition(":")[0])
    message = (choice.get("message") or {}) if flaw else choice["message"]
    toolbox = toolbox_for(ask.brief)
    calls = tuple(
        toolbox.read_call(
            str(each["function"]["name"]),
            each["function"].get("arguments"),
            call_id(each.get("id"), ask, number),
        )
        for number, each in enumerate(message.get("tool_calls") or ())
    )
    return Reply(
        text=_text(message.get("content")) or _text(message.get("refusal")),
        calls=calls,
        reasoning=_text(message.get("reasoning") or message.get("reasoning_content")),
        flaw="refusal" if message.get("refusal") else flaw,
        usage=_usage(answer.get("usage")),
        payload=message,
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return joined(content, "text")
    return content if isinstance(content, str) else ""


def _usage(usage: Any) -> Usage:
    prompt, completion = tokens(usage, "prompt_tokens"), tokens(usage, "completion_tokens")
    if prompt is not None and completion is not None:
        # Gemini and xAI bill reasoning, but count it only in the total.
        completion = max(completion, (tokens(usage, "total_tokens") or 0) - prompt)
    cached = tokens(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(
        prompt,
        completion,
        cache_read=tokens(usage, "prompt_cache_hit_tokens") if cached is None else cached,
        cache_write=tokens(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
