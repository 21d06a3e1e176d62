"""CEL's grammar, from text to a tree.

The libraries that parse it weigh from 12 to 60 MB, and a hook would import one for every call.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""(?P<space>(?:\s|//[^\n]*)+)
    |(?P<text>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n\r]*"|'[^'\n\r]*')
        |"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}
        |"(?:\\.|[^"\\\n\r])*"|'(?:\\.|[^'\\\n\r])*'))
    |(?P<double>\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)
    |(?P<int>(?:0[xX][\da-fA-F]+|\d+)[uU]?)
    |(?P<name>[a-zA-Z_]\w*|`[\w./ -]+`)
    |(?P<sign>[=!<>]=|&&|\|\||.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\([xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|.)", re.S)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_LITERALS = {"true": True, "false": False, "null": None}
_OPERATORS = (
    ("||",),
    ("&&",),
    ("==", "!=", "<", "<=", ">", ">=", "in"),
    ("+", "-"),
    ("*", "/", "%"),
)
"""From the loosest to the tightest."""


class Tree(NamedTuple):
    form: str
    """`literal`, `name`, `field`, `optional field`, `list`, `map`, `function` or `method`."""
    value: Any
    """The literal, or the name. An operator is a function, and its sign is its name."""
    parts: tuple["Tree", ...]
    place: int
    start: int = 0
    end: int = 0

    @property
    def dotted(self) -> str | None:
        """The name that it is, such as `a.b`, if it is nothing more."""
        if self.form == "field" and (owner := self.parts[0].dotted):
            return f"{owner}.{self.value}"
        return str(self.value) if self.form == "name" else None

    def text_in(self, source: str) -> str:
        return " ".join(source[self.start : self.end].split())

    def nodes(self) -> Iterator["Tree"]:
        yield self
        for part in self.parts:
            yield from part.nodes()


class MistakeError(ValueError):
    """With the place in the source, and what is wrong there."""


def parse(source: str) -> Tree:
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, source: str) -> None:
        found = (each for each in _TOKEN.finditer(source) if each.lastgroup != "space")
        tokens = [(each.lastgroup, each[0], each.start()) for each in found]
        self._tokens = [("end", "", len(source)), *reversed(tokens)]
        self._end = 0

    def _take(self, *signs: str) -> str | None:
        _, text, place = self._tokens[-1]
        if text not in signs:
            return None
        self._tokens.pop()
        self._end = place + len(text)
        return text

    def _from(self, start: int, form: str, value: Any, parts: tuple[Tree, ...], place: int) -> Tree:
        """A tree that ends at the token last taken."""
        return Tree(form, value, parts, place, start, self._end)

    def _unexpected(self) -> MistakeError:
        _, text, place = self._tokens[-1]
        return MistakeError(
            place, f"Syntax error: {repr(text) if text else 'its end'} is unexpected"
        )

    def expect(self, sign: str) -> None:
        if self._take(sign) is None:
            raise self._unexpected()

    def expression(self) -> Tree:
        test = self._binary(0)
        if not self._take("?"):
            return test
        then = self._binary(0)
        self.expect(":")
        return self._from(test.start, "function", "?:", (test, then, self.expression()), test.place)

    def _binary(self, level: int) -> Tree:
        if level == len(_OPERATORS):
            return self._unary()
        left = self._binary(level + 1)
        while sign := self._take(*_OPERATORS[level]):
            right = self._binary(level + 1)
            # A chain of conditions stays flat, so that it may be of any length.
            is_a_chain = level < 2 and left[:2] == ("function", sign)
            parts = (*(left.parts if is_a_chain else [left]), right)
            left = self._from(left.start, "function", sign, parts, left.place)
        return left

    def _unary(self) -> Tree:
        start = self._tokens[-1][2]
        if sign := self._take("!", "-"):
            return self._from(start, "function", sign, (self._unary(),), start)
        tree = self._primary()._replace(start=start, end=self._end)
        while sign := self._take(".", "["):
            mark = self._take("?") or ""
            kind, name, place = self._tokens[-1]
            if sign == "[":
                key = self.expression()
                self.expect("]")
                tree = self._from(start, "function", f"[{mark}]", (tree, key), place)
            elif kind != "name":
                raise self._unexpected()
            elif self._take(name) and not mark and self._take("("):
                tree = self._from(start, "method", name, (tree, *self._items(")")), place)
            else:
                form = "optional field" if mark else "field"
                tree = self._from(start, form, name.strip("`"), (tree,), place)
        return tree

    def _primary(self) -> Tree:
        kind, text, place = self._tokens[-1]
        if kind == "end" or (kind == "sign" and text not in "([{."):
            raise self._unexpected()
        self._take(text)
        if text == "(":
            tree = self.expression()
            self.expect(")")
            return tree
        if text in ("[", "{"):
            form, end = ("list", "]") if text == "[" else ("map", "}")
            return Tree(form, None, self._items(end), place)
        if text == ".":  # before a name, it means the outermost
            return self._primary()
        if kind != "name" or text in _LITERALS:
            return Tree("literal", _literal(kind, text, place), (), place)
        if self._take("("):
            return Tree("function", text, self._items(")"), place)
        return Tree("name", text, (), place)

    def _items(self, end: str) -> tuple[Tree, ...]:
        """A map's keys and values take turns."""
        items = []
        while not self._take(end):
            items.append(self.expression())
            if end == "}":
                self.expect(":")
                items.append(self.expression())
            if not self._take(","):
                self.expect(end)
                break
        return tuple(items)


def _literal(kind: str | None, text: str, place: int) -> Any:
    if kind == "int":
        return int(text.rstrip("uU"), 16 if text[1:2] in ("x", "X") else 10)
    if kind != "text":
        return float(text) if kind == "double" else _LITERALS[text]
    quoted = text.lstrip("bBrR")
    marks, quotes = text[: -len(quoted)].lower(), 3 if quoted[:3] == quoted[0] * 3 else 1
    body = quoted[quotes:-quotes].replace("\r\n", "\n")
    if "b" in marks:  # each of its bytes as one character, which an escape gives too
        body = body.encode().decode("latin-1")

    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        if code in _ESCAPED:
            return _ESCAPED[code]
        if len(code) == 1 or ("b" in marks and code[0] in "uU"):
            raise MistakeError(place, f"Syntax error: \\{code} is no escape; write \\\\{code}")
        return chr(int(code, 8) if code[0].isdecimal() else int(code[1:], 16))

    body = body if "r" in marks else _ESCAPE.sub(unescaped, body)
    return body.encode("latin-1") if "b" in marks else body
