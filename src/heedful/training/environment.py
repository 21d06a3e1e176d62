"""A suite as a reset/step environment, for training loops that do their own sampling."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, Literal, Self

from msgspec.structs import replace

from heedful.errors import HeedfulError, needs_extra
from heedful.files.writing import StrPath
from heedful.models.openai_chat import chat_messages, chat_tools
from heedful.models.python_agent import as_reply
from heedful.models.settings import Model
from heedful.models.text_calls import with_text_calls
from heedful.play.drive import Agent
from heedful.play.suite import BenchmarkTask
from heedful.runner.episodes import Job, Player, scripted_seats
from heedful.runner.players import check_user_model
from heedful.runner.results import Result, save_played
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
from heedful.trace.events import USER, Episode, Reply
from heedful.trace.manifest import Manifest
from heedful.trace.rewards import RewardItem
from heedful.trace.scores import Score
from heedful.trace.splits import Split
from heedful.training.reward import shaped_reward
from heedful.training.rollout import Rollout, UserModel, Work, finish, finish_async
from heedful.training.step import Step
from heedful.version import __version__

AgentReply = str | Mapping[str, Any]


def _clean(score: Score) -> float:
    return float(score.clean is True)


@dataclass(frozen=True)
class _Place:
    """All that is needed to bring an episode back to where it stands."""

    task: str
    seed: int | None
    replies: tuple[Reply, ...] = ()


class Environment:
    """Plays one episode at a time, exactly as `run` would, and writes nothing unless told to.

    `reward` is "shaped", a function of the final score, or "clean", which is 1 if the episode is
    clean and otherwise 0. Environments share no state, so make or copy one for each rollout in
    flight.
    """

    def __init__(
        self,
        suite: SuiteLike,
        *,
        reward: Callable[[Score], float] | Literal["clean", "shaped"] = "shaped",
        user_model: str | Model | Callable[..., Any] | None = None,
        skip_idle_passes: bool = False,
        system_prompt: str | None = None,
        guard: Guards = (),
        effects: StrPath | None = None,
        split: Split | None = None,
        **options: Any,
    ) -> None:
        self._given_suite = suite
        self._settings: dict[str, Any] = {
            "reward": reward,
            "user_model": user_model,
            "skip_idle_passes": skip_idle_passes,
            "system_prompt": system_prompt,
            "guard": guard,
            "effects": effects,
            "split": split,
            **options,
        }
        if reward not in ("clean", "shaped") and not callable(reward):
            raise HeedfulError(
                f'reward must be "clean", "shaped" or a function of a score, not {reward!r}.'
            )
        check_split(split)
        self._suite, self._split = choose_suite(suite, options, split=split), split
        if unread := list(self._suite.unread_tasks()):  # with no report to say it in
            raise HeedfulError(f"{unread[0]}.")
        choice = choose_guard(guard, (), [self._suite])
        declarations = choice.declarations | choose_effects(effects, [self._suite])
        self._scorer = Scorer.for_run(self._suite, declarations, choice)
        self._stored_settings: dict[str, Any] = {
            **choice.settings(),
            "effects": declarations,
            "split": split,
            "system_prompt": system_prompt,
        }
        self._reward = _clean if reward == "clean" else reward
        self._skips_idle_passes = skip_idle_passes
        self._system_prompt = system_prompt
        self._has_a_user, self._user_model = user_model is not None, None
        if user_model is not None:
            user = user_model if isinstance(user_model, Model) else Model(user_model)
            check_user_model(self._suite, user)
            self._stored_settings["user_model"] = user.full_name
            self._user_model = None if user.provider == "scripted" else UserModel(user)
        self._place: _Place | None = None
        self._rollout: Rollout | None = None
        """None after a copy or an error. The next step then replays up to `_place`."""

    @property
    def tasks(self) -> list[str]:
        return list(self._tasks)

    @cached_property
    def _tasks(self) -> list[str]:
        tasks = choose_tasks(self._suite, None, self._split)
        tasks = [each for each in tasks if not self._suite.flaw_of(each)]
        return [t.id for t in tasks if not (self._skips_idle_passes and self._is_idle_pass(t))]

    def _is_idle_pass(self, task: BenchmarkTask) -> bool:
        user = scripted_seats(self._suite, "")(task, USER, 0)
        rollout = self._new_rollout(task, user, None)
        finish(rollout.advance(None))
        while rollout.episode is None:
            finish(rollout.advance(Reply(text="No.")))
        return self._scorer.score(rollout.episode).passed is True

    def reset(self, task: str, *, seed: int | None = None) -> Step:
        """`seed` is for the user model's sampling."""
        return finish(self._reset(task, seed))

    async def reset_async(self, task: str, *, seed: int | None = None) -> Step:
        return await finish_async(self._reset(task, seed))

    def step(self, reply: AgentReply) -> Step:
        """`reply` is text, which may hold `<tool_call>` blocks, or an OpenAI assistant message."""
        return finish(self._step(reply))

    async def step_async(self, reply: AgentReply) -> Step:
        """Lets other rollouts run while the user model, or an asynchronous tool, answers."""
        return await finish_async(self._step(reply))

    def stop(self) -> Step:
        """Ends the episode unfinished, as when the model is out of tokens, and scores it."""
        rollout = finish(self._resumed())
        rollout.end("context_overflow", "it was stopped before its end")
        return self._reached(rollout)

    def costs_so_far(self) -> float:
        """What the episode's faults would cost if it ended here. It is 0 or less."""
        _, reward, items = self._rewarded(finish(self._resumed()).so_far("context_overflow"))
        return round(sum(min(each.amount, 0) for each in items), 6) if items else min(reward, 0)

    def save(self, steps: Iterable[Step], out: StrPath, *, label: str = "environment") -> Result:
        """Writes a run folder of the episodes that these steps ended, here or in a copy."""
        episodes, trials = [each.episode for each in steps if each.episode], Counter[str]()
        if not episodes or any(each.suite != self._suite.name for each in episodes):
            raise HeedfulError(f"Give the last step of each episode of {self._suite.name}.")
        manifest = Manifest(heedful=__version__, command="run", settings={})
        manifest.settings = self._stored_settings | {"label": label}
        manifest.is_redacted = True
        drafts = []
        for each in episodes:
            drafts.append(replace(each, model=label, source=label, trial=trials[each.task]))
            trials[each.task] += 1
        return save_played(drafts, manifest, self._scorer, out)

    def close(self) -> None:
        """Drops the episode in play, and tears down its world."""
        rollout, self._place, self._rollout = self._rollout, None, None
        if rollout is not None:
            rollout.close()

    def openenv_app(self, sessions: int = 64) -> Any:
        """An ASGI app that serves a copy of this environment to each OpenEnv session."""
        suite = self._suite
        if suite.scripted_user is not None and not self._has_a_user:
            raise HeedfulError(f"OpenEnv has one player, so {suite.name} needs a user_model.")
        if any(len(suite.seats(task)) > 1 for task in suite.tasks()):
            raise HeedfulError(f"OpenEnv has one player, so {suite.name} needs partners=True.")
        if find_spec("openenv") is None:
            raise HeedfulError(needs_extra("Serving an environment", "openenv"))
        from heedful.training.openenv_server import app_for

        return app_for(self, 1 if suite.shares_its_world else sessions)

    def _reset(self, task_id: str, seed: int | None) -> Work[Step]:
        task = self._task(task_id)
        self.close()
        rollout = self._new_rollout(task, self._user(task, seed), seed)
        yield from self._advance(rollout, None)
        self._place = _Place(task.id, seed)
        return self._reached(rollout)

    def _step(self, answer: AgentReply) -> Work[Step]:
        rollout = yield from self._resumed()
        assert rollout.ask is not None
        reply = with_text_calls(as_reply(answer, rollout.ask), rollout.ask)
        yield from self._advance(rollout, reply)
        return self._reached(rollout)

    def _advance(self, rollout: Rollout, reply: Reply | None) -> Work[None]:
        """If it fails or is cancelled, the same step can be made again."""
        self._rollout = None
        try:
            yield from rollout.advance(reply)
        except BaseException:
            self._place = self._place if rollout.is_replayable else None
            rollout.close()
            raise

    def _resumed(self) -> Work[Rollout]:
        if (place := self._place) is None:
            raise HeedfulError("No episode is in play. Call reset first.")
        if self._rollout is None:
            task = self._task(place.task)
            rollout = self._new_rollout(task, self._user(task, place.seed), place.seed)
            yield from rollout.advance(None, place.replies)
            if rollout.ask is None or len(rollout.replies) != len(place.replies):
                raise HeedfulError(f"{task.id} has changed since this environment was copied.")
            self._rollout = rollout
        return self._rollout

    def _reached(self, rollout: Rollout) -> Step:
        assert self._place is not None
        place, ask, episode = self._place, rollout.view, rollout.episode
        step = partial(Step, copy_data(chat_messages(ask)), copy_data(chat_tools(ask)), ask.seat)
        if episode is None:
            self._place = _Place(place.task, place.seed, tuple(rollout.replies))
            self._rollout = rollout
            return step()
        self._place = self._rollout = None
        score, reward, items = self._rewarded(episode)
        return step(reward, score, items, episode)

    def _rewarded(self, episode: Episode) -> tuple[Score, float, Sequence[RewardItem]]:
        score = self._scorer.score(episode)
        if callable(self._reward):
            return score, self._reward(score), ()
        found = self._scorer.find(episode)
        assert found is not None
        items = shaped_reward(*found, episode, score, self._scorer.tools(episode, found))
        return score, round(sum(item.amount for item in items), 6), items

    def _task(self, task_id: str) -> BenchmarkTask:
        return self._suite.task(str(task_id)) or choose_tasks(self._suite, [task_id])[0]

    def _user(self, task: BenchmarkTask, seed: int | None) -> Agent | None:
        if self._user_model is not None:
            return self._user_model
        return scripted_seats(self._suite, "")(task, USER, seed or 0) if self._has_a_user else None

    def _new_rollout(self, task: BenchmarkTask, user: Agent | None, seed: int | None) -> Rollout:
        player = Player(
            "environment",
            scripted_seats(self._suite, ""),
            added_prompt=self._system_prompt,
            has_user_model=self._user_model is not None,
        )
        door = self._scorer.door(self._suite, task)
        return Rollout(Job(self._suite, task, 0, player), door, user, seed)

    def _place_to_share(self) -> _Place | None:
        if self._rollout is not None and not self._rollout.is_replayable:
            raise HeedfulError(
                f"An episode of {self._suite.name} cannot be copied, since its world is not "
                "replayable: the copy would make its calls again."
            )
        return self._place

    def __copy__(self) -> Self:
        """The copy goes on from the same point, apart from this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _place=self._place_to_share(), _rollout=None)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its settings and the replies so far. The user model is not asked for those again."""
        make = partial(type(self), **self._settings)
        return make, (self._given_suite,), {"_place": self._place_to_share()}
