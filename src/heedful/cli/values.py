"""The kinds of value that flags take."""

import argparse
import math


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


def floors(text: str) -> list[tuple[str, float]]:
    found = []
    for name, _, value in (item.partition("=") for item in comma_list(text)):
        floor = amount(value.removesuffix("%")) / 100 ** value.endswith("%") if value else None
        if floor is None or not name or (name in ("passed", "clean") and floor > 1):
            raise argparse.ArgumentTypeError("it must look like clean=0.9, or clean=90%")
        found.append((name.strip(), floor))
    return found


def finding_kinds(text: str) -> list[str]:
    from heedful.trace.findings import KINDS, SEVERITIES
    from heedful.trace.phrases import did_you_mean

    for name in comma_list(text):
        if name not in (*KINDS, *SEVERITIES):
            raise argparse.ArgumentTypeError(
                f"There is no finding {name!r}.{did_you_mean(name, KINDS)}"
            )
    return comma_list(text)
