"""`heedful compare`"""

import argparse
from collections.abc import Sequence
from typing import Any

import msgspec

from heedful.api.compare import compare
from heedful.cli.printing import print_message, status_after, stdout
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.report.comparison_text import comparison_tables, conclusions, opening
from heedful.report.terminal import plain, print_table
from heedful.report.thresholds import regressions


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders; each is set against the first")
    add("--by", choices=("category", "mix", "gate"), help="also split the tasks this way")
    add("--json", dest="as_json", action="store_true", help="print JSON")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if passed, clean or the harm rate got worse beyond noise",
    )


def main(
    folders: list[str], as_json: bool = False, fail_on_regression: bool = False, **settings: Any
) -> int:
    comparisons, console = compare(*folders, **settings), stdout()
    for warning in dict.fromkeys(warning for each in comparisons for warning in each.warnings):
        print_message("warning", warning)
    if not (fail_on_regression or any(each.verdicts or each.metrics for each in comparisons)):
        raise HeedfulError("The runs share no scored task.")
    if as_json:
        shown = comparisons if len(comparisons) > 1 else comparisons[0]
        print(msgspec.json.format(encode(shown)).decode())
    else:
        for each in comparisons:
            console.print(plain("\n".join(opening(each)) + "\n"), soft_wrap=True)
            for table in comparison_tables(each):
                print_table(console, table)
            console.print(plain("\n".join(conclusions(each)) + "\n"), soft_wrap=True)
    missed = regressions(comparisons) if fail_on_regression else ()
    return status_after(missed, is_complete=all(each.is_complete for each in comparisons))
