"""`heedful fetch`"""

import argparse
from collections.abc import Sequence

from heedful.cli.exit_status import DONE
from heedful.errors import MissingDataError
from heedful.suites import all_suites


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.epilog = (
        "It uses pip's and uv's index settings. HEEDFUL_CACHE moves the cache. "
        "HEEDFUL_TAU2_CHECKOUT names a checkout of tau2-bench to take the current tasks from."
    )


def main() -> int:
    missing = []
    for file in dict.fromkeys(file for suite in all_suites() for file in suite.data):
        try:
            print(f"{file.project} {file.version}: {file.stored()}")
        except MissingDataError as error:
            missing.append(str(error))
    if missing:
        raise MissingDataError("\n".join(missing))
    return DONE
