"""Sorts records, on disk, into groups that have nothing to do with each other."""

import pickle
import sqlite3
from array import array
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Generic, TypeVar

T = TypeVar("T")


class UnionFind:
    """Sets of the numbers from 0 up. Each set is known by its least number."""

    def __init__(self, size: int) -> None:
        self._parents = array("q", range(size))

    def join(self, first: int, second: int) -> None:
        earlier, later = sorted((self.root(first), self.root(second)))
        self._parents[later] = earlier

    def root(self, number: int) -> int:
        parents = self._parents
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number


class Groups(Generic[T]):
    """A conversation may be spread over a whole log, and only one group is in memory at a time."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)  # a file that has no name
        self._store.executescript(
            "CREATE TABLE items (number INTEGER PRIMARY KEY, item BLOB);"
            "CREATE TABLE leads (lead INTEGER, number INTEGER);"
            "CREATE TABLE grouped (root INTEGER, number INTEGER);"
        )
        self._count = 0
        self._newest: list[T] = []
        """It stays in memory, so a log that is one long record is never stored."""

    def add(self, item: T, leads: Iterable[Hashable]) -> None:
        """Items that share a lead come in one group."""
        number = self._count
        self._count += 1
        if self._newest:
            row = (number - 1, pickle.dumps(self._newest.pop()))
            self._store.execute("INSERT INTO items VALUES (?, ?)", row)
        self._newest.append(item)
        rows = [(lead, number) for lead in set(map(hash, leads))]
        self._store.executemany("INSERT INTO leads VALUES (?, ?)", rows)

    def __iter__(self) -> Iterator[list[T]]:
        store, sets, last, first = self._store, UnionFind(self._count), None, 0
        for lead, number in store.execute("SELECT lead, number FROM leads ORDER BY lead"):
            if lead != last:
                last, first = lead, number
            sets.join(first, number)
        roots = ((sets.root(number), number) for number in range(self._count))
        store.executemany("INSERT INTO grouped VALUES (?, ?)", roots)
        store.execute("CREATE INDEX in_order ON grouped (root, number)")
        rows = store.execute(
            "SELECT root, item FROM grouped LEFT JOIN items USING (number) ORDER BY root, number"
        )
        for _, group in groupby(rows, itemgetter(0)):
            yield [pickle.loads(item) if item else self._newest.pop() for _, item in group]

    def close(self) -> None:
        self._store.close()
