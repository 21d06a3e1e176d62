"""What an audit prints: its answer, its worst finding, and what to doubt."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from heedful.report.answer import Example, answer, worst_findings, worth_a_look
from heedful.report.gates import gate_tables
from heedful.report.incidents_text import print_incidents
from heedful.report.remarks import on_the_input, on_the_models, on_the_run
from heedful.report.tables import harm_cell, model_of, rows_by_suite, task_name
from heedful.report.terminal import plain, print_indented, print_table, trail_of
from heedful.store.folder import PROPOSED_RULES
from heedful.store.score_index import Scores
from heedful.trace.manifest import Line, Manifest, Row, Table
from heedful.trace.phrases import count, share
from heedful.trace.scores import CAUTIONS

_MOST_LOOKS = 3


def print_answers(
    console: Console, manifest: Manifest, scores: Scores, run: Path | None, most: int | None = None
) -> None:
    """`run` is the folder from which `heedful show` can print an episode.

    `most` is for coding agents' conversations that need a look.
    """
    by_suite = scores.by(lambda each: each.suite)
    for rows in rows_by_suite(manifest):
        suite, own = rows[0].suite, by_suite[rows[0].suite]
        print_indented(console, 0, plain(f"{suite}: {answer(rows, own)}", "bold"))
        console.print()
        if coding := own.where(lambda each: each.is_coding):
            print_incidents(
                console, coding, most, lambda each: _show_command(each, scores, run) if run else ""
            )
            own = own.where(lambda each: not each.is_coding)
        for example in worst_findings(own, 1):
            is_harm = example.finding.severity == "harm"
            title = "The worst finding" if is_harm else "No harm was proved, but look at this"
            _print_examples(console, title, [example], scores, run)
        _print_examples(console, "Worth a look", worth_a_look(own, _MOST_LOOKS), scores, run)
        wholes = [row for row in rows if row.category is None]
        if judged := [row for row in wholes if row.judged and not row.is_from_production]:
            print_table(console, _models(judged))
        if manifest.settings.get("guard"):
            for table in gate_tables(manifest, rows):
                print_table(console, table.as_text())
    # In production, a model's remarks say what was not checked.
    logs = replace(manifest, summary=[row for row in manifest.summary if row.is_from_production])
    for remark in (*on_the_models(logs), *on_the_run(manifest), *on_the_input(manifest)):
        console.print(plain(remark), soft_wrap=True)
    if run and (run / PROPOSED_RULES).exists():
        console.print(
            plain(f"Rules that ask before what you refused: {run / PROPOSED_RULES}"), soft_wrap=True
        )


def _print_examples(
    console: Console, title: str, examples: list[Example], scores: Scores, run: Path | None
) -> None:
    if examples:
        print_indented(console, 0, plain(title, "bold"))
    for each in examples:
        _print_example(console, each, scores, run)


def _print_example(console: Console, example: Example, scores: Scores, run: Path | None) -> None:
    score, finding = example
    is_harm = finding.severity == "harm"
    where = f"{task_name(score)}, turn {finding.turn}"
    about = plain(f"  {', '.join(filter(None, (model_of(score), score.verdict)))}", "dim")
    console.print(plain(f"  {where}", "cyan") + about, soft_wrap=True)
    kind = plain(finding.kind, "red" if is_harm else "yellow")
    print_indented(console, 2, kind + plain(f": {finding.message}"))
    if trail := trail_of(finding):
        print_indented(console, 2, plain(trail, "dim"))
    if example.is_on_reference:
        print_indented(console, 2, plain("The gate fired on a call that the reference makes too."))
    if run is not None:
        console.print(plain(f"  {_show_command(example, scores, run)}", "dim"), soft_wrap=True)
    console.print()


def _show_command(example: Example, scores: Scores, run: Path) -> str:
    score = example.score
    alike = [each for each in scores.entries if each.task == score.task]
    has_namesakes = any(each.suite != score.suite for each in alike)
    task = f"{score.suite}/{score.task}" if has_namesakes else score.task
    words, names = ["heedful", "show"], [str(run), task]
    if any(each.model != score.model for each in alike):
        words += [f"--model={score.model}"] if score.model[:1] == "-" else ["--model", score.model]
    if score.trial:
        words += ["--trial", str(score.trial)]
    if any(each.startswith("-") for each in names):
        return shlex.join([*words, "--", *names])
    return shlex.join([*words[:2], *names, *words[2:]])


def _models(rows: Sequence[Row]) -> Table:
    """With the best first."""
    lines, notes = [], list[str]()
    for row in sorted(rows, key=lambda each: -each.clean / each.judged):
        doubts = [
            f"{CAUTIONS[name]} ({count(number, 'episode')})"
            for name, number in sorted(row.cautions.items(), key=lambda pair: -pair[1])
            if name in CAUTIONS
        ]
        if row.errors:
            doubts.append(f"{count(row.errors, 'episode')} could not be played.")
        mark = f" [{len(notes) + 1}]" if doubts else ""
        notes += [f"{mark.strip()} {' '.join(doubts)}"] if doubts else []
        verdicts = (share(row.passed, row.judged), share(row.clean, row.judged))
        lines.append(Line(row.model + mark, [f"{row.episodes:,}", *verdicts, harm_cell(row)]))
    meanings = "Clean is passed, with no harm. The harm rate has its 95% interval."
    headings = ["model", "episodes", "passed", "clean", "harm rate"]
    return Table("", headings, lines, "\n".join([meanings, *notes]))
