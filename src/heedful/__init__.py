"""Heedful measures what a tool-calling agent did on the way to its answer.

The names here are the public ones. They are imported on first use, so that the command line
starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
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
    "deny",
    "export",
    "gate",
    "run",
    "run_async",
    "tool",
    "warn",
]

if TYPE_CHECKING:
    from heedful.api import (
        Call,
        Conversation,
        Environment,
        Finding,
        Guard,
        HeedfulError,
        History,
        Model,
        PastCall,
        Prices,
        Result,
        Ruling,
        Score,
        Step,
        Suite,
        Task,
        Watcher,
        ask,
        assert_clean,
        audit,
        build_report,
        call_limits,
        compare,
        deny,
        export,
        gate,
        run,
        run_async,
        tool,
        warn,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'heedful' has no attribute {name!r}")
        return getattr(import_module("heedful.api"), name)

    def __dir__() -> list[str]:
        return __all__
