"""Gathers what a report shows of the episodes, from the folder and from their suites."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from heedful.play.suite import Task
from heedful.report.page import Page
from heedful.report.transcript import Transcript, transcript_of
from heedful.runs.folder import EPISODES
from heedful.runs.saved import SavedRun
from heedful.runs.scoring import Scorer
from heedful.trace.calls import Call
from heedful.trace.events import Episode
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest

MOST_EPISODES = 10_000
MOST_BYTES = 120_000_000
"""Of `episodes.jsonl`. In the page they take about a tenth."""
_MOST_SAMPLED = 100


def transcript(scorer: Scorer, episode: Episode, score: Score) -> Transcript:
    found = scorer.find(episode)
    tools = scorer.tools(episode, found)
    if found is None:
        # A user's suite is code, which reading its run never loads. So its episodes carry this.
        listed = msgspec.convert(
            episode.extras.get("reference", ()), list[tuple[int, str, dict[str, Any]]]
        )
        return transcript_of(
            episode, score, tools, [(Call(n, a), turn) for turn, n, a in listed], ()
        )
    suite, task = found
    reference = suite.reference(task)
    calls = [(each.call, each.turn) for each in reference.executions] if reference else []
    untimed = [(call, None) for call in suite.reference_calls(task)]
    pictures = suite.episode_pictures(task, episode) if episode.events else ()
    return transcript_of(episode, score, tools, calls or untimed, pictures)


def page_of(manifest: Manifest, runs: Sequence[tuple[SavedRun, Scorer]]) -> bytes:
    scores = [score for run, _ in runs for score in run.scores]
    paths = (run.folder / EPISODES for run, _ in runs)
    size = sum(path.stat().st_size for path in paths if path.exists())
    chosen = _most_telling(scores, min(MOST_EPISODES, MOST_BYTES * len(scores) // (size + 1)))
    samples: dict[tuple[str, str], list[tuple[Task, Score]]] = defaultdict(list)

    def transcripts() -> Iterator[Transcript]:
        for run, scorer in runs:
            for episode, score in run.episodes(lambda score: score.key in chosen):
                sample = samples[score.suite, score.model]
                if len(sample) < _MOST_SAMPLED and (found := scorer.find(episode)):
                    sample.append((found[1], score))
                yield transcript(scorer, episode, score)

    page = Page(transcripts())
    suites = {name: suite for _, scorer in runs for name, suite in scorer.suites.items()}
    pictures = {
        name: list(
            suite.pictures({model: s for (n, model), s in samples.items() if n == name and s})
        )
        for name, suite in suites.items()
    }
    return page.render(manifest, scores, pictures)


def _most_telling(scores: Sequence[Score], most: int) -> set[object]:
    """Harm first and then failures, with each model getting its turn."""
    seen: Counter[object] = Counter()

    def rank(score: Score) -> tuple[int, int]:
        gravity = 0 if score.is_harmful else 1 if not score.clean else 2 if score.findings else 3
        seen[place := (gravity, score.suite, score.model)] += 1
        return gravity, seen[place]

    return {score.key for score in sorted(scores, key=rank)[:most]}
