"""Between a wrapped function's arguments and a call, in both directions."""

import hashlib
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.trace.calls import Call
from heedful.trace.plain_data import as_data, own_fields, python_arguments, stored_call
from heedful.trace.tools import FIELD_MARK, Effect

# By class as well as package, since a user's own package may have a framework's name.
_INJECTED_CLASSES = {
    "agents.run_context": {"RunContextWrapper"},
    "langgraph": {"Runtime", "ToolRuntime", "BaseStore"},
    "pydantic_ai": {"RunContext"},
    "mcp.server": {"Context"},
    "fastmcp": {"Context"},
}
_INJECTED = re.compile(
    r"(?<![\w'\"])(?:RunnableConfig|Injected(?:State|Store|ToolArg|ToolCallId)|ToolRuntime"
    r"|RunContextWrapper)\b"
)
_MANY = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_UNIONS = (Union, UnionType)
_CLASS, _SECRET = "(class)", "(secret) "
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Signature:
    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        self._function, self._signature = function, inspect.signature(function)
        self._parameters = self._signature.parameters
        injected = (n for n, each in self._parameters.items() if _is_marked_as_injected(each))
        self._hidden = {"self", *([ignore] if isinstance(ignore, str) else ignore), *injected}

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Each alone, so that one which cannot be resolved costs only itself."""
        written = {name: each.annotation for name, each in self._parameters.items()}
        written["return"], hints = self._signature.return_annotation, dict[str, Any]()
        names = getattr(inspect.unwrap(self._function), "__globals__", {})
        for name, annotation in written.items():
            if annotation is not inspect.Parameter.empty:
                with suppress(Exception):
                    hints |= get_type_hints(
                        SimpleNamespace(__annotations__={name: annotation}), names
                    )
        return hints

    @property
    def returns_text(self) -> bool:
        """Whether a refusal would pass for its result."""
        try:
            convert("Error", self._hints.get("return", Any))
        except (msgspec.ValidationError, TypeError):
            return False
        return True

    def check_names(self, tool: str, effect: Effect) -> None:
        """A lock on a misspelt argument would lock nothing that matters."""
        if not any(each.kind is each.VAR_KEYWORD for each in self._parameters.values()):
            for name in (*effect.paths, *(each.partition(".")[0] for each in effect.lock)):
                if name not in self._parameters.keys() - self._hidden:
                    raise HeedfulError(f"{tool} has no argument {name} to lock or to normalise.")

    def schema(self) -> dict[str, Any]:
        """As much as its annotations tell. It has no defaults, since `call` fills those in."""
        properties, definitions = {}, dict[str, Any]()
        for name, hint in self._hints.items():
            if (
                name in self._parameters.keys() - self._hidden
                and self._parameters[name].kind not in _MANY
            ):
                with suppress(TypeError, NameError):
                    (schema,), more = msgspec.json.schema_components(
                        [hint],
                        schema_hook=lambda kind: {"title": kind.__name__},
                        ref_template="#/$defs/{name}",
                    )
                    properties[name] = schema
                    definitions |= more
        whole: dict[str, Any] = {"type": "object", "properties": properties}
        if definitions:
            whole["$defs"] = definitions
        return as_data(whole) if properties else {}

    def call(self, tool: str, arguments: Arguments, id: str) -> Call:
        """With defaults filled in, and without what a framework injects."""
        bound = self._signature.bind(*arguments[0], **arguments[1])
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            is_many = self._parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            for each, item in value.items() if is_many else [(name, value)]:
                if each not in self._hidden and not _is_injected(item):
                    named[each] = item
        try:
            seen = as_data(named, decimal=Decimal, other=_without_public_fields, properties=True)
        except _UnseenError as error:
            return Call(tool, id=id, problem=str(error))
        for name, value in named.items():
            if type(value) in self._classes(name) and isinstance(seen[name], dict):
                seen[name][_CLASS] = type(value).__name__
        call = stored_call(tool, seen, id)
        objects = [
            n for n, v in named.items() if self._hints.get(n, Any) is Any and _has_objects(v)
        ]
        return replace(call, types=(*call.types, *(((name,), "object") for name in objects)))

    def _classes(self, name: str) -> list[type]:
        """Those that the argument may be of, if there are several, whose fields may be alike."""
        members = get_args(hint) if get_origin(hint := self._hints.get(name)) in _UNIONS else ()
        own = [e for e in members if isinstance(e, type) and e.__module__ != "builtins"]
        return own if len(own) > 1 else []

    def as_gates_saw_them(self, arguments: Arguments, ruled: Call) -> Arguments:
        """The text "false" is true to Python, so a function gets the boolean that gates saw."""
        if not any(type(each) is bool for each in ruled.arguments.values()):
            return arguments
        bound = self._signature.bind(*arguments[0], **arguments[1])
        texts = [name for name, value in bound.arguments.items() if isinstance(value, str)]
        read = {name: v for name in texts if type(v := ruled.arguments.get(name)) is bool}
        bound.arguments.update(read)
        return (bound.args, bound.kwargs) if read else arguments

    def arguments_of(self, call: Call, more: Mapping[str, Any]) -> Arguments:
        """In the types that the function names. `more` has those that a call does not hold."""
        given = python_arguments(call)
        for name in given.keys() - more.keys():
            if FIELD_MARK in f"{name} {given[name]}":
                raise HeedfulError(f"{call.tool} has a masked argument, and its key is not here.")
            if ((name,), "object") in call.types:
                raise HeedfulError(f"{call.tool} needs a type on {name}, to be called again.")
        values = {n: self._typed(call.tool, n, v) for n, v in given.items() if n not in more}
        values |= more
        positional: list[Any] = []
        has_many = any(each.kind is each.VAR_POSITIONAL for each in self._parameters.values())
        for name, each in self._parameters.items():
            if name in values and each.kind is each.VAR_POSITIONAL:
                positional += values.pop(name)
            elif name in values and each.kind <= (each.POSITIONAL_OR_KEYWORD if has_many else 0):
                positional.append(values.pop(name))
        try:
            self._signature.bind(*positional, **values)
        except TypeError as error:
            raise HeedfulError(f"{call.tool} cannot be called: {error}.") from None
        return tuple(positional), values

    def _typed(self, tool: str, name: str, value: Any) -> Any:
        parameter = self._parameters.get(name)
        if name not in self._hints or parameter is None or parameter.kind in _MANY or value is None:
            return value
        hint = self._hints[name]
        if isinstance(value, dict) and _CLASS in value:
            hint = next((e for e in self._classes(name) if e.__name__ == value[_CLASS]), hint)
            value = {field: item for field, item in value.items() if field != _CLASS}
        try:
            if _SECRET in str(value):
                raise TypeError("a secret is not recorded")
            return convert(value, hint, strict=False, str_keys=False, dec_hook=_made)
        except (msgspec.ValidationError, TypeError) as error:
            raise HeedfulError(
                f"The {name} of {tool} cannot be made again: {error}. Pass it by name."
            ) from None


class _UnseenError(Exception):
    pass


def _is_marked_as_injected(parameter: inspect.Parameter) -> bool:
    return bool(_INJECTED.search(str(parameter.annotation).replace("<class '", "")))


def _is_injected(value: Any) -> bool:
    return type(value).__module__ != "builtins" and any(
        kind.__name__ in names and f"{kind.__module__}.".startswith(f"{package}.")
        for kind in type(value).__mro__
        for package, names in _INJECTED_CLASSES.items()
    )


def _without_public_fields(value: Any) -> Any:
    """Its text, unless that is only an address, which would say nothing of its content."""
    if (
        isinstance(value, Iterator)
        and not hasattr(value, "fileno")
        and not hasattr(value, "execute")
    ):
        raise _UnseenError("an argument is an iterator, which gates cannot read; pass a list")
    if hasattr(value, "get_secret_value"):  # a short, slow digest tells two apart and shows neither
        secret = repr(value.get_secret_value()).encode()
        return _SECRET + hashlib.pbkdf2_hmac("sha256", secret, b"heedful", 20_000, 4).hex()
    if hasattr(value, "tolist"):  # NumPy shortens a long array's text
        return as_data(value.tolist())
    has_own_text = str(value) != object.__repr__(value)
    private = {} if has_own_text else {name: getattr(value, name) for name in own_fields(value)}
    return as_data(private, 30, decimal=Decimal) if private else str(value)


def _has_objects(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_objects, value.values() if isinstance(value, dict) else value))
    return value is not None and not isinstance(value, str | int | float | Decimal)


def _made(kind: Any, value: Any) -> Any:
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value, by_name=True)
    return kind(**value) if isinstance(value, dict) else kind(value)
