"""Several suites as one run: one budget, one report and one table."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from heedful.api.plan import Plan, how_to_resume
from heedful.api.report import report_on
from heedful.errors import HeedfulError
from heedful.exports.card_table import card_table
from heedful.files.writing import StrPath, write_whole
from heedful.runner.budget import Estimate
from heedful.runner.results import Result, Watcher
from heedful.store.cards import INDEX, TABLE, parts_of, unplayed_parts, write_parts
from heedful.store.finished_runs import merged, read_run, read_runs, run_folders_in
from heedful.store.folder import is_run_folder, read_manifest
from heedful.store.output import claimed
from heedful.suites import find_suite, suite_names
from heedful.suites.choices import choose_suite
from heedful.trace.manifest import Spend
from heedful.trace.scores import Score

CardRuns = dict[str, tuple[str, Mapping[str, Any]]]
"""By the name of its folder, each run's suite and options."""


def runs_in(suite: object) -> CardRuns:
    """Empty if it names just one suite."""
    if not isinstance(suite, str) or suite in suite_names() or Path(suite).is_file():
        return {}
    known = {
        part: (name, options)
        for name in suite_names()
        for part, options in (find_suite(name).card or {name: {}}).items()
    }
    if suite == "all":
        return known
    names = [each.strip() for each in suite.split(",") if each.strip()]
    runs = {Path(each).stem: known.get(each, (each, {})) for each in names}
    if len(runs) < len(set(names)):
        raise HeedfulError("Two of these suites have one name, and each needs a folder of its own.")
    return runs if "," in suite or suite in known else {}


class Card:
    def __init__(
        self,
        runs: CardRuns,
        model: Any,
        *,
        user_model: Any = None,
        out: StrPath | None = None,
        watcher: Watcher | None = None,
        **settings: Any,
    ) -> None:
        if settings.get("tasks"):
            raise HeedfulError("--tasks names the tasks of one suite. For several, give --limit.")
        self._out, self._watcher, self._name = out, watcher or Watcher(), "card"
        # A user that a suite scripts well stays scripted, so that the scores can be compared.
        self._settings = {
            part: {"suite": suite, "model": model, **options, **settings}
            | ({"user_model": user_model} if choose_suite(suite, options).scripted_user else {})
            for part, (suite, options) in runs.items()
        }
        if user_model is not None and not any("user_model" in e for e in self._settings.values()):
            raise HeedfulError("None of these suites needs a --user-model.")
        self._plans_in(None if out is None else Path(out), Watcher())  # before anything is played

    def _plans_in(self, folder: Path | None, watcher: Watcher) -> dict[str, Plan]:
        return {
            part: Plan(**settings, out=folder and folder / part, watcher=watcher)
            for part, settings in self._settings.items()
        }

    def estimate(self) -> Estimate:
        plans = self._plans_in(None if self._out is None else Path(self._out), self._watcher)
        columns = zip(*(vars(each.estimate()).values() for each in plans.values()), strict=True)
        sums: list[Any] = [None if None in each else sum(each) for each in columns]
        return Estimate(*sums)

    async def play(self) -> Result:
        async with self.played() as (folder, plans, stopped):
            return self._conclude(folder, plans, stopped)

    @asynccontextmanager
    async def played(self) -> AsyncIterator[tuple[Path, dict[str, Plan], str | None]]:
        """Gives its folder, which is still locked, its plans, and why it stopped early."""
        if self._out is not None and is_run_folder(Path(self._out)):
            raise HeedfulError(f"{self._out} holds the run of one suite. Choose another --out.")
        with claimed(self._out, self._name, own=INDEX) as folder:
            plans = self._plans_in(folder, _OfThePart(self._watcher, folder))
            earlier: list[str] = []
            with suppress(HeedfulError):
                earlier = parts_of(folder)
            write_parts(folder, list(dict.fromkeys([*earlier, *plans])))
            stopped = await self._play_in_turn(folder, plans)
            try:
                run_folders_in(folder)
            except HeedfulError:
                if stopped is None:
                    raise
                resume = how_to_resume(folder)
                raise HeedfulError(f"Nothing was finished: {stopped}.\n{resume}") from None
            yield folder, plans, stopped

    async def _play_in_turn(self, folder: Path, plans: Mapping[str, Plan]) -> str | None:
        """Why it stopped early, if it did."""
        for part, plan in plans.items():
            plan.spent_elsewhere = _spent_in(folder / each for each in plans if each != part)
            try:
                result = await plan.play()
            except HeedfulError as error:
                cause = str(error).replace(how_to_resume(folder / part), how_to_resume(folder))
                raise HeedfulError(f"{part}: {cause}") from None
            if result.manifest.stopped:
                return result.manifest.stopped
        return None

    def _conclude(self, folder: Path, plans: Mapping[str, Plan], stopped: str | None) -> Result:
        runs = list(map(read_run, run_folders_in(folder)))
        unplayed = unplayed_parts(folder, [each.folder for each in runs])
        named = read_runs([folder])
        manifest = merged(named)
        manifest.unfinished += sum(plans[each].episodes for each in unplayed if each in plans)
        spent = _spent_in(folder / each for each in plans)
        manifest.stopped, manifest.spend = stopped, spent if spent.replies else None
        result = report_on(named, manifest, [folder], None)
        write_whole(folder / TABLE, [card_table(runs, unplayed).encode(errors="replace")])
        return result


def _spent_in(folders: Iterable[Path]) -> Spend:
    spends = filter(None, (read_manifest(each).spend for each in folders if is_run_folder(each)))
    columns = zip(*map(astuple, [Spend(dollars=0.0), *spends]), strict=True)
    sums: list[Any] = [None if None in each else sum(each) for each in columns]
    return Spend(*sums)


class _OfThePart(Watcher):
    """The folder to resume is the card's, and a warning that holds for several is given once."""

    def __init__(self, watcher: Watcher, folder: Path) -> None:
        self._watcher, self._folder, self._warned = watcher, folder, set[str]()

    def begin(self, folder: Path, episodes: int | None, kept: int = 0) -> None:
        self._watcher.begin_part(folder.name)
        self._watcher.begin(self._folder, episodes, kept)

    def scored(self, score: Score) -> None:
        self._watcher.scored(score)

    def spent(self, spend: Spend) -> None:
        self._watcher.spent(spend)

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._watcher.warn(message)
