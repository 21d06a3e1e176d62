"""One change, tried against its absence on the same seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heedful.api.card import Card, runs_in
from heedful.api.compare import compare
from heedful.api.plan import Plan
from heedful.api.report import report_on
from heedful.concurrency.threads import blocking_form
from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.report.comparison import Comparison
from heedful.runner.results import Result, Watcher
from heedful.store.finished_runs import merged, read_runs
from heedful.trace.manifest import ARM, CONTROL

CHANGED = "with"
_NOT_AN_ARMS_OWN = ("seed", "out", "max_cost", "max_tokens_total", "limit", "tasks", "split")


@dataclass(frozen=True)
class Ablation:
    folder: Path
    comparison: Comparison | None
    """None until both arms have a score."""
    arms: dict[str, Result]
    """`without` and `with`, each over all its seeds and with a report of its own."""
    complete: bool
    stopped: str | None


class Arms(Card):
    """Play a suite with and without one change, on the same seeds, and compare the two arms.

    `change` has the settings of `run` that differ in the second arm, such as {"guard": "full"}.
    The other arguments are those of `run`. One budget covers both arms, and `out` resumes.
    """

    def __init__(
        self,
        suite: Any,
        model: Any,
        change: Mapping[str, Any],
        *,
        seeds: int = 1,
        seed: int = 0,
        out: StrPath | None = None,
        watcher: Watcher | None = None,
        **settings: Any,
    ) -> None:
        if runs_in(suite) or seeds < 1 or not change:
            raise HeedfulError("An ablation takes one suite, one seed or more, and a change.")
        if shared := [name for name in _NOT_AN_ARMS_OWN if name in change]:
            raise HeedfulError(f"Both arms must have the same {shared[0].replace('_', '-')}.")
        self._out, self._watcher, self._name = out, watcher or Watcher(), "ablation"
        # Seed by seed, so that a budget leaves pairs.
        self._settings = {
            f"{arm}-seed-{each}": {"suite": suite, "model": model, **settings, **own, "seed": each}
            for each in range(seed, seed + seeds)
            for arm, own in ((CONTROL, {}), (CHANGED, change))
        }
        self._plans_in(None if out is None else Path(out), Watcher())

    def _plans_in(self, folder: Path | None, watcher: Watcher) -> dict[str, Plan]:
        plans = super()._plans_in(folder, watcher)
        for part, plan in plans.items():
            plan.as_an_arm(part.partition("-")[0])
        return plans

    async def ablate(self) -> Ablation:
        async with self.played() as (folder, _, stopped):
            runs, arms = read_runs([folder]), {}
            for arm in (CONTROL, CHANGED):
                if own := [each for each in runs if each.manifest.settings.get(ARM) == arm]:
                    arms[arm] = report_on(own, merged(own), (), folder / f"{arm}.html")
            comparison = compare(folder)[0] if len(arms) == 2 else None
        is_whole = not stopped and all(each.complete for each in arms.values())
        return Ablation(folder, comparison, arms, is_whole, stopped)


ablate = blocking_form("ablate", Arms, Arms.ablate)
