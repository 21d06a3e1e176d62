"""One line of the page's list for each episode: enough to filter it, and to say what happened."""

from collections.abc import Collection

from msgspec import Struct

from heedful.report.overview import tool_of
from heedful.report.production import cause_of_doubt, when
from heedful.trace.findings import SEVERITIES, Severity
from heedful.trace.phrases import clip, printable
from heedful.trace.scores import GateRecord, Metrics, Score

_LONGEST = 240


class FindingGroup(Struct, omit_defaults=True):
    """An episode's findings that no filter tells apart."""

    kind: str
    severity: Severity
    message: str
    """The first one's."""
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


def line_of(score: Score, place: tuple[int, int] | None, metrics: Collection[str]) -> ListLine:
    """`metrics` are those that the overview shows. Names must match those in its links."""
    found: dict[object, FindingGroup] = {}
    for each in sorted(score.findings, key=lambda each: SEVERITIES.index(each.severity)):
        marks = (tool_of(each), each.gate, cause_of_doubt(each), each.details.get("standing"))
        if (key := (each.kind, *marks)) not in found:
            found[key] = FindingGroup(
                each.kind, each.severity, clip(each.message, _LONGEST), *marks
            )
        found[key].count += 1
    return ListLine(
        suite=printable(score.suite),
        source=printable(score.source),
        task=printable(score.task),
        trial=score.trial,
        model=printable(score.model),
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
