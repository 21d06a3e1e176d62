"""PostgreSQL as a store, for hosts that share conversations, locks and approvals."""

import hashlib
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from heedful.concurrency.threads import in_thread
from heedful.errors import HeedfulError, needs_extra
from heedful.recordings.stores import CHECKPOINT, HELD, DamagedError, StoreError, identity_of

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise HeedfulError(needs_extra("Recording to PostgreSQL", "postgres")) from None

PATIENCE = 10.0
"""Seconds for one answer from the server."""
# The server's keepalives free the locks of a host that has vanished.
_DEFAULTS = {"connect_timeout": "3", "application_name": "heedful", "client_encoding": "utf8"}
_WHILE_LOCKED = (
    "SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10; "
    "SET LOCAL idle_in_transaction_session_timeout = 0"
)
_TABLES = """
SELECT pg_advisory_xact_lock(hashtext('heedful_lines'));
CREATE TABLE IF NOT EXISTS heedful_settings (name text PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE IF NOT EXISTS heedful_lines (
    conversation text NOT NULL,
    position bigint NOT NULL,
    kind text,
    line text NOT NULL,
    time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (conversation, position)
);
CREATE INDEX IF NOT EXISTS heedful_lines_kind
    ON heedful_lines (kind, conversation, position) WHERE kind IS NOT NULL;
"""
_TAKE = "SELECT pg_try_advisory_lock((%s)::bigint)"
_Rows = list[tuple[Any, ...]]


