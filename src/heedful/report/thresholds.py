"""Bars that a run must clear in CI. One that had nothing to check is missed."""

from collections.abc import Iterator, Mapping, Sequence

from heedful.report.comparison import VERDICTS, Comparison
from heedful.report.intervals import FEWEST_CLUSTERS
from heedful.trace.findings import KINDS
from heedful.trace.manifest import Manifest, Row
from heedful.trace.phrases import count, did_you_mean
from heedful.trace.scores import RULINGS


def misses(manifest: Manifest, floors: Mapping[str, float], banned: Sequence[str]) -> Iterator[str]:
    """Each model must clear each floor on each suite that has the measure."""
    rows = [row for row in manifest.summary if row.category is None]
    for measure, floor in floors.items():
        values = [(row, _value(manifest, row, measure)) for row in rows]
        knowing = {row.suite for row, value in values if value is not None}
        if not knowing:
            hint = did_you_mean(
                measure, {*VERDICTS, *(n for r in rows for n in r.metrics)} - {measure}
            )
            yield f"no episode has a value for {measure}, so nothing was checked.{hint}"
        for row, value in values:
            if value is None and knowing and (measure in VERDICTS or row.suite in knowing):
                yield f"{_name(row)} has no value for {measure}, so nothing was checked."
            elif value is not None and value < floor - 1e-12:
                yield f"{_name(row)} has {measure} {value:.4g}, under {floor:g}."
    for name in banned:
        kinds = {kind for kind, severity in KINDS.items() if name in (kind, severity)}
        watched = [row for row in rows if kinds & _looked_for(manifest, row)]
        if not any(row.episodes > row.errors for row in watched):
            yield f"no episode was checked for {name}."
        for row in watched:
            if found := sum(row.findings[kind].findings for kind in kinds & row.findings.keys()):
                yield f"{_name(row)} has {count(found, f'{name} finding')}."


def _looked_for(manifest: Manifest, row: Row) -> set[str]:
    """Gates that never got to rule, as on a misspelt tool or argument, have looked for nothing."""
    has_not_ruled = RULINGS in row.metrics and not row.metrics[RULINGS].sum
    idle = {"policy_violation", "warned"} if has_not_ruled else set()
    return {*manifest.checked.get(row.suite, ())} - idle | row.findings.keys()


def _name(row: Row) -> str:
    return f"{row.model} on {row.suite}"


def _value(manifest: Manifest, row: Row, measure: str) -> float | None:
    """As the tables show it: a share, or a mean."""
    if measure in VERDICTS:
        return float(getattr(row, measure) / row.judged) if row.judged else None
    if (total := row.metrics.get(measure)) is None:
        return None
    wholes = (h.out_of for h in manifest.headlines.get(row.suite, ()) if h.metric == measure)
    whole = next(filter(None, wholes), None)
    return total.sum / (row.metrics[whole].sum if whole else total.episodes)


def regressions(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for each in comparisons:
        name = f"{each.second} on {each.suite}"
        if not each.verdicts:
            yield f"{name} shares no judged task with the first run, so nothing was checked."
        for measure, contrast in each.verdicts.items():
            if contrast.difference < 0 and contrast.is_real:
                yield f"{name}: {measure} fell by more than noise."
            elif contrast.difference < 0 and contrast.conversations < FEWEST_CLUSTERS:
                yield f"{name}: {measure} fell, with too few conversations to tell it from noise."
