"""The calls in the JavaScript that Codex's models send to `exec`. Only literals are read."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
    r"|[\w$]+(?:\.\d+)?|\S",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u\{([\da-f]{1,5})\}|u([\da-f]{4})|x([\da-f]{2})|(.))", re.I | re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "0": "\0", "\n": ""}
_CONSTANTS = {"true": True, "false": False, "null": None}
_BRANCHES = frozenset(("if", "for", "while", "?", "&", "|", "catch", "switch"))
_OPERATORS = frozenset("+-*/%.[(?=!<>&|^")


class Script(NamedTuple):
    calls: list[tuple[str, Any]]
    """Each tool with its input, which is None where the script computes it."""
    may_skip_some: bool


def read_script(source: str) -> Script:
    tokens = [each for each in _TOKEN.findall(source) if not each.startswith(("//", "/*"))]
    return Script(list(_calls(tokens)), not _BRANCHES.isdisjoint(tokens))


def _calls(tokens: list[str]) -> Iterator[tuple[str, Any]]:
    known: dict[str, Any] = dict(_CONSTANTS)
    for place, token in enumerate(tokens):
        after = tokens[place + 1 : place + 2]
        if token == "const" and tokens[place + 2 : place + 3] == ["="]:
            known[tokens[place + 1]] = _whole_literal(tokens, place + 3, known)
        elif token in known and after in (["."], ["["]) and isinstance(known[token], dict | list):
            known[token] = None  # it may be changed there
        elif token == "tools" and after != [":"]:
            if tokens[place - 1 : place] == ["."] and after not in (["."], ["["]):
                continue  # some object's field
            is_called = after == ["."] and tokens[place + 3 : place + 4] == ["("]
            if not is_called:
                yield "", None
            elif tokens[place + 4 : place + 5] == [")"]:
                yield tokens[place + 2], {}
            else:
                yield tokens[place + 2], _whole_literal(tokens, place + 4, known)


def _whole_literal(tokens: list[str], place: int, known: dict[str, Any]) -> Any:
    try:
        value, place = _literal(tokens, place, known)
    except (LookupError, ValueError, RecursionError):
        return None
    return None if _OPERATORS.intersection(tokens[place : place + 1]) else value


def _literal(tokens: list[str], place: int, known: dict[str, Any]) -> tuple[Any, int]:
    """With the place after it. Raises ValueError or LookupError for anything else."""
    token = tokens[place]
    if token in ("{", "["):
        items: dict[Any, Any] = {}
        place += 1
        while tokens[place] not in ("}", "]"):
            key: object = len(items)
            if token == "{":
                key = _text(tokens[place]) if tokens[place][0] in "\"'" else tokens[place]
                place += 2 if tokens[place + 1] == ":" else 0
            items[key], place = _literal(tokens, place, known)
            if tokens[place] not in (",", "}", "]"):
                raise ValueError(tokens[place])
            place += tokens[place] == ","
        return (items if token == "{" else list(items.values())), place + 1
    if token[0] in "\"'`" and len(token) > 1:
        return _text(token), place + 1
    if token[0].isdigit():
        return (float if "." in token else int)(token), place + 1
    if known[token] is None and token != "null":
        raise ValueError(token)
    return known[token], place + 1


def _text(token: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        code = found[1] or found[2] or found[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(found[4], found[4])

    if token[0] == "`" and re.search(r"(?<!\\)\$\{", token):
        raise ValueError(token)
    # JavaScript spells a rare character as two halves.
    halves = _ESCAPE.sub(unescaped, token[1:-1]).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")
