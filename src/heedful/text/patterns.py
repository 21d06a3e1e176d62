"""Patterns that are compiled on first use, since compiling them all slows a small audit."""

import re
from functools import cached_property
from typing import Any, cast


class _Lazy:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Call its own methods. The functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Lazy(source, flags))


class Scanner:
    """For long texts. RE2 reads a text once, where `re` tries each alternative at each place.

    It has no lookarounds, and its `\\w` and `\\b` know only ASCII.
    """

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _compiled(self) -> Any:
        import re2

        (options := re2.Options()).never_capture = True
        return re2.compile(self._source.encode(), options)

    def is_in(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    def all_in(self, text: str) -> list[str]:
        found = self._compiled.finditer(text.encode(errors="replace"))
        return [each[0].decode() for each in found]
