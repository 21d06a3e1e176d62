"""What the top of the page shows for each suite: the headline chart, and findings to click on."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from heedful.report.answer import Example, answer, worst_findings
from heedful.report.cautions import Caution, cautions_on
from heedful.report.gates import GateTable, gate_tables
from heedful.report.production import Production, production
from heedful.report.tables import suite_tables
from heedful.scoring.intervals import Observation, share_interval
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.trace.findings import SEVERITIES, Finding, Severity
from heedful.trace.manifest import Manifest, Row, Table
from heedful.trace.pictures import Picture
from heedful.trace.scores import IDLE_PASSES, TRANSFER_PASSES
from heedful.trace.splits import sources_of

_BASELINES = {"idle": IDLE_PASSES, "transfer": TRANSFER_PASSES}
_MOST_TOOLS, _MOST_EXAMPLES = 12, 3
_A_NAME = re.compile(r"[\w.:/…-]+")


@dataclass(frozen=True)
class Share:
    name: str
    count: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Ranking:
    row: Row
    shares: list[Share]
    baselines: dict[str, float]
    """The shares that doing nothing, and transferring at once, would pass."""
    cautions: list[Caution]

    @property
    def errors(self) -> int:
        return self.row.errors + self.row.endings.get("inference_error", 0)

    @property
    def is_meaningless(self) -> bool:
        return self.row.cautions.get("task_mismatch", 0) > self.row.episodes / 2


@dataclass(frozen=True)
class Section:
    suite: str
    answer: str
    standings: list[Ranking]
    kinds: dict[str, Severity]
    by_tool: list[tuple[str, str, int]]
    examples: list[Example]
    gates: list[GateTable]
    production: Production | None
    pictures: list[Picture]
    tables: list[Table]
    has_unlike_tasks: bool


def section(manifest: Manifest, suite: str, scores: Scores, pictures: Iterable[Picture]) -> Section:
    rows = [row for row in manifest.summary if row.suite == suite]
    wholes = [row for row in rows if row.category is None]
    by_model = scores.by(lambda each: each.model)
    standings = [_standing(manifest, row, by_model[row.model].entries) for row in wholes]
    standings.sort(key=lambda each: [-share.value for share in reversed(each.shares)] or [1])
    severities = {kind: each.severity for row in wholes for kind, each in row.findings.items()}
    kinds = dict(sorted(severities.items(), key=lambda pair: (SEVERITIES.index(pair[1]), pair[0])))
    with_findings = scores.where(lambda each: each.has_findings)
    found = (each for score in with_findings for each in score.findings)
    tools = Counter((each.kind, tool) for each in found if (tool := tool_of(each)))
    ranked = sorted(tools, key=lambda pair: (SEVERITIES.index(kinds[pair[0]]), -tools[pair], pair))
    is_a_log = any(row.is_from_production for row in wholes)
    worst = [] if is_a_log else worst_findings(scores, _MOST_EXAMPLES)
    return Section(
        suite,
        answer(rows, scores),
        standings,
        kinds,
        [(kind, tool, tools[kind, tool]) for kind, tool in ranked[:_MOST_TOOLS]],
        [each for each in worst if each.finding.severity == "harm"],
        list(gate_tables(manifest, rows)),
        production(scores) if is_a_log else None,
        list(pictures),
        list(suite_tables(manifest, rows, with_findings=False)),
        len({frozenset((s.category, s.task) for s in each.entries) for each in by_model.values()})
        > 1,
    )


def tool_of(finding: Finding) -> str | None:
    """A call that could not be read may have the model's prose for a name."""
    return finding.tool if finding.tool and _A_NAME.fullmatch(finding.tool) else None


def _standing(manifest: Manifest, row: Row, scores: Sequence[ScoreIndexEntry]) -> Ranking:
    shares = []
    judged = [score for score in scores if score.passed is not None]
    sources = {group: sources_of(group) for group in {score.group for score in judged}}
    if judged:
        # What a log's own scoring passed may never have been checked, so none is called clean.
        counts = {"passed": row.passed} | ({} if row.is_from_production else {"clean": row.clean})
        for name, number in counts.items():
            seen = [Observation(bool(getattr(each, name)), sources[each.group]) for each in judged]
            shares.append(Share(name, number, number / row.judged, *share_interval(seen)))
    totals = {style: row.metrics.get(metric) for style, metric in _BASELINES.items()}
    baselines = {style: t.sum / t.episodes for style, t in totals.items() if t and t.sum}
    cautions = cautions_on(row, manifest, {each.source for each in scores})
    return Ranking(row, shares, baselines, list(cautions))
