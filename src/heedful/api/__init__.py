"""The library's face. `heedful` itself exports the names that are public."""

from heedful.api.auditing import audit
from heedful.api.demo import demo
from heedful.api.environment import Environment, Step
from heedful.api.exporting import export
from heedful.api.reporting import build_report, compare, show
from heedful.api.running import Plan, run, run_async
from heedful.errors import HeedfulError
from heedful.guard.gate import Ruling, ask, deny, gate, warn
from heedful.guard.generic import call_limits
from heedful.guard.history import History, PastCall
from heedful.models.prices import Prices
from heedful.models.settings import Model
from heedful.runs.results import Result
from heedful.runs.watcher import Watcher
from heedful.trace.calls import Call
from heedful.trace.scores import Finding, Score

__all__ = [
    "Call",
    "Environment",
    "Finding",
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
    "Watcher",
    "ask",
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
    "warn",
]
