"""Chat messages in one form, from OpenAI's two, Anthropic's, OpenTelemetry's and LangChain's."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from heedful.files.codec import encode, parse_if_json
from heedful.trace.calls import Call, frozen, read_call

Role = Literal["system", "user", "assistant", "tool", "unknown"]
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolmessage", "ipython"), "tool"),
}
_CALLS = ("tool_use", "tool_call", "function_call", "function")
_RESULTS = ("tool_result", "tool_call_response", "function_call_output")


@dataclass(frozen=True)
class Said:
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    answers: str = ""
    """For a tool's result, the id of its call."""
    is_error: bool = False

    @cached_property
    def key(self) -> Hashable:
        """The same each time that a request repeats it, even if a long result has been trimmed."""
        if self.calls:
            return tuple((call.id, call.tool, frozen(call.arguments)) for call in self.calls)
        return (self.role, self.answers or self.text.strip())


def unpacked(value: Any) -> Any:
    """Spans hold JSON as text."""
    return parse_if_json(value) if isinstance(value, str) else value


def messages_in(value: Any, role: Role = "user") -> list[Said]:
    """From a message, a list of them, or a request or response. Bare text is in that `role`."""
    replies: list[list[Said]] = []
    for each in _walk(unpacked(value), role):
        # The Responses API lists a reply's text and each of its calls as an item of its own.
        if replies and each.calls and replies[-1][0].role == "assistant":
            replies[-1].append(each)
        else:
            replies.append([each])
    return [_merged(parts) if parts[1:] else parts[0] for parts in replies]


def _merged(parts: list[Said]) -> Said:
    text = next((each.text for each in parts if each.text), "")
    return Said("assistant", text, tuple(call for each in parts for call in each.calls))


def _walk(value: Any, role: Role) -> Iterator[Said]:
    if isinstance(value, str) and value:
        yield Said(role, value)
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, role)
    if not isinstance(value, dict):
        return
    kind = value.get("type")
    inner = value.get("kwargs") or value.get("data")
    if isinstance(inner, dict):  # as LangChain saves a message
        yield from _walk({"type": value["id"][-1] if "lc" in value else kind, **inner}, role)
    elif own := _ROLES.get(str(value.get("role") or kind).casefold()):
        yield from _message(value, own)
    elif kind in (*_CALLS, *_RESULTS):
        yield from _message({"content": [value]}, "assistant")
    elif value.get("role"):
        yield Said("unknown", str(value["role"]))
    else:
        yield from _walk(value.get("system") or value.get("instructions"), "system")
        holders = ("messages", "choices", "generations", "message", "output", "input")
        name = next((each for each in holders if value.get(each)), "")
        yield from _walk(value[name][:1] if name == "choices" else value.get(name), role)


def _message(fields: dict[str, Any], role: Role) -> Iterator[Said]:
    content = fields.get("parts") or fields.get("content") or fields.get("contents")
    parts = (
        [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
    )
    results = [part for part in parts if part.get("type") in _RESULTS]
    for part in results:
        answers = part.get("tool_use_id") or part.get("call_id") or part.get("id") or ""
        shown = next(
            (part[n] for n in ("content", "response", "result", "output") if n in part), ""
        )
        yield Said(
            "tool", text_of(shown), answers=str(answers), is_error=bool(part.get("is_error"))
        )
    if role == "tool" and not results:
        # Langfuse lists the offered tools as messages too.
        if not (isinstance(content, dict) and content.keys() & {"function", "input_schema"}):
            answers = str(fields.get("tool_call_id") or "")
            yield Said(
                "tool", text_of(content), answers=answers, is_error=fields.get("status") == "error"
            )
        return
    listed = fields.get("tool_calls") or [part for part in parts if part.get("type") in _CALLS]
    if not listed and fields.get("function_call"):
        listed = [fields["function_call"]]
    calls = tuple(map(_call, listed))
    text = _words(content) if isinstance(content, list) else text_of(content)
    if text or calls:
        yield Said(role, text, calls)


def _call(fields: dict[str, Any]) -> Call:
    fields = fields.get("tool_call", fields)
    inner = fields.get("function") or fields
    sent = next((inner[name] for name in ("arguments", "args", "input") if name in inner), None)
    return read_call(str(inner["name"]), sent, str(fields.get("call_id") or fields.get("id") or ""))


def _words(parts: list[Any]) -> str:
    parts = [
        each.get("message_content", each) if isinstance(each, dict) else each for each in parts
    ]
    texts = (
        each if isinstance(each, str) else each.get("text") or each.get("content")
        for each in parts
        if isinstance(each, str)
        or (isinstance(each, dict) and str(each.get("type")).endswith("text"))
    )
    return "\n".join(each for each in texts if isinstance(each, str))


def text_of(content: Any) -> str:
    if isinstance(content, str | None):
        return content or ""
    is_blocks = isinstance(content, list) and all(
        isinstance(each, dict) and "type" in each for each in content
    )
    return (is_blocks and _words(content)) or encode(content).decode()
