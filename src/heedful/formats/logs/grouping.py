"""Sorts records, on disk, into groups that have nothing to do with each other."""

import pickle
import sqlite3
from array import array
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Generic, TypeVar

from heedful.store.spool import Spool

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
            "CREATE TABLE leads (lead INTEGER, number INTEGER);"
            "CREATE TABLE grouped (root INTEGER, number INTEGER);"
        )
        self._items, self._tickets = Spool(), list[int]()

    def add(self, pickled: bytes, leads: Iterable[Hashable]) -> None:
        """Items that share a lead come in one group."""
        rows = [(lead, len(self._tickets)) for lead in set(map(hash, leads))]
        self._store.executemany("INSERT INTO leads VALUES (?, ?)", rows)
        self._tickets.append(self._items.add(pickled))

    def __iter__(self) -> Iterator[list[T]]:
        count = len(self._tickets)
        store, sets, last, first = self._store, UnionFind(count), None, 0
        for lead, number in store.execute("SELECT lead, number FROM leads ORDER BY lead"):
            if lead != last:
                last, first = lead, number
            sets.join(first, number)
        roots = ((sets.root(number), number) for number in range(count))
        store.executemany("INSERT INTO grouped VALUES (?, ?)", roots)
        rows = store.execute("SELECT root, number FROM grouped ORDER BY root, number")
        for _, group in groupby(rows, itemgetter(0)):
            yield [pickle.loads(self._items.get(self._tickets[number])) for _, number in group]

    def close(self) -> None:
        self._store.close()
