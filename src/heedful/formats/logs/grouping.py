"""Sorts entries, on disk, into groups that have nothing to do with each other."""

import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from heedful.formats.logs.entries import Entry
from heedful.formats.logs.joining import UnionFind, leads_of


class EntryGroups:
    """A conversation may be spread over a whole log, and only one group is in memory at a time."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)  # a file that has no name
        self._store.executescript(
            "CREATE TABLE entries (number INTEGER PRIMARY KEY, entry BLOB);"
            "CREATE TABLE leads (lead INTEGER, number INTEGER);"
            "CREATE TABLE grouped (root INTEGER, number INTEGER);"
        )
        self._count = 0

    def add(self, entry: Entry) -> None:
        number = self._count
        self._count += 1
        self._store.execute("INSERT INTO entries VALUES (?, ?)", (number, pickle.dumps(entry)))
        # Should two hashes collide, their groups are merely joined in one go.
        leads = [(lead, number) for lead in set(map(hash, leads_of(entry)))]
        self._store.executemany("INSERT INTO leads VALUES (?, ?)", leads)

    def __iter__(self) -> Iterator[list[Entry]]:
        store, sets, last, first = self._store, UnionFind(self._count), None, 0
        for lead, number in store.execute("SELECT lead, number FROM leads ORDER BY lead"):
            if lead != last:
                last, first = lead, number
            sets.join(first, number)
        roots = ((sets.root(number), number) for number in range(self._count))
        store.executemany("INSERT INTO grouped VALUES (?, ?)", roots)
        store.execute("CREATE INDEX in_order ON grouped (root, number)")
        rows = store.execute(
            "SELECT root, entry FROM grouped JOIN entries USING (number) ORDER BY root, number"
        )
        for _, group in groupby(rows, itemgetter(0)):
            yield [pickle.loads(entry) for _, entry in group]

    def close(self) -> None:
        self._store.close()
