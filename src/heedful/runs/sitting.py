"""One process's turn at a run: play what is missing, and save each reply as it comes."""

import asyncio
import inspect
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from heedful.errors import RunStoppedError
from heedful.play.drive import Agent
from heedful.runs.journal import Journal, Key
from heedful.runs.meter import Meter
from heedful.runs.resume import Saved
from heedful.runs.schedule import Job, play_episode
from heedful.runs.scoring import Scorer
from heedful.runs.server_check import CUT_PROMPTS, ServerCheck, shows_cut_prompts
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


class Sitting:
    def __init__(
        self, saved: Saved, scorer: Scorer, meter: Meter, check: ServerCheck, watcher: Watcher
    ) -> None:
        self.scores: list[Score] = []
        self.stopped: str | None = None
        self.warnings: list[str] = []
        self._saved, self._journal = saved, saved.journal
        self._scorer, self._meter, self._check, self._watcher = scorer, meter, check, watcher
        self._done: set[Key] = set()
        self._doubted: list[Episode] = []
        self._errors_in_a_row = 0
        self._outage: str | None = None

    def recall(self) -> None:
        """Score the saved episodes again, and count what they and the saved replies cost."""
        for episode in self._saved.episodes():
            self._score(self._scorer.replay(episode))
            if episode.ending != "error" and not episode.scripted:
                for reply in episode.replies():
                    self._meter.add(reply)
        for replies in self._journal.replies.values():
            for reply in replies:
                self._meter.add(reply)
        self._watcher.spent(self._meter.spend)

    async def play(self, jobs: Sequence[Job], concurrency: int) -> None:
        missing = [job for job in jobs if job.key not in self._done]
        # Begun work comes first, and what failed before comes last, where it holds nothing up.
        errored, begun = self._saved.errored, self._journal.replies
        missing.sort(key=lambda job: (job.key in errored, job.key not in begun))
        self._patience = max(_ERRORS_IN_AN_OUTAGE, 2 * concurrency)
        with closing(self._journal), EpisodeWriter(self._saved.folder) as self._writer:
            waiting = iter(missing)
            workers = [asyncio.create_task(self._work(waiting)) for _ in missing[:concurrency]]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)
            for episode in self._doubted:
                self._keep(episode)
            for job in missing if self._outage else ():
                if job.key not in self._done:
                    self._keep(job.episode([], "error", f"not played, after: {self._outage}"))

    async def _work(self, waiting: Iterator[Job]) -> None:
        while self.stopped is None and (job := next(waiting, None)):
            try:
                episode = await self._play(job)
            except RunStoppedError as stop:
                # The other workers get the replies that they have paid for, and then stop too.
                self.stopped = self.stopped or str(stop)
                return
            if self._check.doubts(episode):
                self._doubted.append(episode)
            else:
                self._keep(episode)
            self._note_errors(episode)
            await asyncio.sleep(0)  # scripted agents never wait, and could not be cancelled

    async def _play(self, job: Job) -> Episode:
        if job.key in self._journal.irreversible:
            return job.episode([], "error", _CANNOT_GO_ON)
        world = job.suite.world(job.task)
        if world is not None and not world.replayable:
            world = _MarkedWorld(world, self._journal, job.key)
        # A script costs nothing, and gives the same replies again.
        agent = job.cast() if job.player.scripted else self._saving(job.cast(), job.key)
        return await play_episode(job, agent, world)

    def _saving(self, agent: Agent, key: Key) -> Agent:
        earlier = iter(list(self._journal.replies.get(key, ())))

        async def answer(ask: Ask) -> Reply:
            if (saved := next(earlier, None)) is not None:
                return saved
            if self.stopped is not None:
                raise RunStoppedError(self.stopped)
            self._meter.check()
            pending = agent(ask)
            reply = await pending if inspect.isawaitable(pending) else pending
            self._journal.add(key, reply)
            self._errors_in_a_row = 0
            self._meter.add(reply)
            self._watcher.spent(self._meter.spend)
            self._check.hear(reply)
            return reply

        return answer

    def _note_errors(self, episode: Episode) -> None:
        if episode.ending != "error":
            self._errors_in_a_row = 0
        elif episode.events:
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= self._patience and self.stopped is None:
                self._outage = episode.error
                self.stopped = f"{self._patience} episodes in a row failed ({episode.error})"

    def _keep(self, episode: Episode) -> None:
        self._writer.save(episode)
        if episode.ending != "error":
            self._journal.forget((episode.task, episode.trial))
        self._score(episode)

    def _score(self, episode: Episode) -> None:
        self._done.add((episode.task, episode.trial))
        self.scores.append(self._scorer.score(episode))
        self._watcher.scored(self.scores[-1])
        if CUT_PROMPTS not in self.warnings and shows_cut_prompts(episode):
            self.warnings.append(CUT_PROMPTS)
            self._watcher.warn(CUT_PROMPTS)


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
