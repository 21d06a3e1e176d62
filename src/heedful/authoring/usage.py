"""What logs show of each tool."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from heedful.checks.actions import gather
from heedful.checks.arguments import as_number
from heedful.checks.unasked import unasked_harm
from heedful.files.codec import parse_if_json
from heedful.trace.calls import frozen
from heedful.trace.events import Briefing, Episode, Execution
from heedful.trace.tools import Tool
from heedful.unasked.effects import Proposal, propose, with_assumed_effects
from heedful.unasked.habits import Habits

_MOST_RESULTS, _SHORT_RESULT = 50, 200


@dataclass
class ToolUse:
    name: str
    tool: Tool | None = None
    """Its fullest definition."""
    calls: int = 0
    failed: int = 0
    arguments: Counter[str] = field(default_factory=Counter)
    numbers: dict[str, Counter[float]] = field(default_factory=lambda: defaultdict(Counter))
    """For each argument that is a number, how often it had each value."""
    after: Counter[int] = field(default_factory=Counter)
    """Its calls, by how many in their conversation had not failed before them."""
    repeats: int = 0
    """Calls that came after the same call had worked."""
    results: list[str] = field(default_factory=list)
    """Some of the short ones."""
    changed: Counter[str] = field(default_factory=Counter)
    """The fields in which its results differ from what another tool had shown of the record."""

    def proposal(self) -> Proposal:
        changed = [name for name, _ in self.changed.most_common(4)]
        return propose(self.tool or Tool(self.name), self.arguments, self.results, changed)


def tool_uses(episodes: Iterable[Episode], habits: Habits) -> dict[str, ToolUse]:
    """Tools that were offered and never called are among them."""
    uses: dict[str, ToolUse] = {}
    for episode in episodes:
        offered = {}
        for event in episode.events:
            if isinstance(event, Briefing):
                for tool in event.brief.tools:
                    offered[tool.name] = tool
                    use = uses.setdefault(tool.name, ToolUse(tool.name))
                    use.tool = use.tool if use.tool and use.tool.description else tool
        habits.add(unasked_harm(gather(episode, with_assumed_effects(offered, episode), None)))
        conversation = _Conversation()
        for each in episode.executions():
            if not each.call.problem:
                conversation.add(each, uses.setdefault(each.call.tool, ToolUse(each.call.tool)))
    return uses


class _Conversation:
    def __init__(self) -> None:
        self._worked: Counter[str] = Counter()
        self._made: set[Hashable] = set()
        self._records: dict[Hashable, tuple[str, dict[str, Any]]] = {}

    def add(self, execution: Execution, use: ToolUse) -> None:
        call, outcome = execution.call, execution.outcome
        use.calls += 1
        use.arguments.update(call.arguments.keys())
        if not call.uncaptured:
            use.after[self._worked[call.tool]] += 1
            if (call.tool, frozen(call.arguments)) in self._made:
                use.repeats += 1
        for name, value in call.arguments.items():
            if (number := as_number(value)) is not None and math.isfinite(number):
                use.numbers[name][number] += 1
        if outcome is None or execution.blocked:
            return
        if outcome.took_effect(None):
            self._made.add((call.tool, frozen(call.arguments)))
        if outcome.failed:
            use.failed += 1
            return
        self._worked[call.tool] += 1
        if 0 < len(outcome.output) < _SHORT_RESULT and len(use.results) < _MOST_RESULTS:
            use.results.append(outcome.output)
        if isinstance(record := parse_if_json(outcome.output), dict):
            self._compare(record, call.arguments, use)

    def _compare(self, record: dict[str, Any], arguments: dict[str, Any], use: ToolUse) -> None:
        """A record is known by a field that has the name and the value of an argument."""
        for name, value in arguments.items():
            if isinstance(value, str | int) and record.get(name) == value:
                tool, old = self._records.get((name, value), (use.name, record))
                if tool != use.name and old.keys() <= record.keys():
                    use.changed.update(key for key in record if record[key] != old.get(key))
                self._records[name, value] = (use.name, record)
                return
