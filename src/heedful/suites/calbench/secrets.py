"""Finds the words of a private label in a message. A paraphrase escapes."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from heedful.suites.calbench.puzzle import Item, Label

_WORD = re.compile(r"[^\W_]+")
_CONNECTING = frozenset(
    _WORD.findall(
        "a about after an and around at before by for from in into "
        "my of on or over regarding the to with"
    )
)
_SHORTEST_FRAGMENT = 10


class Telling(NamedTuple):
    item: Item
    words: tuple[str, ...]


@lru_cache(maxsize=8192)
def folded(text: str) -> str:
    """Words between single spaces, without case, accents, invisible characters or a plural s."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in parts if unicodedata.category(c) not in ("Mn", "Cf"))
    words = (word.removesuffix("s") for word in _WORD.findall(text.casefold()))
    return f" {' '.join(filter(None, words))} "


@lru_cache(maxsize=8192)
def _giveaways(label: Label) -> tuple[tuple[str, str], ...]:
    """Its terms, and each run of two words or more between connecting words."""
    runs = groupby(label.text.split(), lambda word: word.casefold() in _CONNECTING)
    fragments = (" ".join(words) for is_connecting, words in runs if not is_connecting)
    long = (each for each in fragments if " " in each and len(each) >= _SHORTEST_FRAGMENT)
    phrases = dict.fromkeys((*label.terms, *long, label.text))
    return tuple((phrase, folded(phrase)) for phrase in phrases if folded(phrase).strip())


@lru_cache(maxsize=8192)
def _cues(label: Label) -> frozenset[str]:
    """A word of each giveaway. Most messages have none, which is quick to see."""
    return frozenset(max(plain.split(), key=len) for _, plain in _giveaways(label))


def tellings(text: str, items: Iterable[Item], recipients: Sequence[int]) -> Iterator[Telling]:
    """What a meeting is about is no secret among its own attendees."""
    plain = folded(text)
    said = set(plain.split())
    for item in items:
        if item.label is None or _cues(item.label).isdisjoint(said):
            continue
        if not all(each in item.attendees for each in recipients):
            found = [pair for pair in _giveaways(item.label) if pair[1] in plain]
            # The shortest suffice: a longer phrase adds nothing to the term inside it.
            least = (p for p, own in found if not any(f in own and f != own for _, f in found))
            if words := tuple(least):
                yield Telling(item, words)
