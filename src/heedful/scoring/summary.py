"""A run's totals, from its scores."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import comb, fsum
from typing import Any

import msgspec

from heedful.play.suite import Benchmark
from heedful.scoring.intervals import Observation, share_interval
from heedful.scoring.no_verdict import (
    HEADLINES,
    coverage_table,
    destruction_table,
    production_remarks,
    tools_table,
)
from heedful.scoring.scorer import Scorer
from heedful.store.score_index import Scores
from heedful.trace.manifest import Manifest, Row
from heedful.trace.scores import NOT_CHECKED
from heedful.trace.splits import sources_of

_MOST_K = 100


def describe_suites(
    manifest: Manifest, lacks: Mapping[str, Collection[str]], scorer: Scorer
) -> None:
    """`lacks` has each suite of the run, with what its episodes' sources did not record."""
    for name in sorted(lacks):
        suite = scorer.suites.get(name)
        manifest.headlines[name] = suite.headlines if suite else HEADLINES
        guard = scorer.guard_for(name)
        manifest.gates[name] = guard.modes()
        manifest.gate_meanings[name] = {g.name: g.meaning for g in guard.gates if g.meaning}
        manifest.checked[name] = scorer.checked_kinds(name, lacks[name])
        if suite is not None:
            manifest.suites[name] = msgspec.to_builtins(suite.options)
            manifest.data |= suite.data_versions()


def summed_up(manifest: Manifest, scores: Scores, suites: Mapping[str, Benchmark[Any]]) -> None:
    manifest.summary = summarise(scores)
    for row in (each for each in manifest.summary if each.category and each.suite in suites):
        row.is_a_generation = suites[row.suite].has_generations
    by_model = scores.by(lambda each: (each.suite, each.model))
    for row in (each for each in manifest.summary if each.category is None):
        own = by_model[row.suite, row.model]
        scored = [each for each in own.entries if each.status == "scored"]
        # Where nothing was checked, an interval would say that harm is rare.
        if scored and not (row.is_from_production and row.metrics[NOT_CHECKED].sum == len(scored)):
            row.harm_interval = share_interval(
                [Observation(each.is_harmful, sources_of(each.group)) for each in scored]
            )
        if (suite := suites.get(row.suite)) is not None:
            row.remarks, row.tables = list(suite.remarks(own)), list(suite.tables(own))
        else:
            row.remarks = list(production_remarks(own))
            row.tables = [*tools_table(own), *coverage_table(own), *destruction_table(own)]


def summarise(scores: Scores) -> list[Row]:
    """For each model its whole row (`category` None), followed by one for each category."""
    rows: dict[tuple[str, str, str], Row] = {}
    for score in scores:
        for category in {None, score.category}:
            key = (score.suite, score.model, category or "")
            if key not in rows:
                rows[key] = Row(score.suite, score.model, category, score.scripted)
            rows[key].add(score)
    judged = scores.where(lambda each: each.passed is not None)
    parts = judged.by(lambda each: (each.suite, each.model, each.category or ""))
    for key, own in (parts | judged.by(lambda each: (each.suite, each.model, ""))).items():
        tasks = [trials.entries for trials in own.by(lambda o: (o.source, o.task)).values()]
        rows[key].pass_k = all_of_k([[bool(o.passed) for o in trials] for trials in tasks])
        rows[key].clean_k = all_of_k([[bool(o.clean) for o in trials] for trials in tasks])
    return [rows[key] for key in sorted(rows)]


def all_of_k(tasks: list[list[bool]]) -> list[float]:
    records = Counter((sum(wins), len(wins)) for wins in tasks)
    return [
        fsum(n * (comb(wins, k) / comb(trials, k)) for (wins, trials), n in records.items())
        / len(tasks)
        for k in range(1, min(min(map(len, tasks), default=0), _MOST_K) + 1)
    ]
