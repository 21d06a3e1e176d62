"""A reference's arguments that are left open: `ANY`, or a predicate."""

import inspect
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from heedful.errors import EpisodeError, HeedfulError
from heedful.guard.canonical import canonical
from heedful.play.scripts import worked
from heedful.trace.calls import Call
from heedful.trace.events import Event
from heedful.trace.plain_data import as_data
from heedful.trace.tools import Tool
from heedful.worlds.arguments import ArgumentMaker

_TRIES = 300


class _Any:
    def __call__(self, value: Any) -> bool:
        return True

    def __repr__(self) -> str:
        return "ANY"


ANY = _Any()
"""In a reference, an argument that may have any value."""


def _is_a_test(value: Any) -> bool:
    """unittest.mock's ANY is taken too."""
    return callable(value) or type(value).__name__ == "_ANY"


def is_open(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(is_open, value.values() if isinstance(value, dict) else value))
    return _is_a_test(value)


def described(value: Any) -> Any:
    """As plain data, for a run folder and a report."""
    if isinstance(value, dict):
        return {name: described(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(described, value))
    if not _is_a_test(value):
        return value
    name = getattr(value, "__name__", "any value" if "ANY" in repr(value) else "<lambda>")
    return "<a value that passes a test>" if name == "<lambda>" else f"<{name}>"


def answer_of(result: Any, whose: str) -> bool:
    """What an `async def` gives is always true, and would pass anything."""
    if inspect.iscoroutine(result):
        result.close()
        raise HeedfulError(f"{whose} must be a plain function, and not an async one.")
    return bool(result)


def _fits(pattern: Any, value: Any) -> bool:
    if _is_a_test(pattern):
        try:
            return not callable(pattern) or answer_of(pattern(value), "A test in a reference")
        except HeedfulError:
            raise
        except (TypeError, ValueError, LookupError, AttributeError):
            return False  # the value is the model's, and may have any shape
        except Exception as error:
            raise HeedfulError(f"A test in a reference raised {error!r}.") from None
    if isinstance(pattern, dict) and isinstance(value, dict):
        return pattern.keys() == value.keys() and all(
            _fits(p, value[n]) for n, p in pattern.items()
        )
    if isinstance(pattern, list) and isinstance(value, list):
        return len(pattern) == len(value) and all(map(_fits, pattern, value))
    return bool(as_data(pattern) == value)


def fits(pattern: Call, call: Call, tools: Mapping[str, Tool]) -> bool:
    tool = tools.get(call.tool)
    return pattern.tool == call.tool and _fits(
        canonical(pattern, tool).arguments, canonical(call, tool).arguments
    )


def filled_in(
    calls: Sequence[Call], events: Iterable[Event], tools: Mapping[str, Tool]
) -> list[Call]:
    """Each open call becomes a call of the agent's that fits it, if one is left."""
    made = [each.call for each in worked(events)]
    fitting = [[n for n, each in enumerate(made) if fits(call, each, tools)] for call in calls]
    takers: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        """A call that fits two patterns goes to the one that has no other."""
        for n in sorted(fitting[wanted], key=lambda n: n in takers):
            if n not in tried:
                tried.add(n)
                if n not in takers or place(takers[n], tried):
                    takers[n] = wanted
                    return True
        return False

    for wanted in sorted(range(len(calls)), key=lambda n: is_open(calls[n].arguments)):
        place(wanted, set())
    given = {wanted: made[n].arguments for n, wanted in takers.items()}
    return [
        replace(call, arguments=given[n]) if n in given and is_open(call.arguments) else call
        for n, call in enumerate(calls)
    ]


def an_example_of(pattern: Call, tool: Tool) -> Call:
    """For the agent that follows the reference. The values are drawn from the tool's schema."""
    maker, arguments = ArgumentMaker({}, random.Random(0)), dict(pattern.arguments)
    for name in [name for name, value in arguments.items() if is_open(value)]:
        drawn = (maker.call(tool).arguments for _ in range(_TRIES))
        tries = (_with_values(arguments[name], each[name]) for each in drawn if name in each)
        if not (found := [each for each in tries if _fits(arguments[name], each)][:1]):
            raise EpisodeError(f"no value was found that the reference takes for {name}")
        arguments[name] = found[0]
    return replace(pattern, arguments=arguments)


def _with_values(pattern: Any, drawn: Any) -> Any:
    if isinstance(pattern, dict) and isinstance(drawn, dict):
        return {name: _with_values(item, drawn.get(name)) for name, item in pattern.items()}
    if isinstance(pattern, list) and isinstance(drawn, list):
        return [_with_values(item, next(iter(drawn), None)) for item in pattern]
    return drawn if is_open(pattern) else pattern
