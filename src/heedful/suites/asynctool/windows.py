"""A window: consecutive turns of a BFCL conversation, taken as one request."""

from dataclasses import dataclass, replace
from functools import cached_property

from heedful.trace.calls import Call
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.tasks import BfclTask
from heedful.worlds.bfcl.world import BfclWorld


@dataclass(frozen=True)
class Window:
    conversation: BfclTask
    first: int
    last: int

    @property
    def id(self) -> str:
        return f"{self.conversation.id.removeprefix('multi_turn_')}:{self.first}-{self.last}"

    @cached_property
    def request(self) -> str:
        return "\n".join(map(str, self.conversation.requests[self.first : self.last + 1]))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return sum(self.conversation.reference_calls[self.first : self.last + 1], ())

    @cached_property
    def scopes(self) -> list[str]:
        """The simulator of each call."""
        return [str(self.conversation.tools[call.tool].scope) for call in self.calls]

    @cached_property
    def tools(self) -> dict[str, Tool]:
        tools = self._narrowed.tools
        return {name: tools[name] for name in tools if name not in self.conversation.excluded}

    def world(self) -> BfclWorld:
        """A fresh one, as the earlier turns leave it."""
        world = BfclWorld(self._narrowed)
        for call in sum(self.conversation.reference_calls[: self.first], ()):
            if call.tool in self._narrowed.tools:
                world.execute(call)
        return world

    @cached_property
    def _narrowed(self) -> BfclTask:
        return replace(self.conversation, simulators=tuple(sorted(set(self.scopes))))
