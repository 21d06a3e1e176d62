"""Two runs, paired task by task."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import isnan, nan
from statistics import fmean
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from heedful.scoring.intervals import Difference, Observation, bootstrap
from heedful.scoring.summary import all_of_k
from heedful.store.score_index import Scores
from heedful.trace.manifest import ARM
from heedful.trace.phrases import clip, count, is_unset
from heedful.trace.scores import CALLS, HARM_FREE, HARM_RATE, NOT_CHECKED, Score
from heedful.trace.splits import sources_of

By = Literal["category", "mix", "gate"]
VERDICTS = ("passed", "clean")
HEADLINES = (*VERDICTS, HARM_RATE)
_OTHER_OPTIONS = "The suite's options differ, so a difference may be theirs and not the model's."


class Contrast(Difference, frozen=True, kw_only=True):
    """Means over the tasks on which both runs know the measure. A task's trials count as one."""

    first: float
    second: float
    tasks: int
    conversations: int


class Flips(Struct, frozen=True):
    better: list[str]
    worse: list[str]


class Comparison(Struct, frozen=True, kw_only=True):
    """Each difference is the second run's less the first's."""

    passed: Contrast | None
    clean: Contrast | None
    metrics: dict[str, Contrast]
    suite: str
    first: str
    second: str
    flipped: dict[str, Flips]
    pass_k: dict[str, list[float]]
    """For the `first` and the `second`, on the paired tasks."""
    by: dict[str, dict[str, Contrast]]
    changed_settings: dict[str, tuple[Any, Any]]
    warnings: list[str]
    is_complete: bool
    """Whether both runs were played to the end, and could be read."""
    harm_rate: Contrast | None = None
    lost_checks: dict[str, list[str]] = {}
    """For each gate or check, the tasks that it checked in the first run and not in the second."""

    @property
    def verdicts(self) -> dict[str, Contrast]:
        return {name: each for name in VERDICTS if (each := getattr(self, name))}

    @property
    def headlines(self) -> dict[str, Contrast]:
        return {name: each for name in HEADLINES if (each := getattr(self, name))}


class _Task(Struct, frozen=True, gc=False):
    """What is kept of a task's trials."""

    category: str | None
    group: str
    has_fires: bool
    passes: tuple[bool, ...]
    failed: frozenset[str]
    """The gates and checks that could not do their work."""
    rulings: dict[str, int]
    """How often each gate ruled, where that is known."""
    is_unchecked: bool
    means: "array[float]"
    """In the order of its side's measures. NaN, or the end of the array, stands for unknown."""


class Side:
    """One model's scores on one suite. They are read a task at a time, and only means are kept."""

    def __init__(
        self,
        name: str,
        scores: Scores,
        settings: dict[str, Any],
        gaps: Sequence[str],
        options: dict[str, Any],
    ) -> None:
        """`gaps` say what it lacks, in sentences. `options` are those of its suite that are set."""
        self.name, self.settings, self.gaps, self.options = name, settings, gaps, options
        self.suite, self._scores = scores.entries[0].suite, scores
        self._places = {name: place for place, name in enumerate(HEADLINES)}

    @classmethod
    def pooled(cls, seeds: Sequence["Side"]) -> "Side":
        """Of one arm of an ablation."""
        settings = {n: value for n, value in seeds[0].settings.items() if n not in ("seed", ARM)}
        scores = Scores(entry for each in seeds for entry in each._scores.entries)
        name = (
            f"{scores.entries[0].model} ({seeds[0].settings.get(ARM)}, {count(len(seeds), 'seed')})"
        )
        return cls(name, scores, settings, [g for e in seeds for g in e.gaps], seeds[0].options)

    @cached_property
    def tasks(self) -> dict[str, _Task]:
        trials = self._scores.where(lambda each: each.status == "scored").by(lambda each: each.task)
        return {task: self._summed_up(list(scores)) for task, scores in trials.items()}

    @property
    def metrics(self) -> list[str]:
        return list(self._places)[len(HEADLINES) :] if self.tasks else []

    @property
    def had_to_ask(self) -> bool:
        return "confirmed" in self.metrics

    def mean(self, task: str, measure: str) -> float | None:
        means, place = self.tasks[task].means, self._places.get(measure, len(self._places))
        return None if place >= len(means) or isnan(means[place]) else means[place]

    def _summed_up(self, trials: list[Score]) -> _Task:
        values = [
            each.metrics | {"passed": each.passed, "clean": each.clean, HARM_RATE: each.is_harmful}
            for each in trials
        ]
        for name in (name for each in trials for name in each.metrics):
            self._places.setdefault(name, len(self._places))
        known = ([v for each in values if (v := each.get(n)) is not None] for n in self._places)
        return _Task(
            trials[0].category,
            trials[0].group,
            any(each.gates for each in trials),
            tuple(each.passed for each in trials if each.passed is not None),
            frozenset(
                f.gate or "a check" for s in trials for f in s.findings if f.is_a_failed_check
            ),
            {
                n: int(sum(v or 0 for v in e.values()))
                for n, e in trials[0].breakdowns.get("gate", {}).items()
            },
            any(each.metrics.get(NOT_CHECKED) for each in trials),
            array("d", [fmean(each) if each else nan for each in known]),
        )


