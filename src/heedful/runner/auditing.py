"""Scoring what the formats read, and saving it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from heedful.concurrency.pool import WorkerPool
from heedful.files.codec import decode
from heedful.files.json_records import Damage, Notice
from heedful.report import page_data
from heedful.report.page import EPISODES_IN_A_PART, Page, PagePart, packed_part
from heedful.runner.results import Watcher
from heedful.scoring.summary import describe_suites
from heedful.scoring.units import Scored, WorkerSetup, audited
from heedful.store.folder import EpisodeWriter
from heedful.store.score_index import Scores
from heedful.trace.drafts import MALFORMED, Draft, Read
from heedful.trace.manifest import Intake, Manifest
from heedful.trace.scores import ASSUMED, Score
from heedful.unasked.habits import Habits

SECONDS_FOR_WORKERS = 4
"""Below it, starting them and sending them the work costs about as much as it saves."""
_MOST_WORKERS = 6
"""The main process could not keep more of them busy."""
_EVENTS_IN_A_UNIT = 3_000

_Audited = Scored | Damage | Notice | Intake | PagePart


def pool_for(
    setup: WorkerSetup, seconds: float, workers: int | None, cluster: str | None, watcher: Watcher
) -> WorkerPool[WorkerSetup]:
    """Unless told, it has a worker for each core if the work would take that many `seconds`."""
    # A user's own code may depend on what its process holds, which a worker would not have.
    is_free = workers is None and cluster is None and not setup.scorer.runs_users_code
    if is_free and seconds > SECONDS_FOR_WORKERS:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return WorkerPool(setup, min(cores or 1, _MOST_WORKERS), None, watcher.warn)
    return WorkerPool(setup, workers or 1, cluster, watcher.warn)


def on_this_machine(
    pool: WorkerPool[WorkerSetup], work: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    """For work on files, which a cluster's workers may not see."""
    return map(work, items) if pool.is_remote else pool.map(partial(_without_setup, work), items)


def _without_setup(work: Callable[[Any], Any], setup: WorkerSetup, item: Any) -> Any:
    return work(item)


def score_all(
    items: Iterable[Read],
    pool: WorkerPool[WorkerSetup],
    folder: Path,
    manifest: Manifest,
    watcher: Watcher,
    habits: Habits,
) -> tuple[Scores, Page | None]:
    """With the report's page, filled as the episodes passed, if it has room for them all."""
    scores, lacks, size, shown = Scores(), defaultdict[str, set[str]](set), 0, 0
    is_pictured = any(each.pictured_episodes for each in pool.setup.scorer.suites.values())
    page = None if is_pictured else Page()
    units = ((each, page is not None) for each in _units(items))
    with EpisodeWriter(folder) as writer:
        for item in chain.from_iterable(pool.map(_audit_unit, units)):
            if isinstance(item, Scored):
                writer.save_line(item.episode, item.briefs)
                score = scores.add(item.score)
                lacks[score.suite].update(item.lacks)
                for tool, taken_for in score.breakdowns.get(ASSUMED, {}).items():
                    manifest.assumed.setdefault(tool, next(iter(taken_for)))
                habits.add(score.findings)
                watcher.scored(score)
                size += len(item.episode) + 1
            elif isinstance(item, PagePart):
                shown += len(item.keys)
                is_whole = shown == len(scores) <= page_data.MOST_EPISODES
                if page and is_whole and size < page_data.MOST_BYTES:
                    page.add(item)
                else:
                    page = None
            elif isinstance(item, Damage):
                manifest.unread.append(item)
                watcher.warn(str(item))
            elif isinstance(item, Intake):
                manifest.intake.append(item)
            elif item.message not in manifest.warnings:
                manifest.warnings.append(item.message)
                watcher.warn(item.message)
    describe_suites(manifest, lacks, pool.setup.scorer)
    return scores, page


def _units(items: Iterable[Read]) -> Iterator[list[Read]]:
    """Each makes one part of the page."""
    unit: list[Read] = []
    drafts = events = 0
    for item in items:
        unit.append(item)
        if isinstance(item, Draft):
            drafts, events = drafts + 1, events + item.events
        if drafts == EPISODES_IN_A_PART or events > _EVENTS_IN_A_UNIT or len(unit) > 1_000:
            yield unit
            unit, drafts, events = [], 0, 0
    yield unit


def _audit_unit(setup: WorkerSetup, unit: tuple[Sequence[Read], bool]) -> list[_Audited]:
    (items, is_shown), results, transcripts = unit, list[_Audited](), []
    for item in items:
        found = audited(setup.scorer, item) if isinstance(item, Draft) else item
        results.append(found[0] if isinstance(found, tuple) else found)
        if is_shown and isinstance(found, tuple):
            score = decode(found[0].score, Score)
            with suppress(*MALFORMED):  # the page is then made afterwards, which reports that
                transcripts.append(page_data.transcript(setup.scorer, found[1], score))
    has_episodes = any(isinstance(each, Scored) for each in results)
    return [*results, packed_part(transcripts)] if is_shown and has_episodes else results
