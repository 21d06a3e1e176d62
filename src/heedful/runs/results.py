"""What a command gives back, and the last step of each: totals, scores and report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from heedful.play.suite import Suite
from heedful.runs.command_line import command_line
from heedful.runs.crew import Crew
from heedful.runs.exhibits import page_of
from heedful.runs.folder import REPORT
from heedful.runs.line_file import write_whole
from heedful.runs.production import HEADLINES, coverage_table, production_remarks
from heedful.runs.saved import SavedRun
from heedful.runs.scoring import Scorer
from heedful.runs.writer import write_manifest, write_scores
from heedful.trace.score_list import Scores
from heedful.trace.summary import Manifest, summarise


@dataclass(frozen=True)
class Result:
    folder: Path
    manifest: Manifest = field(repr=False)
    """What `run.json` holds: settings, warnings, spend and the summary."""
    scores: Scores = field(repr=False)
    report: Path

    @property
    def complete(self) -> bool:
        """Whether every episode was played or read, and scored."""
        return not (self.manifest.unread or is_unfinished(self.manifest, self.scores))


def is_unfinished(manifest: Manifest, scores: Scores) -> bool:
    """Whether a resumed run would have anything to play."""
    return bool(manifest.unfinished) or any(each.status == "error" for each in scores.outlines)


def describe_suites(manifest: Manifest, names: Iterable[str], scorer: Scorer) -> None:
    for name in sorted(names):
        suite = scorer.suites.get(name)
        manifest.headlines[name] = suite.headlines if suite else HEADLINES
        manifest.gates[name] = scorer.guard_for(name).modes()
        manifest.checked[name] = scorer.checked_kinds(name)
        if suite is not None:
            manifest.suites[name] = msgspec.to_builtins(suite.options)
            manifest.data |= suite.data_versions()


def summed_up(manifest: Manifest, scores: Scores, suites: Mapping[str, Suite[Any]]) -> None:
    manifest.summary = summarise(scores)
    by_model = scores.by(lambda each: (each.suite, each.model))
    for row in (each for each in manifest.summary if each.category is None):
        own = by_model[row.suite, row.model]
        if (suite := suites.get(row.suite)) is not None:
            row.remarks, row.tables = list(suite.remarks(own)), list(suite.tables(own))
        else:
            row.remarks, row.tables = list(production_remarks(own)), list(coverage_table(own))


def write_results(folder: Path, manifest: Manifest, scores: Scores, crew: Crew) -> None:
    suites = crew.kit.scorer.suites
    scores.outlines.sort(key=lambda each: (each.source, each.task, each.trial, each.suite))
    summed_up(manifest, scores, suites)
    manifest.command_line = command_line(manifest, suites)
    write_scores(folder, scores)
    write_manifest(folder, manifest)
    page = page_of(manifest, [(SavedRun(folder, manifest, scores, []), crew)])
    write_whole(folder / REPORT, page)
