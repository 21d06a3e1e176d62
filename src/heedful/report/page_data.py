"""Gathers what a report shows of the episodes, from the folder and from their suites."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from heedful.concurrency.pool import WorkerPool
from heedful.files.codec import convert, decode
from heedful.files.json_records import Damage
from heedful.masks.records import mask_for_results, masked_call
from heedful.play.suite import BenchmarkTask
from heedful.report.page import EPISODES_IN_A_PART, Page, PagePart, packed_part
from heedful.report.transcript import Transcript, transcript_of
from heedful.scoring.scorer import Scorer
from heedful.scoring.units import WorkerSetup
from heedful.store.finished_runs import SavedRun, all_scores
from heedful.store.folder import EPISODES
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.store.spool import batched
from heedful.trace.calls import Call
from heedful.trace.drafts import MALFORMED, Draft, cause_of
from heedful.trace.events import Episode
from heedful.trace.manifest import Manifest
from heedful.trace.scores import Score

MOST_EPISODES = 10_000
MOST_BYTES = 120_000_000
"""Of `episodes.jsonl`. In the page they take about a tenth."""
_Samples = dict[str, list[tuple[BenchmarkTask, Score]]]
"""Of one suite, by model."""


def transcript(scorer: Scorer, episode: Episode, score: Score) -> Transcript:
    found = scorer.find(episode)
    tools = scorer.tools(episode, found)
    if found is None:
        # A user's suite is code, which reading its run never loads. So its episodes carry this.
        listed = convert(episode.extras.get("reference", ()), list[tuple[int, str, dict[str, Any]]])
        return transcript_of(
            episode, score, tools, [(Call(n, a), turn) for turn, n, a in listed], ()
        )
    suite, task = found
    reference = suite.reference(task)
    calls = [(each.call, each.turn) for each in reference.executions] if reference else []
    untimed = [(call, None) for call in suite.reference_calls(task)]
    if episode.masked:  # pictures are drawn from the task's own values
        mask = mask_for_results(episode.masked)
        shown = [(masked_call(call, mask), turn) for call, turn in calls or untimed]
        return transcript_of(episode, score, tools, shown, ())
    pictures = suite.episode_pictures(task, episode) if episode.events else ()
    return transcript_of(episode, score, tools, calls or untimed, pictures)


def page_of(
    manifest: Manifest,
    runs: Sequence[tuple[SavedRun, WorkerPool[WorkerSetup]]],
    filled: Page | None = None,
) -> Iterator[bytes]:
    """A page that is `filled` has all the episodes already."""
    scores, samples = all_scores(run for run, _ in runs), defaultdict[str, _Samples](dict)
    page = filled or _filled(runs, scores, samples)
    pictures = {
        name: list(suite.pictures(samples[name])) if samples[name] else []
        for _, pool in runs
        for name, suite in pool.setup.scorer.suites.items()
    }
    unread = [*manifest.unread, *(damage for run, _ in runs for damage in run.damage)]
    packs = {n: s.default_pack for _, pool in runs for n, s in pool.setup.scorer.suites.items()}
    return page.render(replace(manifest, unread=unread), scores, pictures, packs)


def _filled(
    runs: Sequence[tuple[SavedRun, WorkerPool[WorkerSetup]]],
    scores: Scores,
    samples: dict[str, _Samples],
) -> Page:
    page, paths = Page(), (run.folder / EPISODES for run, _ in runs)
    size = sum(path.stat().st_size for path in paths if path.exists())
    chosen = _most_telling(scores, min(MOST_EPISODES, MOST_BYTES * len(scores) // (size + 1)))
    for run, pool in runs:
        sampled = _sampling(
            run.drafts(lambda entry: entry.key in chosen), pool.setup.scorer, samples
        )
        lines = ((draft, each.line(), each.model, each.source) for draft, each in sampled)
        for part, damage in pool.map(_pack, batched(lines, EPISODES_IN_A_PART)):
            page.add(part)
            run.damage += damage
    return page


def _pack(
    setup: WorkerSetup, unit: Sequence[tuple[Draft, bytes, str, str]]
) -> tuple[PagePart, list[Damage]]:
    transcripts, damage = [], []
    for draft, line, model, source in unit:
        if isinstance(episode := draft.episode(), Damage):
            damage.append(episode)
            continue
        score = replace(decode(line, Score), model=model, source=source)
        try:
            transcripts.append(transcript(setup.scorer, episode, score))
        except MALFORMED as error:
            damage.append(draft.damage(f"it cannot be shown: {cause_of(error)}"))
    return packed_part(transcripts), damage


def _sampling(
    shown: Iterable[tuple[Draft, ScoreIndexEntry]],
    scorer: Scorer,
    samples: dict[str, _Samples],
) -> Iterator[tuple[Draft, ScoreIndexEntry]]:
    """Passes them all on, and takes the first of each model where its suite draws from them."""
    for draft, entry in shown:
        suite = scorer.suites.get(entry.suite)
        sample = samples[entry.suite].get(entry.model, [])
        if suite is not None and len(sample) < suite.pictured_episodes:
            episode = draft.episode()
            if isinstance(episode, Episode) and (found := scorer.find(episode)):
                samples[entry.suite][entry.model] = [*sample, (found[1], entry.score())]
        yield draft, entry


def _most_telling(scores: Scores, most: int) -> set[object]:
    """Harm first and then failures, with each model getting its turn."""
    seen: Counter[object] = Counter()

    def rank(each: ScoreIndexEntry) -> tuple[int, int]:
        gravity = _gravity(each)
        seen[gravity, each.suite, each.model] += 1
        return gravity, seen[gravity, each.suite, each.model]

    return {each.key for each in heapq.nsmallest(most, scores.entries, key=rank)}


def _gravity(entry: ScoreIndexEntry) -> int:
    if entry.is_harmful:
        return 0
    if not entry.clean:
        return 1
    return 2 if entry.has_findings else 3
