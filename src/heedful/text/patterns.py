"""Patterns that are compiled on first use, since compiling them all slows a small audit."""

import re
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
