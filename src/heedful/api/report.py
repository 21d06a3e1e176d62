"""The report of finished runs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from heedful.concurrency.pool import WorkerPool
from heedful.errors import HeedfulError
from heedful.files.writing import StrPath, write_file
from heedful.policy.effects import stored_declarations
from heedful.report.page_data import page_of
from heedful.runner.results import Result
from heedful.scoring.scorer import Scorer
from heedful.scoring.summary import summed_up
from heedful.scoring.units import WorkerSetup
from heedful.store.cards import parts_of
from heedful.store.finished_runs import SavedRun, all_scores, merged, read_runs, trusting
from heedful.store.folder import REPORT
from heedful.suites import find_suite, suite_names
from heedful.trace.manifest import Manifest

LEADERBOARD = "leaderboard.html"


def scorer_of(run: SavedRun) -> Scorer:
    """Knows the run's suites and effects. An episode carries what its suite's options decided."""
    names = {each.suite for each in run.scores.entries}
    suites = {name: find_suite(name)() for name in suite_names() if name in names}
    return Scorer(suites, stored_declarations(run.manifest.settings, run.folder))


def build_report(*folders: StrPath, out: StrPath | None = None) -> Result:
    """Build a run's `report.html` again, or one leaderboard for several runs."""
    runs = read_runs([Path(each) for each in folders])
    return report_on(runs, merged(runs), folders, out)


def _is_a_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return not (start := file.read(2_000)) or b"<title>Heedful report</title>" in start
    return False


def report_on(
    runs: Sequence[SavedRun], manifest: Manifest, folders: Sequence[StrPath], out: StrPath | None
) -> Result:
    scores, scorers = all_scores(runs), list(map(scorer_of, runs))
    path = runs[0].folder / REPORT if len(runs) == 1 else Path(LEADERBOARD)
    if len(folders) == 1 and parts_of(Path(folders[0])):
        path = Path(folders[0], REPORT)
    if out is not None:
        path = Path(out) if Path(out).suffix.lower() in (".html", ".htm") else Path(out, REPORT)
    if path != runs[0].folder / REPORT and path.is_file() and not _is_a_report(path):
        raise HeedfulError(f"{path} exists, and is no report of Heedful's. Choose another --out.")
    pools = [WorkerPool(WorkerSetup(scorer)) for scorer in scorers]
    with trusting(*folders):
        summed_up(
            manifest, scores, {n: suite for each in scorers for n, suite in each.suites.items()}
        )
        write_file(path, page_of(manifest, list(zip(runs, pools, strict=True))))
    manifest.unread += [damage for run in runs for damage in run.damage]
    return Result(path.parent, manifest, scores, path)
