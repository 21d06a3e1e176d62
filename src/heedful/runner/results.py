"""What a caller gets of a command: progress on the way, and its result at the end."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from heedful.concurrency.pool import WorkerPool
from heedful.errors import HeedfulError
from heedful.files.writing import StrPath, write_whole
from heedful.report.page import Page
from heedful.report.page_data import page_of
from heedful.runner.command_line import command_line
from heedful.scoring.scorer import Scorer
from heedful.scoring.summary import describe_suites, summed_up
from heedful.scoring.units import WorkerSetup, scored
from heedful.store.finished_runs import SavedRun
from heedful.store.folder import REPORT, EpisodeWriter, is_run_folder, write_manifest, write_scores
from heedful.store.output import claimed
from heedful.store.score_index import Scores
from heedful.trace.events import Episode
from heedful.trace.manifest import Manifest, Spend
from heedful.trace.scores import Score


class Watcher:
    """Hears of progress, and by default does nothing. Override what you need."""

    def begin(self, folder: Path, episodes: int | None, kept: int = 0) -> None:
        """`episodes` is None if not known beforehand. The first `kept` scores are of saved work."""

    def begin_part(self, name: str) -> None:
        """Before `begin`, for each run of a model card or an ablation."""

    def scored(self, score: Score) -> None: ...

    def spent(self, spend: Spend) -> None:
        """The running total, after each reply."""

    def warn(self, message: str) -> None: ...


@dataclass(frozen=True)
class Result:
    folder: Path
    manifest: Manifest = field(repr=False)
    """What `run.json` holds: settings, warnings, spend and the summary."""
    scores: Scores = field(repr=False)
    report: Path

    @property
    def complete(self) -> bool:
        """Whether every episode was played or read, and scored."""
        return not (self.manifest.unread or is_unfinished(self.manifest, self.scores))


def is_unfinished(manifest: Manifest, scores: Scores) -> bool:
    """Whether a resumed run would have anything to play."""
    return bool(manifest.unfinished) or any(each.status == "error" for each in scores.entries)


def write_results(
    folder: Path,
    manifest: Manifest,
    scores: Scores,
    pool: WorkerPool[WorkerSetup],
    filled: Page | None = None,
) -> None:
    suites = pool.setup.scorer.suites
    scores.entries.sort(key=lambda each: (each.source, each.task, each.trial, each.suite))
    summed_up(manifest, scores, suites)
    manifest.command_line = command_line(manifest, suites)
    write_scores(folder, scores)
    write_manifest(folder, manifest)
    page = page_of(manifest, [(SavedRun(folder, manifest, scores, []), pool)], filled)
    write_whole(folder / REPORT, page)


def save_played(
    episodes: Iterable[Episode], manifest: Manifest, scorer: Scorer, out: StrPath
) -> Result:
    """As a new run folder, for episodes that were played outside a run."""
    scores = Scores()
    with claimed(out, "run") as folder:
        if is_run_folder(folder):
            raise HeedfulError(f"{folder} holds a run already. Choose another folder.")
        with EpisodeWriter(folder) as writer:
            for each in (scored(scorer, episode) for episode in episodes):
                writer.save_line(each.episode, each.briefs)
                scores.add(each.score)
        describe_suites(manifest, dict.fromkeys(scorer.suites, ()), scorer)
        write_results(folder, manifest, scores, WorkerPool(WorkerSetup(scorer)))
    return Result(folder, manifest, scores, folder / REPORT)
