"""The store of a guard that does not record. It ends with its process.

It is SQLite's temporary database, which keeps a little in memory and the rest in a file that has
no name. So a long-running guard forgets no history, and its memory does not grow.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heedful.recordings.stores import HELD, StoreError

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -8000;
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE lines (conversation TEXT, position INT, is_held INT, line BLOB, time REAL);
CREATE UNIQUE INDEX places ON lines (conversation, position);
CREATE INDEX held ON lines (conversation) WHERE is_held;
"""


class ScratchStore:
    is_private, is_remote = True, False

    def __init__(self) -> None:
        self.address = f"this guard ({os.urandom(4).hex()})"
        self._open().executescript(_TABLES)

    def _open(self) -> sqlite3.Connection:
        self._mutex, self._process = threading.Lock(), os.getpid()
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        return self._database

    def query(self, text: str, *values: Any) -> list[Any]:
        try:
            if self._process != os.getpid():  # a forked child must not write to its parent's file
                self._database.backup(self._open())
            with self._mutex:
                return self._database.execute(text, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"The guard's temporary file cannot be used: {error}.") from None

    def log(self, name: str) -> "_Lines":
        return _Lines(self, name)

    def lock(self, name: str, *, is_a_key: bool = False) -> "_NoLock":
        return _NoLock()

    def openings(
        self, *, having: bytes = b"", before: float | None = None, since: float = 0
    ) -> Iterator[bytes]:
        chosen = "SELECT conversation FROM lines WHERE is_held AND instr(line, ?)"
        if not having:
            chosen = "SELECT conversation FROM lines GROUP BY conversation HAVING max(time) < ?"
        rows = self.query(
            f"SELECT line FROM lines WHERE position = 0 AND conversation IN ({chosen})",
            having or before or float("inf"),
        )
        return (line for (line,) in rows)

    def remove(self, name: str) -> None:
        self.query("DELETE FROM lines WHERE conversation = ?", name)

    def setting(self, name: str, initial: bytes | None = None) -> bytes | None:
        if initial is not None:
            self.query("INSERT OR IGNORE INTO settings VALUES (?, ?)", name, initial)
        rows = self.query("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    def change_setting(self, name: str, value: bytes) -> None:
        self.query("REPLACE INTO settings VALUES (?, ?)", name, value)

    def drop_setting(self, name: str, value: bytes) -> None:
        self.query("DELETE FROM settings WHERE name = ? AND value = ?", name, value)

    def settings(self, prefix: str) -> dict[str, bytes]:
        return dict(self.query("SELECT name, value FROM settings WHERE instr(name, ?) = 1", prefix))


class _NoLock:
    """There is no other process to keep out."""

    def try_to_acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass

    check = release


class _Lines:
    def __init__(self, store: ScratchStore, name: str) -> None:
        self._store, self.place, self._next = store, name, 0

    def news(self) -> list[bytes]:
        lines = self._where("position >= ?")
        self._next += len(lines)
        return lines

    def seen(self) -> list[bytes]:
        return self._where("position < ?")

    def _where(self, condition: str) -> list[bytes]:
        text = f"SELECT line FROM lines WHERE conversation = ? AND {condition} ORDER BY position"
        return [line for (line,) in self._store.query(text, self.place, self._next)]

    def append(self, line: bytes, *, sync: bool) -> bool:
        if self._where("position >= ?"):
            return False
        row = (self.place, self._next, line.startswith(b"{" + HELD), line, time.time())
        self._store.query("INSERT INTO lines VALUES (?, ?, ?, ?, ?)", *row)
        self._next += 1
        return True

    def rewrite(self, parts: Sequence[bytes], change: Callable[[bytes], bytes]) -> None:
        """Nothing is hidden in a private store."""
