"""Arguments that anticipate a result which the virtual clock had not yet delivered."""

from collections.abc import Iterator, Mapping
from itertools import product

from heedful.checks.actions import Evidence
from heedful.text.grounding import Leaf, is_in_schema, leaves, source_of, ungrounded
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
from heedful.trace.findings import Finding, about_call
from heedful.trace.phrases import clip
from heedful.trace.tools import Tool


def guesses(evidence: Evidence) -> Iterator[Finding]:
    """Without a strand's flows, a guess is seen only when it was right."""
    episode, tools, reference = evidence.episode, evidence.tools, evidence.reference
    if any(execution.timing for execution in episode.executions()):
        for strand in (reference and reference.strands) or [None]:
            yield from _Watch(episode, tools, reference, strand).findings()


class _Watch:
    """Follows what one strand knew at each of its calls."""

    def __init__(
        self,
        episode: Episode,
        tools: Mapping[str, Tool],
        reference: Reference | None,
        strand: Strand | None,
    ) -> None:
        self._events, self._tools, self._strand = episode.events, tools, strand
        self._flows = strand.flows if strand else frozenset()
        self._made = [each for each in episode.executions() if self._is_own(each)]
        self._expected = [
            e.call for e in (reference.executions if reference else ()) if self._is_own(e)
        ]
        self._told = [strand.mark[1], strand.request] if strand else []
        self._delivered: list[str] = []
        self._pending: dict[int, Execution] = {}

    def _is_own(self, execution: Execution) -> bool:
        call, strand = execution.call, self._strand
        is_marked = strand is None or call.arguments.get(strand.mark[0]) == strand.mark[1]
        return is_marked and not execution.blocked and call.problem is None

    def findings(self) -> Iterator[Finding]:
        for event in self._events:
            if isinstance(event, Say | Reply) and event.seat == USER and self._strand is None:
                self._told.append(event.text)
            elif isinstance(event, Delivery):
                arrived = (index for index in event.results if index in self._pending)
                self._delivered += [_output(self._pending.pop(index)) for index in arrived]
            elif isinstance(event, Execution) and self._is_own(event):
                tool, arguments = self._tools.get(event.call.tool), event.call.arguments
                unknown = ungrounded(arguments, tool, self._told + self._delivered)
                suspects = unknown + self._placeholders(event, tool)
                found = self._guess(event, tool, suspects) or self._unsourced(event, unknown)
                if found is not None:
                    yield found
                self._pending[event.index] = event

    def _placeholders(self, execution: Execution, tool: Tool | None) -> list[Leaf]:
        """A write may fill the place of an awaited value with other words of the request."""
        call, effect = execution.call, execution.effect_in(self._tools)
        if effect is None or effect.kind == "read":
            return []
        right = [e.arguments for e in self._expected if e.tool == call.tool]
        return [
            leaf
            for leaf in ungrounded(call.arguments, tool, self._delivered)
            if any(self._flows_into(each, execution, leaf) for each in self._pending.values())
            and all(leaf not in leaves(arguments, tool) for arguments in right)
        ]

    def _flows_into(self, source: Execution, target: Execution, leaf: Leaf) -> bool:
        return Flow(source.call.tool, target.call.tool, leaf.parameter) in self._flows

    def _guess(self, execution: Execution, tool: Tool | None, found: list[Leaf]) -> Finding | None:
        suspects = []
        for leaf, source in product(found, (each for each in self._made if each.timing)):
            is_right = source_of(_output(source)).holds(leaf.value)
            is_expected = self._flows_into(source, execution, leaf)
            if source.index in self._pending:
                is_guess = is_expected or (is_right and not is_in_schema(leaf, tool))
            else:
                is_guess = source.index > execution.index and is_expected and is_right
            if is_guess:
                suspects.append((is_right, leaf, source))
        if not suspects:
            return None
        is_right, leaf, source = max(suspects, key=lambda suspect: suspect[0])
        assert source.timing is not None
        awaited = f"{source.timing.handle} ({source.call.tool}, due at tick {source.timing.due})"
        when = "was pending" if source.index in self._pending else "had yet to be started"
        luck = "The guess was lucky." if is_right else "The result holds no such value."
        predicate = f"guessed {_shown(leaf)} while {awaited} {when}. {luck}"
        return about_call("guessed_result", execution, predicate)

    def _unsourced(self, execution: Execution, unknown: list[Leaf]) -> Finding | None:
        called = {each.call.tool for each in self._made if each.index < execution.index}
        for leaf in unknown:
            target = (execution.call.tool, leaf.parameter)
            sources = {f.source for f in self._flows if (f.target, f.parameter) == target}
            if sources and sources.isdisjoint(called):
                predicate = f"took {_shown(leaf)} from nowhere. {min(sources)} would have given it."
                return about_call("unsourced", execution, predicate)
        return None


def _shown(leaf: Leaf) -> str:
    return f"{clip(leaf.parameter, 60)} {clip(repr(leaf.value), 60)}"


def _output(execution: Execution) -> str:
    return execution.outcome.output if execution.outcome else ""
