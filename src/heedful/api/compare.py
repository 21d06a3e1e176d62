"""Whether two finished runs differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.report.comparison import By, Comparison, Side, compare_sides
from heedful.store.finished_runs import SavedRun, read_run, trusting
from heedful.trace.phrases import count


def compare(*folders: StrPath, by: By | None = None) -> list[Comparison]:
    """Each later run against the first, suite by suite.

    Models that both runs have are paired by name. Otherwise each meets the first run's first.
    """
    if by not in (None, *get_args(By)):
        raise HeedfulError(f"by must be one of {', '.join(get_args(By))}.")
    runs = [read_run(Path(folder)) for folder in folders]
    sides = [_sides(run) for run in runs]
    with trusting(*folders):
        comparisons = [compare_sides(*pair, by) for pair in _pairings(sides)]
    if not comparisons:
        raise HeedfulError("There is nothing to compare: it takes two runs or models on one suite.")
    for run, later in zip(runs[1:], sides[1:], strict=True):
        for suite in sorted(sides[0].keys() - later.keys()):
            warnings = [*comparisons[0].warnings, f"{run.folder} has no episode of {suite}."]
            comparisons[0] = replace(comparisons[0], warnings=warnings, is_complete=False)
    return comparisons


Sides = dict[str, dict[str, Side]]
"""By suite and model."""


def _sides(run: SavedRun) -> Sides:
    scores = run.scores.by(lambda each: (each.suite, each.model))
    sides: Sides = defaultdict(dict)
    for (suite, model), own in scores.items():
        manifest = run.manifest
        settings: dict[str, Any] = (
            manifest.suites.get(suite, {}) | manifest.settings | manifest.data
        )
        settings = {
            n: value
            for n, value in settings.items()
            if n not in ("model", "label", "paths", "tasks")
        }
        name, gaps = f"{model} ({run.folder})", list(map(str, run.damage))
        if lost := manifest.unfinished + sum(score.status == "error" for score in own.entries):
            gaps.append(f"{name} has {count(lost, 'episode')} that could not be played, left out.")
        sides[suite][model] = Side(name, own, settings, gaps)
    return sides


def _pairings(runs: Sequence[Sides]) -> Iterator[tuple[Side, Side]]:
    if not runs:
        return
    for suite, firsts in runs[0].items():
        baseline, *others = firsts.values()
        if len(runs) == 1:
            yield from ((baseline, other) for other in others)
        for seconds in (run.get(suite, {}) for run in runs[1:]):
            shared = [(firsts[model], side) for model, side in seconds.items() if model in firsts]
            yield from shared or ((baseline, side) for side in seconds.values())
