"""The benchmarks. To add one, add its folder and its line below."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError
from heedful.play.suite import Suite
from heedful.trace.events import LOGS, RECORDINGS

if TYPE_CHECKING:
    from heedful.suites.own import definition

_SUITES = {
    "careful": "heedful.suites.careful:Careful",
    "asynctool": "heedful.suites.asynctool:AsyncTool",
    "tau2-airline": "heedful.suites.tau2:Airline",
    "tau2-retail": "heedful.suites.tau2:Retail",
    "calbench": "heedful.suites.calbench:CalBench",
}
_WITH_READERS = ("careful", "tau2-airline", "tau2-retail")
"""Those that read other harnesses' results. An audit imports no other, unless a run names it."""


def find_suite(name: str) -> type[Suite[Any]]:
    if name.endswith(".py"):
        return own_suite(name)
    if name not in _SUITES:
        known = ", ".join(_SUITES)
        raise HeedfulError(f"There is no suite {name!r}. Give a .py file, or one of: {known}.")
    module, _, attribute = _SUITES[name].partition(":")
    suite: type[Suite[Any]] = getattr(import_module(module), attribute)
    return suite


def own_suite(origin: "str | definition.Suite") -> type[Suite[Any]]:
    from heedful.suites.own import suite_class

    suite = suite_class(origin)
    if suite.name in (*_SUITES, LOGS, RECORDINGS):
        raise HeedfulError(f"The name {suite.name} is taken. Give your suite another name=.")
    return suite


def all_suites() -> list[type[Suite[Any]]]:
    return [find_suite(name) for name in _SUITES]


def suite_names() -> list[str]:
    return list(_SUITES)


def reading_suites() -> list[type[Suite[Any]]]:
    return [find_suite(name) for name in _WITH_READERS]
