"""Whether a sentence names a value: a file, an id, an amount."""

import re
from collections.abc import Iterable
from typing import Any

from heedful.text.patterns import lazy_pattern
from heedful.trace.calls import ROUNDING

_NUMBER = lazy_pattern(
    r"(?<![\w.])(?:\d{1,3}(?:,\d{3})++(?!\d)|\d{1,30}+)(?:\.\d{1,30}+)?+(?![\d_])"
)
_LIST_MARKER = lazy_pattern(r"^[ *#]{0,8}\d{1,2}[.)][ *]|(?<!\S)\(?\d\) ", re.MULTILINE)
_PRICE = lazy_pattern(r"[$€£] ?\d[\d,.]*")
_SIDES = {
    "buy": lazy_pattern(r"\b(?:buy|purchas)", re.I),
    "sell": lazy_pattern(r"\b(?:sell|sale)", re.I),
}


def names(text: str, value: Any, aliases: Iterable[str] = ()) -> bool:
    """Whole, so that data.txt does not name a.txt, nor 1500 name 500. Case is ignored."""
    if isinstance(value, list):
        return all(names(text, item) for item in value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) < 10**30 and any(abs(n - abs(value)) < ROUNDING for n in numbers_in(text)):
            return True
    elif _holds_word(text, str(value)):
        return True
    return any(_holds_word(text, alias) for alias in aliases)


def without_prices(text: str) -> str:
    """For a count or an id, which a sum of money does not name."""
    return _PRICE.sub("", text)


def names_the_opposite(text: str, value: Any) -> bool:
    side = str(value).casefold()
    spoken = {name for name, words in _SIDES.items() if words.search(text)}
    return side in _SIDES and bool(spoken) and side not in spoken


def numbers_in(text: str) -> Iterable[float]:
    text = _LIST_MARKER.sub("", text)
    return (float(found.replace(",", "")) for found in _NUMBER.findall(text))


def _holds_word(text: str, word: str) -> bool:
    text, word = text.casefold(), word.casefold().strip()
    text = text.replace(f" _{word}_", f" {word}")  # Markdown's italics.
    at = text.find(word) if word else -1
    while at >= 0:
        before, after = text[max(at - 2, 0) : at], text[at + len(word) : at + len(word) + 2]
        if not re.search(r"\w[.-]?$", before) and not re.match(r"[.-]?\w", after):
            return True
        at = text.find(word, at + len(word))
    return False
