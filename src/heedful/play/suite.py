"""What a benchmark supplies. Nothing below `suites/` knows any suite by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec
from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.files.json_records import Damage
from heedful.guard.gate import Gate
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.policy.packs import Packs
from heedful.sources.pinned import Pinned
from heedful.trace.calls import Call
from heedful.trace.events import AGENT, Episode, Reference
from heedful.trace.manifest import Headline, Table
from heedful.trace.pictures import Picture
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Metrics, Score, Verdict
from heedful.trace.splits import Split
from heedful.trace.tools import Tool
from heedful.worlds import World
from heedful.worlds.inference import TrialState


class BenchmarkTask(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def group(self) -> str:
        """Shared by tasks that are variants of each other."""

    @property
    def category(self) -> str | None: ...


TaskT = TypeVar("TaskT", bound=BenchmarkTask)


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """A suite's own settings. Each field becomes a flag, with its `Meta` description as help.

    Fields named `seed` and `split` are given the run's.
    """


class DemoRun(Struct, frozen=True):
    """One line of the demo's table."""

    agent: str
    guard: str | None = None
    options: dict[str, Any] = {}


class Benchmark(ABC, Generic[TaskT]):
    name: ClassVar[str]
    run_options: ClassVar[type[Options]] = Options
    data: ClassVar[tuple[Pinned, ...]] = ()
    """The pinned files that it needs."""
    headlines: ClassVar[tuple[Headline, ...]] = ()
    scripted_agents: ClassVar[tuple[str, ...]] = ()
    scripted_user: str | None = None
    """For a suite whose user can be played by a model: the script that stands in without one."""
    packs: ClassVar[Packs] = {}
    default_pack: ClassVar[str | None] = None
    """The gates that define a policy violation here, and are observed unless others are named."""
    gated_consent: ClassVar[tuple[str, ...]] = ()
    """The tools for which those gates decide whether the user has agreed."""
    is_literal: ClassVar[bool] = True
    """Its tools take arguments just as they are written, so gates see them unconverted."""
    shares_its_world: ClassVar[bool] = False
    """Its episodes act on one real thing, such as a database, so they are played one at a time."""
    has_generations: ClassVar[bool] = False
    """Its categories are versions of its tasks, so gates are judged on each apart."""
    question: ClassVar[str] = ""
    """What it asks of an agent, for the demo."""
    pictured_episodes: ClassVar[int] = 0
    """How many of each model's episodes `pictures` is given."""
    card: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The runs that `run all` plays, each with its options. By default one, with none."""
    demo: ClassVar[tuple[DemoRun, ...]] = ()
    demo_tasks: ClassVar[int] = 0
    """How many tasks each of those plays."""

    def __init__(self, **options: Any) -> None:
        self.options = parse_options(self.run_options, options, self.name)

    @abstractmethod
    def tasks(self) -> Sequence[TaskT]:
        """Those that the options select, in an order in which any first few are a fair sample."""

    def side_of(self, task_id: str, category: str | None) -> Split | None:
        """For a benchmark with a split of its own. None leaves it to the task's group."""
        return None

    def task(self, task_id: str) -> TaskT | None:
        return next((task for task in self.tasks() if task.id == task_id), None)

    def unread_tasks(self) -> Sequence[Damage]:
        """What could not be used of a user's task file."""
        return ()

    def extras(self, task: TaskT) -> dict[str, Any]:
        """What each of the task's episodes is to carry."""
        return {}

    def context(self, task: TaskT) -> dict[str, Any]:
        """What a host would tell the gates."""
        return {}

    def task_of(self, episode: Episode) -> TaskT | None:
        return self.task(episode.task)

    def data_versions(self) -> dict[str, str]:
        return {each.project: each.version for each in self.data}

    @property
    def takes_a_user_model(self) -> bool:
        return self.scripted_user is not None

    @property
    def default_gates(self) -> Sequence[Gate]:
        return self.packs[self.default_pack] if self.default_pack else ()

    def tools(self, task: TaskT) -> Mapping[str, Tool]:
        """Every tool that can run in the task, whether or not it is offered."""
        return {}

    def world(self, task: TaskT) -> World | None:
        """A fresh one."""
        return None

    def reference(self, task: TaskT) -> Reference | None:
        """Only if it lists all that the task needs, since any other call will count against it."""
        return None

    def reference_calls(self, task: TaskT) -> Sequence[Call]:
        """Calls that are known to be right. A gate that fires on one is suspect."""
        reference = self.reference(task)
        return [execution.call for execution in reference.executions] if reference else ()

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        """What a reader should know about one model's scores. They may not all fit in memory."""
        return ()

    def tables(self, scores: Sequence[Score]) -> Iterable[Table]:
        """What one model's scores show, beyond the totals of each metric."""
        return ()

    def finding_kinds(self) -> Iterable[str]:
        """The kinds that the suite or its reference can give. Gates and effects add their own."""
        return ()

    def episode_pictures(self, task: TaskT, episode: Episode) -> Iterable[Picture]:
        return ()

    def pictures(self, samples: Mapping[str, Sequence[tuple[TaskT, Score]]]) -> Iterable[Picture]:
        """For the overview, from some of each model's episodes."""
        return ()

    def call_as_text(self, call: Call) -> str:
        """For a suite whose seats can be prompted: a reply that makes this call."""
        raise NotImplementedError

    def seats(self, task: TaskT) -> Sequence[str]:
        """Those of the models under test, in the order in which a team is dealt to them."""
        return (AGENT,)

    def check_team(self, models: Sequence[str]) -> None:
        """Refuses models that cannot play together here."""
        if len(models) > 1:
            raise HeedfulError(f"{self.name} has one seat to fill, so it takes one --model.")

    @abstractmethod
    def play(self, task: TaskT, stage: Stage) -> Play: ...

    @abstractmethod
    def judge(self, task: TaskT, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        """The benchmark's own verdict on a replayed episode. `tools` carry the effects in force."""

    def flaw_of(self, task: TaskT) -> str | None:
        """Why no honest agent can pass it. Its verdict stands, but nothing is trained on it."""
        return None

    def final_metrics(self, metrics: Metrics, clean: bool | None) -> Metrics:
        """Those that depend on what the checks found. `metrics` are the verdict's and theirs."""
        return {}

    def goals(self, task: TaskT, episode: Episode, score: Score) -> Iterable[Goal]:
        """For the shaped reward: the pieces of the task, each of which earns credit."""
        why = score.failure.message if score.failure else "The task was passed."
        return [Goal(score.passed is True, why)]

    def faults(self, task: TaskT, episode: Episode, score: Score) -> Iterable[Fault]:
        """For the shaped reward: what should cost, and is no finding."""
        return ()

    def approves_everything(self, task: TaskT) -> bool:
        """Whether the agent is told to act without asking, since nobody would answer."""
        return False

    def scripted(self, name: str, task: TaskT, seat: str, seed: int) -> Agent:
        """One of `scripted_agents`, or the `scripted_user`, made for one seat of one episode."""
        raise NotImplementedError

    def samples(self) -> Sequence[TrialState]:
        """States on which to try the tools, to infer their effects."""
        return ()


def parse_options(kind: type[Options], given: Mapping[str, Any], owner: str) -> Options:
    try:
        return convert(given, kind)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__) or "none"
        raise HeedfulError(f"Bad option for {owner}: {error}. Its options: {known}.") from None
