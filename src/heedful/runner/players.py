"""Who plays a run: the model or team under test, and in some suites a simulated user."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import structs

from heedful.errors import HeedfulError
from heedful.models.connection import Connection
from heedful.models.pacing import StopSignal
from heedful.models.prices import NoPriceError
from heedful.models.python_agent import PythonAgent, file_of
from heedful.models.settings import Model
from heedful.play.drive import Agent
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.runner.episodes import Player, scripted_seats
from heedful.suites.choices import check_scripted
from heedful.trace.events import USER, Reply, Usage
from heedful.trace.messages import Ask


@dataclass(eq=False)
class _Member:
    model: Model
    prefix: str
    """Before the names of its settings."""
    signature: str | None = None
    """On each of its replies, where it is one of a team."""

    def __post_init__(self) -> None:
        self.connection = Connection(self.model)
        self.is_paid = self.model.provider != "scripted"


class Players:
    def __init__(
        self,
        suite: Benchmark[Any],
        team: Sequence[Model],
        user_model: Model | None,
        label: str | None,
    ) -> None:
        if not team:
            raise HeedfulError("A run needs a model.")
        suite.check_team([model.full_name for model in team])
        if len({model.system_prompt for model in team}) > 1:
            raise HeedfulError("The models of a team must be given the same system prompt.")
        self._given = (suite, team, user_model, label)
        self._suite, self._team, self._user = suite, _members(team), None
        self._label = label or " + ".join(model.full_name for model in team)
        if suite.scripted_user is not None or user_model is not None:
            self._user = _Member(_user_model(suite, team[0], user_model), "user_")
        for member in self._team:
            if not member.is_paid:
                check_scripted(suite, member.model.name)
        self._all = [*self._team, self._user] if self._user else self._team
        self._paid = [member for member in self._all if member.is_paid]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads its keys from its own environment."""
        from heedful.concurrency.shipped_files import ShippedFiles

        files = [ShippedFiles(str(file)) for each in self._paid if (file := file_of(each.model))]
        return _seated_again, (self._given, files)

    @property
    def is_free(self) -> bool:
        return not self._paid

    def warnings(self) -> list[str]:
        if self._user is None or self._user.is_paid or self.is_free:
            return []
        return [
            "The user is a script, which recites its scenario and agrees to everything. These "
            "scores cannot be compared with the benchmark's. Give --user-model for a real one."
        ]

    def settings(self) -> dict[str, Any]:
        return {
            member.prefix + name: value
            for member in self._all
            for name, value in member.connection.settings().items()
        }

    def pricing(self, *, is_needed: bool) -> Callable[[Reply], float] | None:
        """Known only if it is for every seat that is paid for."""
        prices = {}
        for member in self._paid:
            is_user = member is self._user
            try:
                prices[is_user, member.signature] = member.connection.pricing()
            except NoPriceError as error:
                if not is_needed:
                    return None
                remedy = str(error).replace("--prices", "--user-prices") if is_user else error
                name = member.model.full_name
                raise HeedfulError(f"--max-cost needs the price of {name}. {remedy}") from None
        return lambda reply: prices[reply.seat == USER, reply.player](reply.usage or Usage())

    async def open(
        self,
        stack: AsyncExitStack,
        concurrency: int,
        stop: StopSignal,
        warn: Callable[[str], None],
        *,
        has_worked: bool,
    ) -> Player:
        agents: dict[_Member, Agent] = {}
        for member in self._paid:
            opening = member.connection.open(concurrency, stop, warn, has_worked=has_worked)
            agents[member] = await stack.enter_async_context(opening)

        def seated(task: BenchmarkTask, seat: str, seed: int) -> Agent:
            member = self._member(task, seat)
            if isinstance(agent := agents.get(member), PythonAgent):
                return agent.seated()
            return agent or self._suite.scripted(member.model.name, task, seat, seed)

        has_memory = any(isinstance(a, PythonAgent) and a.owns_its_loop for a in agents.values())
        return replace(self._player(seated), can_go_on=not has_memory)

    def rehearsing(self) -> Player:
        """The suite's best scripts in every seat, under the real players' names."""
        return self._player(
            scripted_seats(self._suite, next(iter(self._suite.scripted_agents), ""))
        )

    def _player(self, seated: Callable[[BenchmarkTask, str, int], Agent]) -> Player:
        def signing(task: BenchmarkTask, seat: str, seed: int) -> Agent:
            agent, signature = seated(task, seat, seed), self._member(task, seat).signature
            return partial(_signed, agent, signature) if signature else agent

        return Player(
            self._label,
            signing,
            scripted=not any(member.is_paid for member in self._team),
            is_paid=lambda task, seat: self._member(task, seat).is_paid,
            added_prompt=self._team[0].model.system_prompt,
            has_user_model=self._user is not None and self._user.is_paid,
        )

    def _member(self, task: BenchmarkTask, seat: str) -> _Member:
        if seat == USER and self._user is not None:
            return self._user
        place = self._suite.seats(task).index(seat) if len(self._team) > 1 else 0
        return self._team[place % len(self._team)]


def _seated_again(given: tuple[Any, ...], files: list[str]) -> Players:
    """`files` is there only to be unpickled, which brings the agents' code to the worker."""
    return Players(*given)


def _members(team: Sequence[Model]) -> list[_Member]:
    members, names = [], [model.full_name for model in team]
    for number, (model, name) in enumerate(zip(team, names, strict=True), 1):
        signature = name if names.count(name) == 1 else f"{name} ({number})"
        prefix = f"model_{number}_" if number > 1 else ""
        members.append(_Member(model, prefix, signature if len(team) > 1 else None))
    return members


def _signed(agent: Agent, signature: str, ask: Ask) -> Any:
    async def later(pending: Awaitable[Reply]) -> Reply:
        return structs.replace(await pending, player=signature)

    reply = agent(ask)
    return later(reply) if inspect.isawaitable(reply) else structs.replace(reply, player=signature)


def check_user_model(suite: Benchmark[Any], user: Model) -> None:
    script = f"scripted/{suite.scripted_user}"
    if not suite.takes_a_user_model:
        raise HeedfulError(
            f"As set, {suite.name} has no simulated user, so it takes no --user-model."
        )
    if user.provider == "scripted" and suite.scripted_user is None:
        raise HeedfulError(f"{suite.name} has no user {user.full_name}. Leave out --user-model.")
    if user.provider == "scripted" and user.spec != script:
        raise HeedfulError(f"{suite.name} has no user {user.full_name}. It has {script}.")
    if user.system_prompt is not None:
        raise HeedfulError("A system prompt can be added for the agent only.")


def _user_model(suite: Benchmark[Any], model: Model, user: Model | None) -> Model:
    if user is None:
        return Model(f"scripted/{suite.scripted_user}")
    check_user_model(suite, user)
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
