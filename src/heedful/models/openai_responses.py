"""OpenAI's Responses API, used without storage: each request carries the whole conversation."""

from collections.abc import Iterator

from heedful.files.codec import Json
from heedful.models.adapter import Adapter, call_id, joined, tokens
from heedful.models.toolbox import Toolbox, toolbox_for
from heedful.trace.calls import Call
from heedful.trace.events import Flaw, Reply, Usage
from heedful.trace.messages import Ask, Message


class OpenAIResponses(Adapter):
    path = "/responses"
    _wants_encrypted_reasoning = True

    def request(self, ask: Ask) -> Json:
        toolbox, effort = toolbox_for(ask.brief), self.model.reasoning_effort
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,  # the default would make every optional argument required
            }
            for tool in toolbox.tools
        ]
        return {
            "model": self.model.name,
            "instructions": ask.brief.system,
            "input": [item for message in ask.messages for item in _items(message, toolbox)],
            "tools": tools or None,
            "parallel_tool_calls": False if self.wants_one_call(ask) else None,
            "store": False,
            "include": ["reasoning.encrypted_content"] if self._wants_encrypted_reasoning else None,
            "temperature": self.model.temperature,
            "reasoning": {"effort": effort} if effort else None,
            "max_output_tokens": self.model.max_output_tokens,
        }

    def learn(self, complaint: str) -> None:
        super().learn(complaint)
        if "encrypted content is not supported" in complaint.lower():
            self._wants_encrypted_reasoning = False

    def reply(self, answer: Json, ask: Ask) -> Reply:
        output, toolbox, usage = answer["output"], toolbox_for(ask.brief), answer.get("usage")
        parts = [part for item in _of_type(output, "message") for part in item["content"]]
        thoughts = [
            part
            for item in _of_type(output, "reasoning")
            for part in item.get("content") or item.get("summary") or ()
        ]
        refusal = joined(parts, "refusal", "refusal")
        flaw: Flaw | None = "refusal" if refusal else None
        if answer.get("status") == "incomplete":
            reason = (answer.get("incomplete_details") or {}).get("reason")
            flaw = "refusal" if reason == "content_filter" else "truncated"
        return Reply(
            text=joined(parts, "output_text") or refusal,
            calls=tuple(
                toolbox.read_call(
                    str(item["name"]), item.get("arguments"), call_id(item.get("call_id"), ask, n)
                )
                for n, item in enumerate(_of_type(output, "function_call"))
            ),
            reasoning=joined(thoughts, "reasoning_text") or joined(thoughts, "summary_text"),
            flaw=flaw,
            usage=Usage(
                tokens(usage, "input_tokens"),
                tokens(usage, "output_tokens"),
                tokens(usage, "input_tokens_details", "cached_tokens"),
                tokens(usage, "input_tokens_details", "cache_write_tokens"),
            ),
            payload=output,
        )


def _of_type(items: list[Json], kind: str) -> list[Json]:
    return [item for item in items if item.get("type") == kind]


def _items(message: Message, toolbox: Toolbox) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.answers, "output": message.text}
    elif not message.payload:
        if message.text or message.role == "user":
            yield {"type": "message", "role": message.role, "content": message.text}
        yield from (_call(call, {}, toolbox) for call in message.calls)
    else:
        calls = iter(message.calls)
        items = list(message.payload)
        while items and items[-1].get("type") == "reasoning":
            items.pop()  # cut off while thinking; the API refuses reasoning that leads nowhere
        for item in items:
            if item.get("type") != "function_call":
                yield item
            elif call := next(calls, None):
                yield _call(call, item, toolbox)


def _call(call: Call, native: Json, toolbox: Toolbox) -> Json:
    return {
        **native,
        "type": "function_call",
        "call_id": call.id,
        "name": toolbox.name_of(call),
        "arguments": toolbox.arguments_text(call, native.get("arguments")),
    }
