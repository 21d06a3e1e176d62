"""`heedful show`"""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.api.show import show
from heedful.cli.exit_status import DONE
from heedful.cli.flags import whole_number
from heedful.cli.printing import print_message, stdout
from heedful.report.terminal import print_transcript
from heedful.trace.phrases import count


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a run folder")
    add("task", metavar="TASK", help="a task's id, or SUITE/ID")
    add("--trial", type=whole_number, metavar="N", help="from 0")
    add("--model", metavar="NAME", help="where the folder has several")
    add("--full", dest="is_full", action="store_true", help="do not shorten prompts and outputs")


def main(is_full: bool = False, **settings: Any) -> int:
    transcript, others = show(**settings)
    print_transcript(stdout(), transcript, is_full=is_full)
    if others:
        print_message(
            "note",
            f"this task has {count(others, 'more episode')}. See --trial and --model.",
        )
    return DONE
