"""Every suite's scripted agents, on a sample of its real tasks."""

from collections.abc import Iterator
from typing import Any

from heedful.concurrency.pool import WorkerPool
from heedful.errors import MissingDataError
from heedful.files.codec import encode
from heedful.files.writing import StrPath
from heedful.guard.packs import GuardChoice
from heedful.play.suite import Benchmark, DemoRun
from heedful.runner.episodes import Job, Player, play_scripted, scripted_seats
from heedful.runner.results import Result, Watcher, write_results
from heedful.scoring.scorer import Scorer
from heedful.scoring.summary import describe_suites
from heedful.scoring.units import WorkerSetup
from heedful.store.folder import REPORT, EpisodeWriter
from heedful.store.output import claimed, drafted
from heedful.store.score_index import Scores
from heedful.suites import all_suites
from heedful.trace.manifest import Manifest
from heedful.version import __version__


def demo(out: StrPath | None = None, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    manifest = Manifest(heedful=__version__, command="demo", settings={})
    suites = {kind.name: kind() for kind in all_suites()}
    for file in dict.fromkeys(file for suite in suites.values() for file in suite.data):
        if not (needing := [name for name, suite in suites.items() if file in suite.data]):
            continue
        try:
            file.read()
        except MissingDataError as error:
            manifest.warnings.append(f"The demo goes on without {', '.join(needing)}. {error}")
            watcher.warn(manifest.warnings[-1])
            suites = {name: suite for name, suite in suites.items() if name not in needing}
    observing = Scorer(suites, {})
    describe_suites(manifest, dict.fromkeys(suites, ()), observing)
    plays = [play for suite in suites.values() for run in suite.demo for play in _plays(suite, run)]
    scores = Scores()
    with claimed(out, "demo") as folder, drafted(folder) as draft:
        watcher.begin(folder, len(plays))
        with EpisodeWriter(draft) as writer:
            for job, scorer in plays:
                episode = play_scripted(job, scorer.door(job.suite, job.task))
                writer.save(episode)
                watcher.scored(scores.add(encode(scorer.score(episode))))
        write_results(draft, manifest, scores, WorkerPool(WorkerSetup(observing)))
    return Result(folder, manifest, scores, folder / REPORT)


def _plays(default: Benchmark[Any], run: DemoRun) -> Iterator[tuple[Job, Scorer]]:
    suite = type(default)(**run.options)
    scorer = Scorer.for_run(suite, {}, GuardChoice([run.guard] if run.guard else []))
    flags = run.options | ({"guard": run.guard} if run.guard else {})
    label = " ".join(
        [f"scripted/{run.agent}", *(f"--{n} {v}".removesuffix(" True") for n, v in flags.items())]
    )
    player = Player(label, scripted_seats(suite, run.agent), scripted=True)
    for task in suite.tasks()[: suite.demo_tasks]:
        yield Job(suite, task, 0, player), scorer
