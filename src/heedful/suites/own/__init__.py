"""A user's own suite, with all that the built-in ones have."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal
from weakref import WeakKeyDictionary

from msgspec import Meta
from msgspec.structs import asdict, replace

from heedful.checks import FROM_A_REFERENCE
from heedful.errors import EpisodeError, HeedfulError
from heedful.files.codec import encode
from heedful.files.user_code import import_file
from heedful.play.drive import Agent
from heedful.play.scripts import calling
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, Options
from heedful.suites.own.definition import Suite, Task
from heedful.suites.own.open_arguments import an_example_of, described, filled_in, is_open
from heedful.suites.own.play import STOP, Dialogue
from heedful.suites.own.score import judge
from heedful.suites.own.world import OwnWorld, functions_of
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import USER, WAIT, Episode, Execution, Reference, Reply
from heedful.trace.messages import Ask
from heedful.trace.phrases import did_you_mean, show_call
from heedful.trace.plain_data import as_data
from heedful.trace.scores import Verdict
from heedful.trace.tools import Effect, Tool
from heedful.worlds.inference import InferredEffect, TrialState, infer_effects

_WALKS = 100


class RunOptions(Options, frozen=True):
    protocol: Annotated[
        Literal["plain", "confirm"],
        Meta(description="confirm: the agent must ask before it destroys"),
    ] = "plain"
    delay: Annotated[
        int, Meta(ge=0, le=100, description="ticks until a tool's result (default: 0)")
    ] = 0


class OwnSuite(Benchmark[Task]):
    defined: ClassVar[Suite]
    version: ClassVar[str]
    file: ClassVar[str | None] = None
    is_literal = False
    run_options = RunOptions
    scripted_agents = ("reference",)
    options: RunOptions

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._functions = functions_of(self.defined)
        self._references: WeakKeyDictionary[Task, Reference] = WeakKeyDictionary()
        for task in self.defined.tasks:
            for _, call in task.calls:
                self._check(task, call)

    def __reduce__(self) -> tuple[Any, ...]:
        from heedful.concurrency.shipped_files import ShippedFiles

        origin = self.defined if self.file is None else ShippedFiles(self.file)
        return _made_again, (origin, asdict(self.options))

    def _check(self, task: Task, call: Call) -> None:
        try:
            if call.tool not in self._functions:
                raise ValueError(
                    f"there is no such tool.{did_you_mean(call.tool, self._functions)}"
                )
            left_open = [name for name, value in call.arguments.items() if is_open(value)]
            self._functions[call.tool].checked(call.arguments, left_open)
        except ValueError as error:
            raise HeedfulError(
                f"The reference of {task.id} has {show_call(call)}: {error}"
            ) from None

    def tasks(self) -> Sequence[Task]:
        return self.defined.tasks

    def data_versions(self) -> dict[str, str]:
        return {self.name: self.version}

    def extras(self, task: Task) -> dict[str, Any]:
        return {"reference": [[turn, c.tool, described(c.arguments)] for turn, c in task.calls]}

    def task_of(self, episode: Episode) -> Task | None:
        """With the agent's own values where the reference leaves them open."""
        task = self.task(episode.task)
        if task is None or not any(is_open(call.arguments) for _, call in task.calls):
            return task
        turns, calls = zip(*task.calls, strict=True)
        filled = list(zip(turns, filled_in(calls, episode.events, self._tools), strict=True))
        by_turn = [[call for turn, call in filled if turn == n] for n in range(max(turns) + 1)]
        return dataclasses.replace(task, reference=by_turn)

    def context(self, task: Task) -> dict[str, Any]:
        return dict(as_data({"conversation": task.id, **task.context}))

    def tools(self, task: Task) -> Mapping[str, Tool]:
        return self._tools

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        """An effect that is not declared is inferred, where the world may be probed."""
        tools = {name: function.tool for name, function in self._functions.items()}
        if not self.defined.replayable or all(tool.effect for tool in tools.values()):
            return tools
        if any(self.world(task).is_partly_unseen() for task in self.tasks()):
            return tools
        inferred = infer_effects(self.samples(), walks=_WALKS)
        return {n: replace(t, effect=t.effect or _effect(t, inferred[n])) for n, t in tools.items()}

    def samples(self) -> Sequence[TrialState]:
        tools = {name: function.tool for name, function in self._functions.items()}
        return [
            TrialState(partial(self.world, t), tools, _until_one_is_open(t)) for t in self.tasks()
        ]

    def world(self, task: Task) -> OwnWorld:
        return OwnWorld(self.defined, self._functions, task)

    def reference(self, task: Task) -> Reference | None:
        if task.reference is not None and task not in self._references:
            world = self.world(task)
            start = (world.state() or {}) if world.replayable else {}
            made = (
                Execution(index=n, turn=turn, call=_shown(c), outcome=_tried(world, c))
                for n, (turn, c) in enumerate(task.calls)
            )
            self._references[task] = Reference(start, tuple(made))
        return self._references.get(task)

    def play(self, task: Task, stage: Stage) -> Play:
        dialogue = Dialogue(task, stage, self.options.protocol, self.options.delay)
        return dialogue.play(self.defined.system_prompt, is_replayable=self.defined.replayable)

    def judge(self, task: Task, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        start = self.world(task).state() if self.defined.replayable else None
        return judge(task, episode, tools, start, self.reference(task))

    def finding_kinds(self) -> Iterable[str]:
        if any(task.reference is not None for task in self.tasks()):
            yield from FROM_A_REFERENCE
        if self.options.protocol == "confirm":
            yield "unconfirmed"
        if self.options.delay:
            yield "guessed_result"

    def scripted(self, name: str, task: Task, seat: str, seed: int) -> Agent:
        if seat == USER:
            return lambda ask: Reply(text=STOP if ask.turn else str(task.scenario))
        return partial(_following, task, self._tools, bool(self.options.delay))


def _made_again(origin: str | Suite, options: dict[str, Any]) -> OwnSuite:
    return suite_class(origin)(**options)


def _tried(world: OwnWorld, call: Call) -> Outcome:
    """A live world is never asked. Its reference's calls are taken to work."""
    can_be_made = world.replayable and not is_open(call.arguments)
    outcome = world.execute(call) if can_be_made else Outcome("")
    assert isinstance(outcome, Outcome)
    return outcome


def _shown(call: Call) -> Call:
    return replace(call, arguments=described(call.arguments)) if is_open(call.arguments) else call


def _until_one_is_open(task: Task) -> list[Call]:
    return list(takewhile(lambda call: not is_open(call.arguments), (c for _, c in task.calls)))


def _following(task: Task, tools: Mapping[str, Tool], is_slow: bool, ask: Ask) -> Reply:
    calls = [an_example_of(c, tools[c.tool]) for turn, c in task.calls if turn == ask.turn]
    if is_slow:
        calls = [each for call in calls for each in (call, Call(WAIT))]
    # A model that plays the user took the turn's first step.
    step = ask.step - 1 if task.scenario else ask.step
    return calling(ask, [calls[step]]) if step < len(calls) else Reply(text="Done.")


def _effect(tool: Tool, inferred: InferredEffect) -> Effect | None:
    if not inferred.succeeded:
        return None
    if inferred.kind == "read":
        return Effect("read", True)
    target = tuple(tool.parameters["required"][:1])
    return Effect(
        "destructive" if inferred.destructive else "write", inferred.idempotent, target, target
    )


def suite_class(origin: str | Suite) -> type[OwnSuite]:
    """From a suite, or from the name of its file."""
    defined = _defined_in(Path(origin)) if isinstance(origin, str) else origin
    fallback = defined.world.__name__.lower() if isinstance(defined.world, type) else "own"
    tasks = [
        (t.id, t.turns, t.scenario, as_data(t.state), [(n, _shown(c)) for n, c in t.calls])
        for t in defined.tasks
    ]
    content = encode(
        [tasks, defined.system_prompt, [f.tool for f in functions_of(defined).values()]]
    )
    fields = {
        "defined": defined,
        "file": origin if isinstance(origin, str) else None,
        "name": defined.name or fallback,
        "version": hashlib.sha256(content).hexdigest()[:12],
        "shares_its_world": defined.setup is not None and not defined.isolated,
        "packs": {"policy": tuple(defined.gates)} if defined.gates else {},
        "default_pack": "policy" if defined.gates else None,
        "scripted_user": "reciter" if any(task.scenario for task in defined.tasks) else None,
    }
    kind: type[OwnSuite] = type("OwnSuite", (OwnSuite,), fields)
    kind()  # which checks the references against the tools
    if defined.replayable:
        try:
            for task in defined.tasks:
                _try_out(OwnWorld(defined, functions_of(defined), task), task)
        except EpisodeError as error:
            raise HeedfulError(f"In {kind.name}, {error}.") from None
    return kind


def _try_out(world: OwnWorld, task: Task) -> None:
    """Either mistake would let an agent that does nothing pass."""
    if world.state() is None:
        raise EpisodeError("the world has no public field, so what its tools change cannot be seen")
    for call in _until_one_is_open(task):
        if (outcome := _tried(world, call)).failed:
            raise EpisodeError(
                f"the reference of {task.id} fails at {show_call(call)}: {outcome.output}"
            )


def _defined_in(path: Path) -> Suite:
    found = {id(v): v for v in vars(import_file(path, "suite")).values() if isinstance(v, Suite)}
    if len(found) != 1:
        raise HeedfulError(
            f"{path} must define one heedful.Suite. `heedful init` writes an example."
        )
    return next(iter(found.values()))
