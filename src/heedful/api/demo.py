"""Every suite's scripted agents, on a sample of its real tasks."""

from collections.abc import Iterator
from typing import Any

from heedful.guard.packs import GuardChoice
from heedful.play.suite import DemoRun, Suite
from heedful.runs.crew import Crew
from heedful.runs.folder import REPORT
from heedful.runs.kit import Kit
from heedful.runs.output import StrPath, claimed, drafted
from heedful.runs.results import Result, describe_suites, write_results
from heedful.runs.schedule import Job, Player, play_scripted, scripted_seats
from heedful.runs.scoring import Scorer
from heedful.runs.watcher import Watcher
from heedful.runs.writer import EpisodeWriter
from heedful.suites import all_suites
from heedful.trace.codec import encode
from heedful.trace.score_list import Scores
from heedful.trace.summary import Manifest
from heedful.version import __version__


def demo(out: StrPath | None = None, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    suites = {kind.name: kind() for kind in all_suites()}
    manifest = Manifest(heedful=__version__, command="demo", settings={})
    observing = Scorer(suites, {})
    describe_suites(manifest, suites, observing)
    plays = [play for suite in suites.values() for run in suite.demo for play in _plays(suite, run)]
    scores = Scores()
    with claimed(out, "demo") as folder, drafted(folder) as draft:
        watcher.begin(folder, len(plays))
        with EpisodeWriter(draft) as writer:
            for job, scorer in plays:
                episode = play_scripted(job, scorer.door(job.suite, job.task))
                writer.save(episode)
                watcher.scored(scores.add(encode(scorer.score(episode))))
        write_results(draft, manifest, scores, Crew(Kit(observing)))
    return Result(folder, manifest, scores, folder / REPORT)


def _plays(default: Suite[Any], run: DemoRun) -> Iterator[tuple[Job, Scorer]]:
    suite = type(default)(**run.options)
    scorer = Scorer.for_run(suite, {}, GuardChoice([run.guard] if run.guard else []))
    flags = run.options | ({"guard": run.guard} if run.guard else {})
    label = " ".join(
        [f"scripted/{run.agent}", *(f"--{n} {v}".removesuffix(" True") for n, v in flags.items())]
    )
    player = Player(label, scripted_seats(suite, run.agent), scripted=True)
    for task in suite.tasks()[: suite.demo_tasks]:
        yield Job(suite, task, 0, player), scorer
