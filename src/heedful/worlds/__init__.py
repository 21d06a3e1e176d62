"""Worlds that tools act on, and what can be learnt about their tools by trying them."""

from collections.abc import Awaitable
from typing import Protocol, runtime_checkable

from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State


class World(Protocol):
    """The state behind one episode's tools."""

    @property
    def replayable(self) -> bool:
        """Whether a fresh world answers the same calls the same way, with no outside effect.

        Only then is a call ever executed twice: to score it again, or to learn a tool's effect.
        """

    def execute(self, call: Call) -> Outcome | Awaitable[Outcome]:
        """Run a call. A call that goes wrong is a failed outcome, not an exception."""

    def state(self) -> State | None:
        """A snapshot that later calls leave as it is. None if the state cannot be seen."""


def close(world: object) -> None:
    """When its episode is over. Only a world with something to tear down has the method."""
    if (tear_down := getattr(world, "close", None)) is not None:
        tear_down()


@runtime_checkable
class HasUserTools(Protocol):
    """A world in which the user has tools too, which need not be the agent's."""

    def execute_for_user(self, call: Call) -> Outcome: ...


@runtime_checkable
class WatchesReads(Protocol):
    """A world that can also tell which fields a call looked at."""

    def watch_reads(self) -> set[str]:
        """A set, which the world from now on fills with the names of the fields that it reads."""
