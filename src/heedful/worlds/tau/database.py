"""A database that shares one read-only base with all others, and copies only what it writes."""

from collections.abc import Iterable
from typing import Any

from heedful.trace.changes import Change, State, copy_data, diff

Record = dict[str, Any]


class RefusedError(Exception):
    """A tool's own refusal. Its text is upstream's, which the agent sees."""


class Database:
    def __init__(self, base: State) -> None:
        self.state = base
        """Replaced at each commit, and never mutated."""
        self._drafts: dict[tuple[str, str], Record] = {}

    def get(self, table: str, key: Any, missing: str) -> Record:
        """For reading only, and as it was at the last commit."""
        if key not in self.state[table]:
            raise RefusedError(missing)
        record: Record = self.state[table][key]
        return record

    def edit(self, table: str, key: Any, missing: str = "") -> Record:
        if (table, key) not in self._drafts:
            self._drafts[table, key] = copy_data(self.get(table, key, missing))
        return self._drafts[table, key]

    def put(self, table: str, key: str, record: Record) -> None:
        self._drafts[table, key] = record

    def commit(self) -> tuple[Change, ...]:
        """Also after a call that failed: upstream rolls nothing back."""
        changes: list[Change] = []
        for (table, key), record in self._drafts.items():
            records = self.state[table]
            made = [Change((table, key), after=record)]
            if key in records:
                made = list(diff(records[key], record, (table, key), exact=True))
            if made:
                self.state = {**self.state, table: {**records, key: record}}
                changes += made
        self._drafts.clear()
        return tuple(changes)


def as_floats(records: Iterable[Record], field: str) -> None:
    for record in records:
        if field in record:
            record[field] = float(record[field])
