"""One process's turn at a run: play what is missing, and save each reply as it comes."""

import asyncio
import inspect
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from heedful.errors import RunStoppedError, SetupError
from heedful.models.brake import Brake
from heedful.play.drive import Agent
from heedful.runs.journal import Journal, Key
from heedful.runs.meter import Meter
from heedful.runs.resume import Saved
from heedful.runs.schedule import Job, play_episode
from heedful.runs.scoring import Scorer
from heedful.runs.server_check import ParserCheck, server_warnings
from heedful.runs.watcher import Watcher
from heedful.runs.writer import EpisodeWriter
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State
from heedful.trace.events import Episode, Reply
from heedful.trace.messages import Ask
from heedful.trace.scores import Score
from heedful.worlds.world import World

_ERRORS_IN_AN_OUTAGE = 10
_CANNOT_GO_ON = (
    "it was cut short after a call in a world that cannot be replayed, and no call is run twice"
)


@dataclass
class Sitting:
    saved: Saved
    writer: EpisodeWriter
    scorer: Scorer
    meter: Meter
    parser_check: ParserCheck
    brake: Brake
    watcher: Watcher
    concurrency: int
    scores: list[Score] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _done: set[Key] = field(default_factory=set)
    _unsaved: list[tuple[Key, Reply | Episode]] = field(default_factory=list)
    _errors_in_a_row: int = 0
    _outage: str | None = None
    _wrong_setup: SetupError | None = None

    def recall(self) -> None:
        """Score the saved episodes again, and count what they and the saved replies cost."""
        for episode in self.saved.episodes():
            self._score(self.scorer.replay(episode))
            for reply in episode.replies() if episode.ending != "error" else ():
                if reply.is_from_a_model:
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
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if self._wrong_setup is not None:
            raise self._wrong_setup
        self.parser_check.clear()
        self._save()
        for job in missing if self._outage else ():
            if job.key not in self._done:
                self._save(job.key, job.episode([], "error", f"not played, after: {self._outage}"))

    async def _work(self, waiting: Iterator[Job]) -> None:
        while self.brake.reason is None and (job := next(waiting, None)):
            try:
                episode = await self._play(job)
            except SetupError as error:
                self._wrong_setup = self._wrong_setup or error
                self.brake.pull(str(error))
            except RunStoppedError as stop:
                self.brake.pull(str(stop))
            else:
                self._save(job.key, episode)
                self._note_errors(episode)
            await asyncio.sleep(0)  # scripted agents never wait, and could not be cancelled

    async def _play(self, job: Job) -> Episode:
        if job.key in self.saved.journal.irreversible:
            return job.episode([], "error", _CANNOT_GO_ON)
        if not job.player.can_go_on:
            self.saved.journal.forget(job.key)
        world = job.suite.world(job.task)
        if world is not None and not world.replayable:
            world = _MarkedWorld(world, self.saved.journal, job.key)
        door = self.scorer.door(job.suite, job.task)
        return await play_episode(job, self._saving(job), world, door)

    def _saving(self, job: Job) -> Agent:
        agent, earlier = job.cast(), iter(list(self.saved.journal.replies.get(job.key, ())))

        async def answer(ask: Ask) -> Reply:
            # A script costs nothing, and gives the same replies again.
            is_paid = job.player.is_paid(job.task, ask.seat)
            if is_paid:
                if (saved := next(earlier, None)) is not None:
                    return saved
                self.brake.check()
            pending = agent(ask)
            reply = await pending if inspect.isawaitable(pending) else pending
            if is_paid:
                self._take(job.key, replace(reply, seat=ask.seat))
            return reply

        return answer

    def _take(self, key: Key, reply: Reply) -> None:
        self._errors_in_a_row = 0
        self.meter.add(reply)
        self.parser_check.hear(key, reply)
        self._save(key, reply)
        self._mind_the_budget()

    def _mind_the_budget(self) -> None:
        self.watcher.spent(self.meter.spend)
        if reason := self.meter.exhausted():
            self.brake.pull(reason)

    def _note_errors(self, episode: Episode) -> None:
        if episode.ending != "error":
            self._errors_in_a_row = 0
        elif episode.events:
            self._errors_in_a_row += 1
            patience = max(_ERRORS_IN_AN_OUTAGE, 2 * self.concurrency)
            if self._errors_in_a_row >= patience and self.brake.reason is None:
                self._outage = episode.error
                self.brake.pull(f"{patience} episodes in a row failed ({episode.error})")

    def _save(self, key: Key | None = None, work: Reply | Episode | None = None) -> None:
        """Saves this, and whatever was held back and is no longer in doubt, in their order."""
        queue = self._unsaved + ([(key, work)] if key and work else [])
        self._unsaved = [item for item in queue if item[0] in self.parser_check.doubted]
        for owner, item in queue:
            if owner in self.parser_check.doubted:
                continue
            if isinstance(item, Reply):
                self.saved.journal.add(owner, item)
            else:
                self.writer.save(item)
                if item.ending != "error":
                    self.saved.journal.forget(owner)
                self._score(item)

    def _score(self, episode: Episode) -> None:
        self._done.add((episode.task, episode.trial))
        self.scores.append(self.scorer.score(episode))
        self.watcher.scored(self.scores[-1])
        for warning in server_warnings(episode):
            if warning not in self.warnings:
                self.warnings.append(warning)
                self.watcher.warn(warning)


@dataclass
class _MarkedWorld:
    """Notes in the journal, before its first call, that the episode can never be played again."""

    world: World
    journal: Journal
    key: Key
    replayable: bool = False

    def execute(self, call: Call) -> Outcome | Awaitable[Outcome]:
        if self.key not in self.journal.irreversible:
            self.journal.add(self.key, None)
        return self.world.execute(call)

    def state(self) -> State | None:
        return self.world.state()
