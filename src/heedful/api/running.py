"""Playing a suite with a model."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from heedful import __version__
from heedful.api.choices import choose_effects, choose_suite, choose_tasks, scripted_player
from heedful.api.waiting import awaitable_form, blocking_form
from heedful.errors import HeedfulError, SetupError
from heedful.models.connection import Connection
from heedful.models.prices import NoPriceError, Pricing
from heedful.models.settings import Model
from heedful.play.drive import Agent
from heedful.play.suite import Suite
from heedful.runs.estimate import Estimate, estimate
from heedful.runs.folder import FILES
from heedful.runs.meter import Meter
from heedful.runs.output import StrPath, claimed
from heedful.runs.results import Result, describe_suites, write_results
from heedful.runs.resume import Saved, check_same_run, mend, read_saved
from heedful.runs.schedule import Job, Player
from heedful.runs.scoring import Scorer
from heedful.runs.server_check import ServerCheck
from heedful.runs.sitting import Sitting
from heedful.runs.watcher import Watcher
from heedful.runs.writer import write_manifest
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest


class Plan:
    """Play a suite's tasks with a model, and score them.

    `model` is a spec such as "openai/NAME", a function of (messages, tools), or a `Model` with
    more settings. `options` are the suite's own, such as `category`. If `out` holds this very run,
    only what is missing is played. A budget stops the run with `Result.complete` false; a wrong
    setting raises HeedfulError.
    """

    def __init__(
        self,
        suite: str | Suite[Any],
        model: str | Model | Callable[..., Any],
        *,
        base_url: str | None = None,
        trials: int = 1,
        limit: int | None = None,
        tasks: Sequence[str] | None = None,
        seed: int = 0,
        label: str | None = None,
        concurrency: int = 8,
        max_tokens_total: int | None = None,
        max_cost: float | None = None,
        effects: StrPath | None = None,
        out: StrPath | None = None,
        watcher: Watcher | None = None,
        **options: Any,
    ) -> None:
        if min(trials, concurrency, 1 if limit is None else limit) < 1:
            raise HeedfulError("trials, limit and concurrency must be at least 1.")
        model = model if isinstance(model, Model) else Model(model)
        self._model = replace(model, base_url=base_url) if base_url else model
        self._connection = Connection(self._model)
        self._suite = choose_suite(suite, options)
        self._is_scripted = self._model.provider == "scripted"
        self._player = replace(
            scripted_player(self._suite, self._model.name)
            if self._is_scripted
            else Player("", lambda task, seat, seed: self._agent),
            label=label or self._model.full_name,
            added_prompt=self._model.system_prompt,
        )
        self._agent: Agent
        chosen = choose_tasks(self._suite, tasks)[:limit]
        self._jobs = [
            Job(self._suite, t, n, self._player, seed) for n in range(trials) for t in chosen
        ]
        self._declarations = choose_effects(effects, [self._suite])
        self._pricing = self._find_pricing(is_needed=max_cost is not None)
        self._meter = Meter(self._pricing, max_tokens_total, max_cost)
        self._concurrency, self._out, self._watcher = concurrency, out, watcher or Watcher()
        settings = self._connection.settings() | {"label": label, "effects": self._declarations}
        settings |= {"trials": trials, "limit": limit, "tasks": tasks, "seed": seed}
        self._manifest = Manifest(heedful=__version__, command="run", settings=settings)
        describe_suites(self._manifest, [self._suite])

    def _find_pricing(self, *, is_needed: bool) -> Pricing | None:
        try:
            return self._connection.pricing()
        except NoPriceError as error:
            if is_needed and not self._is_scripted:
                name = self._model.full_name
                raise HeedfulError(f"--max-cost needs the price of {name}. {error}") from None
            return None

    def estimate(self) -> Estimate:
        finished = set() if self._out is None else self._saved_in(Path(self._out)).finished
        missing = [job for job in self._jobs if job.key not in finished]
        return estimate(missing, len(finished), self._pricing)

    async def play(self) -> Result:
        with claimed(self._out, f"{self._suite.name}-{self._player.label}") as folder:
            saved = self._saved_in(folder)
            async with AsyncExitStack() as stack:
                if not self._is_scripted and len(saved.finished) < len(self._jobs):
                    opening = self._connection.open(
                        self._concurrency, self._watcher.warn, has_worked=saved.has_work
                    )
                    self._agent = await stack.enter_async_context(opening)
                scores = await self._sit(saved)
        return Result(folder, self._manifest, scores)

    def _saved_in(self, folder: Path) -> Saved:
        saved = read_saved(folder)
        if not self._model.allow_unparsed_calls:
            saved.drop_unparsed()
        warnings = check_same_run(saved, self._manifest)
        for warning in warnings:
            self._watcher.warn(warning)
        earlier = saved.earlier.warnings if saved.earlier and saved.has_work else []
        self._manifest.warnings = earlier + warnings
        return saved

    async def _sit(self, saved: Saved) -> list[Score]:
        folder, manifest = saved.folder, self._manifest
        manifest.unfinished = len(self._jobs) - len(saved.finished)
        write_manifest(folder, manifest)
        mend(folder)
        saved.tidy()
        check = ServerCheck(is_cleared=saved.has_parsed_call or self._model.allow_unparsed_calls)
        scorer = Scorer({self._suite.name: self._suite}, self._declarations)
        sitting = Sitting(saved, scorer, self._meter, check, self._watcher)
        self._watcher.begin(folder, len(self._jobs), len(saved.finished))
        sitting.recall()
        try:
            await sitting.play(self._jobs, self._concurrency)
        except BaseException as error:
            if (
                isinstance(error, SetupError)
                and not self._meter.spend.replies
                and not saved.has_work
            ):
                for name in FILES:
                    (folder / name).unlink(missing_ok=True)
                raise
            with suppress(OSError):  # what was saved is safe, with or without its report
                self._conclude(saved, sitting, _why(error))
            if isinstance(error, SetupError | OSError):
                raise HeedfulError(
                    f"{_explained(error, folder)}\n{how_to_resume(folder)}"
                ) from None
            raise
        self._conclude(saved, sitting, sitting.stopped)
        return sitting.scores

    def _conclude(self, saved: Saved, sitting: Sitting, stopped: str | None) -> None:
        saved.journal.compact()
        manifest = self._manifest
        manifest.unfinished = len(self._jobs) - len(sitting.scores)
        manifest.stopped = stopped
        manifest.warnings = list(dict.fromkeys(manifest.warnings + sitting.warnings))
        manifest.spend = None if self._is_scripted else self._meter.spend
        write_results(saved.folder, manifest, sitting.scores)


def how_to_resume(folder: Path) -> str:
    # The command itself is not repeated, since it may hold a key.
    return f"What was finished is saved. To resume, run the same command with --out {folder}"


def _why(error: BaseException) -> str:
    if isinstance(error, SetupError):
        return str(error).partition("\n")[0]
    return "it was interrupted" if not isinstance(error, Exception) else type(error).__name__


def _explained(error: SetupError | OSError, folder: Path) -> str:
    if isinstance(error, SetupError):
        return str(error)
    return f"{folder} cannot be written: {error.strerror or error}."


run = blocking_form("run", Plan, Plan.play)
run_async = awaitable_form("run_async", Plan, Plan.play)
