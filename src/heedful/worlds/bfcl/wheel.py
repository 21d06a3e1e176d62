"""Data and code from the pinned `bfcl-eval` wheel, which is never installed."""

import builtins
import zipfile
from functools import cache
from types import ModuleType
from typing import Any

from heedful.files.codec import parse
from heedful.sources.cache import compiled
from heedful.sources.wheels import Wheel
from heedful.trace.changes import copy_data

WHEEL = Wheel(
    "bfcl-eval", "2026.3.23", "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a"
)

SIMULATOR_MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TwitterAPI": "posting_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}


@cache
def _archive() -> zipfile.ZipFile:
    return WHEEL.open()


def records(name: str) -> list[dict[str, Any]]:
    """A JSON Lines file of the data folder."""
    lines = _archive().read(f"bfcl_eval/data/{name}").splitlines()
    return [parse(line) for line in lines if line.strip()]


@cache
def simulator_class(name: str) -> type[Any]:
    package = "bfcl_eval.eval_checker.multi_turn_eval.func_source_code"
    module = _module(f"{package}.{SIMULATOR_MODULES[name]}")
    if name != "GorillaFileSystem":
        # The others copy only plain data, and do so at every load.
        vars(module)["deepcopy"] = copy_data
    found: type[Any] = getattr(module, name)
    return found


def prompts() -> ModuleType:
    return _module("bfcl_eval.constants.default_prompts")


@cache
def _module(name: str) -> ModuleType:
    """Loaded outside `sys.modules`: an installed `bfcl_eval` neither sees it nor replaces it."""
    member = name.replace(".", "/") + ".py"
    module = ModuleType(name)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    code = compiled(
        f"bfcl-{name.rpartition('.')[2]}",
        WHEEL.sha256,
        lambda: compile(_archive().read(member), f"<{WHEEL.filename}>/{member}", "exec"),
    )
    exec(code, vars(module))  # noqa: S102 - upstream's own code, checked against its hash
    return module


def _import(name: str, *arguments: Any) -> ModuleType:
    return _module(name) if name.startswith("bfcl_eval.") else __import__(name, *arguments)
