"""`heedful demo`"""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.api.demo import contrasts_in, demo, story_in
from heedful.api.demo_scenes import audited_log, undone_loss
from heedful.cli.exit_status import DONE
from heedful.cli.flags import add_details, add_output
from heedful.cli.printing import present, stdout
from heedful.cli.progress import ProgressDisplay
from heedful.report.demo_text import print_demo, print_next_steps
from heedful.report.terminal import plain


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add_output(parser)
    add_details(parser)


def main(show: int | None = None, details: bool = False, **settings: Any) -> int:
    with ProgressDisplay() as progress:
        result = demo(watcher=progress, **settings)
    if details or show is not None:
        return present(result, show, details=True)
    console, contrasts = stdout(), list(contrasts_in(result))
    print_demo(console, [audited_log(), undone_loss()], story_in(result, contrasts), contrasts)
    console.print(plain(f"Report: {result.report}"), soft_wrap=True)
    print_next_steps(console)
    return DONE
