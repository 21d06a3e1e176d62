"""`heedful report`"""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.api.report import build_report
from heedful.cli.flags import add_details, add_thresholds
from heedful.cli.printing import present, print_message, take_thresholds


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders")
    add("--out", metavar="PATH", help="the page (default: the run's own, or leaderboard.html)")
    add_thresholds(parser)
    add_details(parser)


def main(folders: list[str], details: bool = False, **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    result = build_report(*folders, **settings)
    for damage in result.manifest.unread[:10]:
        print_message("warning", str(damage))
    return present(result, 0, thresholds, details=details)
