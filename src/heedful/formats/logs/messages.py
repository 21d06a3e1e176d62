"""Chat messages in one form, from the providers' APIs, the frameworks' logs and ShareGPT."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats.logs.blocks import CALL_AS_TEXT, RESULT_AS_TEXT, call_in, result_in, said_in
from heedful.formats.logs.conversations import LogMessage, Role, unread
from heedful.formats.logs.openai_chat import plain_chat
from heedful.formats.logs.values import Fields, first_of, objects, text_of, unpacked, words_of
from heedful.trace.calls import Call
from heedful.trace.phrases import ATTACHMENT

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(
        ("assistant", "ai", "model", "gpt", "aimessage", "aimessagechunk"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "toolmessage", "ipython", "observation"), "tool"),
    **dict.fromkeys(("toolresult", "function_response", "tool_response"), "tool"),
    # smolagents retells its calls and their results as text, under roles of its own.
    "tool-call": "assistant",
    "tool-response": "client",
}
_CALLING_ROLES = ("function_call", "tool_call")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_HOLDERS = ("messages", "contents", "choices", "candidates", "generations", "message", "output")
_LISTS_OF_CALLS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_MAY_HOLD_CALLS = re.compile(r"(tool|function)s?_?(call|invocation|use|request)s?|actions?", re.I)


def messages_in(value: Any, role: Role = "user") -> list[LogMessage]:
    """From a message, a list of them, or a request or response. Bare text is in that `role`."""
    read: list[LogMessage] = []
    called: set[str] = set()
    for each in _walk(unpacked(value), role):
        if each.role == "unread" and each.tool:
            # LangGraph may give a result the name of its tool as its role.
            is_a_result = each.answers or each.tool in called
            what = f"a message of the role {each.tool!r}"
            each = replace(each, role="tool") if is_a_result else unread(what)
        for call in each.calls:
            called.add(call.tool)
        # The Responses API lists a reply's text and each of its calls as an item of its own.
        if each.calls and read and read[-1].role == "assistant":
            text = "\n".join(filter(None, (read[-1].text, each.text)))
            read[-1] = LogMessage("assistant", text, read[-1].calls + each.calls)
        else:
            read.append(each)
    return read


def _walk(value: Any, role: Role) -> list[LogMessage]:
    if isinstance(value, list):
        return plain_chat(value) or [each for item in value for each in _walk(item, role)]
    if not isinstance(value, dict):
        return _message({"content": value}, role) if value and isinstance(value, str) else []
    kind, named = value.get("type"), value.get("role") or value.get("from")
    if not named and isinstance(inner := value.get("kwargs") or value.get("data"), dict):
        # As LangChain saves a message.
        return _walk({"type": value["id"][-1] if "lc" in value else kind, **inner}, role)
    if named in _CALLING_ROLES:
        return list(_calls_in_json(first_of(value, "value", "content")))
    if own := _ROLES.get(str(named).casefold()) or _role_by_type(value):
        return _message(value, own)
    if named:
        return [replace(result_in(_as_a_result(value)), role="unread", tool=str(named))]
    if first_of(value, *_LISTS_OF_CALLS):
        return _message(value, "assistant")
    is_a_block = not first_of(value, *_HOLDERS) or isinstance(kind, str)
    return (is_a_block and said_in(value)) or list(_within(value, role))


def _role_by_type(fields: Fields) -> Role | None:
    """A call has the type `function` too."""
    role = _ROLES.get(str(fields.get("type")).casefold())
    return role if "content" in fields else None


def _within(holder: Fields, role: Role) -> Iterator[LogMessage]:
    system = first_of(holder, *_SYSTEM) or field_at(holder, "config", "system_instruction")
    yield from _walk(system, "system")
    if name := next((each for each in (*_HOLDERS, "input", "prompt") if holder.get(each)), None):
        is_a_choice = name in ("choices", "candidates")
        yield from _walk(holder[name][:1] if is_a_choice else holder[name], role)
    elif isinstance(holder.get("content"), dict):
        yield from _walk(holder["content"], role)
    elif (
        role != "user"
        and first_of(holder, "parts", "content", "text")
        and holder.get("type") in (None, "text")
    ):
        yield from _message(holder, role)


def _message(fields: Fields, role: Role) -> list[LogMessage]:
    content = first_of(fields, "parts", "content", "contents", "value", "text")
    has_blocks = isinstance(content, list)
    inner = [each for block in objects(content) for each in said_in(block)] if has_blocks else []
    if role == "tool":
        return _results(fields, content, inner)
    text = words_of(content) if has_blocks else text_of(content)
    if has_blocks and role == "user" and any(map(_is_an_attachment, objects(content))):
        text = f"{text}\n{ATTACHMENT}".lstrip()
    if "from" in fields and role == "assistant":
        text, tagged = _untagged(text, "tool_call")
        inner += [each for call in tagged for each in _calls_in_json(call)]
    calls = _listed_calls(fields) or _listed_calls(fields.get("additional_kwargs"))
    others = [] if calls else list(_unknown_calls(fields))
    if inner:
        # LangChain lists the calls that the provider's blocks hold as well.
        ids = {call.id for call in calls}
        calls += tuple(
            c for e in inner if e.calls and not ids & {e.calls[0].id, ""} for c in e.calls
        )
        others += (each for each in inner if not each.calls)
    if role == "assistant" and not calls and CALL_AS_TEXT.search(text):
        others.append(unread("a call that is written as text"))
    if role == "user" and RESULT_AS_TEXT.match(text):
        role = "client"
    own = [LogMessage("assistant" if calls else role, text, calls)] if text or calls else []
    return own + others if role == "assistant" else others + own


def _is_an_attachment(block: Fields) -> bool:
    return bool(
        re.search(
            "(?i)image|file|document|audio|video|inline.?data",
            str(block.get("type") or list(block)),
        )
    )


def _listed_calls(holder: Any) -> tuple[Call, ...]:
    if not isinstance(holder, dict):
        return ()
    listed = [e for name in _LISTS_OF_CALLS if name in holder for e in unpacked(holder[name]) or ()]
    if not listed and holder.get("function_call"):
        listed = [unpacked(holder["function_call"])]
    if not listed and holder.get("function_call_name"):  # OpenInference's
        name, sent = holder["function_call_name"], holder.get("function_call_arguments_json")
        listed = [{"name": name, "arguments": sent}]
    return tuple([call_in(unpacked(each)) for each in listed])


def _unknown_calls(fields: Fields) -> Iterator[LogMessage]:
    for name, value in fields.items():
        if value and isinstance(value, list | dict) and _MAY_HOLD_CALLS.fullmatch(name):
            yield unread(f"a message with {name!r}")


def _results(fields: Fields, content: Any, blocks: list[LogMessage]) -> list[LogMessage]:
    inner = [each for each in blocks if each.role == "tool"] if blocks else blocks
    # Langfuse lists the offered tools as messages too.
    is_a_tool = isinstance(content, dict) and (
        isinstance(content.get("function"), dict) or "input_schema" in content
    )
    if inner or is_a_tool:
        return inner
    if "from" in fields and (tagged := _untagged(text_of(content), "tool_response")[1]):
        return [LogMessage("tool", each) for each in tagged]
    return [result_in(_as_a_result(fields))]


def _as_a_result(message: Fields) -> Fields:
    """A message's own `id` is not its call's."""
    content = first_of(message, "parts", "content", "contents", "value")
    content = content or field_at(message, "error", "message")
    return {**message, "id": None, "content": content}


def _calls_in_json(text: Any) -> Iterator[LogMessage]:
    parsed = unpacked(text)
    for each in parsed if isinstance(parsed, list) else [parsed]:
        if field_at(each, "name") or field_at(each, "function", "name"):
            yield LogMessage("assistant", calls=(call_in(each),))
        else:
            yield unread("a call that is not JSON")


def _untagged(text: str, tag: str) -> tuple[str, list[str]]:
    """The text outside these tags, and that within each."""
    first, *rest = text.split(f"<{tag}>")
    pairs = [each.partition(f"</{tag}>") for each in rest]
    outside = "".join([first, *(after for _, _, after in pairs)])
    return outside.strip() if rest else text, [inside.strip() for inside, _, _ in pairs]
