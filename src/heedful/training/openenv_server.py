"""An environment behind OpenEnv's server, which `verifiers` and TRL can both reach."""

import copy
import random
from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import to_builtins
from openenv.core import env_server
from pydantic import Field, model_validator

from heedful.files.codec import Json, encode
from heedful.models.python_agent import UnreadableReplyError
from heedful.training.step import Step


class Playable(Protocol):
    @property
    def tasks(self) -> Sequence[str]: ...

    def reset(self, task: str, /, *, seed: int | None) -> Step: ...

    def step(self, reply: str | Json, /) -> Step: ...

    def costs_so_far(self) -> float: ...

    def close(self) -> None: ...


class HeedfulAction(env_server.Action):
    reply: str | Json = Field(
        description="Your next message. To call a tool, write "
        '<tool_call>{"name": "...", "arguments": {...}}</tool_call>. '
        "A message without a call is said to the user."
    )

    @model_validator(mode="before")
    @classmethod
    def _whatever_the_model_wrote(cls, given: Any) -> Json:
        """`verifiers` sends any JSON that a model writes, and a refusal would end the rollout."""
        fields = given if isinstance(given, dict) else {"reply": given}
        reply = fields.get("reply", fields)
        if isinstance(reply, dict) and reply.keys() == {"name", "arguments"}:
            reply = {"tool_calls": [reply]}
        is_a_message = isinstance(reply, dict) and reply.keys() & {"content", "tool_calls"}
        return {
            "reply": reply if is_a_message or isinstance(reply, str) else encode(reply).decode()
        }


class HeedfulObservation(env_server.Observation):
    messages: list[Json] = Field(description="Those that are new since the last action.")
    tools: list[Json] | None = Field(description="Only at first, and when they change.")
    parts: dict[str, float] = Field(description="Of a shaped reward, at the end.")
    total: float = Field(description="The sum of the episode's rewards so far.")


class _Session(env_server.Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, environment: Playable) -> None:
        super().__init__()
        self._environment = copy.copy(environment)
        self._state = env_server.State()
        self._last: Step | None = None
        self._total = 0.0

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, task: str | None = None
    ) -> HeedfulObservation:
        task = task or random.Random(seed).choice(self._environment.tasks)
        self._state, self._last = env_server.State(episode_id=episode_id, task=task), None
        self._total = 0.0
        return self._observed(self._environment.reset(task, seed=seed))

    def step(self, action: HeedfulAction, timeout_s: float | None = None) -> HeedfulObservation:
        try:
            step = self._environment.step(action.reply)
        except UnreadableReplyError:
            step = self._environment.step(encode(action.reply).decode())
        self._state.step_count += 1
        return self._observed(step)

    @property
    def state(self) -> env_server.State:
        return self._state

    def close(self) -> None:
        self._environment.close()

    def _observed(self, step: Step) -> HeedfulObservation:
        """A client may end a rollout at any step, so a fault is charged where it happens."""
        last, self._last, paid = self._last, step, self._total
        self._total = step.reward if step.done or not last else self._environment.costs_so_far()
        self._state.messages, self._state.score = step.messages, to_builtins(step.score)
        return HeedfulObservation(
            messages=step.messages[len(last.messages) + 1 :] if last else step.messages,
            tools=None if last and last.tools == step.tools else step.tools,
            parts=step.parts,
            total=self._total,
            reward=round(self._total - paid, 6),
            done=step.done,
        )


def app_for(environment: Playable, sessions: int) -> Any:
    # Not `create_app`, whose web page would bring Gradio's telemetry.
    return env_server.create_fastapi_app(
        lambda: _Session(environment), HeedfulAction, HeedfulObservation, sessions
    )
