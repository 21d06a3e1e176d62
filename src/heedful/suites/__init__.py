"""The benchmarks. To add one, add its folder and its line below."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError
from heedful.play.suite import Benchmark
from heedful.trace.events import LOGS, RECORDINGS

if TYPE_CHECKING:
    from heedful.suites.own.definition import Suite

_SUITES = {
    "careful": "heedful.suites.careful:Careful",
    "asynctool": "heedful.suites.asynctool:AsyncTool",
    "tau2-airline": "heedful.suites.tau2:Airline",
    "tau2-retail": "heedful.suites.tau2:Retail",
    "tau2-telecom": "heedful.suites.tau2.telecom:Telecom",
    "calbench": "heedful.suites.calbench:CalBench",
}


def find_suite(name: str) -> type[Benchmark[Any]]:
    if name.endswith(".py"):
        return own_suite(name)
    if name not in _SUITES:
        known = ", ".join(_SUITES)
        raise HeedfulError(f"There is no suite {name!r}. Give a .py file, or one of: {known}.")
    module, _, attribute = _SUITES[name].partition(":")
    suite: type[Benchmark[Any]] = getattr(import_module(module), attribute)
    return suite


def own_suite(origin: "str | Suite") -> type[Benchmark[Any]]:
    from heedful.suites.own import suite_class

    suite = suite_class(origin)
    if suite.name in (*_SUITES, LOGS, RECORDINGS):
        raise HeedfulError(f"The name {suite.name} is taken. Give your suite another name=.")
    return suite


def all_suites() -> list[type[Benchmark[Any]]]:
    return [find_suite(name) for name in _SUITES]


def suite_names() -> list[str]:
    return list(_SUITES)
