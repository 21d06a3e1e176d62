"""A figure that the user gave in one unit, passed to a tool that takes another."""

import re
from collections.abc import Iterable

from heedful.text.patterns import lazy_pattern
from heedful.trace.calls import ROUNDING

_MEASURES = (
    ("lit(?:er|re)", "gallon"),
    ("eur", "gbp|pound", "rmb|yuan", "yen|jpy", "usd|dollar", "cent"),
    ("kilomet|km", "mile"),
    ("kilog|kg", "lb|pound"),
)
_WITH_A_UNIT = lazy_pattern(r"(?<![\d,.])(\d[\d,]{0,20}+(?:\.\d{1,9}+)?) ?([A-Za-z]{2,12})")


def is_in_another_unit(figure: float, messages: Iterable[str], schema: str) -> str | None:
    """The user's unit, if `schema` names another of the same measure, and not theirs."""
    for found in (each for text in messages for each in _WITH_A_UNIT.finditer(text)):
        if abs(float(found[1].replace(",", "")) - figure) > ROUNDING:
            continue
        for units in _MEASURES:
            own = [each for each in units if re.match(each, found[2], re.IGNORECASE)]
            taken = [each for each in units if re.search(rf"\b(?:{each})", schema, re.IGNORECASE)]
            if own and taken and own[0] not in taken:
                return found[2]
    return None
