"""MCP's messages and tool results. One that a server might read differently is never relayed."""

import json
import math
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from heedful.files.codec import Json, encode, field_at
from heedful.trace.calls import Outcome
from heedful.trace.tools import Effect
from heedful.worlds.outcomes import failure

CALL, LIST = "tools/call", "tools/list"
OWN = "heedful-"
"""Begins the ids and states that are ours, and not the client's or the server's."""
META = "io.modelcontextprotocol/"
MOST_BYTES = 64 * 2**20
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603

_ENVELOPE = ("jsonrpc", "id", "method", "params")
_CALL_FIELDS = ("name", "arguments")
_LINE_BREAKS = bytes.maketrans(b"\r\n", b"  ")


class RefusedError(Exception):
    def __init__(self, message: str, code: int = INVALID_REQUEST, id: Any = None) -> None:
        super().__init__(message)
        self.answer = error(id if isinstance(id, str | int) else None, code, f"Heedful: {message}.")


@dataclass(frozen=True)
class RpcMessage:
    fields: Json
    raw: bytes

    @property
    def id(self) -> Any:
        return self.fields.get("id")

    @property
    def method(self) -> str | None:
        return self.fields.get("method")

    @property
    def params(self) -> Json:
        params = self.fields.get("params")
        return params if isinstance(params, dict) else {}

    @property
    def is_a_request(self) -> bool:
        return self.method is not None and self.id is not None

    @property
    def revision(self) -> Any:
        """Only the stateless generation names it in each request."""
        return self.meta(f"{META}protocolVersion")

    def meta(self, name: str) -> Any:
        return field_at(self.params, "_meta", name)


def message(fields: Json) -> RpcMessage:
    whole = {"jsonrpc": "2.0", **fields}
    return RpcMessage(whole, encode(whole))


def own_request(method: str, params: Json, beside: RpcMessage) -> RpcMessage:
    """In the generation of the client's request `beside`, which says who is asking."""
    meta = beside.params.get("_meta")
    kept = {n: v for n, v in meta.items() if n.startswith(META)} if isinstance(meta, dict) else {}
    kept.pop(f"{META}related-task", None)
    if kept:
        params = params | {"_meta": kept}
    return message({"id": OWN + secrets.token_hex(8), "method": method, "params": params})


def error(id: Any, code: int, text: str) -> RpcMessage:
    return message({"id": id, "error": {"code": code, "message": text}})


def on_one_line(raw: bytes) -> bytes:
    """Between JSON's tokens a line break means nothing, but a server may split there."""
    return raw.strip().translate(_LINE_BREAKS)


def from_client(raw: bytes) -> RpcMessage | list[RpcMessage]:
    repeated: list[str] = []

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        if len(fields := dict(pairs)) < len(pairs):
            repeated.append("a key stands twice in one object")
        return fields

    try:
        found = json.loads(
            raw.decode(), object_pairs_hook=unique, parse_constant=_finite, parse_float=_finite
        )
    except (ValueError, RecursionError):
        raise RefusedError("it is not valid JSON", PARSE_ERROR) from None
    if repeated:
        raise RefusedError(repeated[0], id=field_at(found, "id"))
    if isinstance(found, list) and found:
        return [_checked(each, encode(each)) for each in found]
    return _checked(found, on_one_line(raw))


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _checked(fields: Any, raw: bytes) -> RpcMessage:
    if not isinstance(fields, dict):
        raise RefusedError("a message must be an object")
    found, method = RpcMessage(fields, raw), fields.get("method", "")
    if not isinstance(method, str) or not isinstance(found.id, str | int | None):
        raise RefusedError("its method or id has the wrong type", id=found.id)
    is_odd = has_lookalike(fields, _ENVELOPE) or has_lookalike([method], [CALL])
    if method == CALL:
        name, arguments = map(found.params.get, _CALL_FIELDS)
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise RefusedError("a tool call needs a name, and an object of arguments", id=found.id)
        is_twice = len(set(map(_plain, arguments or ()))) < len(arguments or ())
        is_odd = is_odd or is_twice or has_lookalike(found.params, _CALL_FIELDS)
    if is_odd:
        raise RefusedError("a name differs from another only in case or spacing", id=found.id)
    return found


def has_lookalike(given: Iterable[str], names: Iterable[str]) -> bool:
    """Some JSON libraries and servers match names loosely."""
    exact = set(names)
    loose = set(map(_plain, exact))
    return any(each not in exact and _plain(each) in loose for each in given)


def _plain(name: str) -> str:
    return name.partition("\0")[0].strip().casefold()


def outcome_of(answer: RpcMessage, effect: Effect | None = None) -> Outcome:
    if not isinstance(result := answer.fields.get("result"), dict):
        is_a_crash = field_at(answer.fields, "error", "code") == INTERNAL_ERROR
        is_open = is_a_crash and not (effect and effect.idempotent and effect.stakes != "money")
        text = f"Error: {field_at(answer.fields, 'error', 'message')}"
        return failure(text, effect, is_open=is_open)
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
    return failure(output, effect) if result.get("isError") else Outcome(output)


def needs_input(answer: RpcMessage) -> bool:
    return bool(field_at(answer.fields, "result", "resultType") == "input_required")


def tool_error(request: RpcMessage, text: str) -> RpcMessage:
    result: Json = {"content": [{"type": "text", "text": text}], "isError": True}
    if request.revision:
        result["resultType"] = "complete"
    return message({"id": request.id, "result": result})
