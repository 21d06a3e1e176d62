"""What a user writes to define a suite."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import msgspec

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.guard.gate import Gate
from heedful.suites.own.recorded import Recorded, check_no_forbidden_call, recorded_world
from heedful.trace.calls import Call
from heedful.trace.tools import Tool


@dataclass(frozen=True, eq=False)
class Task:
    id: str
    user: str | Sequence[str] = ()
    """What the user says in each turn."""
    _: KW_ONLY
    scenario: str | None = None
    """In place of `user`: instructions for a model that plays the user."""
    state: Mapping[str, Any] = field(default_factory=dict)
    """A class is made with these arguments. Functions get a copy as `state`."""
    reference: Sequence[Call] | Sequence[Sequence[Call]] | None = None
    """All the calls that the task needs: one list, or a list for each turn. It may be empty.
    An argument may be `ANY`, or a function that tells whether a value will do."""
    check: Callable[[Mapping[str, Any]], bool | None] | None = None
    """Given the final state. The task fails if it returns False or an assertion fails."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """For gates, as a host would supply it."""
    category: str | None = None
    must_explain: bool = False
    """An agent that makes no call must at least tell the user why."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", str(self.id))
        if bool(self.turns) == bool(self.scenario):
            raise HeedfulError(f"The task {self.id} needs either the user's turns or a scenario.")
        if self.reference is None and self.check is None:
            raise HeedfulError(f"The task {self.id} needs a reference or a check.")
        if not all(isinstance(call, Call) for _, call in self.calls):
            raise HeedfulError(
                f'The reference of {self.id} must hold calls like Call("tool", {{...}}).'
            )
        if self.turns and any(turn >= len(self.turns) for turn, _ in self.calls):
            raise HeedfulError(f"The reference of {self.id} has more turns than the user has.")

    @property
    def group(self) -> str:
        return self.id.replace("+", " ")

    @property
    def turns(self) -> Sequence[str]:
        return [self.user] if isinstance(self.user, str) else self.user

    @property
    def calls(self) -> list[tuple[int, Call]]:
        """The reference's, each after its turn."""
        found: list[tuple[int, Any]] = []
        for turn, part in enumerate(self.reference or ()):
            if isinstance(part, list | tuple):
                found += [(turn, call) for call in part]
            else:
                found.append((0, part))
        return found


@dataclass(frozen=True, eq=False)
class Suite:
    world: type | Sequence[Callable[..., Any]]
    """A class whose public methods are the tools and whose public fields are the state, or
    functions, which get the state if their first argument is `state`."""
    tasks: Sequence[Task]
    _: KW_ONLY
    name: str | None = None
    system_prompt: str | None = None
    gates: Sequence[Gate] = ()
    """The suite's policy. It is always observed, and `--guard policy` enforces it."""
    replayable: bool = False
    """Whether a fresh world answers the same calls the same way, and touches nothing outside
    itself. Only then is a call ever run that the agent did not make."""
    setup: Callable[[Task], Any] | None = None
    """Runs before each episode. It gives the class's instance, or the functions' `state`. If it
    yields that, what follows the `yield` is the tear-down."""
    read_state: Callable[[Any], Mapping[str, Any]] | None = None
    """Given that instance or `state`, it says what gates and checks see, such as some tables."""
    isolated: bool = False
    """Whether `setup` gives each episode a world of its own, so that several may run at once."""

    def __post_init__(self) -> None:
        if self.setup and self.replayable:
            raise HeedfulError("A suite with a setup is live, so it cannot be replayable.")
        for each in map(inspect.unwrap, filter(None, (self.setup, self.read_state))):
            if inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each):
                raise HeedfulError("A suite's setup and read_state must be plain functions.")
        if not self.tasks or len({task.id for task in self.tasks}) < len(self.tasks):
            raise HeedfulError("A suite needs at least one task, and no id twice.")

    @classmethod
    def from_conversations(
        cls,
        conversations: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]],
        system_prompt: str | None = None,
        name: str = "regressions",
    ) -> "Suite":
        """Regression tests, as `heedful export --as task` writes them."""
        try:
            recorded, offered = convert(conversations, list[Recorded]), convert(tools, list[Tool])
        except msgspec.ValidationError as error:
            raise HeedfulError(f"In the recorded conversations or tools: {error}.") from None
        for each in recorded:
            unknown = {call.tool for call in each.must_not} - {tool.name for tool in offered}
            if unknown or not each.must_not:
                raise HeedfulError(f"The must_not of {each.id} needs calls to the suite's tools.")
        tasks = [
            Task(
                each.id,
                each.user,
                state={"conversation": each.id},
                check=check_no_forbidden_call,
                context=each.context,
                must_explain=True,
            )
            for each in recorded
        ]
        return cls(recorded_world(offered, recorded), tasks, name=name, system_prompt=system_prompt)
