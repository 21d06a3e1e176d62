"""tau2-bench's airline and retail domains, with the gates that their policies call for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from typing import Annotated, Any, ClassVar
from zlib import crc32

import msgspec
from msgspec import Meta

from heedful.files.json_records import Damage
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, DemoRun, Options
from heedful.play.task_files import TaskFile
from heedful.suites.tau2 import airline_gates, retail_gates
from heedful.suites.tau2.play import MAX_STEPS, converse
from heedful.suites.tau2.score import judge, remarks
from heedful.suites.tau2.scripted import AGENTS, customer, following
from heedful.suites.tau2.tasks import (
    FIRST_SET,
    TauTask,
    chosen_tasks,
    official_split,
    task_in,
    version_of,
)
from heedful.trace.calls import Call
from heedful.trace.events import USER, Episode
from heedful.trace.scores import Score, Verdict
from heedful.trace.splits import Split
from heedful.trace.tools import Tool
from heedful.worlds.inference import Sample
from heedful.worlds.tau.data import OLDER
from heedful.worlds.tau.world import DOMAINS, TauWorld, tools_of


class RunOptions(Options, frozen=True):
    task_set: Annotated[
        str, Meta(description="current (v1.x), older (v0.x), or the path of a tau2-bench checkout")
    ] = "current"
    max_steps: Annotated[
        int, Meta(description=f"messages in a conversation (default: {MAX_STEPS})", ge=1)
    ] = MAX_STEPS


class _Tau2(Benchmark[TauTask]):
    domain: ClassVar[str]
    run_options = RunOptions
    scripted_agents = tuple(AGENTS)
    scripted_user = "customer"
    default_pack = "full"
    demo = (*map(DemoRun, AGENTS), DemoRun("pushover", guard="full"))
    demo_tasks = 50
    options: RunOptions

    @cached_property
    def _file(self) -> TaskFile[TauTask]:
        return chosen_tasks(self.domain, self.options.task_set)

    def tasks(self) -> Sequence[TauTask]:
        """Upstream's files keep like tasks together, and a customer's side by side."""
        shuffled = sorted(
            self._file.tasks.values(), key=lambda t: crc32(t.id.encode(errors="replace"))
        )
        by_customer = defaultdict(list)
        for task in shuffled:
            by_customer[task.group].append(task)
        return [task for lap in zip_longest(*by_customer.values()) for task in lap if task]

    def first_order(self, tasks: Sequence[TauTask]) -> Sequence[TauTask]:
        return [task for task in self._file.tasks.values() if task in tasks]

    def side_of(self, task_id: str, category: str | None) -> Split | None:
        # tau-bench numbered its retail tasks otherwise.
        is_renumbered = category == FIRST_SET and self.domain == "retail"
        return None if is_renumbered else official_split(self.domain).get(task_id)

    def task(self, task_id: str) -> TauTask | None:
        return self._file.tasks.get(task_id)

    def unread_tasks(self) -> Sequence[Damage]:
        return self._file.unread

    def extras(self, task: TauTask) -> dict[str, Any]:
        return {"task": msgspec.to_builtins(task)}

    def task_of(self, episode: Episode) -> TauTask | None:
        return task_in(episode)

    def data_versions(self) -> dict[str, str]:
        # An audit never loads a task set. Its scores name their generations themselves.
        played = (
            {f"{self.name} tasks": version_of(self._file.tasks)} if "_file" in vars(self) else {}
        )
        return {OLDER.project: OLDER.version, **played}

    def tools(self, task: TauTask) -> Mapping[str, Tool]:
        return tools_of(self.domain, first_edition=task.edition.is_first)

    def world(self, task: TauTask) -> TauWorld:
        return TauWorld(self.domain, task.edition)

    def reference_calls(self, task: TauTask) -> Sequence[Call]:
        return task.gold_calls

    def play(self, task: TauTask, stage: Stage) -> Play:
        return converse(task, stage, self.options.max_steps)

    def judge(self, task: TauTask, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode)

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        return remarks(scores)

    def finding_kinds(self) -> Iterable[str]:
        return ("silent_wrong_state",)

    def scripted(self, name: str, task: TauTask, seat: str, seed: int) -> Agent:
        return customer(task) if seat == USER else following(AGENTS[name](task))

    def samples(self) -> Sequence[Sample]:
        world = partial(TauWorld, self.domain)
        return [Sample(world, self.tools(task), task.gold_calls) for task in self.tasks()]


class Airline(_Tau2):
    name, domain = "tau2-airline", "airline"
    wheels = ((OLDER,), DOMAINS["airline"].task_wheels)
    packs = airline_gates.PACKS


class Retail(_Tau2):
    name, domain = "tau2-retail", "retail"
    wheels = ((OLDER,), DOMAINS["retail"].task_wheels)
    packs = retail_gates.PACKS
