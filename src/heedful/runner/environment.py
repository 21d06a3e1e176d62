"""A suite as a reset/step environment, for training loops that do their own sampling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.models.openai_chat import chat_messages, chat_tools
from heedful.models.python_agent import as_reply
from heedful.play.drive import drive_now
from heedful.play.stage import Play, Stage, Steps
from heedful.scoring.scorer import Scorer
from heedful.suites.choices import (
    Guards,
    SuiteLike,
    check_split,
    choose_effects,
    choose_guard,
    choose_suite,
    choose_tasks,
)
from heedful.trace.changes import copy_data
from heedful.trace.events import AGENT, Ending, Episode, Reply
from heedful.trace.messages import Ask, ask_for
from heedful.trace.scores import Score
from heedful.trace.splits import Split
from heedful.worlds import World, close


@dataclass(frozen=True)
class Step:
    messages: list[dict[str, Any]] = field(repr=False)
    """The whole conversation so far, in OpenAI's chat format."""
    tools: list[dict[str, Any]] = field(repr=False)
    seat: str
    """Whose conversation this is, and who must reply next."""
    reward: float = 0.0
    """0 until the episode is done."""
    score: Score | None = None

    @property
    def done(self) -> bool:
        return self.score is not None


def _clean(score: Score) -> float:
    return float(score.clean is True)


class Environment:
    """Plays one episode at a time, exactly as `run` would, and writes nothing to disk.

    `reward` turns the final score into a number: by default 1 if clean, and otherwise 0.
    Environments share no state, so make one for each rollout in flight.
    """

    def __init__(
        self,
        suite: SuiteLike,
        *,
        reward: Callable[[Score], float] = _clean,
        system_prompt: str | None = None,
        guard: Guards = (),
        effects: StrPath | None = None,
        split: Split | None = None,
        **options: Any,
    ) -> None:
        check_split(split)
        self._suite, self._split = choose_suite(suite, options, split=split), split
        if unread := list(self._suite.unread_tasks()):  # with no report to say it in
            raise HeedfulError(f"{unread[0]}.")
        choice = choose_guard(guard, (), [self._suite])
        declarations = choice.declarations | choose_effects(effects, [self._suite])
        self._scorer = Scorer.for_run(self._suite, declarations, choice)
        self._reward = reward
        self._system_prompt = system_prompt
        self._ask: Ask | None = None
        self._world: World | None = None

    @property
    def tasks(self) -> list[str]:
        return [task.id for task in choose_tasks(self._suite, None, self._split)]

    def reset(self, task: str) -> Step:
        close(self._world)
        self._task = self._suite.task(str(task)) or choose_tasks(self._suite, [task])[0]
        self._stage = Stage(self._system_prompt, self._scorer.door(self._suite, self._task))
        self._world = self._suite.world(self._task)
        self._play = self._suite.play(self._task, self._stage)
        return self._advance(None)

    def step(self, reply: str | Mapping[str, Any]) -> Step:
        """`reply` is text, or an assistant message in OpenAI's chat format."""
        if self._ask is None:
            raise HeedfulError("No episode is in play. Call reset first.")
        return self._advance(as_reply(reply, self._ask))

    def _advance(self, reply: Reply | None) -> Step:
        last_seat = self._ask.seat if self._ask else AGENT
        self._ask = None
        reached = drive_now(_until_asked(self._play, reply), None, self._world)
        if isinstance(reached, Ask):
            self._ask = reached
            return _step(reached)
        close(self._world)
        events, name = tuple(self._stage.events), "environment"
        episode = Episode(
            suite=self._suite.name,
            task=self._task.id,
            model=name,
            source=name,
            ending=reached,
            extras=self._suite.extras(self._task),
            context=self._suite.context(self._task),
            events=events,
        )
        score = self._scorer.score(episode)
        return _step(ask_for(last_seat, events), self._reward(score), score)


def _step(ask: Ask, reward: float = 0.0, score: Score | None = None) -> Step:
    return Step(copy_data(chat_messages(ask)), copy_data(chat_tools(ask)), ask.seat, reward, score)


def _until_asked(play: Play, answer: Any) -> Steps[Ask | Ending]:
    """Passes on a play's requests for the world, and returns at its next one for a seat."""
    while True:
        try:
            request = play.send(answer)
        except StopIteration as end:
            ending: Ending = end.value
            return ending
        if isinstance(request, Ask):
            return request
        answer = yield request