class PostgresStore:
    """One connection serves a process. Its advisory locks end with it.

    While it has any, it stays in a transaction, and commits with AND CHAIN. A pooler then cannot
    lend the server's connection, and the locks on it, to anyone else.
    """

    is_private, is_remote = False, True

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # whose message may repeat the password
            raise HeedfulError("That postgresql:// address is not well formed.") from None
        host, port, name = (self._settings.get(n, "") for n in ("host", "port", "dbname"))
        self.address = f"postgresql://{host}{f':{port}' if port else ''}/{name}"
        self.connection: psycopg.Connection[Any] | None = None
        self._mutex, self._process = threading.RLock(), os.getpid()
        self._locks = 0
        self._failure: tuple[float, str] = (0, "")

    def query(self, text: str, *values: Any, may_repeat: bool = True) -> _Rows:
        with self._own_mutex():
            if (began := time.monotonic()) < self._failure[0]:
                raise StoreError(self._failure[1])
            try:
                return self._answer(text, values, may_repeat=may_repeat)
            except (psycopg.Error, TimeoutError) as error:
                cause = str(error).strip().partition("\n")[0] or "it does not answer"
                message = f"The database {self.address} cannot be used: {cause}."
                # After a slow failure, callers are not all made to wait in turn.
                if (took := time.monotonic() - began) > 1:
                    self._failure = (time.monotonic() + took, message)
                raise StoreError(message) from None

    def _own_mutex(self) -> "threading.RLock":
        if self._process != os.getpid():  # a forked child must not speak on its parent's
            self.connection, self._mutex, self._process = None, threading.RLock(), os.getpid()
        return self._mutex

    def try_to_lock(self, number: int) -> "psycopg.Connection[Any] | None":
        """The connection that now has the lock."""
        with self._own_mutex():
            ((is_taken,),) = self.query(_TAKE, number)
            connection = self.connection
            assert connection is not None
            self._locks += 1
            if not is_taken:
                self.unlock(None, connection)
            return connection if is_taken else None

    def unlock(self, number: int | None, connection: "psycopg.Connection[Any]") -> None:
        """If that fails, the connection goes, since other hosts would wait for ever."""
        with self._mutex:
            if connection is not self.connection:
                return
            self._locks -= 1
            steps = [] if number is None else [f"SELECT pg_advisory_unlock(({number})::bigint)"]
            try:
                _within_time(connection, "; ".join(steps + ([] if self._locks else ["COMMIT"])), ())
            except (psycopg.Error, TimeoutError):
                connection.close()

    def _answer(self, text: str, values: Sequence[Any], *, may_repeat: bool) -> _Rows:
        was_open = self.connection is not None and not self.connection.closed
        if self.connection is None or not was_open:
            self.connection, self._locks = self._connect(), 0
        whole = text
        if self._locks and not text.startswith("SELECT"):
            whole = f"{text}; COMMIT AND CHAIN; {_WHILE_LOCKED}"
        elif text == _TAKE and not self._locks:
            whole = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_WHILE_LOCKED}; {text}"
        try:
            return _within_time(self.connection, whole, values)
        except psycopg.Error:
            if not self.connection.closed:
                ending = f"ROLLBACK AND CHAIN; {_WHILE_LOCKED}" if self._locks else "ROLLBACK"
                _within_time(self.connection, ending, ())
            if not (was_open and may_repeat and self.connection.closed):
                raise
        return self._answer(text, values, may_repeat=False)  # the server may have been restarted

    def _connect(self) -> "psycopg.Connection[Any]":
        # That cursor prepares no statement, which a pooler would lose.
        connection = psycopg.connect(
            autocommit=True, cursor_factory=psycopg.ClientCursor, **self._settings
        )
        weakref.finalize(self, _close, connection, os.getpid())
        try:
            if _within_time(connection, "SELECT to_regclass('heedful_lines')", ()) == [(None,)]:
                _within_time(connection, _TABLES, ())
        except psycopg.Error:
            connection.close()
            raise
        return connection

    def log(self, name: str) -> "_Lines":
        return _Lines(self, name)

    def lock(self, name: str, *, is_a_key: bool = False) -> "_Lock":
        return _Lock(self, name)

    def openings(
        self, *, having: bytes = b"", before: float | None = None, since: float = 0
    ) -> Iterator[bytes]:
        rows = self.query(
            """SELECT line FROM heedful_lines AS opening WHERE kind = 'opening'
            AND (%s = '' OR conversation IN (
                SELECT conversation FROM heedful_lines
                WHERE kind = 'held' AND strpos(line, %s) > 0 AND time >= to_timestamp(%s)))
            AND (%s::float IS NULL OR to_timestamp(%s) > (
                SELECT time FROM heedful_lines WHERE conversation = opening.conversation
                ORDER BY position DESC LIMIT 1))
            ORDER BY conversation""",
            *(having.decode(), having.decode(), since, before, before),
        )
        return (line.encode() for (line,) in rows)

    def remove(self, name: str) -> None:
        self.query("DELETE FROM heedful_lines WHERE conversation = %s", name)

    def setting(self, name: str, initial: bytes | None = None) -> bytes | None:
        if initial is not None:
            self.query(
                "INSERT INTO heedful_settings VALUES (%s, %s) ON CONFLICT DO NOTHING", name, initial
            )
        rows = self.query("SELECT value FROM heedful_settings WHERE name = %s", name)
        return bytes(rows[0][0]) if rows else None

    def change_setting(self, name: str, value: bytes) -> None:
        self.query(
            "INSERT INTO heedful_settings VALUES (%s, %s) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            name,
            value,
        )

    def drop_setting(self, name: str, value: bytes) -> None:
        self.query("DELETE FROM heedful_settings WHERE name = %s AND value = %s", name, value)

    def settings(self, prefix: str) -> dict[str, bytes]:
        rows = self.query("SELECT name, value FROM heedful_settings WHERE name ^@ %s", prefix)
        return {name: bytes(value) for name, value in rows}


class _Watchdog:
    """The driver has no timeout for a server that is connected and silent."""

    def __init__(self) -> None:
        self.deadlines: dict[psycopg.Connection[Any], float] = {}
        self.is_needed = threading.Event()
        in_thread(self._watch)

    def _watch(self) -> None:
        while self.is_needed.wait():
            time.sleep(PATIENCE / 20)
            self.is_needed.clear()
            self._cut_those_that_are_late()

    def _cut_those_that_are_late(self) -> None:
        for connection, deadline in self.deadlines.copy().items():
            self.is_needed.set()
            if deadline < time.monotonic() and self.deadlines.pop(connection, 0):
                with (
                    suppress(OSError, psycopg.Error),
                    socket.socket(fileno=os.dup(connection.fileno())) as line,
                ):
                    line.shutdown(socket.SHUT_RDWR)


@cache
def _watchdog_of(process: int) -> _Watchdog:
    return _Watchdog()


