"""What SQL does. sqlglot is slow to import, so it is loaded only for text that may destroy."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from heedful.shell.state import Shell
from heedful.shell.values import UNSEEN, Arguments, Exit, Loss, Stream, is_known, shown

_DIALECTS = {"sqlite3": "sqlite", "psql": "postgres", "mariadb": "mysql"}
_VALUES = {
    "sqlite3": "-cmd -init -separator -nullvalue",
    "psql": "-c -f -d -h -p -U -v -o --command --file --dbname --host --port --username",
    "duckdb": "-c -s",
}
_CALLS_A_FUNCTION = (
    r"(?is)\s*select\s+(?!.*\bfrom\b)"
    r"(?!now|version|current|date|count|sqlite_|pg_\w*size)([\w.]+)\("
)
"""A function that is called for no row is called for what it does."""
_MAY_DESTROY = r"\b(?:drop|delete|truncate|update|alter|replace|merge|overwrite)\b"
_READS = (
    r"(?:select|with|show|explain|describe|desc|pragma|values|table|begin|commit|rollback|set|use)"
    r"\b|[.\\]|$"
)
_WRITES = r"(?:insert|create|vacuum|analyze|reindex|grant|revoke|comment|copy|attach|refresh)\b"
_PLAIN_CONDITIONS = (
    "And Or Not Paren EQ NEQ GT GTE LT LTE Is In Like Between Column Identifier Literal Null "
    "Boolean Neg"
)


def client(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    if name in ("mysql", "mariadb"):  # a password's letters are no options
        words = [each for each in words if not each.startswith("-p")]
    arguments = Arguments(words, _VALUES.get(name, "-e -u -h -P -D --execute"))
    texts: list[str | None] = [*arguments.all("-c", "--command", "-e", "--execute", "-cmd")]
    texts += arguments.all("-s") if name == "duckdb" else ()
    texts = [each for each in texts if each]
    texts += [shell.read(each).text for each in arguments.all("-f", "--file", "-init") if each]
    file = None
    if name in ("sqlite3", "duckdb") and arguments.operands:
        file, *more = arguments.operands
        texts += more
    if file == ":memory:" or arguments.has("-readonly"):
        return Exit(None, Stream(None, shell.read(file or "").sources))
    path, output = file and shell.path(file, follow=True), UNSEEN
    for text in texts or [given.text]:
        if text is None:
            return shell.cannot_tell(name)
        if path and re.search(r"^\s*\.dump", text, re.MULTILINE):
            output = Stream(None, shell.files.read(path).sources)
        statements(shell, text, _DIALECTS.get(name, name), path if name == "sqlite3" else None)
    return Exit(None, output)


def statements(shell: Shell, text: str, dialect: str | None, path: str | None = None) -> None:
    """`path` is that of a SQLite database, whose rows can be counted."""
    if path:
        text = re.sub(
            r"(?m)^\s*\.(\w+)(.*)$", lambda found: _dot(shell, path, *found.groups()), text
        )
    text = re.sub(r"(?m)^\s*\\.*$", "", text)
    if path and (copy := re.search(r"\bvacuum\s+into\s+'([^']+)'", text, re.IGNORECASE)):
        shell.files.copy(path, shell.path(copy[1]))
    for found in filter(None, (re.match(_CALLS_A_FUNCTION, each) for each in text.split(";"))):
        shell.cannot_tell(f"the SQL function {shown(found[1])}")
    if not re.search(_MAY_DESTROY, text, re.IGNORECASE):
        bare = re.sub(r"'[^']*'|--[^\n]*|/\*.*?\*/", " ", text, flags=re.DOTALL)
        for each in bare.split(";"):
            _by_its_first_word(shell, each)
        return
    from sqlglot import Dialect
    from sqlglot.errors import SqlglotError

    reader = Dialect.get_or_raise(dialect)
    try:
        tokens = reader.tokenize(re.sub("\0[^\0]*\0", "unknown_value()", text))
    except SqlglotError:
        _unread(shell, text)
        return
    _Script(shell, reader, text, path).run(tokens)


def _dot(shell: Shell, path: str, command: str, rest: str) -> str:
    """One of the SQLite client's own commands, and the SQL that it stands for."""
    word = "".join(rest.split()[-1:]).strip("'\"")
    if command in ("backup", "save", "clone"):
        shell.files.copy(path, shell.path(word))
    elif command == "restore":
        shell.files.write(path, shell.read(word))
    elif command in ("output", "once") and word and word != "stdout":
        shell.files.write(shell.path(word), Stream(None, shell.files.read(path).sources))
    elif command in ("read", "import", "shell", "system"):
        if command == "read" and (script := shell.read(word).text) is not None:
            return script
        shell.cannot_tell(f"sqlite3 .{command}")
    return ""


def _by_its_first_word(shell: Shell, statement: str) -> None:
    start = statement.strip().lstrip("(").lower()
    if re.match(_WRITES, start) or (
        re.match(_READS, start) and re.search(r"\b(insert|into)\b", start)
    ):
        shell.is_at_least("write")
    elif not re.match(_READS, start):
        shell.cannot_tell("SQL")


def _unread(shell: Shell, text: str) -> None:
    shell.cannot_tell("SQL")
    if re.search(r"\b(?:drop|delete|truncate)\b", text, re.IGNORECASE):
        what = "what SQL that cannot be parsed acts on"
        shell.drops(what, Loss("unknown", what))


