"""What can be seen of the state that a user's world keeps."""

import inspect
import sqlite3
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from heedful.trace.plain_data import as_data, own_fields

_WAYS_OUT = ("execute", "cursor", "commit", "connect", "request", "send", "write")


def visible(holder: Any) -> tuple[Any, bool]:
    """As plain data, and whether it also keeps something that cannot be looked into."""
    unseen = []

    def other(value: Any) -> Any:
        if isinstance(value, sqlite3.Connection):
            return _tables_of(value)
        if _is_a_handle(value):
            unseen.append(value)
        # An address would make two equal worlds differ.
        return f"<{type(value).__name__}>" if " at 0x" in str(value) else str(value)

    state = as_data(holder, other=other, is_opaque=_is_a_handle)
    is_an_object = not isinstance(holder, Mapping | sqlite3.Connection)
    private = (
        [getattr(holder, n) for n in own_fields(holder) if n[0] == "_"] if is_an_object else []
    )
    return state, bool(unseen) or any(map(_is_a_handle, private))


def reaches_outside(function: Callable[..., Any]) -> bool:
    """Whether it names a connection or a database's driver that is no part of its world."""
    try:
        names = inspect.getclosurevars(inspect.unwrap(function))
    except (TypeError, ValueError):
        return False
    values = [*names.globals.values(), *names.nonlocals.values()]
    drivers = (each for each in values if inspect.ismodule(each) and hasattr(each, "paramstyle"))
    return any(map(_is_a_handle, values)) or any(drivers)


def _is_a_handle(value: Any) -> bool:
    """A library's connection, client or file. What it reaches is not in its fields."""
    return any(
        _is_a_librarys(kind.__module__) and not vars(kind).keys().isdisjoint(_WAYS_OUT)
        for kind in type(value).__mro__
    )


@cache
def _is_a_librarys(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or "-packages" in file


def _tables_of(connection: sqlite3.Connection) -> dict[str, dict[Any, Any]]:
    """Each row under its primary key, or else under its rowid."""
    cursor, tables = connection.cursor(), {}
    cursor.row_factory = None
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    for (table,) in cursor.execute(listing).fetchall():
        columns = cursor.execute("SELECT name, pk FROM pragma_table_info(?)", [table]).fetchall()
        names, keys = (
            [name for name, _ in columns],
            [name for name, is_a_key in columns if is_a_key],
        )
        selected = ", ".join(map(_quoted, [*(keys or ["rowid"]), *names]))
        rows = cursor.execute(f"SELECT {selected} FROM {_quoted(table)}").fetchall()
        width = len(keys) or 1
        tables[table] = {
            row[0] if width == 1 else "/".join(map(str, row[:width])): dict(
                zip(names, row[width:], strict=True)
            )
            for row in rows
        }
    return dict(as_data(tables))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