def _within_time(connection: "psycopg.Connection[Any]", text: str, values: Sequence[Any]) -> _Rows:
    watchdog = _watchdog_of(os.getpid())
    watchdog.deadlines[connection] = time.monotonic() + PATIENCE
    watchdog.is_needed.set()
    try:
        cursor = connection.execute(text, values or None, prepare=False)
        while not _has_rows(cursor) and cursor.nextset():
            pass
        return cursor.fetchall() if _has_rows(cursor) else []
    except BaseException as error:
        is_late = connection not in watchdog.deadlines
        if is_late or not isinstance(error, psycopg.Error):  # such as Ctrl-C, in mid-transaction
            connection.close()
        if is_late:
            raise TimeoutError from None
        raise
    finally:
        watchdog.deadlines.pop(connection, None)


def _has_rows(cursor: "psycopg.Cursor[Any]") -> bool:
    return bool(cursor.pgresult and cursor.pgresult.nfields)


def _close(connection: "psycopg.Connection[Any]", process: int) -> None:
    if process == os.getpid():
        connection.close()


class _Lock:
    def __init__(self, store: PostgresStore, name: str) -> None:
        self._store, self._taken_on = store, store.connection
        self._number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)

    def try_to_acquire(self) -> bool:
        self._taken_on = self._store.try_to_lock(self._number)
        return self._taken_on is not None

    def release(self) -> None:
        if self._taken_on is not None and not self._taken_on.closed:
            self._store.unlock(self._number, self._taken_on)

    def check(self) -> None:
        if self._taken_on is None or self._taken_on.closed:
            raise StoreError(f"The connection to {self._store.address} broke, and freed its locks.")


class _Lines:
    def __init__(self, store: PostgresStore, name: str) -> None:
        self._store, self._name = store, name
        self.place = f"{name} in {store.address}"
        self._next, self._opening = 0, ""

    def news(self) -> list[bytes]:
        # The opening and the last line that was seen come too, to show that they are still there.
        rows = self._store.query(
            """SELECT position, line FROM heedful_lines WHERE conversation = %s AND position = 0
            UNION ALL
            SELECT position, line FROM heedful_lines WHERE conversation = %s
            AND position >= coalesce(%s::bigint, (
                SELECT max(position) FROM heedful_lines
                WHERE conversation = %s AND kind = 'checkpoint'), 0)
            ORDER BY position""",
            *(self._name, self._name, self._next - 1 if self._next else None, self._name),
        )
        if not rows and not self._next:
            return []
        places = [position for position, _ in rows[1:]]
        is_whole = bool(places) and rows[0][0] == 0 and places[-1] - places[0] == len(places) - 1
        if not is_whole or (
            self._next
            and (identity_of(rows[0][1].encode()), places[0])
            != (identity_of(self._opening.encode()), self._next - 1)
        ):
            raise DamagedError(f"Lines of {self.place} were deleted")
        lines = [line.encode() for position, line in rows[1:] if position >= self._next]
        self._opening, self._next = rows[0][1], places[-1] + 1
        return lines

    def seen(self) -> list[bytes]:
        rows = self._store.query(
            "SELECT line FROM heedful_lines WHERE conversation = %s AND position < %s "
            "ORDER BY position",
            *(self._name, self._next),
        )
        if len(rows) < self._next:
            raise DamagedError(f"Lines of {self.place} were deleted")
        return [line.encode() for (line,) in rows]

    def append(self, line: bytes, *, sync: bool) -> bool:
        kind = "checkpoint" if line.startswith(CHECKPOINT) else None
        kind = "held" if line.startswith(b"{" + HELD) else kind
        written = self._store.query(
            """INSERT INTO heedful_lines SELECT %s, %s, %s, %s
            WHERE %s = 0 OR EXISTS (
                SELECT FROM heedful_lines WHERE conversation = %s AND position = %s)
            ON CONFLICT DO NOTHING RETURNING position""",
            *(self._name, self._next, kind if self._next else "opening", line.decode()),
            *(self._next, self._name, self._next - 1),
            may_repeat=False,
        )
        if written:
            self._opening, self._next = self._opening or line.decode(), self._next + 1
        return bool(written)

    def rewrite(self, parts: Sequence[bytes], change: Callable[[bytes], bytes]) -> None:
        rows = self._store.query(
            "SELECT position, line FROM heedful_lines WHERE conversation = %s AND EXISTS "
            "(SELECT FROM unnest(%s::text[]) AS part WHERE strpos(line, part) > 0)",
            *(self._name, [each.decode() for each in parts]),
        )
        for position, line in rows:
            if (changed := change(line.encode()).decode()) != line:
                self._store.query(
                    "UPDATE heedful_lines SET line = %s WHERE conversation = %s AND position = %s",
                    *(changed, self._name, position),
                )
