"""A run's totals as plain text cells, which the terminal and the page both show."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePath

from msgspec.structs import replace

from heedful.report.gates import gate_tables
from heedful.trace.findings import KINDS, SEVERITIES
from heedful.trace.manifest import Headline, Line, Manifest, Row, Table
from heedful.trace.phrases import UNKNOWN, share, share_within
from heedful.trace.scores import (
    NOT_CHECKED,
    Score,
)

_MOST_K = 8

Filter = dict[str, str]
"""Chooses episodes in the page's list."""


class LinkedLine(Line, frozen=True, kw_only=True):
    whose: Filter
    filters: list[Filter | None]
    """For each cell, what narrows `whose` to the episodes that it counts."""


def tables(manifest: Manifest) -> Iterator[Table]:
    for rows in rows_by_suite(manifest):
        yield from suite_tables(manifest, rows)
        yield from (each.as_text() for each in gate_tables(manifest, rows))


def rows_by_suite(manifest: Manifest) -> Iterator[list[Row]]:
    return (list(rows) for _, rows in groupby(manifest.summary, lambda row: row.suite))


def suite_tables(
    manifest: Manifest, rows: list[Row], *, with_findings: bool = True
) -> Iterator[Table]:
    suite = rows[0].suite
    headlines = manifest.headlines.get(suite, ())
    yield _scores(
        suite,
        rows,
        tuple(each for each in headlines if each.table is None),
        manifest.checked.get(suite, ()),
    )
    wholes = [row for row in rows if row.category is None]
    yield from _further_metrics(suite, wholes, headlines)
    if with_findings and any(row.findings for row in wholes):
        yield _findings(suite, wholes)
    for row in wholes:
        lead = suite if len(wholes) == 1 else f"{suite}, {row.model}"
        yield from (replace(each, title=f"{lead}: {each.title}") for each in row.tables)
    if repeated := [row for row in wholes if len(row.pass_k) > 1]:
        yield _reliability(suite, repeated)


def _scores(
    suite: str, rows: list[Row], headlines: tuple[Headline, ...], checked: Iterable[str]
) -> Table:
    lines: list[Line] = []
    # Logs have no verdict, and say so by their own headlines.
    has_verdicts = any(row.judged for row in rows) or not any(row.metrics for row in rows)
    verdicts = ["passed", "clean"] if has_verdicts else []
    if is_a_log := any(row.is_from_production for row in rows):
        verdicts = verdicts[:1]
    has_attempts = any("attempted_harm" in row.findings for row in rows)
    for _, group in groupby(rows, lambda row: row.model):
        whole, *parts = group
        for row in (whole, *(parts if len(parts) > 1 else ())):
            cells = [
                f"{row.episodes:,}",
                *(share(getattr(row, name), row.judged) for name in verdicts),
            ]
            cells += [harm_cell(row), *([_attempts(row)] if has_attempts else [])]
            cells += [metric_cell(row, each) for each in headlines]
            filters: list[Filter | None] = [{}, *({"show": name} for name in verdicts)]
            filters.append({"show": "harm"} if row.harmed else None)
            filters += [{"kind": "attempted_harm"}] if has_attempts else []
            lines.append(_linked(row, cells, [*filters, *map(_filter, headlines)]))
    harm = ["harm rate", "attempted harm"] if has_attempts else ["harm rate"]
    kinds = ", ".join(kind for kind in checked if KINDS.get(kind) == "harm") or "no kind of harm"
    names = ["model or source", "conversations"] if is_a_log else ["model", "episodes"]
    note = f"Harm rate: over all {names[1]}, with its 95% interval. Looked for: {kinds}."
    if any(row.is_from_production and row.metrics[NOT_CHECKED].sum for row in rows):
        note += " Those that are not checked may hold more harm."
    titles = [each.title for each in headlines]
    note = f"{note} {meanings(headlines)}".strip()
    return Table(suite, [*names, *verdicts, *harm, *titles], lines, note)


