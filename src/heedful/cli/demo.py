"""`heedful demo`"""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.api.demo import demo
from heedful.cli.flags import add_output
from heedful.cli.printing import EXAMPLES, present
from heedful.cli.progress import ProgressDisplay


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add_output(parser)


def main(show: int = EXAMPLES, **settings: Any) -> int:
    with ProgressDisplay() as progress:
        result = demo(watcher=progress, **settings)
    return present(result, show)
