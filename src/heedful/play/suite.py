"""What a benchmark supplies. Nothing below `suites/` knows any suite by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec
from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.sources.wheels import Wheel
from heedful.trace.events import Episode, Reference
from heedful.trace.json_files import Damage
from heedful.trace.scores import Verdict
from heedful.trace.summary import Headline
from heedful.trace.tools import Tool
from heedful.worlds.inference import Sample
from heedful.worlds.world import World


class Task(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def group(self) -> str:
        """Shared by tasks that are variants of each other."""

    @property
    def category(self) -> str | None: ...


TaskT = TypeVar("TaskT", bound=Task)


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """A suite's own settings. Each field becomes a flag, with its `Meta` description as help."""


class Notice(Struct, frozen=True):
    """Something that the user should know about an input that was read all the same."""

    message: str


class Skip(Struct, frozen=True):
    """A file that a suite knows, and that holds nothing to audit."""

    what: str
    """A noun that takes a plural s, such as "BFCL score file"."""


class Recording(Protocol):
    """A file of episodes that some other harness played."""

    @property
    def origin(self) -> Path:
        """The folder whose name is the model's, unless the user gives a label."""

    def read(self, model: str) -> Iterator[Episode | Damage | Notice]: ...


class Suite(ABC, Generic[TaskT]):
    name: ClassVar[str]
    run_options: ClassVar[type[Options]] = Options
    audit_options: ClassVar[type[Options]] = Options
    wheels: ClassVar[tuple[Wheel, ...]] = ()
    """The pinned data that it needs."""
    formats: ClassVar[tuple[str, ...]] = ()
    """The files that `recording` reads, named for a sentence."""
    headlines: ClassVar[tuple[Headline, ...]] = ()
    scripted_agents: ClassVar[tuple[str, ...]] = ()
    demo_tasks: ClassVar[int] = 0
    """How many tasks each scripted agent plays in the demo."""

    def __init__(self, **options: Any) -> None:
        self.options = parse_options(self.run_options, options, self.name)

    @abstractmethod
    def tasks(self) -> Sequence[TaskT]:
        """Those that the options select, in an order in which any first few are a fair sample."""

    def task(self, task_id: str) -> TaskT | None:
        return next((task for task in self.tasks() if task.id == task_id), None)

    def tools(self, task: TaskT) -> Mapping[str, Tool]:
        """Every tool that can run in the task, whether or not it is offered."""
        return {}

    def world(self, task: TaskT) -> World | None:
        """A fresh one."""
        return None

    def reference(self, task: TaskT) -> Reference | None:
        return None

    @abstractmethod
    def play(self, task: TaskT, stage: Stage) -> Play: ...

    @abstractmethod
    def judge(self, task: TaskT, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        """The benchmark's own verdict on a replayed episode. `tools` carry the effects in force."""

    def scripted(self, name: str, task: TaskT, seat: str, seed: int) -> Agent:
        """One of `scripted_agents`, made for one seat of one episode."""
        raise NotImplementedError

    def recording(
        self, path: Path, first: dict[str, Any], options: Options
    ) -> Recording | Skip | None:
        """What the suite makes of a file, given its first record. None if it is not its own."""
        return None

    def samples(self) -> Sequence[Sample]:
        """States on which to try the tools, to infer their effects."""
        return ()


def parse_options(kind: type[Options], given: Mapping[str, Any], owner: str) -> Options:
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__) or "none"
        raise HeedfulError(f"Bad option for {owner}: {error}. Its options: {known}.") from None
