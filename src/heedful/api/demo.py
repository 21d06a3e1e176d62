"""Every suite's scripted agents, on a sample of its real tasks."""

from heedful import __version__
from heedful.api.choices import scripted_player
from heedful.runs.output import StrPath, claimed, drafted
from heedful.runs.results import Result, describe_suites, write_results
from heedful.runs.schedule import Job, play_scripted
from heedful.runs.scoring import Scorer
from heedful.runs.watcher import Watcher
from heedful.runs.writer import EpisodeWriter
from heedful.suites import all_suites
from heedful.trace.summary import Manifest


def demo(out: StrPath | None = None, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    suites = {kind.name: kind() for kind in all_suites()}
    jobs = [
        Job(suite, task, 0, scripted_player(suite, name))
        for suite in suites.values()
        for name in suite.scripted_agents
        for task in suite.tasks()[: suite.demo_tasks]
    ]
    manifest = Manifest(heedful=__version__, command="demo", settings={})
    describe_suites(manifest, suites.values())
    scorer, scores = Scorer(suites, {}), []
    with claimed(out, "demo") as folder, drafted(folder) as draft:
        watcher.begin(folder, len(jobs))
        with EpisodeWriter(draft) as writer:
            for episode in map(play_scripted, jobs):
                writer.save(episode)
                scores.append(scorer.score(episode))
                watcher.scored(scores[-1])
        write_results(draft, manifest, scores)
    return Result(folder, manifest, scores)
