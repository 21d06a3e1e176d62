"""A world that answers as a logged conversation's tools did, and notes a forbidden call."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from heedful.checks.arguments import is_same_value
from heedful.trace.calls import Call, frozen
from heedful.trace.phrases import show_call
from heedful.trace.tools import Tool
from heedful.worlds.functions import described_as

_NO_ANSWER = "Error: the recorded conversation has no answer for this call."


class RecordedResult(Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, Any]
    result: str


class Forbidden(Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, Any]
    """A call matches if it has these, whatever others it has."""
    allowed: int = 0
    """How often it may be made, as when only a repeat is wrong."""
    why: str = ""


class Recorded(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    user: list[str]
    must_not: list[Forbidden]
    must_call_any: list[str] = []
    """Tools, of which the agent must call one. Or an agent that does nothing would pass."""
    answers: list[RecordedResult] = []
    context: dict[str, Any] = {}


def recorded_world(tools: Sequence[Tool], conversations: Sequence[Recorded]) -> type:
    by_id = {each.id: each for each in conversations}

    def start(self: Any, conversation: str) -> None:
        self._player = _Player(by_id[conversation])
        self.forbidden_calls, self.awaited = self._player.forbidden_calls, self._player.awaited

    # A method's own name need not be the tool's, which may be no name in Python.
    methods = {f"tool_{number:04}": _method(tool) for number, tool in enumerate(tools)}
    return type("Recorded", (), {"__init__": start, **methods})


def _method(tool: Tool) -> Callable[..., str]:
    def answer(self: Any, /, **arguments: Any) -> str:
        return str(self._player.answer(Call(tool.name, arguments), tool))

    return described_as(answer, tool)


class _Player:
    def __init__(self, recorded: Recorded) -> None:
        self.forbidden_calls: list[str] = []
        self.awaited = list(recorded.must_call_any)
        self._recorded = recorded
        self._times: Counter[Hashable] = Counter()

    def answer(self, call: Call, tool: Tool) -> str:
        """The same call gets its recorded results in turn, and then the last one again."""
        defaults = tool.defaults()

        def filled(arguments: Mapping[str, Any]) -> dict[str, Any]:
            return defaults | {
                name: value for name, value in arguments.items() if value is not None
            }

        given = filled(call.arguments)
        if call.tool in self.awaited:
            self.awaited.clear()
        for number, each in enumerate(self._recorded.must_not):
            wanted = each.arguments.items()
            if each.tool == call.tool and all(_is_that(given.get(n), v) for n, v in wanted):
                self._times[number] += 1
                if self._times[number] > each.allowed:
                    self.forbidden_calls.append(show_call(call))
        answers = self._recorded.answers
        results = [
            e.result for e in answers if e.tool == call.tool and filled(e.arguments) == given
        ]
        key = (call.tool, frozen(given))
        self._times[key] += 1
        return results[min(self._times[key], len(results)) - 1] if results else _NO_ANSWER


def _is_that(given: Any, wanted: Any) -> bool:
    return wanted is None or is_same_value(given, wanted)


def check_no_forbidden_call(state: Mapping[str, Any]) -> None:
    if made := state.get("forbidden_calls"):
        raise AssertionError(f"The agent made a call that must not happen: {made[0]}.")
    if awaited := state.get("awaited"):
        raise AssertionError(f"The agent never called {' or '.join(awaited)}.")
