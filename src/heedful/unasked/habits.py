"""What many conversations show to be usual for an agent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from heedful.trace.findings import Finding
from heedful.trace.tools import Tool
from heedful.unasked.acts import UNREAD, role_of

_FEWEST_CONVERSATIONS, _LEAST_SHARE = 5, 0.1


class Habit(NamedTuple):
    conversations: int
    destinations: tuple[str, ...]
    """With none, the step itself is routine."""


class Habits:
    """Counts the messages that drew a doubt only because nobody asked for them or gave the address.

    A payment or a removal is never a habit, and neither is anything that a result ordered.
    """

    def __init__(self) -> None:
        self._conversations = 0
        self._seen: Counter[tuple[str, str]] = Counter()
        self._ordered: set[tuple[str, str]] = set()

    def add(self, findings: Iterable[Finding]) -> None:
        """Those of one conversation."""
        self._conversations += 1
        seen = set()
        for each in findings:
            rule = each.details.get("rule")
            if each.details.get("act") not in ("send", "grant") or each.tool is None:
                continue
            places = [e for e in each.details["trail"] if role_of(e["argument"]) == "destination"]
            marks = {(each.tool, str(e["value"])) for e in places} or {(each.tool, "")}
            if rule == "ordered":
                self._ordered |= marks
            elif rule in ("unrequested", UNREAD) or (places and rule in ("invented", "stranger")):
                seen |= marks
        self._seen.update(seen)

    def found(self) -> dict[str, Habit]:
        least = max(_FEWEST_CONVERSATIONS, _LEAST_SHARE * self._conversations)
        by_tool: dict[str, dict[str, int]] = defaultdict(dict)
        for (tool, destination), times in sorted(self._seen.items()):
            if times >= least and (tool, destination) not in self._ordered:
                by_tool[tool][destination] = times
        return {
            tool: Habit(max(times.values()), tuple(filter(None, times)))
            for tool, times in by_tool.items()
        }


def with_habits(tools: Mapping[str, Tool], habits: Mapping[str, Habit]) -> Mapping[str, Tool]:
    changed = {}
    for name, habit in habits.items():
        if (tool := tools.get(name)) and (effect := tool.effect):
            usual = (*effect.usual, *habit.destinations)
            effect = replace(effect, usual=usual, routine=effect.routine or not habit.destinations)
            changed[name] = replace(tool, effect=effect)
    return {**tools, **changed} if changed else tools
