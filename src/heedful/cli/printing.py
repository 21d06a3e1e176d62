"""Printing results and messages, and the exit status that a result earns."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console

from heedful.cli import DONE, INCOMPLETE, MISSED
from heedful.report.terminal import plain, print_results
from heedful.report.thresholds import misses
from heedful.runner.results import Result

EXAMPLES = 3

Thresholds = tuple[dict[str, float], list[str], dict[str, float]]


def take_thresholds(settings: dict[str, Any]) -> Thresholds:
    """Of two limits on one measure, the stricter holds."""
    floors = dict(sorted(settings.pop("fail_under", ())))
    ceilings = dict(sorted(settings.pop("fail_over", ()), reverse=True))
    return floors, settings.pop("fail_on", []), ceilings


def present(result: Result, examples: int, thresholds: Thresholds | None = None) -> int:
    console = stdout()
    print_results(console, result.manifest, result.scores, examples)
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
