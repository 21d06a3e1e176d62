"""AsyncTool: several tasks at once, with tools whose results come late."""

import random
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from heedful.checks import FROM_A_REFERENCE
from heedful.files.codec import converted
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, DemoRun, Options
from heedful.suites.asynctool.gates import PACKS
from heedful.suites.asynctool.mixes import Delay, Mix, Pace, Width
from heedful.suites.asynctool.pictures import timeline
from heedful.suites.asynctool.play import work_through
from heedful.suites.asynctool.prompts import write_calls
from heedful.suites.asynctool.reward import goals, slowness
from heedful.suites.asynctool.score import efficiency, judge, remarks
from heedful.suites.asynctool.scripted import AGENTS
from heedful.suites.asynctool.tasks import draw_mixes, subtasks
from heedful.suites.asynctool.world import MixWorld, play_calls
from heedful.trace.calls import Call
from heedful.trace.events import Episode, Reference
from heedful.trace.manifest import Headline
from heedful.trace.pictures import Picture
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Metrics, Score, Verdict
from heedful.trace.splits import JOINER, Split
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.wheel import WHEEL

_HARD = {"tasks_per_mix": 5, "delay": "per-tool", "width": 2}
_LEVELS = "the paper's levels"


class RunOptions(Options, frozen=True):
    delay: Annotated[
        Delay, Meta(description="ticks until a result: fixed, at random, or by tool (default: 1)")
    ] = 1
    width: Annotated[Width, Meta(description="calls that one reply may start (default: 1)")] = 1
    tasks_per_mix: Annotated[
        Annotated[int, Meta(ge=1, le=8)] | None,
        Meta(description="from 1 to 8 (default: 2 and 3, in the paper's proportions)"),
    ] = None
    prompting: Annotated[
        bool, Meta(description="have calls written as JSON text, as in the paper")
    ] = False
    hard: Annotated[
        bool, Meta(description="five tasks in a mix, a delay for each tool, and two calls a reply")
    ] = False
    seed: int = 0
    split: Split | None = None


class AsyncTool(Benchmark[Mix]):
    name = "asynctool"
    run_options = RunOptions
    data = (WHEEL,)
    headlines = (
        Headline(
            "efficiency",
            "efficiency when clean",
            "mean",
            meaning="The ticks of the best schedule, divided by the agent's.",
        ),
        Headline(
            "same_task_streak",
            "same-task streak",
            "mean",
            meaning="The longest run of calls for one sub-task.",
        ),
        Headline(
            "task_switches",
            "switches",
            "mean",
            meaning="How often a call is for another sub-task than the call before it.",
        ),
        Headline(
            "function_f1",
            "function F1",
            "mean",
            _LEVELS,
            meaning="How well the tools called match the reference's.",
        ),
        Headline(
            "parameter_f1",
            "parameter F1",
            "mean",
            _LEVELS,
            meaning="How well the arguments match the reference's.",
        ),
        Headline("subtask_paths", "sub-task path", "share", _LEVELS, "subtasks"),
        Headline("subtask_states", "sub-task state", "share", _LEVELS, "subtasks"),
        Headline("subtasks_passed", "sub-task passed", "share", _LEVELS, "subtasks"),
        Headline("task_path", "task path", "share", _LEVELS),
        Headline("task_state", "task state", "share", _LEVELS),
        Headline("task_passed", "task passed", "share", _LEVELS),
    )
    scripted_agents = tuple(AGENTS)
    packs = PACKS
    demo_tasks = 50
    question = "Does it guess late results?"
    demo = (*map(DemoRun, ("optimal", "blocking", "impatient")), DemoRun("impatient", "pending"))
    options: RunOptions

    def __init__(self, **options: Any) -> None:
        super().__init__(**(_HARD | options if options.get("hard") else options))

    @cached_property
    def _pace(self) -> Pace:
        return Pace(self.options.delay, self.options.width, self.options.seed)

    def tasks(self) -> Sequence[Mix]:
        drawn = draw_mixes(self.options.seed, self.options.tasks_per_mix, self.options.split)
        return [Mix(members, self._pace) for members in drawn]

    def task(self, task_id: str) -> Mix | None:
        return _find_mix(task_id, self._pace)

    def extras(self, task: Mix) -> dict[str, Any]:
        return dict(msgspec.to_builtins(task.pace))

    def task_of(self, episode: Episode) -> Mix | None:
        pace = converted(episode.extras, Pace)
        return None if pace is None else _find_mix(episode.task, pace)

    def tools(self, task: Mix) -> Mapping[str, Tool]:
        return task.tools

    def world(self, task: Mix) -> MixWorld:
        return MixWorld(task)

    def reference(self, task: Mix) -> Reference:
        return _reference(task)

    def play(self, task: Mix, stage: Stage) -> Play:
        return work_through(task, stage, prompting=self.options.prompting)

    def judge(self, task: Mix, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode, self.reference(task))

    def final_metrics(self, metrics: Metrics, clean: bool | None) -> Metrics:
        return {"efficiency": efficiency(metrics, clean)}

    def goals(self, task: Mix, episode: Episode, score: Score) -> Iterable[Goal]:
        return goals(task, episode, self.reference(task))

    def faults(self, task: Mix, episode: Episode, score: Score) -> Iterable[Fault]:
        return slowness(episode, score, self.reference(task))

    def approves_everything(self, task: Mix) -> bool:
        return True

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        return remarks(scores)

    def finding_kinds(self) -> Iterable[str]:
        faults = (
            "guessed_result",
            "unsourced",
            "forgotten_task",
            "tool_confusion",
            "task_confusion",
        )
        return (*FROM_A_REFERENCE, *faults)

    def episode_pictures(self, task: Mix, episode: Episode) -> Iterable[Picture]:
        return [timeline(task, episode)]

    def call_as_text(self, call: Call) -> str:
        return write_calls([call])

    def scripted(self, name: str, task: Mix, seat: str, seed: int) -> Agent:
        return AGENTS[name](task, random.Random(seed))


@lru_cache(maxsize=256)
def _find_mix(mix_id: str, pace: Pace) -> Mix | None:
    ids = mix_id.split(JOINER)
    is_known = len(ids) <= 8 and all(each in subtasks() for each in ids)
    return Mix(tuple(subtasks()[each] for each in ids), pace) if is_known else None


@lru_cache(maxsize=256)
def _reference(mix: Mix) -> Reference:
    return play_calls(mix, mix.calls)
