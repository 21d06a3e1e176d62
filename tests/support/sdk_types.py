"""Checks a request against the vendor SDK's own types, unknown fields included."""

import collections.abc
import types
import typing
from typing import get_origin

from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from typing_extensions import get_type_hints, is_typeddict

REQUEST_TYPES = {
    "openai": CompletionCreateParamsNonStreaming,
    "openai-responses": ResponseCreateParamsNonStreaming,
    "anthropic": MessageCreateParamsNonStreaming,
}


def fits(value, kind):
    """Pydantic would check the SDKs' iterables only lazily, and let unknown fields through."""
    origin, parts = get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, parts[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if is_typeddict(kind):
        return isinstance(value, dict) and _fits_fields(
            value, get_type_hints(kind, include_extras=True)
        )
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, parts[1]) for item in value.values())
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else kind)


def _fits_fields(value, fields):
    required = {name for name, kind in fields.items() if get_origin(kind) is typing.Required}
    has_right_names = required <= value.keys() <= fields.keys()
    return has_right_names and all(fits(item, fields[name]) for name, item in value.items())
