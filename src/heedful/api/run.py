"""Playing a suite with a model, or several as a card."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, cast

from heedful.api.card import Card, runs_in
from heedful.api.plan import Plan
from heedful.concurrency.threads import awaitable_form, blocking_form
from heedful.runner.results import Result

P = ParamSpec("P")


@wraps(Plan, updated=())
def plan_for(suite: Any, *arguments: Any, **settings: Any) -> Plan | Card:
    runs = runs_in(suite)
    return Card(runs, *arguments, **settings) if runs else Plan(suite, *arguments, **settings)


def _play(plan: Plan) -> Coroutine[Any, Any, Result]:
    return plan.play()


def _with_the_arguments_of(plan: Callable[P, Plan]) -> Callable[P, Plan]:
    """For a type checker. A card takes the same, and is played in the same way."""
    return cast("Callable[P, Plan]", plan_for)


run = blocking_form("run", _with_the_arguments_of(Plan), _play)
run_async = awaitable_form("run_async", _with_the_arguments_of(Plan), _play)
