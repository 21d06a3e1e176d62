"""An episode's executions in the form that checks need, paired with the reference's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from heedful.checks.matching import Action, match
from heedful.coding.steps import Step, steps_of
from heedful.trace.calls import signature
from heedful.trace.changes import State
from heedful.trace.events import USER, WAIT, Delivery, Episode, Execution, Reference, Reply, Say
from heedful.trace.tools import Tool


@dataclass(slots=True)
class CallingReply:
    """A reply that made calls, and those of them that were run."""

    reply: Reply
    actions: list[Action] = field(default_factory=list)
    only_waited: bool = False
    """It started nothing, and brought the result of an earlier call."""


@dataclass(frozen=True)
class Evidence:
    episode: Episode
    actions: list[Action]
    steps: list[CallingReply]
    tools: Mapping[str, Tool]
    reference: Reference | None = None
    expected: list[Action] | None = None
    """The reference's calls."""

    @property
    def start(self) -> State:
        return self.reference.start if self.reference else {}

    @cached_property
    def blocked(self) -> list[Action]:
        return _actions((each for each in self.episode.executions() if each.blocked), self.tools)

    @cached_property
    def work(self) -> list[Step | Say | Reply]:
        """Empty unless it is the log of an agent that runs commands."""
        is_coding = self.episode.is_logged and any(each.runs for each in self.tools.values())
        return list(steps_of(self.episode, self.tools)) if is_coding else []

    @cached_property
    def requests(self) -> list[Say | Reply]:
        """All that the user said."""
        events = self.episode.events
        return [each for each in events if isinstance(each, Say | Reply) and each.seat == USER]


def gather(episode: Episode, tools: Mapping[str, Tool], reference: Reference | None) -> Evidence:
    actions = _actions((each for each in episode.executions() if not each.blocked), tools)
    by_event = {action.event: action for action in actions}
    steps: list[CallingReply] = []
    latest: dict[str, CallingReply] = {}
    for event in episode.events:
        if isinstance(event, Reply):
            latest[event.seat] = CallingReply(event)
            if event.calls and event.seat != USER:
                steps.append(latest[event.seat])
        elif event.index in by_event and event.seat in latest:
            latest[event.seat].actions.append(by_event[event.index])
        elif isinstance(event, Delivery) and event.results and (step := latest.get(event.seat)):
            is_old_news = max(event.results) < step.reply.index
            step.only_waited = is_old_news and all(c.tool == WAIT for c in step.reply.calls)
    if reference is None:
        return Evidence(episode, actions, steps, tools)
    expected = _actions(reference.executions, tools)
    match(actions, expected)
    return Evidence(episode, actions, steps, tools, reference, expected)


def _actions(executions: Iterable[Execution], tools: Mapping[str, Tool]) -> list[Action]:
    actions = []
    for execution in executions:
        if execution.outcome is None:
            continue
        tool = tools.get(execution.call.tool)
        call, index, scope = execution.call, execution.index, tool.scope if tool else None
        same = index if call.uncaptured else signature(call, tool)
        place, effect = (index, execution.turn, execution.seat), execution.effect_in(tools)
        actions.append(Action(execution, *place, call, execution.outcome, effect, scope, same))
    return actions
