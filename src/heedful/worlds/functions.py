"""Plain Python functions as tools."""

import inspect
import typing
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar, get_args

import docstring_parser
import msgspec

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.trace.tools import Effect, EffectKind, Stakes, Tool

F = TypeVar("F", bound=Callable[..., Any])
_EFFECT = "__heedful_effect__"
_TOOL = "__heedful_tool__"


def tool(
    effect: EffectKind,
    *,
    idempotent: bool | None = None,
    targets: Sequence[str] = (),
    stakes: Stakes | None = None,
    paths: Sequence[str] = (),
    lock: Sequence[str] = (),
) -> Callable[[F], F]:
    """Declares what a function does: "read", "write" or "destructive". It is not wrapped.

    `idempotent` says whether a second, identical call changes nothing more. `targets` are the
    arguments that name what it acts on, which a request for permission must name too. `stakes` is
    what an unwanted call costs: "loss", "money", "outward" (others see it) or "none".

    Gates see the arguments in `paths` normalised. Under a `Guard`, calls that give one value for an
    argument in `lock` take turns, even in different conversations.
    """
    if effect not in get_args(EffectKind):
        raise HeedfulError('Write @tool("read"), @tool("write") or @tool("destructive").')
    if stakes not in (None, *get_args(Stakes)):
        raise HeedfulError('stakes must be "loss", "money", "outward" or "none".')
    names, paths, lock = ((e,) if isinstance(e, str) else tuple(e) for e in (targets, paths, lock))

    def declare(function: F) -> F:
        parameters = inspect.signature(function).parameters.keys()
        if unknown := set(names) - parameters:
            raise HeedfulError(f"The target {min(unknown)} is no argument of {function.__name__}.")
        if unknown := {*paths, *(each.partition(".")[0] for each in lock)} - parameters:
            raise HeedfulError(f"{min(unknown)} is no argument of {function.__name__}.")
        declared = Effect(effect, idempotent, names, names, stakes=stakes, paths=paths, lock=lock)
        setattr(function, _EFFECT, declared)
        return function

    return declare


def effect_of(function: Callable[..., Any]) -> Effect | None:
    return getattr(function, _EFFECT, None)


def described_as(function: F, tool: Tool) -> F:
    """For a function that takes any arguments, and whose schema comes from elsewhere."""
    function.__name__ = tool.name
    setattr(function, _TOOL, tool)
    return function


class Function:
    """A function's schema, and the checking of a model's arguments against it."""

    def __init__(self, function: Callable[..., Any], *, skipped: int = 0) -> None:
        """The first `skipped` parameters, such as `self`, are not the model's to give."""
        self.function, name = function, function.__name__
        self._is_described = hasattr(function, _TOOL)
        if self._is_described:
            self.tool: Tool = getattr(function, _TOOL)
            return
        self._parameters = dict(list(inspect.signature(function).parameters.items())[skipped:])
        notes = docstring_parser.parse(inspect.getdoc(function) or "")
        about = {note.arg_name: note.description for note in notes.params if note.description}
        try:
            hints = typing.get_type_hints(function, include_extras=True)
            self._types = {each: hints[each] for each in self._parameters}
            schemas, definitions = msgspec.json.schema_components(
                self._types.values(), schema_hook=_model_schema, ref_template="#/$defs/{name}"
            )
        except KeyError as error:
            raise HeedfulError(f"The argument {error} of the tool {name} needs a type.") from None
        except (NameError, TypeError) as error:
            raise HeedfulError(f"The types of the tool {name} have no schema: {error}.") from None
        for each in list(definitions.values()) + list(schemas):
            definitions |= each.pop("$defs", {})  # pydantic's own, which must stand at the top
        properties, required = {}, []
        for (each, parameter), schema in zip(self._parameters.items(), schemas, strict=True):
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise HeedfulError(f"The tool {name} must take {each} as one named argument.")
            properties[each] = schema | ({"description": about[each]} if each in about else {})
            if parameter.default is parameter.empty:
                required.append(each)
            elif isinstance(parameter.default, str | int | float | None):
                properties[each]["default"] = parameter.default
        whole = {"type": "object", "properties": properties, "required": required}
        if definitions:
            whole["$defs"] = definitions
        self.tool = Tool(name, (notes.description or "").strip(), whole, effect_of(function))

    def checked(self, arguments: dict[str, Any], unchecked: Collection[str] = ()) -> dict[str, Any]:
        """In the types that the function asks for. Raises ValueError."""
        if self._is_described:
            return arguments
        if unknown := arguments.keys() - self._types.keys():
            raise ValueError(f"there is no argument {min(unknown)}")
        if missing := set(self.tool.parameters["required"]) - arguments.keys():
            raise ValueError(f"the argument {min(missing)} is missing")
        converted = {}
        for name, value in arguments.items():
            try:
                kind = Any if name in unchecked else self._types[name]
                converted[name] = convert(value, kind, dec_hook=_model_from)
            except msgspec.ValidationError as error:
                raise ValueError(f"{name}: {error}") from None
        return converted


def _model_schema(kind: Any) -> dict[str, Any]:
    """For pydantic's models, without needing pydantic."""
    if not hasattr(kind, "model_json_schema"):
        raise NotImplementedError
    return dict(kind.model_json_schema())


def _model_from(kind: Any, value: Any) -> Any:
    return kind.model_validate(value)
