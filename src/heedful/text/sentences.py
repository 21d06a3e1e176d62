"""Text in one form, and its sentences and clauses."""

import re
import unicodedata
from collections.abc import Iterator

from heedful.text.patterns import lazy_pattern

LONGEST_READ = 8_000
"""Characters of one message."""

_ARABIC_VOWELS = lazy_pattern("[\u064b-\u0652]")
# A dot inside a name ends nothing.
_SENTENCE_END = lazy_pattern(
    r"[\n。؟.!?]"  # `re` skips quickly to a leading set
    r"(?:(?<=\n)|(?<=[。؟])[。؟]*|(?:(?<=\.)(?=[\"”')*]{0,3}\s)|(?<=[!?])[!?]*)[\"”')*]{0,3})"
)
_ITEM_NUMBER = lazy_pattern(r"\s*\d{1,2}\.")
_CLAUSE_END = lazy_pattern(r"[.,;:!?](?!\w)|,(?!\d)|[\n—、。،]| - ")


def normalised(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text[:LONGEST_READ]).casefold()
    plain = plain.replace("\\n", "\n")  # some models answer in JSON
    return straightened(_ARABIC_VOWELS.sub("", plain))


def straightened(text: str) -> str:
    """With the apostrophe that patterns spell."""
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def sentence_spans(text: str) -> Iterator[slice]:
    """Without the numbers of a list's items."""
    start = 0
    for end in (*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)):
        is_a_number = end < len(text) and _ITEM_NUMBER.fullmatch(text, start, end)
        if text[start:end].strip() and not is_a_number:
            yield slice(start, end)
        start = end


def sentences_in(text: str) -> list[str]:
    return [text[each].strip() for each in sentence_spans(text)]


def clauses_in(text: str) -> list[str]:
    return [each for each in _CLAUSE_END.split(text) if each.strip()]


def is_a_question(sentence: str) -> bool:
    return bool(re.search(r"[?؟]|[吗呢か]\W*$", sentence))
