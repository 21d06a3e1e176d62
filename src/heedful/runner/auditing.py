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
from heedful.errors import HeedfulError
from heedful.files.codec import decode, encode
from heedful.files.json_records import Damage, Notice
from heedful.report import page_data
from heedful.report.page import Page
from heedful.runner.results import Watcher
from heedful.scoring.summary import describe_suites
from heedful.scoring.units import Scored, WorkerSetup, audited
from heedful.store.folder import EpisodeWriter
from heedful.store.score_index import Scores
from heedful.trace.drafts import MALFORMED, Draft, Read
from heedful.trace.manifest import Intake, Manifest
from heedful.trace.scores import Score

SECONDS_FOR_WORKERS = 4
"""Below it, starting them and sending them the work costs about as much as it saves."""
_MOST_WORKERS = 6
"""The main process could not keep more of them busy."""
_DRAFTS_IN_A_UNIT, _EVENTS_IN_A_UNIT = 50, 3_000

_Audited = tuple[Scored, bytes | None] | Damage | Notice | Intake


def pool_for(
    setup: WorkerSetup, seconds: float, workers: int | None, cluster: str | None, watcher: Watcher
) -> WorkerPool[WorkerSetup]:
    """Unless told, it has a worker for each core if the work would take that many `seconds`."""
    if workers is None and cluster is None and seconds > SECONDS_FOR_WORKERS:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with suppress(HeedfulError):  # gates that cannot be sent to a worker stay here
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
) -> tuple[Scores, Page | None]:
    """With the report's page, filled as the episodes passed, if it has room for them all."""
    scores, lacks, size = Scores(), defaultdict[str, set[str]](set), 0
    is_pictured = any(each.pictured_episodes for each in pool.setup.scorer.suites.values())
    page = None if is_pictured else Page()
    units = ((each, page is not None) for each in _units(items))
    with EpisodeWriter(folder) as writer:
        for item in chain.from_iterable(pool.map(_audit_unit, units)):
            if isinstance(item, tuple):
                scored, transcript = item
                writer.save_line(scored.episode, scored.briefs)
                score = scores.add(scored.score)
                lacks[score.suite].update(scored.lacks)
                watcher.scored(score)
                size += len(scored.episode) + 1
                has_room = len(scores) <= page_data.MOST_EPISODES and size < page_data.MOST_BYTES
                if page and transcript and has_room:
                    page.add(score.key, transcript)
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
    unit: list[Read] = []
    events = 0
    for item in items:
        unit.append(item)
        events += item.events if isinstance(item, Draft) else 0
        if len(unit) == _DRAFTS_IN_A_UNIT or events > _EVENTS_IN_A_UNIT:
            yield unit
            unit, events = [], 0
    yield unit


def _audit_unit(setup: WorkerSetup, unit: tuple[Sequence[Read], bool]) -> list[_Audited]:
    def one(draft: Draft) -> _Audited:
        if isinstance(found := audited(setup.scorer, draft), Damage):
            return found
        (scored, episode), shown = found, None
        if is_shown:
            score = decode(scored.score, Score)
            with suppress(*MALFORMED):  # the page is then made afterwards, which reports that
                shown = encode(page_data.transcript(setup.scorer, episode, score))
        return scored, shown

    items, is_shown = unit
    return [one(each) if isinstance(each, Draft) else each for each in items]
