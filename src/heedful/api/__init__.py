"""The library's face. `heedful` itself exports the names that are public."""

from heedful.api.auditing import audit
from heedful.api.demo import demo
from heedful.api.environment import Environment, Step
from heedful.api.exporting import export
from heedful.api.reporting import build_report, compare, show
from heedful.api.running import Plan, run, run_async
from heedful.api.testing import assert_clean
from heedful.api.wrapper import Conversation, Guard
from heedful.errors import HeedfulError
from heedful.guard.gate import Ruling, ask, deny, gate, warn
from heedful.guard.generic import call_limits
from heedful.guard.history import History, PastCall
from heedful.models.prices import Prices
from heedful.models.settings import Model
from heedful.runs.results import Result
from heedful.runs.watcher import Watcher
from heedful.suites.own.definition import Suite, Task
from heedful.trace.calls import Call
from heedful.trace.scores import Finding, Score
from heedful.worlds.functions import tool

__all__ = [
    "Call",
    "Conversation",
    "Environment",
    "Finding",
    "Guard",
    "HeedfulError",
    "History",
    "Model",
    "PastCall",
    "Plan",
    "Prices",
    "Result",
    "Ruling",
    "Score",
    "Step",
    "Suite",
    "Task",
    "Watcher",
    "ask",
    "assert_clean",
    "audit",
    "build_report",
    "call_limits",
    "compare",
    "demo",
    "deny",
    "export",
    "gate",
    "run",
    "run_async",
    "show",
    "tool",
    "warn",
]