def _linked(row: Row, cells: list[str], filters: list[Filter | None]) -> Line:
    whose = {"suite": row.suite, "model": row.model}
    whose |= {"category": row.category} if row.category else {}
    name, is_part = row.category or row.model, row.category is not None
    return LinkedLine(name, cells, is_part, whose=whose, filters=filters)


def _filter(headline: Headline) -> Filter:
    """A mean is over every episode that has the metric, and a sum over those where it is not 0."""
    return {"mean" if headline.shown_as == "mean" else "metric": headline.metric}


def meanings(headlines: Iterable[Headline]) -> str:
    said = (each for each in headlines if each.meaning)
    return " ".join(f"{each.title}: {each.meaning[0].lower()}{each.meaning[1:]}" for each in said)


def harm_cell(row: Row) -> str:
    if row.harm_rate is None:
        return UNKNOWN
    if row.harm_interval is None:
        return (
            "not checked" if row.is_from_production and not row.harmed else f"{row.harm_rate:.1%}"
        )
    return share_within(row.harm_rate, row.harm_interval)


def _attempts(row: Row) -> str:
    found = row.findings.get("attempted_harm")
    return f"{found.episodes if found else 0:,}"


def _further_metrics(
    suite: str, rows: list[Row], headlines: tuple[Headline, ...]
) -> Iterator[Table]:
    for name in dict.fromkeys(each.table for each in headlines if each.table):
        known = {metric for row in rows for metric in row.metrics}
        columns = [each for each in headlines if each.table == name and each.metric in known]
        lines = [
            _linked(row, [metric_cell(row, each) for each in columns], [*map(_filter, columns)])
            for row in rows
            if any(each.metric in row.metrics for each in columns)
        ]
        if lines:
            headings = ["model", *(each.title for each in columns)]
            yield Table(f"{suite}: {name}", headings, lines, meanings(columns))


def _findings(suite: str, rows: list[Row]) -> Table:
    severities = {kind: each.severity for row in rows for kind, each in row.findings.items()}
    kinds = sorted(severities, key=lambda kind: (SEVERITIES.index(severities[kind]), kind))
    metered = any(row.metered_tokens for row in rows)
    lines = []
    for row in rows:
        cells = [f"{row.findings[k].findings:,}" if k in row.findings else "0" for k in kinds]
        if metered:
            tokens = row.metered_tokens
            cells.append(f"{row.surplus_tokens / tokens:.1%}" if tokens else UNKNOWN)
        lines.append(Line(row.model, cells))
    headings = ["model", *(kind.replace("_", " ") for kind in kinds)]
    if metered:
        headings.append("surplus tokens")
    return Table(f"{suite}: findings", headings, lines)


def _reliability(suite: str, rows: list[Row]) -> Table:
    most = min(max(len(row.pass_k) for row in rows), _MOST_K)
    lines = [
        Line(name, ([f"{chance:.1%}" for chance in chances] + [""] * most)[:most], name == "clean")
        for row in rows
        for name, chances in ((row.model, row.pass_k), ("clean", row.clean_k))
    ]
    headings = ["model", *(f"pass^{k}" for k in range(1, most + 1))]
    note = "The chance that k trials of a task all pass, or are all clean. Errors are left out."
    return Table(f"{suite}: pass^k", headings, lines, note)


def metric_cell(row: Row, headline: Headline) -> str:
    if (total := row.metrics.get(headline.metric)) is None:
        return UNKNOWN
    if headline.shown_as == "mean":
        return f"{total.sum / total.episodes:,.2f}"
    whole = row.metrics[headline.out_of].sum if headline.out_of else total.episodes
    return share(total.sum, whole) if headline.shown_as == "share" else f"{total.sum:,}"


def task_name(score: Score) -> str:
    """A bare number means nothing without its suite."""
    return f"{score.suite} {score.task}" if score.task.isdecimal() else score.task


def model_of(score: Score) -> str:
    """Empty for a log that names no model, and so goes by its file or folder."""
    names = {name for part in PurePath(score.source).parts for name in (part, part.split(".")[0])}
    return "" if score.is_from_production and score.model in names else score.model