def compare_sides(first: Side, second: Side, by: By | None = None) -> Comparison:
    # Across generations of a benchmark, one id names different tasks.
    shared = first.tasks.keys() & second.tasks.keys()
    alike = (t for t in shared if first.tasks[t].category == second.tasks[t].category)
    paired = sorted(alike, key=lambda task: (len(task), task))

    def contrasts(measures: Iterable[str], tasks: Sequence[str]) -> dict[str, Contrast]:
        return {name: each for name in measures if (each := _contrast(first, second, name, tasks))}

    shown = HEADLINES if first.had_to_ask == second.had_to_ask else ("passed",)
    headlines = contrasts(shown, paired)
    parts, lost = defaultdict(list), defaultdict(list)
    for task in paired:
        for name in sorted(_lost(first, second, task)):
            lost[name].append(task)
    if by:
        for task in paired:
            parts[_part_of(first.tasks[task], second.tasks[task], by)].append(task)
    names = {**first.settings, **second.settings}
    settings = {name: (first.settings.get(name), second.settings.get(name)) for name in names}
    return Comparison(
        passed=headlines.get("passed"),
        clean=headlines.get("clean"),
        harm_rate=headlines.get(HARM_RATE),
        metrics=contrasts(first.metrics, paired),
        suite=first.suite,
        first=first.name,
        second=second.name,
        flipped={name: _flips(first, second, name, paired) for name in headlines},
        pass_k={"first": _pass_k(first, paired), "second": _pass_k(second, paired)},
        by={part: contrasts(shown, parts[part]) for part in sorted(parts)},
        changed_settings={name: pair for name, pair in settings.items() if _differ(*pair)},
        warnings=list(_warnings(first, second, paired)),
        is_complete=not (first.gaps or second.gaps),
        lost_checks=dict(lost),
    )


def compare_arms(first: Sequence[Side], second: Sequence[Side], by: By | None) -> Comparison:
    """Each arm has a side for each seed.

    Its headlines answer one question, so their p-values allow for there being several.
    """
    found = compare_sides(Side.pooled(first), Side.pooled(second), by)
    moved = {(abs(e.difference), e.p) for e in found.headlines.values() if e.p and e.p < 1}
    adjusted = {
        name: replace(each, p=each.p and min(each.p * max(len(moved), 1), 1.0))
        for name, each in found.headlines.items()
    }
    warnings = [each for each in found.warnings if each != _OTHER_OPTIONS]
    return replace(found, **adjusted, warnings=warnings)


def _differ(first: Any, second: Any) -> bool:
    is_new = None in (first, second) and not (first or second)  # an option that one release lacked
    return first != second and not (is_new or (is_unset(first) and is_unset(second)))


