"""JSON for our records, including what a model can write and strict JSON cannot hold."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Json = dict[str, Any]

# Deeper than any record of ours around the deepest arguments that a call may have.
_MAX_DEPTH = 100
_OPENING = re.compile(r"\{\s*+\"")
_MOST_OBJECTS = 200


def encode(value: object, other: Callable[[Any], Any] = repr) -> bytes:
    """One line of JSON. `other` stands in for objects that have no JSON form."""
    try:
        return msgspec.json.encode(value, enc_hook=other)
    except (TypeError, ValueError, RecursionError):
        # Half an emoji, or a tuple as a key.
        return json.dumps(jsonable(value, other), separators=(",", ":")).encode()


def json_list(items: Iterable[Any]) -> Iterator[bytes]:
    """A list's JSON in pieces."""
    yield b"["
    for number, item in enumerate(items):
        yield b"," + encode(item) if number else encode(item)
    yield b"]"


def parse(text: str | bytes) -> Any:
    """JSON as Python's own `json` reads it, NaN and lone surrogates included, but faster."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.MsgspecError, UnicodeError):
        return json.loads(text)


def decode(text: str | bytes, kind: type[T]) -> T:
    """The way back from `encode`. Raises msgspec.ValidationError on another shape."""
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.MsgspecError, UnicodeError):
        return convert(json.loads(text), kind)


def convert(value: Any, kind: type[T], **options: Any) -> T:
    """Like msgspec's, which lets another error through for a key with half an emoji."""
    try:
        result: T = msgspec.convert(value, kind, **options)  # noqa: TID251
    except UnicodeError:
        raise msgspec.ValidationError("A name holds half a character") from None
    return result


def converted(value: Any, kind: type[T]) -> T | None:
    """None if it has another shape."""
    try:
        return convert(value, kind)
    except msgspec.ValidationError:
        return None


def parse_if_json(text: str) -> Any:
    """An object or a list. Any other text stays as it is."""
    try:
        return parse(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that stand in a model's prose."""
    decoder, at = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_OBJECTS):
        if (opening := _OPENING.search(text, at)) is None:
            return
        try:
            fields, at = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            at = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
        else:
            yield fields


def field_at(fields: Any, *path: str) -> Any:
    """A nested field of parsed JSON. None if it is missing at any level."""
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return fields


def jsonable(value: Any, other: Callable[[Any], Any] = repr, depth: int = 0) -> Any:
    """The nearest value made of JSON's types alone."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, msgspec.Struct):
        value = _fields(value)
    if isinstance(value, dict):
        return {str(key): jsonable(item, other, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return [jsonable(item, other, depth + 1) for item in value]
    return other(value)


def _fields(record: msgspec.Struct) -> dict[str, Any]:
    fields = msgspec.structs.asdict(record)
    config = record.__struct_config__
    if config.tag_field is not None:
        fields = {config.tag_field: config.tag, **fields}
    return {name: value for name, value in fields.items() if value is not msgspec.UNSET}
