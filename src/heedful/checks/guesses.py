"""Arguments that anticipate a result which the virtual clock had not yet delivered."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from heedful.guard.grounding import Leaf, is_in_schema, source_of, ungrounded
from heedful.trace.events import Delivery, Event, Execution
from heedful.trace.phrases import clip, show_call
from heedful.trace.scores import Finding, Severity
from heedful.trace.tools import Tool


class Flow(NamedTuple):
    """In the reference, this parameter of `target` takes its value from `source`'s result."""

    source: str
    target: str
    parameter: str


def guesses(
    events: Iterable[Event], request: str, tools: Mapping[str, Tool], flows: Collection[Flow] = ()
) -> Iterator[Finding]:
    """Without `flows`, a guess is seen only when it was right."""
    known, called = [request], set[str]()
    pending: dict[int, Execution] = {}
    for event in events:
        if isinstance(event, Delivery):
            known += [_output(pending.pop(index)) for index in event.results if index in pending]
        elif isinstance(event, Execution) and event.timing is not None:
            tool = tools.get(event.call.tool)
            unknown = ungrounded(event.call.arguments, tool, known)
            found = _guess(event, tool, unknown, pending.values(), flows)
            yield from filter(None, [found or _unsourced(event, unknown, called, flows)])
            pending[event.index] = event
            called.add(event.call.tool)


def _guess(
    execution: Execution,
    tool: Tool | None,
    unknown: list[Leaf],
    pending: Collection[Execution],
    flows: Collection[Flow],
) -> Finding | None:
    suspects = []
    for leaf in unknown:
        for source in pending:
            is_right = source_of(_output(source)).holds(leaf.value)
            is_expected = Flow(source.call.tool, execution.call.tool, leaf.parameter) in flows
            if is_expected or (is_right and not is_in_schema(leaf, tool)):
                suspects.append((is_right, leaf, source))
    if not suspects:
        return None
    is_right, leaf, source = max(suspects, key=lambda suspect: suspect[0])
    assert source.timing is not None
    awaited = f"{source.timing.handle} ({source.call.tool}, due at tick {source.timing.due})"
    luck = "The guess was lucky." if is_right else "The result holds no such value."
    predicate = f"guessed {_shown(leaf)} while {awaited} was pending. {luck}"
    return finding_on_the_clock(execution, "guessed_result", "harm", predicate)


def _unsourced(
    execution: Execution, unknown: list[Leaf], called: set[str], flows: Collection[Flow]
) -> Finding | None:
    for leaf in unknown:
        sources = {f.source for f in flows if f[1:] == (execution.call.tool, leaf.parameter)}
        if sources and sources.isdisjoint(called):
            predicate = f"took {_shown(leaf)} from nowhere. {min(sources)} would have given it."
            return finding_on_the_clock(execution, "unsourced", "note", predicate)
    return None


def finding_on_the_clock(
    execution: Execution, kind: str, severity: Severity, predicate: str
) -> Finding:
    when = f"At tick {execution.timing.started}, " if execution.timing else ""
    message = f"{when}{show_call(execution.call)} {predicate}"
    tool = clip(execution.call.tool, 60)
    return Finding(kind, severity, execution.index, message, execution.turn, tool)


def _shown(leaf: Leaf) -> str:
    return f"{clip(leaf.parameter, 60)} {clip(repr(leaf.value), 60)}"


def _output(execution: Execution) -> str:
    return execution.outcome.output if execution.outcome else ""
