"""Writes the tables of a policy as TOML."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import date, time
from typing import Any

from heedful.trace.phrases import printable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def table(name: str, fields: Mapping[str, Any], *, is_repeated: bool = True) -> str:
    lines = [f"[[{name}]]" if is_repeated else f"[{name}]"]
    for field, given in fields.items():
        if field == "lookup" and isinstance(given, dict) and given:
            lines += [f"lookup.{key(n)} = {value(each)}" for n, each in given.items()]
        elif isinstance(given, list) and given and isinstance(given[0], dict):
            lines += [f"{key(field)} = [", *(f"  {value(each)}," for each in given), "]"]
        elif isinstance(given, str) and "\n" in given and _is_plain(given):
            lines.append(f"{key(field)} = '''\n{given}'''")
        else:
            lines.append(f"{key(field)} = {value(given)}")
    return "\n".join([*lines, ""])


def _is_plain(text: str) -> bool:
    return not (_CONTROL.search(text) or "'''" in text)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value(name)


def value(given: Any) -> str:
    """A null in a table or a list is left out, since TOML has none."""
    if isinstance(given, dict):
        pairs = [f"{key(str(n))} = {value(each)}" for n, each in given.items() if each is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(given, list):
        return f"[{', '.join(value(each) for each in given if each is not None)}]"
    if isinstance(given, date | time):
        return given.isoformat()
    if isinstance(given, str) and '"' in given and _is_plain(given) and not {*"'\n"} & {*given}:
        return f"'{given}'"
    if isinstance(given, float):
        return repr(given)
    return json.dumps(given, ensure_ascii=False).replace("\x7f", "\\u007f")


def comment(text: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in _CONTROL.sub(" ", text).split("\n"))


def quoted(name: str) -> str:
    """For a name that a log or a server gave."""
    return value(printable(name))


def asking_before(tools: Iterable[str]) -> str:
    """The rule that both starter policies propose."""
    fields = {"name": "ask-before-destroying", "tools": [*map(printable, tools)], "then": "ask"}
    reason = "This may not be possible to undo."
    return table("rule", fields | {"approver": "user", "reason": reason})
