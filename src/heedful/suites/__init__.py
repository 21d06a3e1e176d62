"""The benchmarks. To add one, add its folder and its line below."""

from importlib import import_module
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.play.suite import Suite
from heedful.suites.own import defined_in, definition, suite_class
from heedful.trace.events import LOGS, RECORDINGS

_SUITES = {
    "careful": "heedful.suites.careful:Careful",
    "asynctool": "heedful.suites.asynctool:AsyncTool",
    "tau2-airline": "heedful.suites.tau2:Airline",
    "tau2-retail": "heedful.suites.tau2:Retail",
    "calbench": "heedful.suites.calbench:CalBench",
}


def find_suite(name: str) -> type[Suite[Any]]:
    if name.endswith(".py"):
        return own_suite(defined_in(Path(name)))
    if name not in _SUITES:
        known = ", ".join(_SUITES)
        raise HeedfulError(f"There is no suite {name!r}. Give a .py file, or one of: {known}.")
    module, _, attribute = _SUITES[name].partition(":")
    suite: type[Suite[Any]] = getattr(import_module(module), attribute)
    return suite


def own_suite(defined: definition.Suite) -> type[Suite[Any]]:
    suite = suite_class(defined)
    if suite.name in (*_SUITES, LOGS, RECORDINGS):
        raise HeedfulError(f"The name {suite.name} is taken. Give your suite another name=.")
    return suite


def all_suites() -> list[type[Suite[Any]]]:
    return [find_suite(name) for name in _SUITES]
