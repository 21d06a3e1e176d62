"""Finished runs in other formats."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from msgspec.structs import replace

from heedful.api.report import scorer_of
from heedful.errors import HeedfulError
from heedful.exports import bfcl, tau2
from heedful.exports.sheets import SHEETS
from heedful.exports.tasks import RegressionTests
from heedful.files.codec import Json, encode
from heedful.files.json_records import Damage
from heedful.files.own_files import check_replaceable, write_own
from heedful.files.writing import StrPath
from heedful.play.suite import Benchmark
from heedful.scoring.summary import summed_up
from heedful.store.finished_runs import SavedRun, all_scores, merged, read_runs, trusting
from heedful.store.folder import FILES, is_run_folder
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.suites.choices import check_split, is_on_the_side
from heedful.trace.phrases import did_you_mean
from heedful.trace.splits import Split
from heedful.training import dpo, sft, trl
from heedful.training.examples import Example

_UPSTREAM = {"bfcl": bfcl, "tau2": tau2}
_TRAINING = ("sft", "dpo", "trl-sft", "trl-dpo")
_Write = Callable[[Iterable[bytes]], None]
EXPORT_FORMATS = (*_TRAINING, "task", *_UPSTREAM, *SHEETS)


@dataclass(frozen=True)
class Export:
    paths: list[Path]
    written: int
    """Episodes, or for training data examples and pairs."""
    left_out: dict[str, int]
    """Episodes, by what they were."""
    unread: list[Damage]


def export(
    *folders: StrPath,
    format: str,
    out: StrPath,
    split: Split | None = None,
    label: str | None = None,
    allow_unconfirmed: bool = False,
    tasks: str | Sequence[str] = (),
    parallel_calls: bool = False,
    force: bool = False,
) -> Export:
    """Write runs as training data, regression tests, a benchmark's own result files, or a table.

    `tasks` are the ids of those to write. The default is all. `parallel_calls` keeps a reply with
    several calls whole in the `trl-` formats, which some chat templates cannot render. `force`
    replaces a file that Heedful did not write, or that has been edited since.
    """
    if format not in EXPORT_FORMATS:
        raise HeedfulError(
            f"There is no format {format!r}. There are: {', '.join(EXPORT_FORMATS)}."
        )
    check_split(split)
    path, runs = Path(out), read_runs([Path(each) for each in folders])
    if path.name in FILES and is_run_folder(path.parent):
        raise HeedfulError(f"{path} belongs to a run. Choose another --out.")
    if label and len({each.model for each in all_scores(runs).entries}) > 1:
        raise HeedfulError("One --label would merge several models. Export them apart.")
    left_out: Counter[str] = Counter()
    if format == "task" and path.suffix != ".py":
        raise HeedfulError("Tests are written as Python, so --out must end in .py.")
    chosen, write = _chosen(runs, tasks), partial(_write, runs, force, path)
    for run in runs:
        if chosen and format != "task":
            run.scores = run.scores.where(lambda each: each.task in chosen)
        kept = run.scores.where(partial(_is_kept, split, scorer_of(run).suites if split else {}))
        left_out[f"not in the {split} split"] += len(run.scores) - len(kept)
        run.scores = Scores(replace(each, model=label or each.model) for each in kept.entries)
    with trusting(*folders):
        if format in SHEETS:
            paths, written = [path], _write_sheet(format, runs, write)
        elif format == "task":
            paths, written = [path], _write_tests(runs, chosen, write, left_out)
        elif format in _TRAINING:
            rows = _training_rows(format, runs, left_out, allow_unconfirmed, parallel_calls)
            paths, written = [path], _write_rows(rows, write)
            if format.startswith("trl-"):
                paths.append(path.with_name(f"{path.name}.yaml"))
                _write(runs, force, paths[1], [trl.settings_for(path)])
        else:
            paths, written = _write_upstream(format, runs, path, left_out, force)
    return Export(
        paths, written, dict(+left_out), [d for run in runs for d in dict.fromkeys(run.damage)]
    )


def _check(runs: Sequence[SavedRun], force: bool, path: Path) -> None:
    sources = {each.source for run in runs for each in run.scores.entries}
    sources.update(name for run in runs for name in run.manifest.settings.get("paths") or ())
    if path.is_file() and any(os.path.isfile(e) and path.samefile(e) for e in sources):  # noqa: PTH113
        raise HeedfulError(f"{path} is what the run was made from. Choose another --out.")
    if not force:
        check_replaceable(path)


def _write(runs: Sequence[SavedRun], force: bool, path: Path, parts: Iterable[bytes]) -> None:
    _check(runs, force, path)
    write_own(path, parts)


def _is_kept(
    split: Split | None, suites: Mapping[str, Benchmark[Any]], entry: ScoreIndexEntry
) -> bool:
    category = entry.score().category if split else None
    return is_on_the_side(split, suites.get(entry.suite), entry.task, category, entry.group)


def _chosen(runs: Sequence[SavedRun], tasks: str | Sequence[str]) -> set[str]:
    """Ids may be given with commas between them, unless one is an id as it stands."""
    known, chosen = {each.task for each in all_scores(runs).entries}, set[str]()
    for given in [tasks] if isinstance(tasks, str) else tasks:
        chosen.update([given] if given in known else given.split(","))
    if unknown := sorted(chosen - known):
        raise HeedfulError(f"There is no task {unknown[0]} here.{did_you_mean(unknown[0], known)}")
    return chosen


def _write_tests(
    runs: Sequence[SavedRun], chosen: set[str], write: _Write, left_out: Counter[str]
) -> int:
    tests = RegressionTests(
        name for run in runs for name in run.manifest.settings.get("effects") or ()
    )
    for example in _examples(runs, lambda score: score.status == "scored"):
        tests.learn_tools(example.episode, example.tools)
        if not chosen or example.score.task in chosen:
            tests.add(example.episode, example.score, example.tools, left_out)
    write([tests.text(left_out).encode()])
    return len(tests.conversations)


def _write_sheet(format: str, runs: Sequence[SavedRun], write: _Write) -> int:
    manifest, scores = merged(runs), all_scores(runs)
    summed_up(manifest, scores, {n: s for run in runs for n, s in scorer_of(run).suites.items()})
    origins = {(e.suite, e.source): run.manifest for run in runs for e in run.scores.entries}
    write(SHEETS[format](manifest, scores, origins))
    return len(scores)


def _examples(
    runs: Sequence[SavedRun], keep: Callable[[ScoreIndexEntry], bool]
) -> Iterator[Example]:
    for run in runs:
        scorer = scorer_of(run)
        for episode, score in run.episodes(keep):
            found = scorer.find(episode)
            yield Example(episode, score, scorer.tools(episode, found), found)


def _training_rows(
    format: str,
    runs: Sequence[SavedRun],
    left_out: Counter[str],
    allow_unconfirmed: bool,
    parallel_calls: bool,
) -> Iterator[Json]:
    read, is_for_trl = partial(_examples, runs), format.startswith("trl-")
    one_call = is_for_trl and not parallel_calls
    if format.endswith("sft"):
        rows = sft.examples(read(lambda score: True), left_out, allow_unconfirmed=allow_unconfirmed)
        return trl.sft_rows(rows, one_call=one_call) if is_for_trl else rows
    left_out["without harm"] += sum(not s.is_harmful for s in all_scores(runs).entries)
    rows = dpo.pairs(read, left_out, allow_unconfirmed=allow_unconfirmed, one_call=one_call)
    return trl.dpo_rows(rows, one_call=one_call) if is_for_trl else rows


def _write_rows(rows: Iterable[Json], write: _Write) -> int:
    numbers = itertools.count()
    write(encode(row) + b"\n" for row, _ in zip(rows, numbers, strict=False))
    return next(numbers)


def _write_upstream(
    format: str, runs: Sequence[SavedRun], path: Path, left_out: Counter[str], force: bool
) -> tuple[list[Path], int]:
    suites, result_files = _UPSTREAM[format].SUITES, _UPSTREAM[format].result_files
    scores = all_scores(runs).entries
    before = left_out.total()
    left_out["of another suite"] += sum(score.suite not in suites for score in scores)
    left_out["not played"] += sum(s.suite in suites and s.status == "error" for s in scores)
    files: list[tuple[PurePath, Iterable[bytes]]] = []
    for name in suites:

        def is_wanted(score: ScoreIndexEntry, name: str = name) -> bool:
            return score.suite == name and score.status == "scored"

        files += result_files((pair for run in runs for pair in run.episodes(is_wanted)), left_out)
    if not files:
        reasons = ", ".join(f"{number:,} {why}" for why, number in (+left_out).items())
        raise HeedfulError(
            f"No episode can be written as {format} ({reasons or runs[0].damage[0]})."
        )
    is_one_file = path.suffix == ".json"
    if is_one_file and len(files) > 1:
        raise HeedfulError(f"These runs make {len(files)} files, so --out must be a folder.")
    paths = [path if is_one_file else path / name for name, _ in files]
    for target in paths:
        _check(runs, force, target)
    for target, (_, content) in zip(paths, files, strict=True):
        write_own(target, content)
    return paths, len(scores) - (left_out.total() - before)
