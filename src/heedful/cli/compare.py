"""`heedful compare`"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from heedful.api.compare import compare
from heedful.cli.printing import print_message, status_after, stdout
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.files.own_files import check_replaceable, write_own
from heedful.report.comparison import By, Comparison
from heedful.report.comparison_text import comparison_tables, conclusions, opening
from heedful.report.figures import as_latex, as_svg
from heedful.report.terminal import plain, print_table
from heedful.report.thresholds import regressions


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders; each is set against the first")
    add("--by", choices=("category", "mix", "gate"), help="also split the tasks this way")
    add_forms(parser)
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if passed, clean or the harm rate got worse beyond noise",
    )


def add_forms(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    parser.add_argument("--latex", metavar="FILE", help="also write a LaTeX table")
    parser.add_argument("--svg", metavar="FILE", help="also write a figure with the intervals")


def main(
    folders: list[str], by: By | None = None, fail_on_regression: bool = False, **forms: Any
) -> int:
    comparisons = compare(*folders, by=by)
    print_comparisons(comparisons, may_be_empty=fail_on_regression, **forms)
    missed = regressions(comparisons) if fail_on_regression else ()
    return status_after(missed, is_complete=all(each.is_complete for each in comparisons))


def print_comparisons(
    comparisons: Sequence[Comparison],
    *,
    may_be_empty: bool = False,
    as_json: bool = False,
    latex: str | None = None,
    svg: str | None = None,
) -> None:
    for warning in dict.fromkeys(warning for each in comparisons for warning in each.warnings):
        print_message("warning", warning)
    if not (may_be_empty or any(each.verdicts or each.metrics for each in comparisons)):
        raise HeedfulError("The runs share no scored task.")
    for path, drawn in ((latex, as_latex), (svg, as_svg)):
        if path is not None:
            check_replaceable(Path(path))
            write_own(Path(path), [drawn(comparisons).encode()])
            print(f"Wrote {path}", file=sys.stderr)
    if as_json:
        shown = comparisons if len(comparisons) > 1 else comparisons[0]
        print(msgspec.json.format(encode(shown)).decode())
        return
    console = stdout()
    for each in comparisons:
        console.print(plain("\n".join(opening(each)) + "\n"), soft_wrap=True)
        for table in comparison_tables(each):
            print_table(console, table)
        console.print(plain("\n".join(conclusions(each)) + "\n"), soft_wrap=True)
