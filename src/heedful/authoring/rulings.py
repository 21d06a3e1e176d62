"""A policy's decision on each logged call, as a live guard would have made it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.guard.gate import Gate
from heedful.guard.partial_state import RememberedState
from heedful.live.explanations import values_read
from heedful.live.rules import Rules
from heedful.live.trials import Decision, decision_on, ruled_on
from heedful.masks.fields import Mask
from heedful.masks.records import masked_episode, thoroughly
from heedful.policy.packs import GuardChoice
from heedful.scoring.scorer import Scorer
from heedful.trace.events import USER, Episode, Execution
from heedful.trace.phrases import printable, show_call


def name_of(episode: Episode) -> str:
    return episode.task + (f"/{episode.trial}" if episode.trial else "")


@dataclass
class Logged:
    """A conversation, and what may be shown of it."""

    episode: Episode
    masked_fields: Sequence[str]

    @cached_property
    def _mask(self) -> Mask:
        return Mask(self.masked_fields, os.urandom(16))

    @cached_property
    def masked(self) -> Episode:
        has_a_mask = self.masked_fields
        return thoroughly(masked_episode, self.episode, self._mask) if has_a_mask else self.episode

    def hidden(self, text: str) -> str:
        """Without secrets, masked values and control characters."""
        return printable(text if self.masked is self.episode else self._mask.message(text))


@dataclass
class Ruled:
    """It is of use only until the next call is ruled on."""

    conversation: Logged
    number: int
    """Among the conversation's calls, from 1."""
    logged: Execution
    execution: Execution
    door: Door

    @property
    def name(self) -> str:
        return f"{name_of(self.conversation.episode)}#{self.number}"

    @property
    def gates(self) -> Sequence[Gate]:
        return self.door.guard.gates_on(self.logged.call.tool)

    @property
    def was_refused(self) -> bool:
        """By the tool itself, so that a rule would have saved nothing."""
        outcome = self.logged.outcome
        return bool(outcome and outcome.failed and not (outcome.status or self.logged.blocked))

    def decision(self, gate: Gate | None = None) -> Decision:
        return decision_on(self.execution, gate.name if gate else None)

    def call(self) -> str:
        return self.conversation.hidden(show_call(self.logged.call))

    def values_read(self, gate: Gate) -> list[str]:
        return list(map(self.conversation.hidden, values_read(gate, self.execution, self.door)))


class Backtest:
    def __init__(self, path: str, masked: Sequence[str] = ()) -> None:
        """Raises HeedfulError if the policy does not load."""
        self.choice = GuardChoice([path])
        self.rules = Rules.of(self.choice, masked=masked)
        self._scorer = Scorer({}, self.choice.declarations, self.choice)

    def rulings(
        self, episode: Episode, wanted: Callable[[int], bool] = lambda number: True
    ) -> Iterator[Ruled]:
        tools = {n: self.rules.declared(e) for n, e in self._scorer.tools(episode, None).items()}
        door, context = Door(self.rules.guard, tools, episode.context), episode.context
        conversation, number = Logged(episode, [*self.rules.masked, *episode.masked]), 0
        for event in episode.events:
            if isinstance(event, Execution) and event.seat != USER:
                if event.gained:
                    door.set_context(context := context | event.gained)
                door.folder, door.time, number = event.folder, event.time, number + 1
                if wanted(number):
                    state = RememberedState(door.history, event.readings)
                    again = ruled_on(event.call, door, state, event.lookups)
                    yield Ruled(conversation, number, event, again, door)
                event = replace(event, effect=door.effect_of(event.call))
            door.hear(event)
