"""The benchmarks. To add one, add its folder and its line below."""

from importlib import import_module
from typing import Any

from heedful.errors import HeedfulError
from heedful.play.suite import Suite

_SUITES = {
    "careful": "heedful.suites.careful:Careful",
    "asynctool": "heedful.suites.asynctool:AsyncTool",
    "tau2-airline": "heedful.suites.tau2:Airline",
    "tau2-retail": "heedful.suites.tau2:Retail",
    "calbench": "heedful.suites.calbench:CalBench",
}


def find_suite(name: str) -> type[Suite[Any]]:
    if name not in _SUITES:
        raise HeedfulError(f"There is no suite {name!r}. The suites are: {', '.join(_SUITES)}.")
    module, _, attribute = _SUITES[name].partition(":")
    suite: type[Suite[Any]] = getattr(import_module(module), attribute)
    return suite


def all_suites() -> list[type[Suite[Any]]]:
    return [find_suite(name) for name in _SUITES]
