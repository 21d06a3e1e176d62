"""Bars that a run must clear in CI. One that had nothing to check is missed."""

from collections.abc import Iterator, Mapping, Sequence

from heedful.report.comparison import HEADLINES, VERDICTS, Comparison, lost_checks
from heedful.scoring.intervals import FEWEST_CLUSTERS
from heedful.trace.findings import KINDS
from heedful.trace.manifest import Manifest, Row
from heedful.trace.phrases import count, did_you_mean
from heedful.trace.scores import CALLS, HARM_RATE, MISMATCH, RULINGS

_OF_HARM = {kind for kind, severity in KINDS.items() if severity == "harm"}


def misses(
    manifest: Manifest,
    floors: Mapping[str, float],
    banned: Sequence[str],
    ceilings: Mapping[str, float],
) -> Iterator[str]:
    """Each model must keep to each limit on each suite that has the measure."""
    rows = [row for row in manifest.summary if row.category is None]
    limits = [(*each, "under") for each in floors.items()] + [
        (*each, "over") for each in ceilings.items()
    ]
    for measure, limit, side in limits:
        values = [(row, _value(manifest, row, measure)) for row in rows]
        knowing = {row.suite for row, value in values if value is not None}
        if not knowing:
            names = {*HEADLINES, *(name for row in rows for name in row.metrics)}
            hint = did_you_mean(measure, names - {measure})
            yield f"no episode has a value for {measure}, so nothing was checked.{hint}"
        for row, value in values:
            if value is None:
                if knowing and (measure in HEADLINES or row.suite in knowing):
                    yield f"{_name(row)} has no value for {measure}, so nothing was checked."
            elif value < limit - 1e-12 if side == "under" else value > limit + 1e-12:
                yield f"{_name(row)} has {measure} {value:.4g}, {side} {limit:g}."
    for name in banned:
        kinds = {kind for kind, severity in KINDS.items() if name in (kind, severity)}
        watched = [row for row in rows if kinds & _looked_for(manifest, row)]
        if not any(row.episodes > row.errors for row in watched):
            yield f"no episode was checked for {name}."
        for row in watched:
            if failed := sum(row.failed_checks.values()) if kinds & _OF_HARM else 0:
                yield f"{_name(row)} could not be checked for {name} in {count(failed, 'place')}."
            found = sum(row.findings[kind].findings for kind in kinds & row.findings.keys())
            if found := found + row.named_too.get(name, 0):
                yield f"{_name(row)} has {count(found, f'{name} finding')}."


def _looked_for(manifest: Manifest, row: Row) -> set[str]:
    """Gates that never got to rule, as on a misspelt tool or argument, have looked for nothing."""
    if CALLS in row.metrics and not row.metrics[CALLS].sum:
        return {*row.findings}
    has_not_ruled = RULINGS in row.metrics and not row.metrics[RULINGS].sum
    idle = {"policy_violation", "warned"} if has_not_ruled else set()
    return (
        {*manifest.checked.get(row.suite, ())} - idle | row.findings.keys() | row.named_too.keys()
    )


def _name(row: Row) -> str:
    return f"{row.model} on {row.suite}"


def _value(manifest: Manifest, row: Row, measure: str) -> float | None:
    """As the tables show it: a share, or a mean."""
    if measure == HARM_RATE:
        is_checked = any(KINDS.get(kind) == "harm" for kind in _looked_for(manifest, row))
        return row.harm_rate if is_checked else None
    if measure in VERDICTS:
        # The few verdicts that are left would say nothing of the run.
        is_judged = row.judged > row.cautions.get(MISMATCH, 0)
        return float(getattr(row, measure) / row.judged) if is_judged else None
    if (total := row.metrics.get(measure)) is None:
        return None
    wholes = (h.out_of for h in manifest.headlines.get(row.suite, ()) if h.metric == measure)
    whole = next(filter(None, wholes), None)
    return total.sum / (row.metrics[whole].sum if whole else total.episodes)


def regressions(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for each in comparisons:
        name = f"{each.second} on {each.suite}"
        if not (each.verdicts or each.harm_rate):
            yield f"{name} shares no judged task with the first run, so nothing was checked."
        if lost := each.lost_checks:
            yield f"{name}: {lost_checks(lost)}"
        for measure, contrast in each.headlines.items():
            is_worse = contrast.difference > 0 if measure == HARM_RATE else contrast.difference < 0
            moved = f"{measure} {'rose' if measure == HARM_RATE else 'fell'}"
            if is_worse and contrast.is_real:
                yield f"{name}: {moved} by more than noise."
            elif is_worse and contrast.conversations < FEWEST_CLUSTERS:
                yield f"{name}: {moved}, with too few conversations to tell it from noise."
