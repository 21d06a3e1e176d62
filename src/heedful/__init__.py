"""Heedful measures what a tool-calling agent did on the way to its answer.

The names here are the public ones. They are imported on first use, so that the command line
starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from heedful.version import __version__ as __version__

if TYPE_CHECKING:
    from heedful.api.ablate import ablate as ablate
    from heedful.api.assert_clean import assert_clean as assert_clean
    from heedful.api.audit import audit as audit
    from heedful.api.compare import compare as compare
    from heedful.api.export import export as export
    from heedful.api.report import build_report as build_report
    from heedful.api.run import run as run
    from heedful.api.run import run_async as run_async
    from heedful.errors import HeedfulError as HeedfulError
    from heedful.guard.gate import Ruling as Ruling
    from heedful.guard.gate import ask as ask
    from heedful.guard.gate import deny as deny
    from heedful.guard.gate import gate as gate
    from heedful.guard.gate import warn as warn
    from heedful.guard.history import History as History
    from heedful.guard.history import PastCall as PastCall
    from heedful.live.signals import Signal as Signal
    from heedful.live.trials import Decision as Decision
    from heedful.models.prices import Prices as Prices
    from heedful.models.settings import Model as Model
    from heedful.policy.generic import call_limits as call_limits
    from heedful.runner.results import Result as Result
    from heedful.runner.results import Watcher as Watcher
    from heedful.suites.own.definition import Suite as Suite
    from heedful.suites.own.definition import Task as Task
    from heedful.suites.own.open_arguments import ANY as ANY
    from heedful.trace.calls import Call as Call
    from heedful.trace.findings import Finding as Finding
    from heedful.trace.scores import Score as Score
    from heedful.training.environment import Environment as Environment
    from heedful.training.step import Step as Step
    from heedful.unasked.gate import origin_of as origin_of
    from heedful.worlds.functions import tool as tool
    from heedful.wrapper.guard import Conversation as Conversation
    from heedful.wrapper.guard import Guard as Guard
else:
    _NAMES = {
        "api.ablate": ["ablate"],
        "api.assert_clean": ["assert_clean"],
        "api.audit": ["audit"],
        "api.compare": ["compare"],
        "api.export": ["export"],
        "api.report": ["build_report"],
        "api.run": ["run", "run_async"],
        "errors": ["HeedfulError"],
        "guard.gate": ["Ruling", "ask", "deny", "gate", "warn"],
        "policy.generic": ["call_limits"],
        "guard.history": ["History", "PastCall"],
        "wrapper.guard": ["Conversation", "Guard"],
        "live.signals": ["Signal"],
        "live.trials": ["Decision"],
        "models.prices": ["Prices"],
        "models.settings": ["Model"],
        "training.environment": ["Environment"],
        "training.step": ["Step"],
        "runner.results": ["Result", "Watcher"],
        "suites.own.definition": ["Suite", "Task"],
        "suites.own.open_arguments": ["ANY"],
        "trace.calls": ["Call"],
        "trace.findings": ["Finding"],
        "trace.scores": ["Score"],
        "unasked.gate": ["origin_of"],
        "worlds.functions": ["tool"],
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'heedful' has no attribute {name!r}")
        return getattr(import_module(f"heedful.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
