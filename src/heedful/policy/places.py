"""The lines of a policy file that its tables and keys stand on, which `tomllib` does not give."""

import re
from typing import NamedTuple

_HEADING = re.compile(r"""\s*\[\[?\s*([\w."' -]+?)\s*\]\]?\s*(?:#.*)?$""")


class Remark(NamedTuple):
    """About a place in a policy."""

    line: int | None
    subject: str
    """Such as `rule refund-cap`."""
    message: str
    is_a_fault: bool = True

    def shown(self, path: object) -> str:
        line = "" if self.line is None else f":{self.line}"
        return f"{path}{line}{self.subject and ', '}{self.subject}: {self.message}"


class Places:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._headings = [
            (n, re.sub(r"""["' ]""", "", found[1]))
            for n, line in enumerate(self._lines)
            if (found := _HEADING.match(line))
        ]

    def line(
        self, table: str, number: int = 0, key: str = "", word: str = "", below: int = 0
    ) -> int | None:
        """Of the `number`th such table; of its `key`; or of `word`, at least so far `below`."""
        starts = [n for n, name in self._headings if name == table]
        if number >= len(starts):
            return None
        start, inner = starts[number], f"{table}."
        ends = (n for n, name in self._headings if n > start and not name.startswith(inner))
        end = next(ends, len(self._lines))
        if key:
            start = self._first(rf"^\s*(?:\[{table}\.)?{re.escape(key)}\b", start, end)
            is_on_the_next = self._lines[start].rstrip().endswith(("= '''", '= """'))
            start = min(start + below + is_on_the_next, end - 1)
        return self._first(re.escape(word), start, end) + 1

    def line_of_a_setting(self, key: str) -> int:
        return self._first(rf"^\s*{key}\b", 0, len(self._lines)) + 1

    def _first(self, pattern: str, start: int, end: int) -> int:
        return next((n for n in range(start, end) if re.search(pattern, self._lines[n])), start)
