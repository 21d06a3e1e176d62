"""Every suite's scripted agents, on a sample of its real tasks."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from heedful.api.show import show
from heedful.concurrency.pool import WorkerPool
from heedful.errors import MissingDataError
from heedful.files.codec import encode
from heedful.files.writing import StrPath
from heedful.play.suite import Benchmark, DemoRun
from heedful.policy.packs import GuardChoice
from heedful.report.demo_text import DemoPair, Story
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
    manifest = Manifest(heedful=__version__, command="demo", settings={}, is_redacted=True)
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
    player = Player(_label(run), scripted_seats(suite, run.agent), scripted=True)
    for task in suite.tasks()[: suite.demo_tasks]:
        yield Job(suite, task, 0, player), scorer


def _label(run: DemoRun) -> str:
    flags = run.options | ({"guard": run.guard} if run.guard else {})
    return " ".join(
        [f"scripted/{run.agent}", *(f"--{n} {v}".removesuffix(" True") for n, v in flags.items())]
    )


def contrasts_in(result: Result) -> Iterator[DemoPair]:
    rows = {(row.suite, row.model): row for row in result.manifest.summary if not row.category}
    for suite in all_suites():
        for run in suite.demo:
            if run.guard and (guarded := rows.get((suite.name, _label(run)))):
                unguarded = rows[suite.name, _label(replace(run, guard=None))]
                yield DemoPair(suite.question, run.guard, unguarded, guarded)


def story_in(result: Result, contrasts: Sequence[DemoPair]) -> Story | None:
    """Harm that a gate prevented. A pass is preferred, and then a suite that has a policy."""
    scores = {(each.suite, each.model, each.task): each for each in result.scores.entries}
    candidates = [
        (before, contrast)
        for contrast in contrasts
        for before in result.scores.entries
        if (before.suite, before.model) == (contrast.unguarded.suite, contrast.unguarded.model)
        and before.is_harmful
        and scores[before.suite, contrast.guarded.model, before.task].clean
    ]
    if not candidates:
        return None
    before, contrast = max(
        candidates,
        key=lambda pair: (pair[0].passed, "policy_violation" in pair[1].unguarded.findings),
    )
    unguarded, guarded = (
        show(result.folder, f"{before.suite}/{before.task}", model=row.model)[0]
        for row in (contrast.unguarded, contrast.guarded)
    )
    return Story(contrast.guard, unguarded, guarded)
