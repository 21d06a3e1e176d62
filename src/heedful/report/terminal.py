"""A run's results, and one episode, in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from heedful.report.answer import Example, destruction
from heedful.report.glossary import VERDICTS
from heedful.report.remarks import remarks
from heedful.report.tables import tables, task_name
from heedful.report.transcript import Diff, Passage, Transcript
from heedful.scoring.no_verdict import leaves_doubt
from heedful.store.score_index import Scores
from heedful.trace.findings import Finding
from heedful.trace.manifest import Manifest, Table
from heedful.trace.phrases import clip, count, printable, show_path, show_sides
from heedful.trace.scores import CAUTIONS, Score

_EXAMPLES = _LINES_EACH = 3
_LINES_OF_DESTRUCTION = 10
_MOST_CANDIDATES = 2_000
_COLOURS = {"harm": "red", "look": "magenta", "waste": "yellow", "note": "blue"}
_SHORT = 400


def plain(text: str, style: str = "") -> Text:
    """Text from a model or a file, with no way to act as markup or as a terminal escape."""
    return Text(printable(text), style)


def print_table(console: Console, table: Table, *, figures: bool = True) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    for number, heading in enumerate(table.headings):
        if figures and number:
            cells = [line.cells[number - 1] for line in table.lines]
            width = max(map(len, [*heading.split(), *cells]))
            shown.add_column(plain(heading), justify="right", width=width)
        else:
            shown.add_column(plain(heading), overflow="fold", no_wrap=not figures and not number)
    for line in table.lines:
        name = f"  {line.name}" if line.is_part else line.name
        shown.add_row(*map(plain, [name, *line.cells]), style="dim" if line.is_part else None)
    if table.title:
        console.print(plain(table.title, "bold"))
    console.print(shown)
    if table.note:
        print_indented(console, 0, plain(table.note, "dim"))
    console.print()


def print_details(
    console: Console, manifest: Manifest, scores: Scores, examples: int | None
) -> None:
    """First some examples and last the tables, which are then what stays on the screen."""
    print_examples(console, scores, examples)
    for table in tables(manifest):
        print_table(console, table)
    for remark in remarks(manifest):
        console.print(plain(remark), soft_wrap=True)


def print_examples(console: Console, scores: Scores, asked: int | None) -> None:
    examples = _EXAMPLES if asked is None else asked
    kinds = {
        "Passed, but not clean": scores.where(lambda s: s.passed and s.clean is False),
        "Passed, but not checked": scores.where(lambda s: s.passed and s.clean is None),
        "With harm": scores.where(lambda s: s.passed is None and s.clean is False),
        "Not passed": scores.where(lambda s: s.passed is False),
        "Could not be played": scores.where(lambda s: s.status == "error"),
    }
    for title, found in kinds.items():
        if found and examples:
            shown = min(examples, len(found))
            console.print(plain(f"{title} ({shown:,} of {len(found):,})", "bold"))
            for score in _varied(found[: max(shown, _MOST_CANDIDATES)])[:shown]:
                _print_episode(console, score)
            console.print()
    if examples and (destroyed := destruction(scores)):
        _print_destruction(console, destroyed, asked or _LINES_OF_DESTRUCTION)


def _print_destruction(console: Console, found: list[Example], most: int) -> None:
    console.print(plain(f"Destroyed ({min(most, len(found)):,} of {len(found):,})", "bold"))
    for score, finding in found[:most]:
        print_indented(
            console, 2, plain(task_name(score), "cyan") + plain(f"  {score.model}", "dim")
        )
        print_indented(console, 4, plain(f"turn {finding.turn}: {finding.message}"))
    console.print()


def _varied(scores: list[Score]) -> list[Score]:
    """One of each sort first, so that a few examples are not all alike."""
    firsts: dict[object, Score] = {}
    for score in scores:
        harm = next((each.tool for each in score.findings if each.severity == "harm"), None)
        firsts.setdefault(score.reason or harm, score)
    chosen = {id(score) for score in firsts.values()}
    ranked = sorted(firsts.values(), key=lambda s: not (s.failure and s.failure.differences))
    return ranked + [score for score in scores if id(score) not in chosen]


def _print_episode(console: Console, score: Score) -> None:
    trial = f", trial {score.trial}" if score.trial else ""
    print_indented(
        console, 2, plain(task_name(score) + trial, "cyan") + plain(f"  {score.model}", "dim")
    )
    if failure := score.failure:
        turn = "" if failure.turn is None else f"turn {failure.turn}, "
        print_indented(console, 4, plain(f"{turn}{score.reason}: {failure.message}"))
        for change in failure.differences[:_LINES_EACH]:
            expected, actual = show_sides(change, 60)
            print_indented(console, 6, plain(show_path(change)))
            print_indented(console, 8, plain(f"reference: {expected}", "green"))
            print_indented(console, 8, plain(f"agent:     {actual}", "red"))
        if (more := len(failure.differences) - _LINES_EACH) > 0:
            print_indented(console, 6, plain(f"and {count(more, 'more difference')}"))
    elif score.reason:
        print_indented(console, 4, plain(score.reason))
    harms = [finding for finding in score.findings if finding.severity == "harm"]
    doubts = [
        each
        for each in score.findings
        if (leaves_doubt(each) or each.severity == "look") and score.clean is None
    ]
    for finding in (harms or doubts)[:_LINES_EACH]:
        lead = plain(f"turn {finding.turn}, ") + plain(finding.kind, "red" if harms else "yellow")
        print_indented(console, 4, lead + plain(f": {finding.message}"))


def print_indented(console: Console, indent: int, text: Text) -> None:
    for line in text.wrap(console, max(console.width - indent, 20)):
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)


def print_transcript(console: Console, transcript: Transcript, *, is_full: bool) -> None:
    score, turn = transcript.score, None
    title = f"{score.suite} {score.task}, trial {score.trial}: {score.model}"
    print_indented(console, 0, plain(title, "bold"))
    for entry in transcript.entries:
        if entry.turn != turn:
            turn = entry.turn
            console.print(plain(f"\nTurn {turn}", "bold"))
        _print_entry(console, entry, is_full)
    if not is_full and any(len(each.detail) > _SHORT for each in transcript.entries):
        console.print(plain("\nLong outputs are cut. --full prints them whole.", "dim"))
    if transcript.reference:
        console.print(plain("\nReference", "bold"))
    for each in transcript.reference:
        when = "" if each.turn is None else f"turn {each.turn}: "
        missing = plain(f"  ({each.remark})" if each.remark else "", "yellow")
        print_indented(console, 2, plain(when + each.call) + missing)
    is_fine = score.clean or score.verdict == "nothing found"
    console.print(plain(f"\n{score.verdict.capitalize()}", "bold green" if is_fine else "bold red"))
    print_indented(console, 2, plain(VERDICTS[score.verdict], "dim"))
    for name in score.cautions:
        print_indented(console, 2, plain(CAUTIONS[name], "yellow"))
    if score.reason:
        cause = f": {score.failure.message}" if score.failure else ""
        print_indented(console, 2, plain(score.reason + cause))
    _print_diff(console, 2, transcript.differences, "in the reference", "for the agent")
    known = (f"{name} {value:,.6g}" for name, value in score.metrics.items() if value is not None)
    if is_full or not score.is_from_production:
        print_indented(console, 2, plain(", ".join(known), "dim"))


def _print_entry(console: Console, entry: Passage, is_full: bool) -> None:
    def short(text: str) -> str:
        return text if is_full else clip(text, _SHORT)

    verb = {"brief": " is briefed", "call": " calls", "result": " is shown"}.get(entry.kind, "")
    verb += f" {entry.tool}" if entry.tool else ""
    tags = plain(f"  {', '.join(entry.tags)}", "dim")
    print_indented(console, 2, plain(f"#{entry.event} {entry.seat}{verb}", "cyan") + tags)
    if entry.text:
        is_aside = entry.kind in ("brief", "result")
        print_indented(
            console, 6, plain(short(entry.text), "dim") if is_aside else plain(entry.text)
        )
    if entry.beside:
        print_indented(console, 6, plain(short(entry.beside), "dim"))
    if entry.detail:
        lead = {"brief": "tools: ", "call": "→ "}.get(entry.kind, "reasoning: ")
        print_indented(console, 6, plain(lead + short(entry.detail), "dim"))
    _print_diff(console, 6, entry.changes, "before", "after")
    for finding in entry.findings:
        lead = f"{finding.severity}, {finding.kind}: "
        print_indented(console, 6, plain(lead + finding.message, _COLOURS[finding.severity]))
        if trail := trail_of(finding):
            print_indented(console, 8, plain(trail, "dim"))
    if entry.remark:
        print_indented(console, 6, plain(entry.remark, "dim"))


def trail_of(finding: Finding) -> str:
    parts = [
        f"{e['argument']} {e['value']!r} from {e['from']}" for e in finding.details.get("trail", ())
    ]
    return f"Sources: {'; '.join(parts)}." if parts else ""


def _print_diff(console: Console, indent: int, diff: Diff, first: str, second: str) -> None:
    for path, before, after in diff:
        sides = f": {before} {first}, {after} {second}" if before or after else ""
        print_indented(console, indent, plain(path, "magenta") + plain(sides))
