"""Tool results: reading the server's, and writing our own."""

from heedful.files.codec import encode, field_at
from heedful.proxy.framing import Json, Message, message
from heedful.trace.calls import Outcome
from heedful.trace.phrases import clip

_LONGEST_RECORDED = 100_000


def outcome_of(answer: Message) -> Outcome:
    if not isinstance(result := answer.fields.get("result"), dict):
        return Outcome(f"Error: {field_at(answer.fields, 'error', 'message')}", True)
    if needs_input(answer):
        return Outcome("(The server asked for more input, and has not run the call.)", True, ())
    blocks = result.get("content") if isinstance(result.get("content"), list) else []
    texts = [text for block in blocks or () if isinstance(text := field_at(block, "text"), str)]
    output, structured = "\n".join(texts), result.get("structuredContent")
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        structured = structured["result"]  # as the Python SDK wraps what is no object
    is_only_the_text = isinstance(structured, dict) and list(structured.values()) == [output]
    if structured is not None and not is_only_the_text:
        output = structured if isinstance(structured, str) else encode(structured).decode()
    return Outcome(output, bool(result.get("isError")))


def recorded(outcome: Outcome) -> Outcome:
    return Outcome(clip(outcome.output, _LONGEST_RECORDED), outcome.failed, outcome.changes)


def needs_input(answer: Message) -> bool:
    return bool(field_at(answer.fields, "result", "resultType") == "input_required")


def tool_error(request: Message, text: str) -> Message:
    result: Json = {"content": [{"type": "text", "text": text}], "isError": True}
    if request.revision:
        result["resultType"] = "complete"
    return message({"id": request.id, "result": result})
