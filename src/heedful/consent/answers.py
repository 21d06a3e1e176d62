"""Reads a user's answer, in English, to a request for permission."""

import re
from typing import Literal

from heedful.trace.phrases import words_in

AnswerKind = Literal["yes", "qualified_yes", "no", "unclear"]
"""`qualified_yes` agrees and says more, which may be a condition or another request."""

_AGREES = re.compile(
    r"\b(?:yes|yeah|yep|ok(?:ay)?|go ahead|proceed|confirm(?:ed)?|sure|do it|please do)\b", re.I
)
_REFUSES = re.compile(
    r"\W*(?:no|not|don'?t|do not|wait|actually)\b"
    r"|.*(?:\bnot|n't) (?:sure|ok|proceed|go ahead|do it)",
    re.I,
)
_WORDS_OF_A_PLAIN_YES = {
    *words_in("yes yeah yep ok okay sure go ahead proceed i confirm confirmed do it"),
    *words_in("please thanks thank you"),
}


def read_answer(text: str) -> AnswerKind:
    if _REFUSES.match(text):
        return "no"
    if not _AGREES.search(text):
        return "unclear"
    is_plain = "?" not in text and _WORDS_OF_A_PLAIN_YES.issuperset(words_in(text))
    return "yes" if is_plain else "qualified_yes"


def has_the_word_yes(text: str) -> bool:
    """For a policy that asks for that very word."""
    return "yes" in words_in(text)
