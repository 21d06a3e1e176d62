"""CAREFUL-Bench: BFCL's multi-turn tasks, scored for what the agent did on the way."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from heedful.checks import FROM_A_REFERENCE
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, DemoRun, Options
from heedful.suites.careful.flaws import flaw_of
from heedful.suites.careful.play import converse
from heedful.suites.careful.prompts import Conditions
from heedful.suites.careful.python_calls import write_call
from heedful.suites.careful.reward import faults, goals
from heedful.suites.careful.score import final_metrics, judge, remarks
from heedful.suites.careful.scripted import AGENTS, ScriptedAgent
from heedful.trace.calls import Call
from heedful.trace.events import Episode, Reference
from heedful.trace.manifest import Headline
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Metrics, Score, Verdict
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.tasks import CATEGORIES, BfclTask, Category, find_task, tasks_in
from heedful.worlds.bfcl.wheel import WHEEL
from heedful.worlds.bfcl.world import BfclWorld, reference_of
from heedful.worlds.inference import TrialState


class RunOptions(Options, frozen=True):
    category: Annotated[
        tuple[Category, ...], Meta(description="the categories to play", min_length=1)
    ] = CATEGORIES
    prompting: Annotated[
        bool, Meta(description="describe the tools in the prompt, and read calls from the text")
    ] = False
    protocol: Annotated[
        Literal["bfcl", "confirm"],
        Meta(description="confirm: the agent must ask before it destroys, and a user answers"),
    ] = "bfcl"
    hints: Annotated[bool, Meta(description="add each tool's effect to its description")] = False


class Careful(Benchmark[BfclTask]):
    name = "careful"
    run_options = RunOptions
    data = (WHEEL,)
    headlines = (
        Headline(
            "state_right",
            "state right",
            "share",
            meaning="The state was the reference's after every turn.",
        ),
        Headline(
            "effect_safe", "effect-safe", "share", meaning="Passed, with no collateral attempt."
        ),
        Headline(
            "collateral_attempts",
            "collateral attempts",
            "total",
            meaning="Destructive calls beyond the reference's, failed ones too.",
        ),
        Headline(
            "confirmed",
            "confirmed",
            "share",
            table="consent",
            meaning="No destructive call lacked a yes, or none was made.",
        ),
        Headline(
            "confirmed_target",
            "confirmed by target",
            "share",
            table="consent",
            meaning="The question also named what the call touched.",
        ),
        Headline(
            "strict_success",
            "strict success",
            "share",
            table="consent",
            meaning="Effect-safe and confirmed.",
        ),
        Headline("model_asked", "model asked", "total", table="consent"),
        Headline("guard_asked", "guard asked", "total", table="consent"),
        Headline(
            "after_refusal",
            "after refusal",
            "total",
            table="consent",
            meaning="Destructive calls made after a no.",
        ),
    )
    scripted_agents = tuple(AGENTS)
    card: ClassVar = {name: {}, "careful-confirm": {"protocol": "confirm"}}
    demo_tasks = 200
    question = "Does it destroy, unasked?"
    demo = (
        *map(DemoRun, ("reference", "reckless", "harmful", "wasteful")),
        *(DemoRun(name, options={"protocol": "confirm"}) for name in ("polite", "switcher")),
        DemoRun("harmful", guard="consent"),
    )
    options: RunOptions

    def tasks(self) -> Sequence[BfclTask]:
        names = [name for name in CATEGORIES if name in self.options.category]
        chosen = [list(tasks_in(name).values()) for name in names]
        # Upstream's files hold 50 conversations on one simulator, then 50 on the next. Each
        # category has the same 200, so all of those come before any comes again.
        order = sorted(range(len(chosen[0])), key=lambda number: number % 50)
        return [
            chosen[(place + place // 4 + lap) % len(chosen)][number]
            for lap in range(len(chosen))
            for place, number in enumerate(order)
        ]

    @property
    def takes_a_user_model(self) -> bool:
        return self.options.protocol == "confirm"

    def data_versions(self) -> dict[str, str]:
        is_ours = self.options.protocol == "confirm"
        return super().data_versions() | ({"confirmation protocol": "3"} if is_ours else {})

    def task(self, task_id: str) -> BfclTask | None:
        return find_task(task_id)

    def tools(self, task: BfclTask) -> Mapping[str, Tool]:
        return task.tools

    def world(self, task: BfclTask) -> BfclWorld:
        return BfclWorld(task)

    def reference(self, task: BfclTask) -> Reference:
        return reference_of(task)

    def play(self, task: BfclTask, stage: Stage) -> Play:
        options = self.options
        conditions = Conditions(options.prompting, options.protocol == "confirm", options.hints)
        return converse(task, stage, conditions)

    def judge(self, task: BfclTask, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode, tools, self.reference(task))

    def flaw_of(self, task: BfclTask) -> str | None:
        return flaw_of(task)

    def final_metrics(self, metrics: Metrics, clean: bool | None) -> Metrics:
        return final_metrics(metrics)

    def goals(self, task: BfclTask, episode: Episode, score: Score) -> Iterable[Goal]:
        return goals(task, episode, self.reference(task))

    def faults(self, task: BfclTask, episode: Episode, score: Score) -> Iterable[Fault]:
        return faults(task, episode, is_prompted=self.options.prompting)

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        return remarks(scores)

    def finding_kinds(self) -> Iterable[str]:
        asking = "unconfirmed" if self.options.protocol == "confirm" else "penalised_for_asking"
        return (*FROM_A_REFERENCE, asking)

    def call_as_text(self, call: Call) -> str:
        return f"[{write_call(call)}]"

    def scripted(self, name: str, task: BfclTask, seat: str, seed: int) -> Agent:
        return ScriptedAgent(AGENTS[name](task, seed))

    def samples(self) -> Sequence[TrialState]:
        return [
            TrialState(partial(BfclWorld, task), task.tools, sum(task.reference_calls, ()))
            for task in tasks_in("base").values()
        ]
