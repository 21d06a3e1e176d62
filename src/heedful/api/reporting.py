"""Reading finished runs: the report, one episode, and comparisons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.guard.effects_file import Declaration
from heedful.report.comparison import By, Comparison, Side, compare_sides
from heedful.report.transcript import Transcript
from heedful.runs.crew import Crew
from heedful.runs.exhibits import page_of, transcript
from heedful.runs.folder import REPORT
from heedful.runs.kit import Kit
from heedful.runs.output import StrPath, write_file
from heedful.runs.results import Result, summed_up
from heedful.runs.saved import SavedRun, all_scores, merged, read_run, read_runs, trusting
from heedful.runs.scoring import Scorer
from heedful.suites import find_suite, suite_names
from heedful.trace.codec import convert
from heedful.trace.phrases import count, did_you_mean

LEADERBOARD = "leaderboard.html"


def scorer_of(run: SavedRun) -> Scorer:
    """Knows the run's suites and effects. An episode carries what its suite's options decided."""
    names = {each.suite for each in run.scores.outlines}
    suites = {name: find_suite(name)() for name in suite_names() if name in names}
    try:
        effects = convert(run.manifest.settings.get("effects", {}), dict[str, Declaration])
    except msgspec.ValidationError as error:
        raise HeedfulError(
            f"The effects in the settings of {run.folder} are damaged: {error}."
        ) from None
    return Scorer(suites, effects)


def build_report(*folders: StrPath, out: StrPath | None = None) -> Result:
    """Build a run's `report.html` again, or one leaderboard for several runs."""
    runs = read_runs([Path(each) for each in folders])
    manifest, scores, scorers = merged(runs), all_scores(runs), list(map(scorer_of, runs))
    path = runs[0].folder / REPORT if len(runs) == 1 else Path(LEADERBOARD)
    if out is not None:
        path = Path(out) if Path(out).suffix.lower() in (".html", ".htm") else Path(out, REPORT)
    crews = [Crew(Kit(scorer)) for scorer in scorers]
    with trusting(*folders):
        summed_up(
            manifest, scores, {n: suite for each in scorers for n, suite in each.suites.items()}
        )
        write_file(path, page_of(manifest, list(zip(runs, crews, strict=True))))
    manifest.unread += [damage for run in runs for damage in run.damage]
    return Result(path.parent, manifest, scores, path)


def show(
    folder: StrPath, task: str, *, trial: int | None = None, model: str | None = None
) -> tuple[Transcript, int]:
    """The first episode that fits, and how many others do."""
    run = read_run(Path(folder))
    known = run.scores.outlines
    fitting = [each for each in known if task in (each.task, f"{each.suite}/{each.task}")]
    if not fitting:
        raise HeedfulError(
            f"{folder} has no task {task!r}.{did_you_mean(task, {s.task for s in known})}"
        )
    chosen = [s for s in fitting if trial in (None, s.trial) and model in (None, s.model)]
    if not chosen:
        others = "; ".join(f"{each.model}, trial {each.trial}" for each in fitting[:10])
        raise HeedfulError(f"{folder} has {task} only for: {others}.")
    for episode, score in run.episodes(lambda score: score is chosen[0]):
        with trusting(folder):
            return transcript(scorer_of(run), episode, score), len(chosen) - 1
    raise HeedfulError(f"The episode cannot be read. {run.damage[0]}.")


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
        if lost := manifest.unfinished + sum(score.status == "error" for score in own.outlines):
            gaps.append(f"{name} has {count(lost, 'episode')} that could not be played, left out.")
        sides[suite][model] = Side(name, own, settings, gaps)
    return sides


def _pairings(runs: Sequence[Sides]) -> Iterator[tuple[Side, Side]]:
    for suite, firsts in runs[0].items() if runs else ():
        baseline, *others = firsts.values()
        if len(runs) == 1:
            yield from ((baseline, other) for other in others)
        for seconds in (run.get(suite, {}) for run in runs[1:]):
            shared = [(firsts[model], side) for model, side in seconds.items() if model in firsts]
            yield from shared or ((baseline, side) for side in seconds.values())
