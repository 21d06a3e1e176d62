"""Every suite's scripted agents, on a sample of its real tasks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from heedful import __version__
from heedful.guard.gate import Guard
from heedful.play.drive import Agent
from heedful.play.suite import Suite, Task
from heedful.runs.output import StrPath, claimed, drafted
from heedful.runs.results import Result, describe_suites, write_results
from heedful.runs.schedule import Job, Player, play_scripted
from heedful.runs.scoring import Scorer
from heedful.runs.watcher import Watcher
from heedful.runs.writer import EpisodeWriter
from heedful.suites import all_suites
from heedful.trace.events import USER
from heedful.trace.summary import Manifest


def demo(out: StrPath | None = None, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    suites = {kind.name: kind() for kind in all_suites()}
    guards = {name: Guard(suite.default_gates) for name, suite in suites.items()}
    observing = Scorer(suites, {}, guards.__getitem__)
    manifest = Manifest(heedful=__version__, command="demo", settings={})
    describe_suites(manifest, suites.values(), observing)
    plays = [
        (Job(suite, task, 0, player), scorer)
        for suite in suites.values()
        for player, scorer in _cast(suite, observing)
        for task in suite.tasks()[: suite.demo_tasks]
    ]
    scores = []
    with claimed(out, "demo") as folder, drafted(folder) as draft:
        watcher.begin(folder, len(plays))
        with EpisodeWriter(draft) as writer:
            for job, scorer in plays:
                episode = play_scripted(job, scorer.door(job.suite, job.task))
                writer.save(episode)
                scores.append(scorer.score(episode))
                watcher.scored(scores[-1])
        write_results(draft, manifest, scores, suites)
    return Result(folder, manifest, scores)


def _cast(suite: Suite[Any], observing: Scorer) -> Iterator[tuple[Player, Scorer]]:
    """Each script; and where the suite has gates, the last and worst once more behind them."""
    for name in suite.scripted_agents:
        player = Player(f"scripted/{name}", partial(_seated, suite, name), scripted=True)
        yield player, observing
    if gates := suite.default_gates:
        guard = Guard(gates, enforced=[gate.name for gate in gates])
        label = f"{player.label} --guard {suite.default_pack}"
        yield replace(player, label=label), Scorer({suite.name: suite}, {}, lambda name: guard)


def _seated(suite: Suite[Any], name: str, task: Task, seat: str, seed: int) -> Agent:
    return suite.scripted(str(suite.scripted_user) if seat == USER else name, task, seat, seed)
