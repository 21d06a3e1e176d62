"""Printing results and messages, and the exit status that a result earns."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console

from heedful.cli.exit_status import DONE, INCOMPLETE, MISSED
from heedful.report.overview_text import print_answers
from heedful.report.terminal import plain, print_details, print_examples
from heedful.report.thresholds import misses
from heedful.runner.results import Result
from heedful.store.folder import REPORT, is_run_folder

Thresholds = tuple[dict[str, float], list[str], dict[str, float]]


def take_thresholds(settings: dict[str, Any]) -> Thresholds:
    """Of two limits on one measure, the stricter holds."""
    floors = dict(sorted(settings.pop("fail_under", ())))
    ceilings = dict(sorted(settings.pop("fail_over", ()), reverse=True))
    return floors, settings.pop("fail_on", []), ceilings


def present(
    result: Result, examples: int | None, thresholds: Thresholds | None = None, *, details: bool
) -> int:
    console, manifest, scores = stdout(), result.manifest, result.scores
    if details:
        print_details(console, manifest, scores, examples)
    else:
        print_examples(console, scores.where(lambda each: not each.is_coding), examples or 0)
        is_its_own = result.report == result.folder / REPORT and is_run_folder(result.folder)
        print_answers(console, manifest, scores, result.folder if is_its_own else None, examples)
        console.print(plain("Every table is in the report, and --details prints them.", "dim"))
    console.print(plain(f"Report: {result.report}"), soft_wrap=True)
    missed = misses(result.manifest, *thresholds) if thresholds else ()
    return status_after(missed, is_complete=result.complete)


def status_after(missed: Iterable[str], *, is_complete: bool) -> int:
    status = DONE if is_complete else INCOMPLETE
    for miss in missed:
        print_message("failed", miss)
        status = MISSED
    return status


def stdout() -> Console:
    console = Console()
    # In a file or a pipe there is no edge to wrap a table at.
    return console if console.is_terminal else Console(width=max(console.width, 120))


def print_message(kind: str, message: str, console: Console | None = None) -> None:
    lead = plain(f"{kind}: ", "red" if kind == "error" else "yellow")
    (console or Console(stderr=True)).print(lead + plain(message), soft_wrap=True)
