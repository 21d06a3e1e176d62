"""A policy in prose, and which of its sentences the rules quote."""

import re
from collections.abc import Iterable

from heedful.text.sentences import sentences_in
from heedful.trace.phrases import words_in

_FEWEST_WORDS = 4


class WrittenPolicy:
    def __init__(self, text: str) -> None:
        self.text, self._plain = text, _plain(text)

    def lacks(self, quote: str) -> str | None:
        """The first part of it that is not in the text."""
        return next((each for each in _parts(quote) if _plain(each) not in self._plain), None)

    def not_quoted(self, quotes: Iterable[str]) -> list[str]:
        quoted = [_plain(part) for each in quotes for part in _parts(each)]
        # A line that goes on in lower case was only wrapped.
        unwrapped = re.sub(r"(?<=\S)[ \t]*\n[ \t]*(?=[a-z(])", " ", self.text)
        unwrapped = re.sub(r"\b(e\.g|i\.e)\. ", "\\1., ", unwrapped)
        return [
            sentence.lstrip("-*+ ")
            for sentence in dict.fromkeys(sentences_in(unwrapped))
            if not sentence.startswith(("#", "<")) and len(words_in(sentence)) >= _FEWEST_WORDS
            if not any(each in _plain(sentence) or _plain(sentence) in each for each in quoted)
        ]


def _parts(quote: str) -> list[str]:
    pieces = re.split(r"\[?(?:\.\.\.|…)\]?", quote)
    return [each for piece in pieces for each in sentences_in(piece) if words_in(each)]


def _plain(text: str) -> str:
    return f" {' '.join(words_in(text))} "
