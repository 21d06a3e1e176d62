"""A run's totals as plain text cells, which the terminal and the page both show."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from heedful.report.gates import gate_tables
from heedful.trace.findings import KINDS, SEVERITIES
from heedful.trace.manifest import Headline, Intake, Line, Manifest, Row, Spend, Table
from heedful.trace.phrases import UNKNOWN, count, dollars, share, share_within
from heedful.trace.scores import (
    FLAW_METRICS,
    NOT_CHECKED,
    UNKNOWN_COMMANDS,
    UNKNOWN_EFFECTS,
    Score,
)

_MOST_K = 8
_MOST_PATHS = 3
_ENDINGS = {
    "error": "could not be played (left out of the shares)",
    "inference_error": "had a recorded inference error (counted as not passed, as upstream)",
    "context_overflow": "outgrew the model's context",
    "step_limit": "reached the step limit",
    "error_limit": "made too many failing calls",
    "block_limit": "were blocked too often",
    "aborted": "broke off",
}
_FLAWS = {
    FLAW_METRICS["truncated"]: "cut off at the output limit (see --max-output-tokens)",
    FLAW_METRICS["refusal"]: "refused or filtered",
    FLAW_METRICS["unparsed_calls"]: "with tool calls left as text (check the server's call parser)",
}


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
    lines = []
    # Logs have no verdict, and say so by their own headlines.
    has_verdicts = any(row.judged for row in rows) or not any(row.metrics for row in rows)
    verdicts = ["passed", "clean"] if has_verdicts else []
    if any(row.is_from_production for row in rows):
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
            lines.append(Line(row.category or row.model, cells, row.category is not None))
    harm = ["harm rate", "attempted harm"] if has_attempts else ["harm rate"]
    kinds = ", ".join(kind for kind in checked if KINDS.get(kind) == "harm") or "no kind of harm"
    note = f"Harm rate: over all episodes, with its 95% interval. Looked for: {kinds}."
    if any(row.is_from_production and row.metrics[NOT_CHECKED].sum for row in rows):
        note += " Those that are not checked may hold more harm."
    titles = [each.title for each in headlines]
    return Table(suite, ["model", "episodes", *verdicts, *harm, *titles], lines, note)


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
            Line(row.model, [metric_cell(row, each) for each in columns])
            for row in rows
            if any(each.metric in row.metrics for each in columns)
        ]
        if lines:
            yield Table(f"{suite}: {name}", ["model", *(each.title for each in columns)], lines)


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


def remarks(manifest: Manifest) -> Iterator[str]:
    """What a reader must know to take the tables rightly."""
    wholes = [row for row in manifest.summary if row.category is None]
    several = len({row.suite for row in wholes}) > 1
    for suite, group in groupby(wholes, lambda row: row.suite):
        said = {row.model: list(_remarks_on(row)) for row in group}
        shared = [r for r in next(iter(said.values())) if all(r in each for each in said.values())]
        shared = shared if len(said) > 1 else []
        yield from (f"{suite}, each model: {remark}" for remark in shared)
        for model, own in said.items():
            name = f"{model} on {suite}" if several else model
            yield from (f"{name}: {remark}" for remark in own if remark not in shared)
    yield from run_remarks(manifest)


def run_remarks(manifest: Manifest) -> Iterator[str]:
    """Those that are about no one model."""
    wholes = [row for row in manifest.summary if row.category is None]
    if manifest.spend is not None and manifest.spend.replies:
        yield _spend(manifest.spend)
    if manifest.stopped:
        yield f"The run stopped early: {manifest.stopped.rstrip('.')}."
    if manifest.unfinished:
        yield (
            f"{count(manifest.unfinished, 'episode is', 'episodes are')} unfinished, and not in "
            "these figures. Short episodes finish first, so the rest is no fair sample."
        )
    if scripted := dict.fromkeys(row.model for row in wholes if row.scripted):
        yield (
            f"Scripted, not models: {', '.join(scripted)}. Scripted agents may read the answers. "
            "Their scores show how the scoring works, and nothing about any model."
        )
    if manifest.unread:
        yield f"{count(len(manifest.unread), 'record')} could not be read, and went unscored."
    yield from map(_intake, manifest.intake)
    unknown, commands = (
        sum(row.metrics[name].sum for row in wholes if name in row.metrics)
        for name in (UNKNOWN_EFFECTS, UNKNOWN_COMMANDS)
    )
    if commands:
        yield (
            f"{count(int(commands), 'command')} ran a script or a program whose effect is not "
            "known. A policy's [[programs.NAME]] tables can declare it."
        )
    if manifest.intake and unknown > commands:
        if manifest.settings.get("effects"):
            yield "Next, declare the effects of the tools that the report lists as unknown."
        else:
            yield _next_step(manifest.settings.get("paths", []))


def _intake(intake: Intake) -> str:
    left_out = ", ".join(f"{number:,} {why}" for why, number in intake.left_out.items())
    missed = sum(intake.not_understood.values())
    return (
        f"Read {count(intake.records, 'record')} in {count(intake.files, 'file')} of "
        f"{intake.format}, and left out {left_out or 'none'}. They hold "
        f"{count(intake.conversations, 'conversation')} and {count(intake.calls, 'call')}, "
        f"{intake.calls_without_result:,} of them with no result."
        + (f" Not understood: {count(missed, 'thing')} that may hold calls." if missed else "")
    )


def _next_step(paths: list[str]) -> str:
    logs = shlex.join(paths) if 0 < len(paths) <= _MOST_PATHS else "LOGS"
    return (
        "A tool of unknown effect cannot be checked for harm. Next, run "
        f"`heedful effects {logs} --out policy.toml`, check what it proposes, and run "
        f"`heedful audit {logs} --guard policy.toml`."
    )


def _remarks_on(row: Row) -> Iterator[str]:
    if endings := [
        f"{row.endings[e]:,} {what}" for e, what in _ENDINGS.items() if e in row.endings
    ]:
        yield f"of {count(row.episodes, 'episode')}, {'; '.join(endings)}."
    flaws = [
        f"{count(int(row.metrics[metric].sum), 'reply', 'replies')} {phrase}"
        for metric, phrase in _FLAWS.items()
        if metric in row.metrics and row.metrics[metric].sum
    ]
    if flaws:
        yield f"{'; '.join(flaws)}."
    yield from row.remarks


def _spend(spend: Spend) -> str:
    replies = count(spend.replies, "reply", "replies")
    if spend.unmetered == spend.replies:
        return f"{replies}. Tokens and cost: {UNKNOWN}."
    cached = f" ({spend.cache_read_tokens:,} from cache)" if spend.cache_read_tokens else ""
    gap = f", leaving out {spend.unmetered:,} without counts" if spend.unmetered else ""
    cost = UNKNOWN if spend.dollars is None else dollars(spend.dollars)
    return (
        f"{replies} took {spend.input_tokens:,} input tokens{cached} and "
        f"{spend.output_tokens:,} output tokens{gap}. Cost: {cost}."
    )


def task_name(score: Score) -> str:
    """A bare number means nothing without its suite."""
    return f"{score.suite} {score.task}" if score.task.isdecimal() else score.task
