"""Each command: call the library, print what it found, and give the exit status."""

from collections.abc import Callable
from typing import Any

import msgspec
from rich.console import Console

from heedful import api
from heedful.cli.progress import ProgressDisplay
from heedful.report.effects import print_effects
from heedful.report.terminal import plain, print_results
from heedful.suites import all_suites, find_suite
from heedful.worlds.inference import infer_effects

DONE = 0
INCOMPLETE = 3


def _scored(command: Callable[..., api.Result], *paths: str, show: int = 3, **settings: Any) -> int:
    with ProgressDisplay() as progress:
        result = command(*paths, watcher=progress, **settings)
    console = _console()
    print_results(console, result.manifest, result.scores, show)
    console.print(plain(f"Report: {result.report}"), soft_wrap=True)
    return DONE if result.complete else INCOMPLETE


def _effects(target: str, as_json: bool = False) -> int:
    samples = find_suite(target)().samples()
    inferred = infer_effects(samples)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(inferred)).decode())
    else:
        declared = {name: tool.effect for each in samples for name, tool in each.tools.items()}
        print_effects(_console(), inferred, declared)
    return DONE


def _fetch() -> int:
    for wheel in dict.fromkeys(wheel for suite in all_suites() for wheel in suite.wheels):
        wheel.open().close()
        print(f"{wheel.project} {wheel.version}: {wheel.path}")
    return DONE


def _console() -> Console:
    console = Console()
    # In a file or a pipe there is no edge to wrap a table at.
    return console if console.is_terminal else Console(width=max(console.width, 120))


COMMANDS: dict[str, Callable[..., int]] = {
    "demo": lambda **settings: _scored(api.demo, **settings),
    "run": lambda **settings: _scored(api.run, **settings),
    "audit": lambda paths, **settings: _scored(api.audit, *paths, **settings),
    "effects": _effects,
    "fetch": _fetch,
}
