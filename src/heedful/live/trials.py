"""The decision that a live guard would make, with nothing run, held or recorded."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from heedful.files.codec import encode, parse_if_json
from heedful.guard.door import Consent, Door
from heedful.guard.partial_state import (
    PartialState,
    RememberedState,
    WatchedState,
    remembered_answer,
)
from heedful.live.rules import Rules
from heedful.play.drive import finish_now
from heedful.policy.explicit_consent import is_settled_in_the_chat
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import AGENT, CLIENT, USER, Event, Execution, Fire, Reply, Say
from heedful.trace.plain_data import as_data, stored_call
from heedful.trace.tools import Tool

Action = Literal["allow", "warn", "ask", "unchecked", "fail", "deny"]
"""`unchecked`: a rule needs what is not known here. `fail`: a rule failed, which denies."""
_BY_GRAVITY: tuple[Action, ...] = ("allow", "warn", "unchecked", "ask", "fail", "deny")


class Decision(Struct, frozen=True):
    action: Action
    rule: str | None = None
    reason: str = ""


class Earlier(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A message, or a call with its result."""

    user: str | None = None
    agent: str | None = None
    system: str | None = None
    tool: str | None = None
    args: dict[str, Any] | str = {}
    """As text, it is JSON. TOML has no null."""
    result: Any = ""
    failed: bool = False

    def __post_init__(self) -> None:
        if [self.user, self.agent, self.system, self.tool].count(None) != 3:
            raise ValueError("each entry needs one of `user`, `agent`, `system` and `tool`")
        _arguments(self.args)

    def made(self) -> tuple[Call, Outcome]:
        output = self.result if isinstance(self.result, str) else encode(self.result).decode()
        return stored_call(str(self.tool), _arguments(self.args)), Outcome(output, self.failed)

    def event(self, door: Door) -> Event:
        if self.tool is not None:
            call, outcome = self.made()
            return Execution(call=call, outcome=outcome, effect=door.effect_of(call))
        if self.agent is not None:
            return Reply(audience=(USER,), text=self.agent)
        seat = CLIENT if self.user is None else USER
        return Say(seat=seat, audience=(AGENT,), text=self.user or self.system or "")


class Trial(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A call, and what came before it."""

    tool: str
    args: dict[str, Any] | str = {}
    before: list[Earlier] = []
    lookups: list[Earlier] = []
    """Answers for rules, which are not among the agent's calls."""
    context: dict[str, Any] = {}
    state: Any = None
    now: datetime | None = None

    def __post_init__(self) -> None:
        _arguments(self.args)

    def ruled(self, rules: Rules, tools: Mapping[str, Tool]) -> tuple[Execution, Door]:
        names = {*rules.declarations, *tools}
        known = {name: rules.declared(tools.get(name) or Tool(name)) for name in names}
        door = Door(rules.guard, known, as_data(self.context))
        for each in self.before:
            door.hear(each.event(door))
        if self.now:
            door.time = self.now.replace(tzinfo=self.now.tzinfo or UTC).timestamp()
        state = None if self.state is None else WatchedState(lambda: self.state)
        call = stored_call(self.tool, _arguments(self.args))
        return ruled_on(call, door, state, [each.made() for each in self.lookups]), door


def _arguments(given: dict[str, Any] | str) -> dict[str, Any]:
    if not isinstance(parsed := parse_if_json(given) if isinstance(given, str) else given, dict):
        raise ValueError("`args` must be a table, or a JSON object as text")
    return parsed


def ruled_on(
    call: Call, door: Door, state: PartialState | None, lookups: Iterable[tuple[Call, Outcome]]
) -> Execution:
    """What the state and the lookups do not give is taken from the agent's own reads."""

    async def look_up(lookup: Call) -> Outcome | None:
        return remembered_answer(door.history, lookup)

    def consent(question: Consent) -> bool | None:
        return is_settled_in_the_chat(question, door) or None

    seen = RememberedState(door.history) if state is None else state
    return finish_now(door.decide(call, lambda: seen, look_up, consent, lookups))


def decision_on(execution: Execution, rule: str | None = None) -> Decision:
    """The gravest of its gates' decisions, or that one gate's."""
    if execution.call.problem:
        return Decision("deny", None, f"It cannot run, because {execution.call.problem}.")
    found = [
        Decision(_action_of(fire, execution), fire.gate, fire.reason)
        for fire in execution.fires
        if rule in (None, fire.gate)
    ]
    gravest = max(found, key=lambda each: gravity(each.action), default=None)
    return gravest if gravest and gravest.action != "allow" else Decision("allow")


def gravity(action: Action) -> int:
    return _BY_GRAVITY.index(action)


def _action_of(fire: Fire, execution: Execution) -> Action:
    if fire.action == "fail":
        return "unchecked" if fire.is_unknown else "fail" if fire.blocked else "warn"
    return "allow" if fire.action == "ask" and execution.consented else fire.action
