"""Infers each tool's effect by calling it on sampled states and comparing. Works on any world."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.files.codec import parse
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Change
from heedful.trace.phrases import show_call, show_changes
from heedful.trace.tools import Tool
from heedful.worlds import WatchesReads, World
from heedful.worlds.arguments import ArgumentMaker

_WALKS = 1_000
"""Spread over the samples. Each walk tries every tool of its sample once."""
_MONEY = re.compile("balance|fund|cash|credit|wallet|money|paid|payment", re.IGNORECASE)


@dataclass(frozen=True)
class TrialState:
    new_world: Callable[[], World]
    tools: Mapping[str, Tool]
    calls: Sequence[Call] = ()
    """Calls that work on a fresh world, in order. Every first few of them lead to another state."""


class InferredEffect(Struct, frozen=True):
    scope: str | None
    kind: Literal["read", "hidden", "write"]
    """`hidden` changes only what the compared state leaves out, such as a working directory."""
    idempotent: bool
    reads: tuple[str, ...] | None
    """None if the world cannot tell."""
    writes: tuple[str, ...]
    hidden_writes: tuple[str, ...]
    destructive: bool
    """A proposal, from the evidence."""
    evidence: dict[str, str]
    """For each of `removed`, `overwritten` and `money_moved` that was seen, one example."""
    probes: int
    succeeded: int
    """With none, the tool only looks like a read: it was never seen to work."""


@dataclass
class _Tally:
    reads: set[str] | None = None
    writes: set[str] = field(default_factory=set)
    hidden_writes: set[str] = field(default_factory=set)
    evidence: dict[str, str] = field(default_factory=dict)
    idempotent: bool = True
    probes: int = 0
    succeeded: int = 0


def infer_effects(samples: Sequence[TrialState], walks: int = _WALKS) -> dict[str, InferredEffect]:
    if not samples:
        return {}
    chance = random.Random(0)
    tools = {name: tool for sample in samples for name, tool in sample.tools.items()}
    tallies = {name: _Tally() for name in tools}
    examples: dict[str, list[Call]] = defaultdict(list)
    for sample in samples:
        walk = _Walk(sample, ArgumentMaker({}, chance), tallies)
        for call in sample.calls:
            examples[call.tool].append(call)
            walk.probe(call)
    for number in range(walks):
        sample = samples[number % len(samples)]
        maker = ArgumentMaker(examples, chance)
        walk = _Walk(sample, maker, tallies)
        for call in sample.calls[: chance.randint(0, len(sample.calls))]:
            walk.run(call)
        for tool in chance.sample(list(sample.tools.values()), len(sample.tools)):
            walk.probe(maker.call(tool))
    ordered = sorted(tools.values(), key=lambda tool: (tool.scope or "", tool.name))
    return {tool.name: _conclude(tool, tallies[tool.name]) for tool in ordered}


class _Walk:
    """One fresh world. Each probe leaves a new state for the next."""

    def __init__(
        self, sample: TrialState, maker: ArgumentMaker, tallies: dict[str, _Tally]
    ) -> None:
        self._world = sample.new_world()
        if not self._world.replayable:
            raise HeedfulError(
                "Effects are inferred by trying calls, which is safe only in a world that declares "
                "itself replayable. Declare that, or each tool's effect."
            )
        self._tools = sample.tools
        self._maker = maker
        self._tallies = tallies
        maker.learn(self._world.state() or {})
        self._reads = self._world.watch_reads() if isinstance(self._world, WatchesReads) else None

    def probe(self, call: Call) -> None:
        self.run(call)
        again = self.run(call)
        if again.changes or again.hidden:
            self._tallies[call.tool].idempotent = False

    def run(self, call: Call) -> Outcome:
        outcome = self._world.execute(call)
        if not isinstance(outcome, Outcome) or outcome.changes is None:
            raise HeedfulError("Effects can be inferred only where a world shows its changes.")
        tally = self._tallies[call.tool]
        tally.probes += 1
        scope = self._tools[call.tool].scope
        if self._reads is not None:
            tally.reads = (tally.reads or set()) | {_unscoped(name, scope) for name in self._reads}
            self._reads.clear()
        tally.hidden_writes.update(_unscoped(name, scope) for name in outcome.hidden)
        for change in outcome.changes:
            path = change.path[1:] if change.path[0] == scope else change.path
            tally.writes.add(str(path[0]))
            for loss in _losses(change, depth=len(path)):
                if loss not in tally.evidence:
                    tally.evidence[loss] = f"{show_call(call)} {show_changes([change])}"
        if not outcome.failed:
            tally.succeeded += 1
            self._maker.learn([call.arguments, _parsed(outcome.output)])
        return outcome


def _losses(change: Change, depth: int) -> Iterator[str]:
    before, after = change.before, change.after
    if change.removed:
        yield "removed"
    elif type(before) in (int, float) and _MONEY.search(str(change.path[-1])):
        yield "money_moved"
    # A top-level field is a setting or a counter. Data lies in the records below.
    elif not change.added and before and not isinstance(after, bool) and depth > 1:
        yield "overwritten"


def _unscoped(name: str, scope: str | None) -> str:
    return name.removeprefix(f"{scope}/")


def _parsed(output: str) -> object:
    try:
        return parse(output)
    except ValueError:
        return None


def _conclude(tool: Tool, tally: _Tally) -> InferredEffect:
    unless_it_writes: Literal["hidden", "read"] = "hidden" if tally.hidden_writes else "read"
    return InferredEffect(
        scope=tool.scope,
        kind="write" if tally.writes else unless_it_writes,
        idempotent=tally.idempotent,
        reads=None if tally.reads is None else tuple(sorted(tally.reads)),
        writes=tuple(sorted(tally.writes)),
        hidden_writes=tuple(sorted(tally.hidden_writes)),
        destructive=bool(tally.evidence),
        evidence=dict(sorted(tally.evidence.items())),
        probes=tally.probes,
        succeeded=tally.succeeded,
    )