class _Script:
    def __init__(self, shell: Shell, reader: Any, text: str, path: str | None) -> None:
        self._shell, self._reader, self._text, self._path = shell, reader, text, path
        self._copied: set[str] = set()
        self._temporary: set[str] = set()

    def run(self, tokens: Sequence[Any]) -> None:
        import logging

        from sqlglot.errors import SqlglotError

        logging.getLogger("sqlglot").setLevel(logging.ERROR)
        parts: list[list[Any]] = [[]]
        for token in tokens:
            if token.token_type.name == "SEMICOLON":
                parts.append([])
            else:
                parts[-1].append(token)
        pending: list[tuple[str, Any]] = []
        has_begun = False
        for part in filter(None, parts):
            words = " ".join(t.text for t in part if t.token_type.name != "STRING" or len(part) < 3)
            if re.fullmatch(r"rollback( transaction)?", words, re.IGNORECASE):
                if has_begun:  # otherwise each statement has committed itself
                    pending.clear()
                has_begun = False
            elif words.lower().startswith(("commit", "begin", "start transaction")):
                self._lose(pending)
                has_begun = not words.lower().startswith("commit")
            elif not words.lower().startswith("explain") or "analyze" in words.lower():
                try:
                    (tree,) = self._reader.parser().parse(part, self._text)
                    pending += (
                        e for e in self._dropped_by(tree, words) if e[0] not in self._temporary
                    )
                except (SqlglotError, RecursionError, ValueError, AttributeError):
                    # The last is from a tree that lacks a part, as for a DELETE of no table.
                    _unread(self._shell, words)
        self._lose(pending)

    def _dropped_by(self, tree: Any, words: str) -> Iterator[tuple[str, Any]]:
        """Each table that loses rows, with the condition that picks them, if any."""
        from sqlglot import exp

        if isinstance(tree, exp.Command):
            if re.search(_MAY_DESTROY, words, re.IGNORECASE):
                _unread(self._shell, words)
            else:
                _by_its_first_word(self._shell, words)
            return
        is_a_write = tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into)
        if is_a_write or isinstance(tree, exp.Create | exp.Alter | exp.Drop | exp.TruncateTable):
            self._shell.is_at_least("write")
        if (
            isinstance(tree, exp.Create | exp.Insert)
            and (query := tree.find(exp.Select))
            and not query.find(exp.Where)
        ):
            self._copied |= {each.name for each in query.find_all(exp.Table)}
        if isinstance(tree, exp.Create) and tree.find(exp.TemporaryProperty):
            self._temporary |= {each.name for each in tree.this.find_all(exp.Table)}
        for each in tree.find_all(exp.Delete, exp.Update):
            where = each.args.get("where")
            if isinstance(each, exp.Delete) or (where is None and _overwrites(each)):
                yield each.this.name, where and where.this
        is_dropped = isinstance(tree, exp.Drop) and str(tree.args.get("kind")).upper() in (
            "TABLE",
            "DATABASE",
            "SCHEMA",
        )
        loses_a_column = isinstance(tree, exp.Alter) and any(
            str(d.args.get("kind")).upper() == "COLUMN" for d in tree.find_all(exp.Drop)
        )
        if is_dropped or isinstance(tree, exp.TruncateTable):
            yield from ((each.name or each.db, None) for each in tree.find_all(exp.Table))
        elif loses_a_column:
            yield tree.this.name, None

    def _lose(self, pending: list[tuple[str, Any]]) -> None:
        shell, path = self._shell, self._path
        for table, condition in pending:
            what = f"rows of {shown(table)}"
            if table in self._copied:
                shell.drops(what)
            elif path is None or shell.files.disk is None or not is_known(path):
                shell.drops(what, Loss("remote", what, advice="Back them up first."))
            else:
                shell.drops(what)
                self._lose_in_the_file(path, table, condition)
        pending.clear()

    def _lose_in_the_file(self, path: str, table: str, condition: Any) -> None:
        files = self._shell.files
        if (node := files.find(path)) is None or node.real is None:
            return
        if (rows := _count(node.real, table, condition)) != 0:
            amount = "rows" if rows is None else "1 row" if rows == 1 else f"{rows:,} rows"
            self._shell.lost_rows.append((node.real, path, f"{amount} of {table}"))


def _overwrites(update: Any) -> bool:
    """As against working the new value out from the old."""
    from sqlglot import exp

    return any(
        not each.expression.find(exp.Column)
        for each in update.expressions
        if isinstance(each, exp.EQ)
    )


def _count(path: str, table: str, condition: Any) -> int | None:
    """By a query of our own. It takes over a condition only if that merely compares columns."""
    import os
    import sqlite3
    from contextlib import closing
    from urllib.parse import quote

    is_plain = condition is not None and all(
        type(e).__name__ in _PLAIN_CONDITIONS.split() for e in condition.walk()
    )
    where = f" WHERE {condition.sql('sqlite')}" if is_plain else ""
    # Even a reader makes files beside a database that has a write-ahead log.
    mode = "mode=ro" if os.path.exists(f"{path}-shm") else "immutable=1"
    name = table.replace('"', '""')
    try:
        with closing(
            sqlite3.connect(f"file:{quote(path)}?{mode}", uri=True, timeout=1)
        ) as database:
            database.set_progress_handler(lambda: 1, 20_000_000)
            (rows,) = database.execute(f'SELECT count(*) FROM "{name}"{where}').fetchone()
    except sqlite3.Error as error:
        return 0 if "no such table" in str(error) and not os.path.exists(f"{path}-wal") else None
    return int(rows) if is_plain or condition is None or not rows else None
