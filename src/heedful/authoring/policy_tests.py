"""The `[[test]]` tables of a policy: running them, and making one of a logged call."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from heedful.authoring.rulings import Ruled
from heedful.authoring.toml_text import table
from heedful.files.codec import convert, encode, parse_if_json
from heedful.guard.canonical import completed
from heedful.live.explanations import values_read
from heedful.live.rules import Rules
from heedful.live.trials import Action, Earlier, Trial, decision_on
from heedful.policy.places import Places, Remark
from heedful.policy.toml import Policy
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import (
    AGENT,
    USER,
    Event,
    Execution,
    Reading,
    Reply,
    Say,
    instructions_in,
)
from heedful.trace.phrases import did_you_mean
from heedful.trace.tools import Tool

T = TypeVar("T")


class PolicyTest(Trial, kw_only=True):
    name: str = ""
    rule: str | None = None
    """The test is of this rule alone."""
    expect: Action


def failures(policy: Policy, rules: Rules, tools: Mapping[str, Tool]) -> Iterator[Remark]:
    """At most one for each test."""
    places = Places(policy.text)
    for number, fields in enumerate(policy.tests):
        if cause := _failure(fields, rules, tools):
            yield Remark(
                places.line("test", number), f"test {fields.get('name', number + 1)}", cause
            )


def _failure(fields: dict[str, Any], rules: Rules, tools: Mapping[str, Tool]) -> str | None:
    try:
        test = convert(fields, PolicyTest)
    except msgspec.ValidationError as error:
        return f"{error}."
    gates = {each.name: each for each in rules.guard.gates}
    if test.rule and test.rule not in gates:
        return f"There is no rule {test.rule}.{did_you_mean(test.rule, gates)}"
    if test.rule and not gates[test.rule].is_on(test.tool):
        return f"The rule {test.rule} is not on {test.tool}."
    execution, door = test.ruled(rules, tools)
    if (decision := decision_on(execution, test.rule)).action == test.expect:
        return None
    by = f" by {decision.rule}: {decision.reason.rstrip('.')}" if decision.rule else ""
    named = decision.rule or test.rule
    concerned = [gates[named]] if named else rules.guard.gates_on(test.tool)
    read = [line for each in concerned for line in values_read(each, execution, door)]
    return "\n    ".join([f"It expects {test.expect}, and got {decision.action}{by}.", *read])


def test_of(ruled: Ruled, rules: Rules) -> str:
    """With no more of the conversation than the rules' reading of the call depends on."""
    episode, tools = ruled.conversation.masked, ruled.door.tools
    place = next(n for n, e in enumerate(ruled.conversation.episode.events) if e is ruled.logged)
    own = episode.events[place]
    assert isinstance(own, Execution)
    gained = [e.gained for e in episode.events[: place + 1] if isinstance(e, Execution)]
    trial = Trial(
        tool=own.call.tool,
        args=_fit_for_toml(completed(own.call, tools.get(own.call.tool)).arguments),
        before=[made for each in episode.events[:place] if (made := _earlier(each, tools))],
        lookups=[_made(*each, tools) for each in own.lookups],
        context=deepcopy({n: v for e in (episode.context, *gained) for n, v in e.items()}),
        state=_state_of(own.readings),
        now=None if own.time is None else datetime.fromtimestamp(own.time, UTC),
    )
    trial = _shrunk(trial, rules, tools)
    decision = decision_on(trial.ruled(rules, tools)[0])
    fields = msgspec.to_builtins(trial, builtin_types=[datetime])
    return table("test", {"name": ruled.name, **fields, "expect": decision.action})


def _shrunk(trial: Trial, rules: Rules, tools: Mapping[str, Tool]) -> Trial:
    def reading(tried: Trial) -> object:
        execution, door = tried.ruled(rules, tools)
        gates = rules.guard.gates_on(trial.tool)
        # A Python gate's lookups are shown whole, which would keep every field.
        read = [values_read(each, execution, door) for each in gates if each.explain]
        return execution.fires, execution.consented, read

    whole, size = reading(trial), len(trial.before)
    while size:
        for start in reversed(range(0, len(trial.before), size)):
            shorter = replace(trial, before=trial.before[:start] + trial.before[start + size :])
            trial = shorter if reading(shorter) == whole else trial
        size //= 2
    trial = timeless if reading(timeless := replace(trial, now=None)) == whole else trial
    results = [each for each in (*trial.before, *trial.lookups) if each.tool]
    for each in results:
        each.result = parse_if_json(each.result)
    _prune([trial.context, *(each.result for each in results)], lambda: reading(trial) == whole)
    for each in results:
        each.result = each.result if isinstance(each.result, str) else _fit_for_toml(each.result)
    return trial


def _prune(values: list[Any], is_alike: Callable[[], bool]) -> None:
    """Removes the fields that make no difference, which may well be personal."""
    for value in values:
        if isinstance(value, dict):
            for name in list(value):
                item = value.pop(name)
                if not is_alike():
                    value[name] = item
        if isinstance(value, dict | list):
            _prune(list(value.values() if isinstance(value, dict) else value), is_alike)


def _earlier(event: Event, tools: Mapping[str, Tool]) -> Earlier | None:
    if isinstance(event, Execution):
        outcome = event.outcome
        if outcome and event.seat != USER and not (event.blocked or outcome.was_stopped):
            return _made(event.call, outcome, tools)
    elif isinstance(event, Say | Reply) and event.text and event.seat in (USER, AGENT):
        return Earlier(user=event.text) if event.seat == USER else Earlier(agent=event.text)
    elif text := instructions_in(event):
        return Earlier(system=text)
    return None


def _made(call: Call, outcome: Outcome, tools: Mapping[str, Tool]) -> Earlier:
    arguments = _fit_for_toml(completed(call, tools.get(call.tool)).arguments)
    failed = outcome.failed and outcome.status != "unknown"
    return Earlier(tool=call.tool, args=arguments, result=outcome.output, failed=failed)


def _fit_for_toml(data: T) -> T | str:
    text = encode(data).decode()
    return text if "null" in text else data


def _state_of(readings: tuple[Reading, ...]) -> dict[str, Any] | None:
    state: dict[Any, Any] = {}
    for each in readings:
        if each.kind in ("table", "value", "decimal"):
            owner = state
            for key in each.path[:-1]:
                owner = owner.setdefault(key, {})
            value = float(each.value) if each.kind == "decimal" else each.value
            owner.setdefault(each.path[-1], {} if each.kind == "table" else value)
    return state if readings else None
