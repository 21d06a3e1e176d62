"""One suite played with a model: the settings checked, and then the run."""

import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from heedful.concurrency.pool import WorkerPool, check_workers
from heedful.errors import HeedfulError, SetupError
from heedful.files.writing import StrPath
from heedful.models.pacing import StopSignal
from heedful.models.server_faults import ParserCheck
from heedful.models.settings import Model
from heedful.runner.budget import Estimate, Meter, estimate
from heedful.runner.episodes import Job, Player
from heedful.runner.loop import RunLoop
from heedful.runner.players import Players
from heedful.runner.remote import Dispatcher, WorkerRun
from heedful.runner.results import Result, Watcher, is_unfinished, write_results
from heedful.runner.resume import (
    ResumeState,
    check_same_run,
    mend,
    read_resume_state,
)
from heedful.scoring.scorer import Scorer
from heedful.scoring.summary import describe_suites
from heedful.scoring.units import WorkerSetup
from heedful.store.folder import FILES, REPORT, EpisodeWriter, write_manifest
from heedful.store.output import claimed
from heedful.suites.choices import (
    Guards,
    SuiteLike,
    check_split,
    choose_effects,
    choose_guard,
    choose_suite,
    choose_tasks,
)
from heedful.trace.manifest import ARM, TASK_ORDER, Manifest, Spend
from heedful.trace.splits import Split
from heedful.version import __version__

_SCRIPTS_AT_ONCE = 50

ModelLike = str | Model | Callable[..., Any]


