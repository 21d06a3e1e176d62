"""What a gate may know of the conversation so far. No question to it scans the past again."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from heedful.files.codec import encode, parse_if_json
from heedful.guard.readonly import for_gates, read_only
from heedful.shell.values import AtRisk
from heedful.trace.calls import Call, Outcome, frozen
from heedful.trace.events import Delivery, Execution
from heedful.trace.phrases import words_in
from heedful.trace.plain_data import stored_call
from heedful.trace.tools import BLANK, FIELD_MARK, Effect, Tool

T = TypeVar("T")

_UNDECLARED = Effect("destructive")


@dataclass(frozen=True)
class PastCall:
    """A call that ran. Those that were blocked are not in the history."""

    tool: str
    arguments: Mapping[str, Any]
    output: str
    failed: bool
    took_effect: bool
    turn: int
    """How many messages the user had sent by then."""
    handle: str | None = None
    """For a slow tool, the name under which its result was promised."""
    is_uncertain: bool = False
    """Nobody knows whether it worked, as after a timeout. It counts as if it had."""
    folder: str | None = None
    """The working folder, for a coding agent."""


class LookupFailedError(Exception):
    """The tool answered a lookup with an error."""


class NotKnownError(ValueError):
    """A gate needs something that was not recorded, or that cannot be had now."""


class LookupNeeded(BaseException):
    """Stops a gate until the door has the answer. The gate then runs again from its start."""

    def __init__(self, call: Call) -> None:
        self.call = call


class Lookups:
    """The answers that one ruling has had. None stands for no answer at all."""

    def __init__(self, known: Iterable[tuple[Call, Outcome]] = ()) -> None:
        self._found: dict[Hashable, tuple[Call, Outcome | None]] = {}
        for call, outcome in known:
            self.add(call, outcome)

    def add(self, call: Call, outcome: Outcome | None) -> None:
        self._found[call.tool, frozen(call.arguments)] = (call, outcome)

    def answer(self, call: Call) -> Outcome | None:
        if (key := (call.tool, frozen(call.arguments))) not in self._found:
            raise LookupNeeded(call)
        return self._found[key][1]

    def answered(self) -> tuple[tuple[Call, Outcome], ...]:
        return tuple((call, outcome) for call, outcome in self._found.values() if outcome)


class History:
    def __init__(
        self,
        tools: Mapping[str, Tool],
        context: dict[str, Any],
        mask: Callable[[Call], Call] | None = None,
    ) -> None:
        self.context: Mapping[str, Any] = read_only(for_gates(context))
        """What the host says of the conversation. The model has no way to change it."""
        self._load: Callable[[], None] = lambda: None
        self._is_masked = False
        self._tools, self._lookups, self._mask = tools, Lookups(), mask
        self._effect = _UNDECLARED
        self.folder: str | None = None
        """That of the call being ruled on."""
        self.at_risk: AtRisk | None = None
        """What that call would lose, where its disk can be seen."""
        self._time: float | None = None
        self._instructions: list[str] = []
        self._message_times: list[float] = []
        self._calls: list[PastCall] = []
        self._by_tool: dict[str, list[PastCall]] = defaultdict(list)
        self._user_messages: list[str] = []
        self._agent_messages: list[list[str]] = []
        self._user_words: list[str] = []
        self._word_places: dict[str, list[int]] = defaultdict(list)
        self._pending: dict[int, PastCall] = {}
        self._folds: WeakKeyDictionary[Any, tuple[int, Any]] = WeakKeyDictionary()

    def calls(self, tool: str | None = None) -> Sequence[PastCall]:
        """In order, failed ones included."""
        self._load()
        found: Sequence[PastCall] = read_only(self._by_tool[tool] if tool else self._calls)
        return found

    @property
    def now(self) -> datetime:
        """When the call being ruled on was made. Where that is not recorded, `context["now"]`."""
        if self._time is not None:
            return datetime.fromtimestamp(self._time, UTC)
        if not isinstance(given := self.context.get("now"), str):
            raise NotKnownError("the time of the call is not recorded")
        moment = datetime.fromisoformat(given)
        return moment.replace(tzinfo=moment.tzinfo or UTC)

    @property
    def pending(self) -> Sequence[PastCall]:
        """The calls whose results the agent has yet to be shown."""
        return tuple(self._pending.values())

    @property
    def user_messages(self) -> Sequence[str]:
        self._load()
        messages: Sequence[str] = read_only(self._user_messages)
        return messages

    @property
    def instructions(self) -> Sequence[str]:
        """The system prompt, where it is known."""
        self._load()
        return tuple(self._instructions)

    def said_before(self, message: int) -> str:
        """All that the agent said between that message of the user and the one before."""
        self._load()
        return "\n".join(self._agent_messages[message])

    @property
    def message_times(self) -> Sequence[float]:
        """Of the user's messages, where they were recorded."""
        self._load()
        return tuple(self._message_times)

    @property
    def exchanges(self) -> Sequence[tuple[str, str]]:
        """Each message of the user, after the agent's last words before it, if those are known."""
        self._load()
        pairs = zip(self._agent_messages, self._user_messages, strict=True)
        return [("".join(said[-1:]), message) for said, message in pairs]

    @property
    def turn(self) -> int:
        self._load()
        return len(self._user_messages)

    @property
    def last_user_message(self) -> str:
        return self._user_messages[-1] if self.turn else ""

    def user_said(self, *words: str) -> bool:
        """Whether the user has typed any of these words, ids or phrases, whole and in any case."""
        self._load()
        return any(
            self._user_words[at : at + len(phrase)] == phrase
            for phrase in filter(None, map(words_in, words))
            for at in self._word_places.get(phrase[0], ())
        )

    def look_up(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        """The present result of a tool that is declared to only read. JSON is parsed."""
        if tool not in self._tools:
            raise ValueError(f"the guard has no tool {tool} to look things up with")
        if self.effect_of(tool).kind != "read":
            raise ValueError(f"{tool} is not declared to only read, so no gate may call it")
        if (outcome := self._lookups.answer(stored_call(tool, arguments))) is None:
            raise NotKnownError(f"the lookup of {tool} has no answer")
        if BLANK in outcome.output:
            raise NotKnownError(f"the answer to the lookup of {tool} is masked")
        if outcome.failed:
            raise LookupFailedError(f"the lookup of {tool} failed: {outcome.output}")
        return for_gates(parse_if_json(outcome.output))

    def as_recorded(self, call: Call) -> Call:
        """With its fields masked, if they are so in past calls whose key is not at hand."""
        self._load()
        return self._mask(call) if self._mask and self._is_masked else call

    def tool(self, name: str) -> Tool | None:
        return self._tools.get(name)

    @property
    def effect(self) -> Effect:
        """That of the call being ruled on. An unknown one is taken to be destructive."""
        return self._effect

    def effect_of(self, tool: str) -> Effect:
        """A tool whose effect nobody declared is taken to be destructive."""
        known = self._tools.get(tool)
        return (known and known.effect) or _UNDECLARED

    def fold(self, step: Callable[[T, PastCall], T], start: Callable[[], T]) -> T:
        """`step` over every past call, beginning from `start()`.

        The result is kept for each `step`, which then sees each call only once. So define it
        outside the gate: a new function each time starts from the first call again.
        """
        self._load()
        done, value = self._folds.pop(step, None) or (0, start())
        new = self._calls[done:]
        for past in new:
            value = step(value, past)
        self._folds[step] = (done + len(new), value)
        result: T = value
        return result


class HistoryWriter:
    """The door's side of a history. Gates get only `history`."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        context: dict[str, Any],
        mask: Callable[[Call], Call] | None = None,
    ) -> None:
        self.history = History(tools, context, mask)
        self._unanswered: list[str] = []

    def load_with(self, load: Callable[[], None]) -> None:
        """`load` is called before each question about the past, so the past can be read late."""
        self.history._load = load

    def set_context(self, context: dict[str, Any]) -> None:
        self.history.context = read_only(for_gates(context))

    def begin_ruling(
        self, effect: Effect | None, folder: str | None, at_risk: AtRisk | None, time: float | None
    ) -> Lookups:
        self.history.at_risk, self.history._time = at_risk, time
        self.history._effect, self.history.folder = effect or _UNDECLARED, folder
        self.history._lookups = Lookups()
        return self.history._lookups

    def add_instructions(self, text: str) -> None:
        self.history._instructions.append(text)

    def add_agent_message(self, text: str) -> None:
        self._unanswered.append(text)

    def add_user_message(self, text: str, time: float | None = None) -> None:
        history = self.history
        history._message_times += filter(None, [time])
        history._agent_messages.append(self._unanswered)
        self._unanswered = []
        history._user_messages.append(text)
        for word in [*words_in(text), ""]:  # no phrase runs on into the next message
            history._word_places[word].append(len(history._user_words))
            history._user_words.append(word)

    def add_call(self, execution: Execution, arguments: dict[str, Any]) -> PastCall:
        """`arguments` are the call's, in the form that gates see."""
        assert execution.outcome is not None
        history, call, timing = self.history, execution.call, execution.timing
        if history._mask and FIELD_MARK.encode() in encode(call.arguments):
            history._is_masked = True
        past = PastCall(
            call.tool,
            read_only(arguments),
            turn=len(history._user_messages),
            folder=execution.folder,
            handle=timing.handle if timing else None,
            **self._ending(execution, execution.outcome),
        )
        history._calls.append(past)
        history._by_tool[call.tool].append(past)
        if timing is not None:
            history._pending[execution.index] = past
        return past

    def _ending(self, execution: Execution, outcome: Outcome) -> dict[str, Any]:
        is_uncertain = outcome.status == "unknown"
        counted = Outcome("", changes=outcome.changes) if is_uncertain else outcome
        return {
            "output": outcome.output,
            "failed": counted.failed,
            "took_effect": counted.took_effect(execution.effect_in(self.history._tools)),
            "is_uncertain": is_uncertain,
        }

    def amend_call(self, past: PastCall, execution: Execution, outcome: Outcome) -> None:
        """A call that turns out never to have run leaves the history."""
        history = self.history
        amended = [] if outcome.was_stopped else [replace(past, **self._ending(execution, outcome))]
        _exchange(history._by_tool[past.tool], past, amended)
        place = _exchange(history._calls, past, amended)
        # A fold that has seen the call without its outcome must start again.
        for step, (done, _) in list(history._folds.items()):
            if done > place:
                del history._folds[step]

    def add_delivery(self, delivery: Delivery) -> None:
        for index in delivery.results:
            self.history._pending.pop(index, None)


def _exchange(calls: list[PastCall], old: PastCall, new: list[PastCall]) -> int:
    place = next(n for n in reversed(range(len(calls))) if calls[n] is old)
    calls[place : place + 1] = new
    return place
