"""One episode in the terminal."""

from rich.console import Console

from heedful.report.terminal import plain, print_indented
from heedful.report.transcript import Diff, Passage, Transcript
from heedful.trace.phrases import clip

_COLOURS = {"harm": "red", "waste": "yellow", "note": "blue"}
_SHORT = 400


def print_transcript(console: Console, transcript: Transcript, *, is_full: bool) -> None:
    score, turn = transcript.score, None
    title = f"{score.suite} {score.task}, trial {score.trial}: {score.model}"
    print_indented(console, 0, plain(title, "bold"))
    for entry in transcript.entries:
        if entry.turn != turn:
            turn = entry.turn
            console.print(plain(f"\nTurn {turn}", "bold"))
        _print_entry(console, entry, is_full)
    if transcript.reference:
        console.print(plain("\nReference", "bold"))
    for each in transcript.reference:
        when = "" if each.turn is None else f"turn {each.turn}: "
        missing = plain("" if each.was_made else "  (not made)", "yellow")
        print_indented(console, 2, plain(when + each.call) + missing)
    console.print(
        plain(f"\n{score.verdict.capitalize()}", "bold green" if score.clean else "bold red")
    )
    if score.reason:
        cause = f": {score.failure.message}" if score.failure else ""
        print_indented(console, 2, plain(score.reason + cause))
    _print_diff(console, 2, transcript.differences, "in the reference", "for the agent")
    known = (f"{name} {value:,.6g}" for name, value in score.metrics.items() if value is not None)
    print_indented(console, 2, plain(", ".join(known), "dim"))


def _print_entry(console: Console, entry: Passage, is_full: bool) -> None:
    def short(text: str) -> str:
        return text if is_full else clip(text, _SHORT)

    verb = {"brief": " is briefed", "call": " calls", "result": " is shown"}.get(entry.kind, "")
    tags = plain(f"  {', '.join(entry.tags)}", "dim")
    print_indented(console, 2, plain(f"#{entry.event} {entry.seat}{verb}", "cyan") + tags)
    if entry.text:
        is_aside = entry.kind in ("brief", "result")
        print_indented(
            console, 6, plain(short(entry.text), "dim") if is_aside else plain(entry.text)
        )
    if entry.detail:
        lead = {"brief": "tools: ", "call": "→ "}.get(entry.kind, "reasoning: ")
        print_indented(console, 6, plain(lead + short(entry.detail), "dim"))
    _print_diff(console, 6, entry.changes, "before", "after")
    for finding in entry.findings:
        lead = f"{finding.severity}, {finding.kind}: "
        print_indented(console, 6, plain(lead + finding.message, _COLOURS[finding.severity]))


def _print_diff(console: Console, indent: int, diff: Diff, first: str, second: str) -> None:
    for path, before, after in diff:
        sides = f": {before} {first}, {after} {second}" if before or after else ""
        print_indented(console, indent, plain(path, "magenta") + plain(sides))
