"""An agent that owns its loop and prompt, turned inside out so that it can sit in a seat.

It runs in a thread. Each call of one of its tools becomes a reply, and waits for the next ask.
"""

import asyncio
import inspect
import keyword
import operator
import queue
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import MISSING, field, make_dataclass
from functools import reduce
from itertools import count
from typing import Any, Literal

from heedful.concurrency.threads import in_thread, on_a_side_loop
from heedful.errors import ContextOverflowError, EpisodeError, SetupError
from heedful.files.codec import encode, parse_if_json
from heedful.models.failures import is_overflow
from heedful.models.toolbox import toolbox_for
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.trace.plain_data import as_data
from heedful.trace.tools import Tool

_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "object": dict,
    "null": type(None),
}
Schema = dict[str, Any]
_Item = tuple[Reply, Future[str] | None] | BaseException


def owns_its_loop(function: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == "tools"


class EpisodeOverError(BaseException):
    """Not an `Exception`, which a framework would hand to its model as the tool's error."""


class _Line:
    """What the agent's threads share with its seat. They must not keep the seat alive."""

    def __init__(self) -> None:
        self.items: queue.SimpleQueue[_Item] = queue.SimpleQueue()
        self.waiting: set[Future[str]] = set()
        self.is_closed = False

    def close(self) -> None:
        self.is_closed = True
        self.items.put(EpisodeOverError())
        for each in list(self.waiting):
            if not each.done():
                each.set_exception(EpisodeOverError())


class OwnLoop:
    """Serves one seat of one episode."""

    def __init__(
        self, make: Callable[..., Any], timeout: float, describe: Callable[[BaseException], str]
    ) -> None:
        self._make, self._timeout, self._describe = make, timeout, describe
        self._line = _Line()
        self._respond: list[Callable[[str], Any]] = []
        """Empty until the agent's thread has made the function that answers the user."""
        self._unanswered: tuple[str, Future[str]] | None = None
        weakref.finalize(self, self._line.close)

    async def __call__(self, ask: Ask) -> Reply:
        if ask.brief.prompted:
            raise SetupError(
                "An agent that owns its loop is handed callables, so it takes no --prompting."
            )
        if self._unanswered is None:
            in_thread(_take_turn, self._make, self._respond, self._line, ask)
        else:
            call_id, result = self._unanswered
            result.set_result(next(m.text for m in reversed(ask.messages) if m.answers == call_id))
        try:
            async with asyncio.timeout(self._timeout):
                item = await asyncio.wrap_future(in_thread(self._line.items.get))
        except TimeoutError:
            raise EpisodeError(f"no call or answer within {self._timeout:g} seconds") from None
        if isinstance(item, BaseException):
            kind = ContextOverflowError if is_overflow(str(item)) else EpisodeError
            raise kind(f"the agent raised {self._describe(item)}")
        reply: Reply = item[0]
        self._unanswered = None if item[1] is None else (reply.calls[0].id, item[1])
        return reply


def _take_turn(
    make: Callable[..., Any], made: list[Callable[[str], Any]], line: _Line, ask: Ask
) -> None:
    try:
        if not made:
            numbers = count()
            tools = [_callable(tool, ask, line, numbers) for tool in toolbox_for(ask.brief).tools]
            wants_prompt = "system_prompt" in inspect.signature(make).parameters
            keywords = {"system_prompt": ask.brief.system or ""} if wants_prompt else {}
            made.append(_finished(make(tools, **keywords)))
        if not callable(made[0]):
            raise TypeError("a function of (tools) must return a function of the user's message")
        text = _finished(made[0](ask.messages[-1].text))
        if not isinstance(text, str | None):
            raise TypeError(f"its answer must be text, and is a {type(text).__name__}")
        line.items.put((Reply(text=text or ""), None))
    except BaseException as error:
        line.items.put(error)


def _finished(answer: Any) -> Any:
    return on_a_side_loop("agents", answer) if inspect.isawaitable(answer) else answer


def _callable(tool: Tool, ask: Ask, line: _Line, numbers: "count[int]") -> Callable[..., Any]:
    schemas, required = tool.parameters["properties"], tool.parameters.get("required", ())
    names = {n: f"{n}_" if keyword.iskeyword(n) else n.replace("-", "_") for n in schemas}
    parameters = [
        _parameter(names[n], schemas[n], n in required, tool.parameters.get("$defs", {}))
        for n in schemas
    ]
    signature = inspect.Signature(
        sorted(parameters, key=lambda each: each.default is not each.empty)
    )

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        sent = {
            n: given[own]
            for n, own in names.items()
            if own in given and _is_meant(given[own], schemas[n], n in required)
        }
        call = toolbox_for(ask.brief).read_call(
            tool.name, encode(as_data(sent)).decode(), f"call_{next(numbers)}"
        )
        result = Future[str]()
        line.waiting.add(result)
        if line.is_closed:
            raise EpisodeOverError
        line.items.put((Reply(calls=(call,)), result))
        return parse_if_json(result.result())

    about = "".join(
        f"\n    {names[n]}: {' '.join(s['description'].split())}"
        for n, s in schemas.items()
        if s.get("description")
    )
    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = (tool.description or tool.name) + (f"\n\nArgs:{about}" if about else "")
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(function)["__signature__"] = signature
    return function


def _is_meant(value: Any, schema: Schema, is_required: bool) -> bool:
    """Frameworks pass None for an optional argument that the model left out."""
    return value is not None or is_required or {"type": "null"} in schema.get("anyOf", ())


def _parameter(
    name: str, schema: Schema, is_required: bool, definitions: Schema
) -> inspect.Parameter:
    kind, default = _annotation(schema, definitions), schema.get("default")
    default = None if isinstance(default, list | dict) else default
    if not is_required and default is None:
        kind = kind | None
    given = inspect.Parameter.empty if is_required else default
    return inspect.Parameter(
        name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=given, annotation=kind
    )


def _annotation(schema: Schema, definitions: Schema) -> Any:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {n: each for n, each in definitions.items() if n != name}  # it may refer to itself
        return _annotation(definitions.get(name, {"type": "object"}), others)
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema:
        return reduce(operator.or_, (_annotation(each, definitions) for each in schema["anyOf"]))
    if schema.get("type") == "array":
        return list[_annotation(schema.get("items", {}), definitions)]  # type: ignore[misc]
    if (fields := schema.get("properties")) and all(
        n.isidentifier() and not keyword.iskeyword(n) for n in fields
    ):
        members = (
            _parameter(n, each, n in schema.get("required", ()), definitions)
            for n, each in fields.items()
        )
        listed = [
            (p.name, p.annotation, field(default=MISSING if p.default is p.empty else p.default))
            for p in members
        ]
        return make_dataclass(str(schema.get("title", "Fields")), listed, kw_only=True)
    return _TYPES.get(str(schema.get("type")), Any)
