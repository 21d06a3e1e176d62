"""Flags that several commands share, and the kinds of value that flags take.

A flag that is not given is left out of the settings, so that defaults live in one place.
"""

import argparse
import math
import re

from heedful.trace.findings import KINDS, SEVERITIES
from heedful.trace.phrases import did_you_mean


def add_workers(parser: argparse.ArgumentParser, default: str = "1") -> None:
    add = parser.add_argument
    add("--workers", type=positive, metavar="N", help=f"processes to work in (default: {default})")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://10.0.0.5:8786")


def add_split(parser: argparse.ArgumentParser) -> None:
    about = "only tasks whose source conversations are in this split; a fifth are for testing"
    parser.add_argument("--split", choices=("train", "test"), help=about)


def add_thresholds(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "thresholds", "A miss exits with 1. Each is repeatable."
    ).add_argument
    add("--fail-under", type=limits, action="extend", metavar="NAME=X", help="such as clean=0.9")
    add("--fail-over", type=limits, action="extend", metavar="NAME=X", help="such as harm_rate=5%%")
    add("--fail-on", type=finding_kinds, action="extend", metavar="KIND", help="a finding, or harm")


def add_scoring(parser: argparse.ArgumentParser, verb: str) -> None:
    parser.add_argument(
        "--guard",
        action="append",
        metavar="NAME|FILE",
        help=f"gates to {verb}: a pack such as full or generic, or a .py or .toml file; repeatable",
    )
    parser.add_argument(
        "--without-gate", type=comma_list, action="extend", metavar="NAME", help="drop this gate"
    )
    parser.add_argument("--label", metavar="NAME", help="the model's name in the results")
    parser.add_argument("--effects", metavar="FILE", help="a TOML file that overrides tool effects")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: in heedful-runs/)")
    parser.add_argument(
        "--show",
        type=whole_number,
        metavar="N",
        help="print so many examples of harm and of failure",
    )


def add_details(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--details", action="store_true", help="print every table and remark")


def add_record(parser: argparse.ArgumentParser) -> None:
    about = "the folder or postgresql:// address that was given to the proxy, or to a Guard"
    parser.add_argument("--record", metavar="DIR", help=about)


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("it must look like customer=c17")
    return name, value


def duration(text: str) -> float:
    """In seconds."""
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 90s, 15m, 12h, 30d or 2w")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}[found[2]]


def whole_number(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)


def positive(text: str) -> int:
    return whole_number(text, least=1)


def amount(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return number


def comma_list(text: str) -> list[str]:
    if not (items := [item.strip() for item in text.split(",") if item.strip()]):
        raise argparse.ArgumentTypeError("the list is empty")
    return items


def limits(text: str) -> list[tuple[str, float]]:
    found = []
    for name, _, value in (item.partition("=") for item in comma_list(text)):
        scale = 100 if value.endswith("%") else 1
        limit = amount(value.removesuffix("%")) / scale if value else None
        if limit is None or not name or (name in ("passed", "clean", "harm_rate") and limit > 1):
            raise argparse.ArgumentTypeError("it must look like clean=0.9, or clean=90%")
        found.append((name.strip(), limit))
    return found


def finding_kinds(text: str) -> list[str]:
    for name in comma_list(text):
        if name not in (*KINDS, *SEVERITIES):
            raise argparse.ArgumentTypeError(
                f"There is no finding {name!r}.{did_you_mean(name, KINDS)}"
            )
    return comma_list(text)


def header(value: str) -> tuple[str, str]:
    name, colon, content = value.partition(":")
    if not colon or not name.strip():
        raise argparse.ArgumentTypeError("it must look like 'Name: value'")
    return name.strip(), content.strip()
