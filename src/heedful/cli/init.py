"""`heedful init`"""

import argparse
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from heedful.cli.exit_status import DONE
from heedful.errors import HeedfulError


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("path", nargs="?", metavar="FILE", help="(default: my_suite.py)")


def main(path: str = "my_suite.py") -> int:
    example = files("heedful.suites.own").joinpath("example.txt").read_text(encoding="utf-8")
    if not path.endswith(".py"):
        raise HeedfulError(f"{path} must end in .py.")
    try:
        with Path(path).open("x", encoding="utf-8") as stream:
            stream.write(example.replace("my_suite.py", Path(path).name))
    except OSError as error:
        raise HeedfulError(f"{path} was not written: {error.strerror}.") from None
    print(f"Wrote {path}. Try it:\n  heedful run {path} --model python/{path}:agent")
    return DONE
