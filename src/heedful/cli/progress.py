"""Progress and warnings, on standard error."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from heedful.api import Watcher
from heedful.report.terminal import plain
from heedful.trace.scores import Score

_SECONDS_BETWEEN_LINES = 10
_MOST_WARNINGS = 30


def print_message(kind: str, message: str, console: Console | None = None) -> None:
    lead = plain(f"{kind}: ", "red" if kind == "error" else "yellow")
    (console or Console(stderr=True)).print(lead + plain(message), soft_wrap=True)


class ProgressDisplay(Watcher):
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
        )
        self._done = self._passed = self._clean = self._errors = self._warnings = 0
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def begin(self, episodes: int | None) -> None:
        self._total = episodes
        self._task = self._bar.add_task("", total=episodes)
        if self._console.is_terminal:
            self._bar.start()

    def scored(self, score: Score) -> None:
        self._done += 1
        self._passed += score.passed is True
        self._clean += score.clean is True
        self._errors += score.status == "error"
        tally = f"{self._passed} passed, {self._clean} clean, {self._errors} errors"
        if self._console.is_terminal:
            self._bar.update(self._task, completed=self._done, description=tally)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print(plain(f"{self._done}/{self._total or '?'} done, {tally}"))

    def warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            print_message("warning", message, self._console)
        elif self._warnings == _MOST_WARNINGS + 1:
            print_message("warning", "there are more, which run.json lists.", self._console)
