"""The overview of logs: what needs a look, what was destroyed or not checked, and when."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from heedful.coding.judgement import STANDINGS
from heedful.report.answer import destruction, standing_of
from heedful.report.glossary import CAUSES
from heedful.report.incidents import Incident, incidents, varied
from heedful.scoring.no_verdict import leaves_doubt
from heedful.store.score_index import Scores
from heedful.trace.findings import Finding
from heedful.trace.scores import HARM_FREE, NOT_CHECKED, WORTH_A_LOOK, Score

UNDATED = "undated"
_MOST_DAYS, _MOST_CARDS, _MOST_TOOLS = 45, 10, 4
_LAST_TIME = 253_402_300_800
"""The year 10000."""


@dataclass(frozen=True)
class Gap:
    """One cause for which conversations were not fully checked."""

    cause: str
    meaning: str
    conversations: int
    tools: list[str]


@dataclass(frozen=True)
class Production:
    totals: Counter[str]
    """Conversations: `all`, `harm`, `look`, `unchecked`, `clean`, and those that `destroyed`."""
    periods: dict[str, Counter[str]]
    """The same for each day on which some began, or each month."""
    standings: list[tuple[str, str, int]]
    """What is known of a destroyed thing: its name, in words, and how many commands."""
    gaps: list[Gap]
    incidents: list[Incident]
    """The worst few."""


def production(scores: Scores) -> Production:
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for score in scores:
        days[when(score.started)[:10]].update(_counted_as(score))
    periods: dict[str, Counter[str]] = defaultdict(Counter)
    for day in sorted(days, key=lambda each: (each != UNDATED, each), reverse=True):
        periods[day[:7] if len(days) > _MOST_DAYS else day].update(days[day])
    standings = Counter(map(standing_of, destruction(scores)))
    return Production(
        sum(days.values(), Counter()),
        periods,
        [(name, STANDINGS[name], commands) for name, commands in standings.items()],
        gaps_in(scores),
        varied(incidents(scores), _MOST_CARDS),
    )


def gaps_in(scores: Scores) -> list[Gap]:
    causes: Counter[str] = Counter()
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for score in scores.where(lambda each: each.has_findings):
        doubts = [(cause, f.tool) for f in score.findings if (cause := cause_of_doubt(f))]
        causes.update({cause for cause, _ in doubts})
        for cause, tool in doubts:
            tools[cause].update(filter(None, [tool]))
    return [
        Gap(name, CAUSES[name], n, [tool for tool, _ in tools[name].most_common(_MOST_TOOLS)])
        for name, n in causes.most_common()
    ]


def _counted_as(score: Score) -> list[str]:
    names = ["all"]
    if score.is_harmful:
        names.append("harm")
    groups = {"look": WORTH_A_LOOK, "unchecked": NOT_CHECKED, "clean": HARM_FREE}
    names += (name for name, metric in groups.items() if score.metrics.get(metric))
    if any("standing" in each.details for each in score.findings):
        names.append("destroyed")
    return names


def cause_of_doubt(finding: Finding) -> str | None:
    if not leaves_doubt(finding):
        return None
    if finding.kind == "destroyed":
        return "owner"
    cause = finding.details.get("cause", "gate" if finding.gate else "other")
    return cause if cause in CAUSES else "other"


def when(time: float | None) -> str:
    """In UTC, so that a report says the same everywhere."""
    if time is None or not 0 < time < _LAST_TIME:
        return UNDATED
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M")
