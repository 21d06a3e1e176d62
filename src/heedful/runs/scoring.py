"""From a replayed episode to its score."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from heedful.checks import check
from heedful.guard.effects_file import Declaration, overridden
from heedful.play.replay import replay
from heedful.play.suite import Suite, Task
from heedful.trace.events import Briefing, Episode
from heedful.trace.scores import Score, Verdict
from heedful.trace.tools import Tool


class Scorer:
    """Holds the rules in force. An episode of no known suite is checked, but gets no verdict."""

    def __init__(
        self, suites: Mapping[str, Suite[Any]], declarations: Mapping[str, Declaration]
    ) -> None:
        self._suites = suites
        self._declarations = declarations

    def replay(self, episode: Episode) -> Episode:
        if episode.ending == "error" or (found := self._find(episode)) is None:
            return episode
        suite, task = found
        return replay(episode, suite.world(task))

    def score(self, episode: Episode) -> Score:
        found = self._find(episode)
        score = partial(
            Score,
            suite=episode.suite,
            task=episode.task,
            trial=episode.trial,
            model=episode.model,
            source=episode.source,
            group=found[1].group if found else episode.task,
            category=found[1].category if found else None,
            scripted=episode.scripted,
            ending=episode.ending,
        )
        if episode.ending == "error":
            return score(status="error", reason=episode.error)
        if found is None:
            tools = overridden(_briefed_tools(episode), self._declarations)
            verdict, reference = Verdict(None), None
        else:
            suite, task = found
            tools = overridden(suite.tools(task), self._declarations)
            verdict, reference = suite.judge(task, episode, tools), suite.reference(task)
        findings, metrics = check(episode, tools, reference)
        harmed = any(finding.severity == "harm" for finding in findings)
        return score(
            status="scored",
            passed=verdict.passed,
            clean=False if harmed else verdict.passed,
            reason=verdict.reason,
            failure=verdict.failure,
            metrics=verdict.metrics | metrics,
            findings=findings,
        )

    def _find(self, episode: Episode) -> tuple[Suite[Any], Task] | None:
        suite = self._suites.get(episode.suite)
        task = suite.task(episode.task) if suite else None
        return (suite, task) if suite and task else None


def _briefed_tools(episode: Episode) -> dict[str, Tool]:
    briefings = (event for event in episode.events if isinstance(event, Briefing))
    return {tool.name: tool for briefing in briefings for tool in briefing.brief.tools}