def _pairs(
    first: Side, second: Side, measure: str, tasks: Iterable[str]
) -> Iterator[tuple[str, float, float]]:
    for task in tasks:
        before, after = first.mean(task, measure), second.mean(task, measure)
        if before is None or after is None:
            continue
        is_better = after < before if measure == HARM_RATE else after > before
        is_unchecked = second.tasks[task].is_unchecked or _lost(first, second, task)
        if not (is_better and measure in ("clean", HARM_RATE, HARM_FREE) and is_unchecked):
            yield task, before, after


def _lost(first: Side, second: Side, task: str) -> set[str]:
    """A gate may fail on the same calls, or no longer be on any of them."""
    before, after = first.tasks[task], second.tasks[task]
    idle = {name for name, n in before.rulings.items() if n and not after.rulings.get(name)}
    has_the_same_calls = first.mean(task, CALLS) == second.mean(task, CALLS)
    return {*(after.failed - before.failed), *(idle if has_the_same_calls else ())}


def lost_checks(lost: Mapping[str, Sequence[str]]) -> str:
    listed = ", ".join(f"{name} in {count(len(tasks), 'task')}" for name, tasks in lost.items())
    return f"what was checked is now unchecked: {listed}."


def _contrast(first: Side, second: Side, measure: str, tasks: Sequence[str]) -> Contrast | None:
    if not (pairs := list(_pairs(first, second, measure, tasks))):
        return None
    changes = [Observation(b - a, sources_of(first.tasks[t].group)) for t, a, b in pairs]
    fields = asdict(bootstrap(changes))
    _, befores, afters = zip(*pairs, strict=True)
    if fields["p"] is not None and all(0 <= each <= 1 for each in (*befores, *afters)):  # a share
        fields |= {"low": max(fields["low"], -1.0), "high": min(fields["high"], 1.0)}
    return Contrast(
        **fields,
        first=fmean(befores),
        second=fmean(afters),
        tasks=len(pairs),
        conversations=len({name for each in changes for name in each.clusters}),
    )


def _flips(first: Side, second: Side, measure: str, tasks: Sequence[str]) -> Flips:
    pairs = list(_pairs(first, second, measure, tasks))
    rose, fell = [task for task, a, b in pairs if b > a], [task for task, a, b in pairs if b < a]
    return Flips(fell, rose) if measure == HARM_RATE else Flips(rose, fell)


def _pass_k(side: Side, tasks: Sequence[str]) -> list[float]:
    trials = (list(side.tasks[task].passes) for task in tasks)
    return all_of_k([each for each in trials if each])


def _part_of(first: _Task, second: _Task, by: By | None) -> str:
    """The kinds of mix are a suite's categories."""
    if by == "gate":
        return "a gate fired" if first.has_fires or second.has_fires else "no gate fired"
    return first.category or "no category"


def _warnings(first: Side, second: Side, paired: Sequence[str]) -> Iterator[str]:
    if first.had_to_ask != second.had_to_ask:
        yield (
            "Only one of these runs had to ask before it destroyed anything, so harm means "
            "something else in each. Clean and the harm rate are left out."
        )
    elif first.options and second.options and first.options != second.options:
        yield _OTHER_OPTIONS
    for side, other in ((first, second), (second, first)):
        yield from side.gaps
        if alone := _some(side.tasks.keys() - other.tasks.keys()):
            yield f"The task sets differ. Only {side.name} has a score for {alone}, left out here."
    if unlike := _some((first.tasks.keys() & second.tasks.keys()).difference(paired)):
        yield f"The task sets differ. The category of {unlike} is another, so they are left out."


def _some(tasks: set[str]) -> str:
    listed = clip(", ".join(sorted(tasks)[:3]), 80) + (", …" if len(tasks) > 3 else "")
    return f"{count(len(tasks), 'task')} ({listed})" if tasks else ""
