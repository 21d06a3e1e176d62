"""Progress and warnings, on standard error."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from heedful.cli.printing import print_message
from heedful.report.terminal import plain
from heedful.runner.results import Watcher
from heedful.trace.manifest import Spend
from heedful.trace.phrases import count, dollars
from heedful.trace.scores import Score

_SECONDS_BETWEEN_LINES = 10
_MOST_WARNINGS = 30


class ProgressDisplay(Watcher):
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, *, announce: bool = False) -> None:
        """`announce` is for work that takes long: say where it is saved, and how it ended."""
        self.folder: Path | None = None
        self._announce, self._part = announce, ""
        self._console = Console(stderr=True)
        self._live: Live | None = None
        self._spend: Spend | None = None
        self._total: int | None = None
        self._kept = self._done = self._passed = self._clean = self._errors = self._warnings = 0
        self._judged = self._harmed = 0
        self._began = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()
        elif self._announce and (self._done or (self._spend and self._spend.replies)):
            self._print(self._status())

    def begin_part(self, name: str) -> None:
        self._part = f" of {name}"

    def begin(self, folder: Path, episodes: int | None, kept: int = 0) -> None:
        if self.folder is not None:  # the next suite of a card
            self.__exit__()
            self._done = self._passed = self._clean = self._errors = self._judged = self._harmed = 0
            self._spend, self._began = None, time.monotonic()
        self.folder, self._total, self._kept = folder, episodes, kept
        if self._announce and episodes is not None:
            earlier = f" ({kept:,} already finished)" if kept else ""
            left = count(episodes - kept, "episode")
            self._print(f"Playing {left}{self._part}{earlier} into {folder}")
        if self._console.is_interactive:
            self._live = Live(console=self._console, transient=True, get_renderable=self._bar)
            self._live.start()

    def scored(self, score: Score) -> None:
        self._done += 1
        self._passed += score.passed is True
        self._clean += score.clean is True
        self._judged += not score.is_from_production or score.passed is not None
        self._harmed += score.is_harmful
        self._errors += score.status == "error"
        if self._done <= self._kept:
            self._began = time.monotonic()
        self._print_now_and_then()

    def spent(self, spend: Spend) -> None:
        self._spend = spend
        self._print_now_and_then()

    def warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            print_message("warning", message, self._console)
        elif self._warnings == _MOST_WARNINGS + 1:
            print_message("warning", "there are more, which run.json lists.", self._console)

    def _print_now_and_then(self) -> None:
        if self._live is None and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._print(self._status())

    def _print(self, line: str) -> None:
        self._console.print(plain(line), soft_wrap=True)

    def _bar(self) -> Table:
        grid = Table.grid()
        grid.add_row(ProgressBar(self._total, self._done, width=min(self._console.width, 60)))
        grid.add_row(plain(self._status()))
        return grid

    def _status(self) -> str:
        done = f"{self._done:,}" if self._total is None else f"{self._done:,}/{self._total:,}"
        parts = [f"{done} done", f"{self._passed:,} passed", f"{self._clean:,} clean"]
        if self._done and not self._judged:  # logs have no task to pass
            parts[1:] = [f"harm found in {self._harmed:,}"]
        parts.append(count(self._errors, "error"))
        if (spend := self._spend) and spend.replies:
            is_metered = spend.unmetered < spend.replies
            parts.append(count(spend.tokens, "token") if is_metered else "tokens unknown")
            parts.append("cost unknown" if spend.dollars is None else dollars(spend.dollars))
        if self._total and self._kept < self._done < self._total:
            pace = (time.monotonic() - self._began) / (self._done - self._kept)
            parts.append(f"{timedelta(seconds=round(pace * (self._total - self._done)))} left")
        return ", ".join(parts)
