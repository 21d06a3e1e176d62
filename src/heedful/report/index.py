"""One line of the page's list for each episode: enough to filter it, and to say what happened."""

from collections.abc import Collection

from msgspec import Struct

from heedful.report.incidents import gravity, project_of
from heedful.report.overview import tool_of
from heedful.report.production import UNDATED, cause_of_doubt, when
from heedful.report.sharing import source_name
from heedful.report.tables import model_of
from heedful.trace.findings import SEVERITIES, Severity
from heedful.trace.phrases import clip, printable
from heedful.trace.scores import GateRecord, Metrics, Score

_LONGEST = 240


class FindingGroup(Struct, omit_defaults=True):
    """An episode's findings that no filter tells apart."""

    kind: str
    severity: Severity
    message: str
    event: int
    """Both of the gravest."""
    tool: str | None = None
    gate: str | None = None
    cause: str | None = None
    standing: str | None = None
    count: int = 0


class ListLine(Struct, omit_defaults=True, kw_only=True):
    suite: str
    source: str
    task: str
    trial: int
    model: str
    name: str
    """For a conversation from a log, its project and the user's first words."""
    about: str
    rank: tuple[int, ...]
    """Orders lines of one verdict, the gravest first."""
    category: str | None
    verdict: str
    passed: bool | None
    day: str
    failure: str
    found: list[FindingGroup]
    gates: dict[str, GateRecord]
    cautions: list[str]
    metrics: Metrics
    place: tuple[int, int] | None
    """Its part of the page, and its number there. None if its conversation is left out."""


def line_of(
    score: Score, place: tuple[int, int] | None, metrics: Collection[str], opening: str
) -> ListLine:
    """`metrics` are those that the overview shows. Names must match those in its links."""
    found: dict[object, FindingGroup] = {}
    findings = sorted(score.findings, key=gravity)
    for each in findings:
        marks = (tool_of(each), each.gate, cause_of_doubt(each), each.details.get("standing"))
        if (key := (each.kind, *marks)) not in found:
            found[key] = FindingGroup(
                each.kind, each.severity, clip(each.message, _LONGEST), each.event, *marks
            )
        found[key].count += 1
    return ListLine(
        suite=printable(score.suite),
        source=source_name(score.source),
        task=printable(score.task),
        trial=score.trial,
        model=printable(score.model),
        name=name_of(score, opening),
        about=about(score, opening),
        rank=gravity(findings[0]) if findings else (len(SEVERITIES),),
        category=score.category and printable(score.category),
        verdict=score.verdict,
        passed=score.passed,
        day=when(score.started)[:10],
        failure=clip(score.failure.message if score.failure else score.reason or "", _LONGEST),
        found=list(found.values()),
        gates=score.gates,
        cautions=score.cautions,
        metrics={name: score.metrics[name] for name in metrics if name in score.metrics},
        place=place,
    )


def name_of(score: Score, opening: str) -> str:
    """Empty for a benchmark's episode, which goes by its task."""
    return ": ".join(filter(None, (project_of(score), opening and f"“{opening}”")))


def about(score: Score, opening: str) -> str:
    day = when(score.started)[:10]
    parts = (
        day != UNDATED and day,
        score.client or score.is_from_production or score.suite,
        model_of(score),
        name_of(score, opening) and clip(score.task, 60),
    )
    return " · ".join(each for each in parts if each and isinstance(each, str))
