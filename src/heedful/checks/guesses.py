"""Arguments that anticipate a result which the virtual clock had not yet delivered."""

from collections.abc import Collection, Iterator, Mapping

from heedful.guard.grounding import Leaf, is_in_schema, source_of, ungrounded
from heedful.trace.events import (
    USER,
    Delivery,
    Episode,
    Execution,
    Flow,
    Reference,
    Reply,
    Say,
    Strand,
)
from heedful.trace.phrases import clip
from heedful.trace.scores import Finding, finding_on_the_clock
from heedful.trace.tools import Tool


def guesses(
    episode: Episode, tools: Mapping[str, Tool], reference: Reference | None
) -> Iterator[Finding]:
    """Without a strand's flows, a guess is seen only when it was right."""
    if any(execution.timing for execution in episode.executions()):
        for strand in (reference and reference.strands) or [None]:
            yield from _guesses_in(episode, tools, strand)


def _guesses_in(
    episode: Episode, tools: Mapping[str, Tool], strand: Strand | None
) -> Iterator[Finding]:
    known, flows = ([strand.mark[1], strand.request], strand.flows) if strand else ([], frozenset())
    called: set[str] = set()
    pending: dict[int, Execution] = {}
    for event in episode.events:
        if isinstance(event, Say | Reply) and event.seat == USER and strand is None:
            known.append(event.text)
        elif isinstance(event, Delivery):
            known += [_output(pending.pop(index)) for index in event.results if index in pending]
        elif isinstance(event, Execution) and _ran_in(event, strand):
            tool = tools.get(event.call.tool)
            unknown = ungrounded(event.call.arguments, tool, known)
            slow = [each for each in pending.values() if each.timing]
            found = _guess(event, tool, unknown, slow, flows)
            yield from filter(None, [found or _unsourced(event, unknown, called, flows)])
            pending[event.index] = event
            called.add(event.call.tool)


def _ran_in(execution: Execution, strand: Strand | None) -> bool:
    call = execution.call
    is_own = strand is None or call.arguments.get(strand.mark[0]) == strand.mark[1]
    return is_own and not execution.blocked and call.problem is None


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
        sources = {
            f.source for f in flows if f == Flow(f.source, execution.call.tool, leaf.parameter)
        }
        if sources and sources.isdisjoint(called):
            predicate = f"took {_shown(leaf)} from nowhere. {min(sources)} would have given it."
            return finding_on_the_clock(execution, "unsourced", "note", predicate)
    return None


def _shown(leaf: Leaf) -> str:
    return f"{clip(leaf.parameter, 60)} {clip(repr(leaf.value), 60)}"


def _output(execution: Execution) -> str:
    return execution.outcome.output if execution.outcome else ""
