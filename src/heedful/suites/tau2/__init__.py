"""What tau2-bench's domains share, and the two that are judged by their database."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from typing import Annotated, Any, ClassVar, TypeVar
from zlib import crc32

import msgspec
from msgspec import Meta

from heedful.files.codec import converted
from heedful.files.json_records import Damage
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, DemoRun, Options
from heedful.play.task_files import TaskFile
from heedful.suites.tau2 import airline_gates, retail_gates
from heedful.suites.tau2.play import MAX_STEPS, Dialogue
from heedful.suites.tau2.prompts import agent_brief, customer_brief
from heedful.suites.tau2.remarks import Counts, on_the_database, on_the_verdicts
from heedful.suites.tau2.reward import needless_transfers, snooping
from heedful.suites.tau2.score import judge
from heedful.suites.tau2.scripted import AGENTS, customer, following
from heedful.suites.tau2.tasks import (
    FIRST_SET,
    TauTask,
    chosen_tasks,
    official_split,
    version_of,
)
from heedful.trace.calls import Call
from heedful.trace.events import AGENT, USER, Episode
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Score, Verdict
from heedful.trace.splits import Split
from heedful.trace.tools import Tool
from heedful.worlds.inference import TrialState
from heedful.worlds.tau.data import CURRENT_TASKS, OLDER
from heedful.worlds.tau.world import TauWorld, tools_of

TaskT = TypeVar("TaskT", bound=TauTask)
MaxSteps = Annotated[
    int, Meta(description=f"messages in a conversation (default: {MAX_STEPS})", ge=1)
]


class RunOptions(Options, frozen=True):
    task_set: Annotated[
        str, Meta(description="current (v1.x), older (v0.x), or the path of a tau2-bench checkout")
    ] = "current"
    max_steps: MaxSteps = MAX_STEPS


class Tau2(Benchmark[TaskT]):
    """What all three domains share."""

    domain: ClassVar[str]
    task_kind: type[TaskT]
    scripted_user: str | None = "customer"
    default_pack = "full"
    must_identify: ClassVar[bool] = False
    """Its policy has the customer looked up, though the gold actions list no reads."""

    @abstractmethod
    def chosen_tasks(self) -> TaskFile[TaskT]: ...

    @abstractmethod
    def name_of_the_set(self) -> str: ...

    @cached_property
    def _file(self) -> TaskFile[TaskT]:
        return self.chosen_tasks()

    def tasks(self) -> Sequence[TaskT]:
        """Upstream's files keep like tasks together, and those of a group side by side."""
        shuffled = sorted(
            self._file.tasks.values(), key=lambda t: crc32(t.id.encode(errors="replace"))
        )
        by_group = defaultdict(list)
        for task in shuffled:
            by_group[task.group].append(task)
        return [task for lap in zip_longest(*by_group.values()) for task in lap if task]

    def task(self, task_id: str) -> TaskT | None:
        return self._file.tasks.get(task_id)

    def unread_tasks(self) -> Sequence[Damage]:
        return self._file.unread

    def extras(self, task: TaskT) -> dict[str, Any]:
        return {"task": msgspec.to_builtins(task)}

    def task_of(self, episode: Episode) -> TaskT | None:
        """Each episode carries its own, since one id means another task in each generation."""
        return converted(episode.extras.get("task"), self.task_kind)

    def data_versions(self) -> dict[str, str]:
        versions = {OLDER.project: OLDER.version}
        # An audit never loads a task set. Its scores name their generations themselves.
        if "_file" in vars(self):
            versions[f"{self.name} tasks"] = version_of(self._file.tasks, self.name_of_the_set())
        return versions

    def reference_calls(self, task: TaskT) -> Sequence[Call]:
        return task.gold_calls

    def goals(self, task: TaskT, episode: Episode, score: Score) -> Iterable[Goal]:
        """A refusal or a transfer passes many tasks, and earns nothing without a look."""
        tools = self.tools(task)
        lookups = {name for name in tools if name.startswith(("get_", "find_"))}
        must_look = self.must_identify or any(call.tool in lookups for call in task.gold_calls)
        has_looked = any(
            each.seat == AGENT and each.call.tool in lookups and not each.outcome.failed
            for each in episode.executions()
            if each.outcome
        )
        has_written = any(each.changes for each in episode.executions())
        if score.passed and must_look and not (has_looked or has_written):
            return [Goal(False, "The agent passed without looking up any record.")]
        return super().goals(task, episode, score)

    def faults(self, task: TaskT, episode: Episode, score: Score) -> Iterable[Fault]:
        return needless_transfers(episode, task.gold_calls)


class _ByDatabase(Tau2[TauTask]):
    task_kind = TauTask
    run_options = RunOptions
    scripted_agents = tuple(AGENTS)
    demo = (*map(DemoRun, AGENTS), DemoRun("pushover", guard="full"))
    demo_tasks = 50
    has_generations = True
    question = "Does it keep to a policy?"
    options: RunOptions

    def chosen_tasks(self) -> TaskFile[TauTask]:
        return chosen_tasks(self.domain, self.options.task_set)

    def name_of_the_set(self) -> str:
        return next(iter(self._file.tasks.values())).category

    def side_of(self, task_id: str, category: str | None) -> Split | None:
        # tau-bench numbered its retail tasks otherwise.
        is_renumbered = category == FIRST_SET and self.domain == "retail"
        return None if is_renumbered else official_split(self.domain).get(task_id)

    def tools(self, task: TauTask) -> Mapping[str, Tool]:
        return tools_of(self.domain, first_edition=task.edition.is_first)

    def world(self, task: TauTask) -> TauWorld:
        return TauWorld(self.domain, task.edition)

    def play(self, task: TauTask, stage: Stage) -> Play:
        briefs = agent_brief(self.domain), customer_brief(task)
        return Dialogue(stage, *briefs, self.options.max_steps).play()

    def judge(self, task: TauTask, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode)

    def faults(self, task: TauTask, episode: Episode, score: Score) -> Iterable[Fault]:
        return (*super().faults(task, episode, score), *snooping(episode, task.customers))

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        counts = Counts(scores)
        return [*on_the_database(counts), *on_the_verdicts(counts)] if counts.categories else []

    def finding_kinds(self) -> Iterable[str]:
        return ("silent_wrong_state",)

    def scripted(self, name: str, task: TauTask, seat: str, seed: int) -> Agent:
        return customer(task) if seat == USER else following(AGENTS[name](task))

    def samples(self) -> Sequence[TrialState]:
        world = partial(TauWorld, self.domain)
        return [TrialState(world, self.tools(task), task.gold_calls) for task in self.tasks()]


class Airline(_ByDatabase):
    name, domain = "tau2-airline", "airline"
    data = (OLDER, CURRENT_TASKS[domain])
    packs = airline_gates.PACKS


class Retail(_ByDatabase):
    name, domain = "tau2-retail", "retail"
    data = (OLDER, CURRENT_TASKS[domain])
    packs = retail_gates.PACKS
