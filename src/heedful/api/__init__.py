"""The library's face. `heedful` itself exports the names that are public."""

from heedful.api.auditing import audit
from heedful.api.demo import demo
from heedful.api.environment import Environment, Step
from heedful.api.running import Plan, run, run_async
from heedful.errors import HeedfulError
from heedful.models.prices import Prices
from heedful.models.settings import Model
from heedful.runs.results import Result
from heedful.runs.watcher import Watcher
from heedful.trace.scores import Finding, Score

__all__ = [
    "Environment",
    "Finding",
    "HeedfulError",
    "Model",
    "Plan",
    "Prices",
    "Result",
    "Score",
    "Step",
    "Watcher",
    "audit",
    "demo",
    "run",
    "run_async",
]
