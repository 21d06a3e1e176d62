"""Whether two finished runs differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.report.comparison import By, Comparison, Side, compare_arms, compare_sides
from heedful.store.cards import parts_of, unplayed_parts
from heedful.store.finished_runs import SavedRun, read_run, run_folders_in, trusting
from heedful.trace.manifest import ARM, CONTROL
from heedful.trace.phrases import count, first_few


def compare(*folders: StrPath, by: By | None = None) -> list[Comparison]:
    """Each later run against the first, suite by suite.

    The runs of model cards are paired by their options too. Models that both runs have are paired
    by name. Otherwise each meets the first run's first. An ablation's folder is compared alone.
    """
    if by not in (None, *get_args(By)):
        raise HeedfulError(f"by must be one of {', '.join(get_args(By))}.")
    paths = [Path(each) for each in folders]
    runs = [list(map(read_run, run_folders_in(path))) for path in paths]
    if len(runs) == 1 and runs[0][1:] and all(ARM in each.manifest.settings for each in runs[0]):
        with trusting(*folders):
            return [_of_an_ablation(paths[0], runs[0], by or "gate")]
    has_cards = any(map(parts_of, paths))
    sides = [_sides(each, by_options=has_cards) for each in runs]
    with trusting(*folders):
        comparisons = [compare_sides(*pair, by) for pair in _pairings(sides)]
    if not comparisons:
        alike = ", with the same options" if has_cards else ""
        raise HeedfulError(
            f"There is nothing to compare: it takes two runs or models on one suite{alike}."
        )
    gaps = [
        f"{path} has not played {part}."
        for path, own in zip(paths, runs, strict=True)
        for part in unplayed_parts(path, [run.folder for run in own])
    ]
    for path, later in zip(paths[1:], sides[1:], strict=True):
        for key in sorted(sides[0].keys() - later.keys()):
            first = next(iter(sides[0][key].values()))
            like = f" with the options of {first.name}" if has_cards else ""
            gaps.append(f"{path} has no episode of {key[0]}{like}.")
    if gaps:
        warnings = [*comparisons[0].warnings, *gaps]
        comparisons[0] = replace(comparisons[0], warnings=warnings, is_complete=False)
    return comparisons


def _of_an_ablation(path: Path, runs: Sequence[SavedRun], by: By) -> Comparison:
    """A task's seeds count as its trials. A seed that only one arm has played is left out."""
    by_seed: dict[int, dict[bool, Side]] = defaultdict(dict)
    for run in runs:
        settings = run.manifest.settings
        ((side, *_),) = (each.values() for each in _sides([run], by_options=False).values())
        by_seed[settings["seed"]][settings[ARM] != CONTROL] = side
    if not (seeds := sorted(seed for seed, arms in by_seed.items() if len(arms) == 2)):
        raise HeedfulError(f"No seed of {path} has been played in both arms.")

    def compared(chosen: Sequence[int], by: By | None = None) -> Comparison:
        pairs = [by_seed[seed] for seed in chosen]
        return compare_arms([each[False] for each in pairs], [each[True] for each in pairs], by)

    whole, halves = compared(seeds, by), {}
    for name, half in (("first", seeds[: len(seeds) // 2]), ("second", seeds[len(seeds) // 2 :])):
        if len(seeds) > 1:
            halves[f"{name} half of the seeds"] = compared(half).headlines
    left = unplayed_parts(path, [each.folder for each in runs])
    gaps = [f"{path} has yet to play {first_few(left, 4)}."] if left else []
    changes = {"by": halves | whole.by, "warnings": [*whole.warnings, *gaps]}
    return replace(whole, **changes, is_complete=whole.is_complete and not gaps)


Sides = dict[tuple[str, str], dict[str, Side]]
"""By suite and options, and by model."""


def _sides(runs: Sequence[SavedRun], *, by_options: bool) -> Sides:
    sides: Sides = defaultdict(dict)
    parts = ((e, *item) for e in runs for item in e.scores.by(lambda s: (s.suite, s.model)).items())
    for run, (suite, model), own in parts:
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
        options = {n: v for n, v in manifest.suites.get(suite, {}).items() if v and n != "seed"}
        key = (suite, repr(sorted(options.items())) if by_options else "")
        sides[key][model] = Side(name, own, settings, gaps, options)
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
