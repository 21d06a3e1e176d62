"""What can be seen of the state that a user's world keeps."""

import inspect
import sqlite3
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType, SimpleNamespace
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
    return state, bool(unseen) or _hides_a_handle(holder, False, set())


def _hides_a_handle(value: Any, is_hidden: bool, met: set[int]) -> bool:
    """In a private field or in its class, at any depth."""
    if (
        value is None
        or isinstance(value, str | int | float | type | ModuleType)
        or id(value) in met
    ):
        return False
    met.add(id(value))
    if _is_a_handle(value):
        return is_hidden
    if isinstance(value, Mapping | list | tuple | set):
        items = value.values() if isinstance(value, Mapping) else value
        return any(_hides_a_handle(item, is_hidden, met) for item in items)
    if _is_a_librarys(type(value).__module__) and type(value) is not SimpleNamespace:
        return False
    own = [(getattr(value, name), is_hidden or name[0] == "_") for name in own_fields(value)]
    shared = [(each, True) for kind in type(value).__mro__[:-1] for each in vars(kind).values()]
    return any(_hides_a_handle(each, hidden, met) for each, hidden in (*own, *shared))


def reaches_outside(function: Callable[..., Any]) -> bool:
    """Whether it names a connection or a database's driver that is no part of its world."""
    try:
        names = inspect.getclosurevars(inspect.unwrap(function))
    except (TypeError, ValueError):
        return False
    values = [*names.globals.values(), *names.nonlocals.values()]
    drivers = (each for each in values if inspect.ismodule(each) and hasattr(each, "paramstyle"))
    return _hides_a_handle(values, True, set()) or any(drivers)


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
        names = [name for name, _ in columns]
        keys = [name for name, is_a_key in columns if is_a_key]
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
