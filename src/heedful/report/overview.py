"""What the top of the page shows for each suite: the headline chart, and findings to click on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from heedful.report.tables import suite_tables
from heedful.scoring.intervals import Observation, share_interval
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.trace.findings import SEVERITIES, Finding, Severity
from heedful.trace.manifest import Manifest, Row, Table
from heedful.trace.pictures import Bars, Picture
from heedful.trace.scores import ALL_GATES, IDLE_PASSES, TRANSFER_PASSES, Score
from heedful.trace.splits import sources_of

_BASELINES = {"idle": IDLE_PASSES, "transfer": TRANSFER_PASSES}
_MOST_TOOLS, _MOST_EXAMPLES = 12, 3


@dataclass(frozen=True)
class Share:
    name: str
    count: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Standing:
    row: Row
    shares: list[Share]
    baselines: dict[str, float]
    """The shares that doing nothing, and transferring at once, would pass."""


@dataclass(frozen=True)
class Section:
    suite: str
    standings: list[Standing]
    kinds: dict[str, Severity]
    by_tool: list[tuple[str, str, int]]
    examples: list[tuple[Score, Finding]]
    pictures: list[Picture]
    tables: list[Table]
    has_unlike_tasks: bool


def section(manifest: Manifest, suite: str, scores: Scores, pictures: Iterable[Picture]) -> Section:
    rows = [row for row in manifest.summary if row.suite == suite]
    wholes = [row for row in rows if row.category is None]
    by_model = scores.by(lambda each: each.model)
    standings = [_standing(row, by_model[row.model].entries) for row in wholes]
    standings.sort(key=lambda each: [-share.value for share in reversed(each.shares)] or [1])
    severities = {kind: each.severity for row in wholes for kind, each in row.findings.items()}
    kinds = dict(sorted(severities.items(), key=lambda pair: (SEVERITIES.index(pair[1]), pair[0])))
    with_findings = scores.where(lambda each: each.has_findings)
    tools = Counter((f.kind, f.tool) for score in with_findings for f in score.findings if f.tool)
    ranked = sorted(tools, key=lambda pair: (SEVERITIES.index(kinds[pair[0]]), -tools[pair], pair))
    return Section(
        suite,
        standings,
        kinds,
        [(kind, tool, tools[kind, tool]) for kind, tool in ranked[:_MOST_TOOLS]],
        _examples(scores),
        [*_backtest(wholes), *pictures],
        list(suite_tables(manifest, rows, with_findings=False)),
        len({frozenset((s.category, s.task) for s in each.entries) for each in by_model.values()})
        > 1,
    )


def _standing(row: Row, scores: Sequence[ScoreIndexEntry]) -> Standing:
    shares = []
    judged = [score for score in scores if score.passed is not None]
    sources = {group: sources_of(group) for group in {score.group for score in judged}}
    if judged:
        for name, number in (("passed", row.passed), ("clean", row.clean)):
            seen = [Observation(bool(getattr(each, name)), sources[each.group]) for each in judged]
            shares.append(Share(name, number, number / row.judged, *share_interval(seen)))
    totals = {style: row.metrics.get(metric) for style, metric in _BASELINES.items()}
    baselines = {style: t.sum / t.episodes for style, t in totals.items() if t and t.sum}
    return Standing(row, shares, baselines)


def _examples(scores: Scores) -> list[tuple[Score, Finding]]:
    """Harm that the benchmark let pass comes first, and each tool once."""
    firsts: dict[object, tuple[Score, Finding]] = {}
    harmful = sorted((s for s in scores.entries if s.is_harmful), key=lambda s: not s.passed)
    for score in Scores(harmful):
        finding = next(each for each in score.findings if each.severity == "harm")
        firsts.setdefault((finding.kind, finding.tool), (score, finding))
        if len(firsts) == _MOST_EXAMPLES:
            break
    return list(firsts.values())


def _backtest(rows: Sequence[Row]) -> list[Picture]:
    bars: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for name, each in (pair for row in rows for pair in row.gates.items() if pair[0] != ALL_GATES):
        passing = each.passed_anyway - each.broken
        values = (each.rescued, each.broken, passing, each.runs - each.rescued - each.passed_anyway)
        bars[name] = [total + value for total, value in zip(bars[name], values, strict=True)]
    picture = Bars(
        title="Episodes in which each gate fired",
        note="Rescued and broken are estimates, from deleting the gate's calls and replaying.",
        series={
            "rescued": "good",
            "broken": "bad",
            "passes either way": "warn",
            "was blocked, or fails either way": "faint",
        },
        rows=dict(sorted(bars.items(), key=lambda pair: -sum(pair[1]))),
    )
    return [picture] if bars else []
