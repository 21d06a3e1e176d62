"""`heedful audit`"""

import argparse
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from heedful.api.audit import audit
from heedful.cli.flags import (
    add_details,
    add_output,
    add_scoring,
    add_thresholds,
    add_workers,
    duration,
)
from heedful.cli.printing import present, take_thresholds
from heedful.cli.progress import ProgressDisplay
from heedful.cli.suite_flags import add_audit_options


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="results, logs, recordings, or folders"
    )
    parser.add_argument(
        "--suite", metavar="FILE", help="your own, for its runs or its tools' effects"
    )
    parser.add_argument(
        "--since", type=_stretch, metavar="TIME", help="only the last 7d, 12h or so"
    )
    parser.add_argument("--project", metavar="NAME|DIR", help="only a coding agent's work there")
    add_audit_options(parser)
    add_workers(parser, "the cores, for a large input")
    add_scoring(parser, "back-test")
    add_thresholds(parser)
    add_output(parser)
    add_details(parser)


def _stretch(text: str) -> timedelta:
    return timedelta(seconds=min(duration(text), 1e10))


def main(paths: list[str], show: int | None = None, details: bool = False, **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    with ProgressDisplay() as progress:
        result = audit(*paths, watcher=progress, **settings)
    return present(result, show, thresholds, details=details)