class Plan:
    """Play a suite's tasks with a model, and score them.

    A model is a spec such as "openai/NAME", a function of (messages, tools), or a `Model` with
    more settings. Where a suite has several seats, a list is a team. `options` are the suite's
    own, such as `category`. If `out` holds this very run, only what is missing is played. A budget
    stops the run with `Result.complete` false; a wrong setting raises HeedfulError.

    The suite "all", or several with commas between them, makes a model card: a run of each in a
    folder of its own, under one budget.
    """

    def __init__(
        self,
        suite: SuiteLike,
        model: ModelLike | Sequence[ModelLike],
        *,
        base_url: str | None = None,
        user_model: ModelLike | None = None,
        guard: Guards = (),
        without_gate: str | Sequence[str] = (),
        trials: int = 1,
        limit: int | None = None,
        tasks: Sequence[str] | None = None,
        split: Split | None = None,
        seed: int = 0,
        label: str | None = None,
        concurrency: int = 8,
        workers: int = 1,
        cluster: str | None = None,
        max_tokens_total: int | None = None,
        max_cost: float | None = None,
        effects: StrPath | None = None,
        out: StrPath | None = None,
        watcher: Watcher | None = None,
        **options: Any,
    ) -> None:
        check_split(split)
        check_workers(workers, cluster)
        self._workers, self._cluster = workers, cluster
        if min(trials, concurrency, 1 if limit is None else limit) < 1:
            raise HeedfulError("trials, limit and concurrency must be at least 1.")
        team = map(_model, model if isinstance(model, list | tuple) else [model])
        self._team = [replace(each, base_url=base_url) if base_url else each for each in team]
        self._suite = played = choose_suite(suite, options, seed=seed, split=split)
        if played.shares_its_world:
            if workers > 1 or cluster:
                raise HeedfulError(
                    f"The episodes of {played.name} share a world, so they cannot be spread over "
                    "workers. If its setup gives each its own, say so with isolated=True."
                )
            concurrency = 1
        user = None if user_model is None else _model(user_model)
        self._players = Players(played, self._team, user, label)
        self._tasks = choose_tasks(played, tasks, split)[:limit]
        self.spent_elsewhere = Spend(dollars=0.0)
        """By other runs under the same budget."""
        self._trials, self._seed, self._label = trials, seed, label
        self._concurrency, self._out, self._watcher = concurrency, out, watcher or Watcher()
        self._pricing = self._players.pricing(is_needed=max_cost is not None)
        self._budget = (max_tokens_total, max_cost)
        choice = choose_guard(guard, without_gate, [played])
        declarations = choice.declarations | choose_effects(effects, [played])
        self._scorer = Scorer.for_run(played, declarations, choice)
        settings = self._players.settings() | choice.settings()
        if isinstance(suite, str | Path) and str(suite).endswith(".py"):
            settings["suite_file"] = os.fspath(suite)
        settings |= {"label": label, "effects": declarations, "seed": seed, "trials": trials}
        settings |= {
            "limit": limit,
            "split": split,
            "tasks": tasks and sorted(t.id for t in choose_tasks(played, tasks)),
        }
        self._manifest = Manifest(heedful=__version__, command="run", settings=settings)
        self._manifest.task_order = TASK_ORDER
        self._manifest.unread = list(played.unread_tasks())
        for damage in self._manifest.unread:
            self._watcher.warn(str(damage))
        describe_suites(self._manifest, {played.name: ()}, self._scorer)

    def estimate(self) -> Estimate:
        finished = set() if self._out is None else self._saved_in(Path(self._out)).finished
        missing = [job for job in self._jobs(self._players.rehearsing()) if job.key not in finished]
        return estimate(missing, len(finished), self._pricing)

    async def play(self) -> Result:
        player, stop = self._players.rehearsing(), StopSignal()
        with claimed(self._out, f"{self._suite.name}-{player.label}") as folder:
            saved = self._saved_in(folder)
            async with AsyncExitStack() as stack:
                warn, concurrency = self._watcher.warn, self._concurrency
                setup: WorkerSetup = WorkerRun(
                    self._scorer, self._players, self._seed, concurrency, saved.has_work
                )
                pool = stack.enter_context(WorkerPool(setup, self._workers, self._cluster, warn))
                dispatcher = None
                if pool.has_workers:
                    pool.workers()  # one that cannot be set up stops the run before it writes
                    dispatcher = Dispatcher(pool, stop, warn)
                    stack.push_async_callback(dispatcher.close)
                elif len(saved.finished) < self.episodes:
                    player = await self._players.open(
                        stack, concurrency, stop, warn, has_worked=saved.has_work
                    )
                loop = await self._run_loop(saved, self._jobs(player), stop, dispatcher)
                self._conclude(loop, stop.reason, pool)
        return Result(folder, self._manifest, loop.scores, folder / REPORT)

    def as_an_arm(self, name: str) -> None:
        self._manifest.settings[ARM] = name

    @property
    def episodes(self) -> int:
        return self._trials * len(self._tasks)

    def _jobs(self, player: Player) -> list[Job]:
        trials = range(self._trials)
        return [
            Job(self._suite, task, n, player, self._seed) for n in trials for task in self._tasks
        ]

    def _saved_in(self, folder: Path) -> ResumeState:
        saved = read_resume_state(folder)
        if saved.has_work and any(each.is_anonymous for each in self._team) and not self._label:
            raise HeedfulError(
                f"{folder} holds a run, and a lambda or partial cannot be told from the one that "
                "played it. Give each a label, or choose another out."
            )
        warnings = self._players.warnings() + check_same_run(saved, self._manifest)
        for warning in warnings:
            self._watcher.warn(warning)
        earlier = saved.earlier.warnings if saved.earlier and saved.has_work else []
        self._manifest.warnings = earlier + warnings
        self._manifest.is_redacted = (
            not (saved.has_work and saved.earlier) or saved.earlier.is_redacted
        )
        return saved

    async def _run_loop(
        self, saved: ResumeState, jobs: list[Job], stop: StopSignal, dispatcher: Dispatcher | None
    ) -> RunLoop:
        folder = saved.folder
        self._manifest.unfinished = len(jobs) - len(saved.finished)
        write_manifest(folder, self._manifest)
        mend(folder)
        saved.tidy()
        meter = Meter(self._pricing, *self._budget, self.spent_elsewhere)
        check = ParserCheck(is_cleared=any(each.allow_unparsed_calls for each in self._team))
        self._watcher.begin(folder, len(jobs), len(saved.finished))
        writer = EpisodeWriter(folder)
        # Scripts never wait, so it takes many episodes to make the trip to a worker worth it.
        at_once = (
            _SCRIPTS_AT_ONCE * len(dispatcher.pool.workers())
            if dispatcher and self._players.is_free
            else 0
        )
        loop = RunLoop(
            saved,
            writer,
            self._scorer,
            meter,
            check,
            stop,
            self._watcher,
            at_once or self._concurrency,
            dispatcher,
        )
        try:
            with closing(saved.journal), writer:
                loop.recall()
                await loop.play(jobs)
        except BaseException as error:
            self._salvage(loop, error)
            raise
        return loop

    def _salvage(self, loop: RunLoop, error: BaseException) -> None:
        """Reports on what was saved, and says how to go on where the user can mend the cause."""
        folder = loop.saved.folder
        if isinstance(error, SetupError) and not (loop.scores or loop.saved.has_work):
            for name in FILES:
                (folder / name).unlink(missing_ok=True)
            return
        cause = type(error).__name__ if isinstance(error, Exception) else "it was interrupted"
        if isinstance(error, SetupError):
            cause = str(error)
        elif isinstance(error, OSError):
            cause = f"{folder} cannot be written: {error.strerror or error}."
        with suppress(OSError):  # what was saved is safe, with or without its report
            self._conclude(loop, cause.partition("\n")[0], WorkerPool(WorkerSetup(self._scorer)))
        if isinstance(error, SetupError | OSError):
            raise HeedfulError(f"{cause}\n{how_to_resume(folder)}") from None

    def _conclude(self, loop: RunLoop, stopped: str | None, pool: WorkerPool[WorkerSetup]) -> None:
        loop.saved.journal.compact()
        manifest, scores = self._manifest, loop.scores
        manifest.unfinished = self.episodes - len(scores)
        manifest.stopped = stopped if is_unfinished(manifest, scores) else None
        manifest.warnings = list(dict.fromkeys(manifest.warnings + loop.warnings))
        manifest.spend = None if self._players.is_free else loop.meter.spend
        write_results(loop.saved.folder, manifest, scores, pool)


def _model(given: Any) -> Model:
    return given if isinstance(given, Model) else Model(given)


def how_to_resume(folder: Path) -> str:
    # The command itself is not repeated, since it may hold a key.
    return f"What was finished is saved. To resume, run the same command with --out {folder}"
