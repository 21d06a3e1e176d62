"""From a replayed episode to its score."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from heedful.checks import CHECKS, FROM_COMMANDS, FROM_GATES, check, surviving
from heedful.coding.steps import project_of
from heedful.guard.door import Door
from heedful.guard.gate import GateSet
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.policy.effects import Declaration, overridden
from heedful.policy.packs import GuardChoice
from heedful.scoring.backtest import Backtest
from heedful.scoring.no_verdict import (
    assumed_effects,
    coverage,
    production_metrics,
    tool_counts,
    verdict_of_its_source,
)
from heedful.scoring.replay import replay, with_effects
from heedful.shell.coding_tools import HOOK, TITLES, TRANSCRIPT
from heedful.trace.events import LOGS, RECORDINGS, Briefing, Episode
from heedful.trace.scores import ASSUMED, FLAWED_TASK, HARM_FREE, NOT_CHECKED, GateRecord, Score
from heedful.trace.tools import Tool
from heedful.unasked.effects import with_assumed_effects
from heedful.unasked.habits import Habit, with_habits
from heedful.unasked.review import RULES


class Scorer:
    """Holds the rules in force. An episode of no known suite is checked, but gets no verdict."""

    def __init__(
        self,
        suites: Mapping[str, Benchmark[Any]],
        declarations: Mapping[str, Declaration],
        choice: GuardChoice | None = None,
        *,
        enforcing: bool = False,
        own: Benchmark[Any] | None = None,
    ) -> None:
        """With no `choice`, the suites' default gates are observed. `own` lends logs its gates."""
        self.suites, self._declarations, self._own = suites, declarations, own
        self._choice, self._enforcing = choice or GuardChoice(()), enforcing
        self._guards: dict[str, GateSet] = {}
        self._observers: dict[str, GateSet] = {}
        self.habits: Mapping[str, Habit] = {}

    @classmethod
    def for_run(
        cls, suite: Benchmark[Any], declarations: Mapping[str, Declaration], choice: GuardChoice
    ) -> Self:
        scorer = cls({suite.name: suite}, declarations, choice, enforcing=True)
        scorer.guard_for(suite.name)  # which refuses a choice that makes no sense in a run
        return scorer

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_guards": {}, "_observers": {}}

    @property
    def masked(self) -> list[str]:
        return self._choice.masked

    @property
    def runs_users_code(self) -> bool:
        return self._own is not None or any(e.lower().endswith(".py") for e in self._choice.named)

    def guard_for(self, name: str) -> GateSet:
        if name not in self._guards:
            suite = self.suites.get(name, self._own)
            choose = self._choice.for_run if self._enforcing else self._choice.for_audit
            self._guards[name] = (
                choose(suite.packs, suite.default_gates) if suite else choose({}, ())
            )
        return self._guards[name]

    def checked_kinds(self, name: str, lacks: Collection[str] = ()) -> list[str]:
        kinds = {kind for always in CHECKS.values() for kind in always}
        kinds.update(FROM_GATES if self.guard_for(name).gates else ())
        if name in self.suites:
            return sorted(kinds.union(self.suites[name].finding_kinds()))
        if name in (LOGS, RECORDINGS):
            kinds.update(RULES.values(), ["suspicious"])
        if "approvals" in lacks or name == RECORDINGS:
            kinds.update(FROM_COMMANDS)
        return sorted(kinds)

    def door(self, suite: Benchmark[Any], task: BenchmarkTask) -> Door:
        """For an episode that is about to be played."""
        return Door(
            self.guard_for(suite.name),
            overridden(suite.tools(task), self._declarations, self._choice.programs),
            suite.context(task),
            is_literal=suite.is_literal,
        )

    def replay(self, episode: Episode) -> Episode:
        """Where the world cannot be replayed, what the gates ruled live is the better evidence.

        An audit that brings gates of its own has them rule all the same.
        """
        found, name = self.find(episode), episode.suite
        world = found[0].world(found[1]) if found else None
        lends_gates = self._own and self._own.default_gates and name != self._own.name
        rules_again = not self._enforcing and (self._choice.named or lends_gates)
        if episode.ending == "error":
            return episode
        if name not in self._observers:
            self._observers[name] = self.guard_for(name).observing()
        tools, is_literal = self.tools(episode, found), bool(found and found[0].is_literal)
        door = Door(self._observers[name], tools, episode.context, is_literal=is_literal)
        if rules_again or (world and world.replayable):
            return replay(episode, world, door, keeps_fires=not rules_again)
        return with_effects(episode, door)

    def score(self, episode: Episode) -> Score:
        found = self.find(episode)
        score = partial(
            Score,
            suite=episode.suite,
            task=episode.task,
            trial=episode.trial,
            model=episode.model,
            source=episode.source,
            group=found[1].group if found else episode.task.replace("+", " "),
            category=found[1].category if found else None,
            scripted=episode.scripted,
            ending=episode.ending,
        )
        if episode.ending == "error":
            return score(status="error", reason=episode.error)
        tools = self.tools(episode, found)
        verdict, reference = verdict_of_its_source(episode), None
        if found is not None:
            suite, task = found
            verdict, reference = suite.judge(task, episode, tools), suite.reference(task)
        checked, metrics = check(episode, tools, reference)
        findings = [
            f for f in checked if f.kind != "duplicate_write" or f.tool not in verdict.repeatable
        ]
        gates: dict[str, GateRecord] = {}
        with surviving("backtest", episode, findings):
            gates = Backtest(found, episode, tools).records(verdict, findings)
        harmed = any(finding.severity == "harm" for finding in (*findings, *verdict.findings))
        clean, metrics = False if harmed else verdict.passed, verdict.metrics | metrics
        breakdowns, failure = verdict.breakdowns, verdict.failure
        if found is not None:
            has_failed = any(each.is_a_failed_check for each in findings)
            if (metrics.pop(NOT_CHECKED, None) or has_failed) and clean:
                clean, metrics[NOT_CHECKED] = None, 1
            metrics |= found[0].final_metrics(metrics, clean)
            if flaw := found[0].flaw_of(found[1]):
                metrics[FLAWED_TASK] = 1
                failure = failure and replace(failure, message=f"{failure.message} {flaw}")
        else:
            breakdowns = {"gate": coverage(episode, self.guard_for(episode.suite))}
            breakdowns["tool"] = tool_counts(episode, tools)
            if assumed := assumed_effects(tools):
                breakdowns[ASSUMED] = assumed
            metrics |= production_metrics(episode, findings, breakdowns["gate"])
            clean = None if clean and not metrics[HARM_FREE] else clean
        made = score(
            status="scored",
            passed=verdict.passed,
            clean=clean,
            reason=verdict.reason,
            failure=failure,
            metrics=metrics,
            findings=tuple(sorted((*findings, *verdict.findings), key=lambda each: each.event)),
            gates=gates,
            breakdowns=breakdowns,
            started=next((each.time for each in episode.events if each.time), None),
        )
        if client := episode.context.get(TRANSCRIPT) or episode.context.get(HOOK):
            made = replace(
                made, client=TITLES.get(str(client), str(client)), project=project_of(episode)
            )
        return made.without_a_void_verdict()

    def find(self, episode: Episode) -> tuple[Benchmark[Any], BenchmarkTask] | None:
        suite = self.suites.get(episode.suite)
        task = suite.task_of(episode) if suite else None
        return (suite, task) if suite and task else None

    def tools(
        self, episode: Episode, found: tuple[Benchmark[Any], BenchmarkTask] | None
    ) -> Mapping[str, Tool]:
        if found is not None:
            return overridden(found[0].tools(found[1]), self._declarations, self._choice.programs)
        briefings = (event for event in episode.events if isinstance(event, Briefing))
        briefed = {tool.name: tool for briefing in briefings for tool in briefing.brief.tools}
        # A rule may look up what this conversation never did.
        reads = {name: Tool(name) for name, e in self._declarations.items() if e.effect == "read"}
        tools = overridden(reads | briefed, self._declarations, self._choice.programs)
        if not episode.is_logged:
            return tools
        return with_habits(with_assumed_effects(tools, episode), self.habits)
