"""The logged calls that two policies decide differently."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from heedful.authoring.rulings import Backtest
from heedful.live.trials import Decision, gravity
from heedful.trace.events import Episode
from heedful.trace.phrases import count, printable

MEASURES = ("changed", "looser", "stricter")


class Change(NamedTuple):
    name: str
    call: str
    old: Decision
    new: Decision
    is_good: bool
    """The logs score its conversation as good."""

    @property
    def direction(self) -> int:
        """Below 0 if it is looser. A rule that fails denies too."""
        old, new = (
            gravity("deny" if e.action == "fail" else e.action) for e in (self.old, self.new)
        )
        return new - old


@dataclass
class Difference:
    calls: int = 0
    changes: list[Change] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """The rules that were added, changed or removed."""

    def _unseen(self) -> list[str]:
        shown = {decision.rule for each in self.changes for decision in (each.old, each.new)}
        names = ", ".join(each for each in self.edited if each not in shown)
        return ["", f"No logged call shows the effect of the edits to: {names}."] if names else []

    def counts(self) -> dict[str, int]:
        ways = [each.direction for each in self.changes]
        found = (len(ways), sum(each < 0 for each in ways), sum(each > 0 for each in ways))
        return dict(zip(MEASURES, found, strict=True))

    def misses(self, ceilings: Mapping[str, float]) -> Iterator[str]:
        """A ceiling between 0 and 1 is a share of the calls."""
        for name, ceiling in ceilings.items():
            if (found := self.counts()[name]) > (ceiling * self.calls if ceiling < 1 else ceiling):
                limit = f"{ceiling * 100:g}%" if 0 < ceiling < 1 else f"{ceiling:g}"
                yield f"{name} is {found:,} of {count(self.calls, 'call')}, which is over {limit}."

    def _headline(self) -> str:
        changed, looser, stricter = self.counts().values()
        if not changed:
            return f"No decision changes, on {count(self.calls, 'call')}."
        return (
            f"The decision changes on {changed:,} of {count(self.calls, 'call')}: "
            f"{stricter:,} stricter and {looser:,} looser."
        )

    def _groups(self) -> Iterator[tuple[str, list[Change]]]:
        """The looser first, since those are the ones that can do harm."""
        groups: dict[str, list[Change]] = {}
        for each in sorted(self.changes, key=lambda each: each.direction >= 0):
            groups.setdefault(f"{_shown(each.old)} → {_shown(each.new)}", []).append(each)
        for title, changes in groups.items():
            good = sum(each.is_good for each in changes)
            scored = f", {good:,} in conversations that are scored as good" if good else ""
            yield f"{title}: {count(len(changes), 'call')}{scored}", changes

    def text(self, most: int) -> str:
        lines = [self._headline()]
        for title, changes in self._groups():
            lines += ["", title, *(f"  {each.name} {each.call}" for each in changes[:most])]
            lines += [f"  and {len(changes) - most:,} more"] if changes[most:] else []
        return printable("\n".join([*lines, *self._unseen()]))

    def markdown(self, most: int) -> str:
        lines = [f"**{self._headline()}**"]
        for title, changes in self._groups():
            lines += ["", _code(title), "", "| Where | Call |", "|---|---|"]
            rows = [(_code(each.name), _code(each.call)) for each in changes[:most]]
            rows += [("", f"and {len(changes) - most:,} more")] if changes[most:] else []
            lines += ["| {} | {} |".format(*(e.replace("|", r"\|") for e in row)) for row in rows]
        return printable("\n".join([*lines, *self._unseen()]))


def _shown(decision: Decision) -> str:
    return f"{decision.action} ({decision.rule})" if decision.rule else decision.action


def _code(text: str) -> str:
    """So that a model's words can be no link, image or mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"


def difference(old: str, new: str, episodes: Iterable[Episode]) -> Difference:
    earlier = Backtest(old)
    later, found = Backtest(new, earlier.rules.masked), Difference()
    was_written, is_written = (
        {rule.gate.name: rule.table for e in one.choice.policies.values() for rule in e.written}
        for one in (earlier, later)
    )
    found.edited = [n for n in was_written | is_written if was_written.get(n) != is_written.get(n)]
    for episode in episodes:
        for before, after in zip(earlier.rulings(episode), later.rulings(episode), strict=True):
            found.calls += 1
            if (was := before.decision()).action != (now := after.decision()).action:
                found.changes.append(
                    Change(after.name, after.call(), was, now, bool(episode.passed))
                )
    return found
