"""What the shell makes of a word: quotes, variables, substitutions, braces and globs."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from heedful.shell.state import Shell
from heedful.shell.syntax import ALL_BUT, ALL_BUT_END, ALL_BUT_OR, text_of
from heedful.shell.values import TooMuchError, check_length, is_known, unknown, without_classes

# Until a word is finished, private-use characters stand for its unquoted special characters.
_SPECIAL = "*?[]{},"
_ACTIVE = "".join(chr(0xF0000 + n) for n in range(len(_SPECIAL)))
_STAR, _QUERY, _CLASS, _CLASS_END, _OPEN, _CLOSE, _COMMA = list(_ACTIVE)
_BREAK, _QUOTED = "\U000f0008", "\U000f0009"
_ACTIVATE = str.maketrans(_SPECIAL, _ACTIVE)
_SPLIT = str.maketrans(_SPECIAL[:4] + " \t\n", _ACTIVE[:4] + _BREAK * 3)
_FINISH = str.maketrans(_ACTIVE + _BREAK, _SPECIAL + " ", _QUOTED)
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\x1e", "\\": "\\", "'": "'", '"': '"'}
_BARE, _PLAIN = ("word", "command_name", "number"), re.compile(r"[\w./=:@+-]+")
_MOST_WORDS = 200_000
_A_WORD = 100
"""What a word costs of the budget, in characters."""
_LONGEST_TRIMMED = 5_000
_RANGE = r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d{1,18}))?"


def unescaped(text: str) -> str:
    """As `echo -e` and `printf` read it. A NUL becomes a record separator."""

    def character(found: re.Match[str]) -> str:
        if digits := found[1] or found[2]:
            return chr(int(digits, 16 if found[1] else 8) or 0x1E)
        return _ESCAPES.get(found[3], found[0])

    coded = r"[xu]((?<=x)[\da-fA-F]{1,2}|(?<=u)[\da-fA-F]{1,4})|0?([0-7]{2,3})"
    return re.sub(rf"\\(?:{coded}|(.))", character, text)


class Words:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def fields(self, nodes: Sequence[Node]) -> list[str]:
        found: list[str] = []
        for node in nodes:
            if node.type in _BARE and _PLAIN.fullmatch(source := text_of(node)):
                found.append(source)
                continue
            for word in _braces(self._word(node)):
                for field in filter(None, word.split(_BREAK)):
                    found += self._globbed(field)
        self._shell.budget.spend(sum(map(len, found)) + _A_WORD * len(found))
        return found

    def text(self, node: Node | None) -> str:
        """Neither split nor globbed, as in an assignment."""
        return "" if node is None else self._word(node, is_quoted=True).translate(_FINISH)

    def heredoc(self, body: Node) -> str:
        return self._between(body, body.start_byte, body.end_byte, r"[$`\\\n]").translate(_FINISH)

    def _word(self, node: Node, *, is_quoted: bool = False) -> str:
        word = self._part(node, is_quoted)
        if (word[:2] == "~/" or word == "~") and text_of(node)[:1] == "~":
            return self._shell.variable("HOME")[0] + word[1:]
        if text_of(node)[:1] == "~" and (home := re.match(r"~[\w+-]+(?=/|$)", word)):
            return unknown(home[0]) + word[home.end() :]
        return word

    def _part(self, node: Node, is_quoted: bool) -> str:
        kind, source = node.type, text_of(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            return "".join(self._part(each, is_quoted) for each in node.children)
        if kind == "string":
            inner = self._between(node, node.start_byte + 1, node.end_byte - 1, r'[$`"\\\n]')
            return inner if "@" in source and not inner else _QUOTED + inner
        if kind == "raw_string":
            return _QUOTED + source[1:-1]
        if kind == "ansi_c_string":
            return _QUOTED + unescaped(source[2:-1])
        if kind in _EXPANSIONS:
            value = self._expanded(node)
            if is_quoted or not is_known(value):
                return value
            separators = self._shell.variables.get("IFS", [""])[0]
            return value.translate(_SPLIT | dict.fromkeys(map(ord, separators), _BREAK))
        if kind == "process_substitution":
            return self._shell.as_a_file(node)
        if "\\" not in source:
            return source.translate(_ACTIVATE)
        parts = re.split(r"\\(.)", source, flags=re.DOTALL)
        return "".join(each if n % 2 else each.translate(_ACTIVATE) for n, each in enumerate(parts))

    def _between(self, node: Node, start: int, end: int, escaped: str) -> str:
        """The text in a string or a heredoc, with its expansions made."""
        raw, parts = node.text or b"", []
        for child in [*(each for each in node.children if each.type in _EXPANSIONS), None]:
            # The grammar counts the space before an expansion as a part of it.
            lead = len(own := child.text or b"") - len(own.lstrip()) if child else 0
            stop = child.start_byte + lead if child else end
            text = raw[start - node.start_byte : stop - node.start_byte].decode(errors="replace")
            if "\\" in text:
                text = re.sub(rf"\\({escaped})", lambda found: found[1].strip("\n"), text)
            parts.append(text)
            if child:
                parts.append(self._expanded(child))
                start = child.end_byte
        return "".join(parts)

    def _expanded(self, node: Node) -> str:
        self._shell.budget.spend(len(value := self._value_of(node)))
        return value

    def _value_of(self, node: Node) -> str:
        if node.type == "command_substitution":
            return self._shell.substituted(node)
        source = text_of(node).strip()
        found = re.fullmatch(r"\$\{?(\w+|[@*$])(?:\[([@*]|\d+)\])?(.*?)\}?", source, re.DOTALL)
        if node.type == "arithmetic_expansion" or not found:
            if re.search(r"\+\+|--|[^=!<>]=[^=]", source):
                self._shell.forget(source)
            return unknown(source)
        name, index, rest = found.groups()
        values = self._shell.variable(name)
        if index and index.isdecimal() and all(map(is_known, values)):
            values = values[int(index) :][:1]
        elif not index and name not in "@*":
            values = values[:1]
        if rest:
            values = [self._changed(each, rest, node, source) for each in values or [""]]
        return _BREAK.join(values)

    def _changed(self, value: str, how: str, node: Node, source: str) -> str:
        """By an operator, as in `${name%.md}` or `${name:-build}`."""
        operator = re.match(r":?[-=?]|%%?|##?|//?|", how)
        assert operator is not None
        mark, rest = operator[0], how[operator.end() :]
        if mark[-1:] in ("-", "="):
            is_set = bool(value) and not value.startswith("\0$")
            return value if is_set else self.text(node.named_children[1]) if rest else ""
        if mark[-1:] == "?":
            return value
        is_a_pattern = mark[:1] == "/" and re.search(r"^[#%/]|[*?\['\"&]", rest)
        is_too_long = len(value) > _LONGEST_TRIMMED
        if (
            not mark
            or not is_known(value)
            or re.search(r"[$`\\]", rest)
            or is_a_pattern
            or is_too_long
        ):
            return unknown(source)
        if mark[0] == "/":
            old, _, new = rest.partition("/")
            check_length(value.count(old) * len(new))
            return value.replace(old, new, -1 if mark == "//" else 1)
        return _trimmed(value, mark, rest.replace('"', "").replace("'", ""))

    def _globbed(self, field: str) -> list[str]:
        literal = field.translate(_FINISH)
        if not _is_a_pattern(field) or not is_known(field) or self._shell.files.disk is None:
            return [literal]
        if "nocaseglob" in self._shell.options or "GLOBIGNORE" in self._shell.variables:
            return [unknown(literal)]
        return matches(self._shell, field, hidden="dotglob" in self._shell.options) or [literal]


def _trimmed(value: str, mark: str, pattern: str) -> str:
    sizes = range(len(value), -1, -1) if len(mark) == 2 else range(len(value) + 1)
    for size in sizes:
        if mark[0] == "#" and fnmatchcase(value[:size], pattern):
            return value[size:]
        if mark[0] == "%" and fnmatchcase(value[len(value) - size :], pattern):
            return value[: len(value) - size]
    return value


def _braces(word: str) -> list[str]:
    if _OPEN not in word:
        return [word]
    for found in re.finditer(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}", word):
        options = found[1].split(_COMMA) if _COMMA in found[1] else _range(found[1])
        if options:
            words: list[str] = []
            for option in options:
                words += _braces(word[: found.start()] + option + word[found.end() :])
                if len(words) > _MOST_WORDS:
                    raise TooMuchError("its braces make too many words")
                check_length(len(words) * len(word))
            return words
    return [word]


def _range(text: str) -> list[str]:
    """As `{01..10}`, `{3..1}`, `{a..e}` and `{0..9..3}`. Empty if it is none."""
    if (found := re.fullmatch(_RANGE, text)) is None:
        return []
    first, last = map(int, found.group(1, 2)) if found[1] else map(ord, found.group(3, 4))
    way = 1 if first <= last else -1
    numbers = range(first, last + way, way * (int(found[5] or 1) or 1))
    if len(numbers) > _MOST_WORDS:
        raise TooMuchError("its braces make too many words")
    if not found[1]:
        return list(map(chr, numbers))
    is_padded = any(re.match(r"-?0\d", each) for each in found.group(1, 2))
    width = max(map(len, found.group(1, 2))) if is_padded else 0
    return [str(each).zfill(width) for each in numbers]


def _is_a_pattern(field: str) -> bool:
    return any(each in field for each in (_STAR, _QUERY, ALL_BUT)) or (
        _CLASS in field and _CLASS_END in field
    )


def as_a_pattern(text: str) -> str:
    return text.translate(_ACTIVATE)


def matches(shell: Shell, pattern: str, *, hidden: bool, deep: bool = False) -> list[str]:
    """The paths that a pattern fits. With `deep`, or in zsh, `**` is any number of folders."""
    deep = deep or "globstar" in shell.options
    found = ["/" if pattern.translate(_FINISH).startswith("/") else ""]
    parts = [each for each in pattern.replace(_QUOTED, "").split("/") if each]
    for place, part in enumerate(parts):
        needs_a_folder = place < len(parts) - 1 or pattern.endswith("/")
        if part == _STAR * 2 and deep:
            found = [each for top in found for each in _below(shell, top, hidden, needs_a_folder)]
        elif _is_a_pattern(part):
            found = [each for top in found for each in _fitting(shell, top, part, hidden)]
        else:
            found = [posixpath.join(top, part.translate(_FINISH)) for top in found]
            found = [each for each in found if shell.files.find(shell.path(each))]
        if needs_a_folder:
            found = [e for e in found if shell.files.is_a_folder(shell.path(e, follow=True))]
    ending = "/" if pattern.endswith("/") else ""
    return [each.rstrip("/") + ending for each in found if each]


def _fitting(shell: Shell, top: str, part: str, hidden: bool) -> Iterator[str]:
    start, _, rest = part.partition(ALL_BUT)
    excluded, _, end = rest.partition(ALL_BUT_END)
    wanted = _for_fnmatch(f"{start}{_STAR}{end}" if rest else part)
    unwanted = [_for_fnmatch(start + each + end) for each in excluded.split(ALL_BUT_OR) if rest]
    for name in shell.files.entries(shell.path(top, follow=True)):
        is_visible = hidden or name[0] != "." or wanted[0] == "."
        is_unwanted = any(fnmatchcase(name, each) for each in unwanted)
        if is_visible and fnmatchcase(name, wanted) and not is_unwanted:
            yield posixpath.join(top, name)


def _for_fnmatch(part: str) -> str:
    escaped = re.sub(r"[*?\[]", r"[\g<0>]", part).replace(_CLASS + "^", _CLASS + "!")
    return without_classes(escaped.translate(_FINISH))


def _below(shell: Shell, top: str, hidden: bool, only_folders: bool) -> Iterator[str]:
    yield top
    for name, is_a_folder in shell.files.entries(shell.path(top, follow=True)).items():
        if hidden or name[0] != ".":
            child = posixpath.join(top, name)
            if is_a_folder:
                yield from _below(shell, child, hidden, only_folders)
            elif not only_folders:
                yield child
