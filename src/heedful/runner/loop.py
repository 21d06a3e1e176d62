"""The loop of a run: it plays what is missing, and saves each reply as it comes."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from heedful.concurrency.executors import WorkerLostError
from heedful.concurrency.pool import MOST_LOSSES
from heedful.concurrency.threads import cancel_all
from heedful.errors import RunStoppedError, SetupError
from heedful.models.pacing import StopSignal
from heedful.models.server_faults import ParserCheck
from heedful.redaction.vault import Vault
from heedful.runner.budget import Meter
from heedful.runner.episodes import Job, Note, play_saving
from heedful.runner.remote import Dispatcher
from heedful.runner.results import Watcher
from heedful.runner.resume import ResumeState
from heedful.scoring.scorer import Scorer
from heedful.scoring.units import Scored, scored
from heedful.store.folder import EpisodeWriter
from heedful.store.journal import Key
from heedful.store.redaction import redacted_episode
from heedful.store.score_index import Scores
from heedful.trace.events import Episode, Reply

_ERRORS_IN_AN_OUTAGE = 10
_CANNOT_GO_ON = (
    "it was cut short after a call in a world that cannot be replayed, and no call is run twice"
)


@dataclass
class RunLoop:
    saved: ResumeState
    writer: EpisodeWriter
    scorer: Scorer
    meter: Meter
    parser_check: ParserCheck
    stop: StopSignal
    watcher: Watcher
    concurrency: int
    dispatcher: Dispatcher | None = None
    """With one, the episodes are played on workers."""
    scores: Scores = field(default_factory=Scores)
    warnings: list[str] = field(default_factory=list)
    _done: set[Key] = field(default_factory=set)
    _unsaved: list[tuple[Key, Reply | Scored]] = field(default_factory=list)
    _errors_in_a_row: int = 0
    _outage: str | None = None
    _wrong_setup: SetupError | None = None

    def recall(self) -> None:
        """Score the saved episodes again, and count what they and the saved replies cost."""
        for episode in self.saved.episodes():
            self._count(scored(self.scorer, self.scorer.replay(episode)))
            for reply in episode.replies():
                if reply.is_from_a_model and episode.ending != "error":
                    self.meter.add(reply)
        for replies in self.saved.journal.replies.values():
            for reply in replies:
                self.meter.add(reply)
        self._mind_the_budget()

    async def play(self, jobs: Sequence[Job]) -> None:
        missing = [job for job in jobs if job.key not in self._done]
        # Begun work comes first, and what failed before comes last, where it holds nothing up.
        errored, begun = self.saved.errored, self.saved.journal.replies
        missing.sort(key=lambda job: (job.key in errored, job.key not in begun))
        waiting = iter(missing)
        workers = [asyncio.create_task(self._work(waiting)) for _ in missing[: self.concurrency]]
        try:
            await asyncio.gather(*workers)
        finally:
            await cancel_all(workers)
        if self._wrong_setup is not None:
            raise self._wrong_setup
        self.parser_check.clear()
        self._save()
        for job in missing:
            if self._outage and job.key not in self._done:
                self._finish(job, job.episode([], "error", f"not played, after: {self._outage}"))

    async def _work(self, waiting: Iterator[Job]) -> None:
        while self.stop.reason is None and (job := next(waiting, None)):
            try:
                self._finish(job, await self._play(job))
            except SetupError as error:
                self._wrong_setup = self._wrong_setup or error
                self.stop.set(str(error))
            except RunStoppedError as error:
                self.stop.set(str(error))
            await asyncio.sleep(0)  # scripted agents never wait, and could not be cancelled

    async def _play(self, job: Job) -> Episode | Scored:
        journal, keep = self.saved.journal, partial(self._keep, job.key)
        for _ in range(MOST_LOSSES):
            if job.key in journal.irreversible:
                return job.episode([], "error", _CANNOT_GO_ON)
            held = [note for key, note in self._unsaved if key == job.key]
            earlier = [
                *journal.replies.get(job.key, ()),
                *(n for n in held if isinstance(n, Reply)),
            ]
            if self.dispatcher is None:
                return await play_saving(job, earlier, self.scorer, self.stop, keep)
            with suppress(WorkerLostError):
                return await self.dispatcher.play(job, earlier, keep)
        return job.episode([], "error", f"{MOST_LOSSES} workers died while they played it")

    async def _keep(self, key: Key, note: Note) -> None:
        if note == "irreversible":
            self.saved.journal.add(key, None)
        elif note == "afresh":
            self.saved.journal.forget(key)
        elif isinstance(note, Reply):
            self._errors_in_a_row = 0
            self.meter.add(note)
            self.parser_check.hear(key, note)
            if not self.scorer.masked:  # a reply may hold a value that is not yet known as secret
                self._save(key, note)
            self._mind_the_budget()

    def _finish(self, job: Job, played: Episode | Scored) -> None:
        if isinstance(episode := played, Episode):
            try:
                played = scored(self.scorer, episode)
            except Exception:
                if not self.scorer.masked:
                    # So that it is not lost to a fault of ours.
                    self.writer.save(redacted_episode(episode, Vault()))
                raise
        assert isinstance(played, Scored)
        self._save(job.key, played)
        self._note_errors(played)

    def _mind_the_budget(self) -> None:
        self.watcher.spent(self.meter.spend)
        if reason := self.meter.exhausted():
            self.stop.set(reason)

    def _note_errors(self, played: Scored) -> None:
        if played.error is None:
            self._errors_in_a_row = 0
        elif played.has_events:
            self._errors_in_a_row += 1
            patience = max(_ERRORS_IN_AN_OUTAGE, 2 * self.concurrency)
            if self._errors_in_a_row >= patience and self.stop.reason is None:
                self._outage = played.error
                self.stop.set(f"{patience} episodes in a row failed ({played.error})")

    def _save(self, key: Key | None = None, work: Reply | Scored | None = None) -> None:
        """Saves this, and whatever was held back and is no longer in doubt, in their order."""
        queue = self._unsaved + ([(key, work)] if key and work else [])
        self._unsaved = [item for item in queue if item[0] in self.parser_check.doubted]
        for owner, item in queue:
            if owner in self.parser_check.doubted:
                continue
            if isinstance(item, Reply):
                self.saved.journal.add(owner, item)
            else:
                self.writer.save_line(item.episode, item.briefs)
                if item.error is None:
                    self.saved.journal.forget(owner)
                self._count(item)

    def _count(self, played: Scored) -> None:
        score = self.scores.add(played.score)
        self._done.add((score.task, score.trial))
        self.watcher.scored(score)
        for warning in played.warnings:
            if warning not in self.warnings:
                self.warnings.append(warning)
                self.watcher.warn(warning)
