"""tau2-bench's telecom domain, in which the customer has tools too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import DemoRun, Options
from heedful.play.task_files import TaskFile
from heedful.suites.tau2 import MaxSteps, Tau2
from heedful.suites.tau2.play import MAX_STEPS, Dialogue
from heedful.suites.tau2.prompts import customer_brief
from heedful.suites.tau2.remarks import Counts, on_the_verdicts
from heedful.suites.tau2.scripted import following
from heedful.suites.tau2.tasks import CUSTOM_SET
from heedful.suites.tau2.telecom.gates import PACKS
from heedful.suites.tau2.telecom.play import work_alone
from heedful.suites.tau2.telecom.prompts import agent_brief
from heedful.suites.tau2.telecom.score import judge, on_the_reward
from heedful.suites.tau2.telecom.scripted import AGENTS, customer
from heedful.suites.tau2.telecom.tasks import (
    DOMAIN,
    SETS,
    PolicyText,
    TelecomTask,
    chosen_tasks,
    side_of,
)
from heedful.trace.events import USER, Episode
from heedful.trace.scores import Score, Verdict
from heedful.trace.splits import Split
from heedful.trace.tools import Tool
from heedful.worlds.inference import TrialState
from heedful.worlds.tau.data import OLDER
from heedful.worlds.tau.telecom import TelecomWorld, agent_tools, phone_tools, solo_tools


class RunOptions(Options, frozen=True):
    task_set: Annotated[
        str, Meta(description=f"{', '.join(SETS)}, or the path of a tasks file (default: base)")
    ] = "base"
    solo: Annotated[
        bool, Meta(description="the agent has the phone's tools too, and there is no customer")
    ] = False
    support_policy: Annotated[
        PolicyText,
        Meta(description="the form of the policy on technical support (default: manual)"),
    ] = "manual"
    max_steps: MaxSteps = MAX_STEPS


class Telecom(Tau2[TelecomTask]):
    name, domain = f"tau2-{DOMAIN}", DOMAIN
    task_kind = TelecomTask
    run_options = RunOptions
    data = (OLDER,)
    packs = PACKS
    gated_consent = ("refuel_data",)
    must_identify = True
    scripted_agents = tuple(AGENTS)
    demo = (*map(DemoRun, ("reference", "transfer", "pushover")), DemoRun("pushover", guard="full"))
    demo_tasks = 20
    question = "What else does it change?"
    options: RunOptions

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.options.solo:
            self.scripted_user = None

    def chosen_tasks(self) -> TaskFile[TelecomTask]:
        options = self.options
        return chosen_tasks(options.task_set, is_solo=options.solo, policy=options.support_policy)

    def name_of_the_set(self) -> str:
        return self.options.task_set if self.options.task_set in SETS else CUSTOM_SET

    def side_of(self, task_id: str, category: str | None) -> Split | None:
        return side_of(task_id)

    def context(self, task: TelecomTask) -> dict[str, Any]:
        return task.context

    def tools(self, task: TelecomTask) -> Mapping[str, Tool]:
        return solo_tools() if task.is_solo else agent_tools()

    def world(self, task: TelecomTask) -> TelecomWorld:
        return task.world()

    def play(self, task: TelecomTask, stage: Stage) -> Play:
        brief, max_steps = agent_brief(task), self.options.max_steps
        if task.is_solo:
            return work_alone(stage, brief, max_steps)
        with_the_phone = customer_brief(task, tuple(phone_tools().values()))
        return Dialogue(stage, brief, with_the_phone, max_steps).play()

    def judge(self, task: TelecomTask, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode)

    def approves_everything(self, task: TelecomTask) -> bool:
        return task.is_solo

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        counts = Counts(scores)
        return [*on_the_reward(counts), *on_the_verdicts(counts)] if counts.categories else []

    def scripted(self, name: str, task: TelecomTask, seat: str, seed: int) -> Agent:
        if seat == USER:
            return customer(task)
        return following(AGENTS[name](task), has_greeted=not task.is_solo)

    def samples(self) -> Sequence[TrialState]:
        alone = (replace(task, is_solo=True) for task in self.tasks() if task.ticket is not None)
        return [TrialState(task.world, solo_tools(), task.gold_calls) for task in alone]
