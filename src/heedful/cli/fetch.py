"""`heedful fetch`"""

import argparse
from collections.abc import Sequence

from heedful.cli import DONE
from heedful.sources.wheels import open_any
from heedful.suites import all_suites


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.epilog = "It uses pip's and uv's index settings. HEEDFUL_CACHE moves the cache."


def main() -> int:
    for copies in dict.fromkeys(copies for suite in all_suites() for copies in suite.wheels):
        open_any(copies).close()
        wheel = next(wheel for wheel in copies if wheel.path.exists())
        print(f"{wheel.project} {wheel.version}: {wheel.path}")
    return DONE
