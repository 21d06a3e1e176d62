"""Who plays a run: the model under test, and in some suites a simulated user."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from heedful.api.choices import check_scripted
from heedful.errors import HeedfulError
from heedful.models.brake import Brake
from heedful.models.connection import Connection
from heedful.models.prices import NoPriceError
from heedful.models.settings import Model
from heedful.play.drive import Agent
from heedful.play.suite import Suite, Task
from heedful.runs.schedule import Player, scripted_seats
from heedful.trace.events import AGENT, USER, Reply, Usage


class Seating:
    def __init__(
        self, suite: Suite[Any], model: Model, user_model: Model | None, label: str | None
    ) -> None:
        self._suite, self._label = suite, label or model.full_name
        self._models = {AGENT: model}
        if suite.scripted_user is not None:
            self._models[USER] = _user_model(suite, model, user_model)
        elif user_model is not None:
            raise HeedfulError(f"{suite.name} has no simulated user, so it takes no --user-model.")
        if model.provider == "scripted":
            check_scripted(suite, model.name)
        self._connections = {seat: Connection(each) for seat, each in self._models.items()}
        self._paid = [seat for seat, each in self._models.items() if each.provider != "scripted"]

    @property
    def is_free(self) -> bool:
        return not self._paid

    def warnings(self) -> list[str]:
        if USER not in self._models or self._paid != [AGENT]:
            return []
        return [
            "The user is a script, which recites its scenario and agrees to everything. These "
            "scores cannot be compared with the benchmark's. Give --user-model for a real one."
        ]

    def settings(self) -> dict[str, Any]:
        return {
            name if seat == AGENT else f"user_{name}": value
            for seat, connection in self._connections.items()
            for name, value in connection.settings().items()
        }

    def pricing(self, *, is_needed: bool) -> Callable[[Reply], float] | None:
        """Known only if it is for every seat that is paid for."""
        prices = {}
        for seat in self._paid:
            try:
                prices[seat] = self._connections[seat].pricing()
            except NoPriceError as error:
                if not is_needed:
                    return None
                remedy = str(error).replace("--prices", "--user-prices") if seat == USER else error
                name = self._models[seat].full_name
                raise HeedfulError(f"--max-cost needs the price of {name}. {remedy}") from None
        return lambda reply: prices[_side(reply.seat)](reply.usage or Usage())

    async def open(
        self,
        stack: AsyncExitStack,
        concurrency: int,
        brake: Brake,
        warn: Callable[[str], None],
        *,
        has_worked: bool,
    ) -> Player:
        agents: dict[str, Agent] = {}
        for seat in self._paid:
            opening = self._connections[seat].open(concurrency, brake, warn, has_worked=has_worked)
            agents[seat] = await stack.enter_async_context(opening)

        def seated(task: Task, seat: str, seed: int) -> Agent:
            script = self._models[_side(seat)].name
            return agents.get(_side(seat)) or self._suite.scripted(script, task, seat, seed)

        return replace(self.rehearsing(), seated=seated)

    def rehearsing(self) -> Player:
        """The suite's best scripts in every seat, under the real players' names."""
        return Player(
            self._label,
            scripted_seats(self._suite, next(iter(self._suite.scripted_agents), "")),
            scripted=AGENT not in self._paid,
            scripted_user=USER not in self._paid,
            added_prompt=self._models[AGENT].system_prompt,
        )


def _side(seat: str) -> str:
    return USER if seat == USER else AGENT


def _user_model(suite: Suite[Any], model: Model, user: Model | None) -> Model:
    script = f"scripted/{suite.scripted_user}"
    if user is None:
        return Model(script)
    if user.provider == "scripted" and user.spec != script:
        raise HeedfulError(f"{suite.name} has no user {user.full_name}. It has {script}.")
    if user.system_prompt is not None:
        raise HeedfulError("A system prompt can be added for the agent only.")
    if user.spec == model.spec and user.base_url is None:
        # The same model is at the same place, with the same key and prices.
        return replace(
            user,
            base_url=model.base_url,
            api_key_env=user.api_key_env or model.api_key_env,
            headers=user.headers or model.headers,
            prices=user.prices or model.prices,
        )
    return user
