"""`heedful audit`"""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.api.audit import audit
from heedful.cli.flags import add_details, add_output, add_scoring, add_thresholds, add_workers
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
    add_audit_options(parser)
    add_workers(parser, "the cores, for a large input")
    add_scoring(parser, "back-test")
    add_thresholds(parser)
    add_output(parser)
    add_details(parser)


def main(paths: list[str], show: int | None = None, details: bool = False, **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    with ProgressDisplay() as progress:
        result = audit(*paths, watcher=progress, **settings)
    return present(result, show, thresholds, details=details)
