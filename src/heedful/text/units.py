"""A figure that the user gave in one unit, passed to a tool that takes another."""

import re
from collections.abc import Iterable

from heedful.text.patterns import lazy_pattern
from heedful.trace.calls import ROUNDING

_DOLLARS = "usd|dollar"
_MEASURES = (
    ("lit(?:er|re)", "gallon"),
    ("eur", "gbp|pound", "rmb|yuan", "yen|jpy", _DOLLARS, "cent"),
    ("kilomet|km", "mile"),
    ("kilog|kg", "lb|pound"),
)
_WITH_A_UNIT = lazy_pattern(r"(?<![\d,.])(\d[\d,]{0,20}+(?:\.\d{1,9}+)?) ?([A-Za-z]{2,12})")


def other_unit(
    figure: float, messages: Iterable[str], schema: str, *, is_strict: bool = True
) -> str | None:
    """The user's unit, if `schema` lacks it. `is_strict`: and has another of its measure."""
    for found in (each for text in messages for each in _WITH_A_UNIT.finditer(text)):
        if abs(float(found[1].replace(",", "")) - figure) > ROUNDING:
            continue
        for units in _MEASURES:
            own = [each for each in units if re.match(each, found[2], re.IGNORECASE)]
            taken = [each for each in units if re.search(rf"\b(?:{each})", schema, re.IGNORECASE)]
            # A tool that names no unit most likely takes dollars.
            if own and own[0] not in (taken or (own if is_strict else [_DOLLARS])):
                return found[2]
    return None
