"""Hides the values of named fields in data and text, and wherever else those values turn up."""

import hmac
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from heedful.files.codec import encode, parse_if_json
from heedful.trace.changes import Path
from heedful.trace.tools import BLANK, FIELD_MARK

SHORT_BLANK = "**"
"""In a line that was stored before its value was known to be secret."""
_SHORTEST_ECHO = 4
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|[\[({{]|[\])}}]|[,;&\n]", re.DOTALL)
_CLIPPED = re.compile(r"""(?<=…)[^'"…]{4,}|(?<![^'"…])[^'"…]{4,}+(?=…)""")
_NO_SECRETS = frozenset({"None", "null", "True", "true", "False", "false", BLANK})


class Mask:
    """A field gets another name, so that a gate that reads it fails and does not rule on a digest.

    The digest is keyed. Equal values stay equal, which approvals and duplicates can rely on.
    Each value that it hides is remembered, and blanked wherever it stands from then on.
    """

    def __init__(self, fields: Collection[str], key: bytes) -> None:
        self.fields, self._key, self.blank = tuple(fields), key, BLANK
        self._folded = {name.casefold() for name in fields}
        names = "|".join(map(re.escape, fields))
        self._in_json = re.compile(rf'"({names})(\\*)"\s*:\s*', re.IGNORECASE)
        assigned = rf"(?<!\w)(?:{names})(?:\\*'|\*\*|`)?[ \t]*[:=](?!=)(?:\*\*)?[ \t]*"
        paired = rf"\(\\*['\"](?:{names})\\*['\"],[ \t]*"
        self._in_prose = re.compile(f"{assigned}|{paired}", re.IGNORECASE)
        self._in_a_change = re.compile(rf"(?<!\w)({names})(?:/\S*)? from .* to .*", re.IGNORECASE)
        self.secrets: list[str] = []
        """In each form in which they may be written, and in the order in which they were met."""
        self._by_length: dict[int, set[str]] = {}

    def hides(self, name: object) -> bool:
        return str(name).casefold() in self._folded

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        if not isinstance(value, dict):
            return self.blank if self._echoes_in(str(value)) == [str(value)] else value
        masked = {}
        for name, item in value.items():
            if self.hides(name):
                masked[f"{name}{FIELD_MARK}"] = self._digest(item)
            elif str(name).endswith(FIELD_MARK):
                masked[name] = item
            else:
                masked[self.data(name)] = self.data(item)
        return masked

    def at(self, path: Path, value: Any) -> Any:
        """A value that stands at that place in a state."""
        return self._digest(value) if any(map(self.hides, path)) else self.data(value)

    def path(self, path: Path) -> Path:
        """The keys inside a masked field are part of its value."""
        inside = next((n + 1 for n, key in enumerate(path) if self.hides(key)), len(path))
        return (*map(self.data, path[:inside]), *[self.blank] * (len(path) - inside))

    def output(self, text: str) -> str:
        """A tool's result. JSON stays JSON."""
        if isinstance(parsed := parse_if_json(text), str):
            return self.text(text)
        masked = self.data(parsed)
        return text if masked == parsed else encode(masked).decode()

    def text(self, text: str) -> str:
        text = self._without_named_values(self._without_json_values(text))
        if echoes := self._echoes_in(text):
            marks = (BLANK, FIELD_MARK, *sorted(echoes, key=len, reverse=True))
            return re.sub(
                "|".join(map(re.escape, marks)),
                lambda found: found[0] if found[0] in marks[:2] else self.blank,
                text,
            )
        return text

    def message(self, text: str) -> str:
        """A sentence of ours, in which a value may have been clipped."""
        text = self._in_a_change.sub(r"\1.", self.text(text))
        return _CLIPPED.sub(lambda found: self._without_a_part(found[0]), text)

    def _without_a_part(self, clipped: str) -> str:
        for secret in self.secrets:
            if clipped in secret:
                return self.blank
            start = clipped.find(secret[:_SHORTEST_ECHO])
            if start >= 0 and secret.startswith(clipped[start:]):
                return clipped[:start] + self.blank
        return clipped

    def _without_json_values(self, text: str) -> str:
        """Where a value's end cannot be found, the rest goes too."""
        parts, at = [], 0
        while found := self._in_json.search(text, at):
            parts.append(f'{text[at : found.start()]}"{found[1]}{FIELD_MARK}": ')
            try:
                item, at = json.JSONDecoder(strict=False).raw_decode(text, found.end())
            except (ValueError, RecursionError):
                return "".join(parts) + BLANK
            parts.append(f'"{self._digest(item)}"')
        return "".join(parts) + text[at:]

    def _without_named_values(self, text: str) -> str:
        """As in Python's repr, a query string or a line of YAML."""
        parts, at = [], 0
        while found := self._in_prose.search(text, at):
            end = _end_of_the_value(text, found.end())
            value = text[found.end() : end]
            parts += [text[at : found.end()], BLANK if value else ""]
            quoted = [each[1:-1] for each in re.findall(_QUOTED, value, re.DOTALL)]
            words = value.split()[: None if "\n" in value else 1]
            numbered = [word.rstrip(".") for word in words if re.search(r"\d", word)]
            for secret in quoted or [value.strip(), *numbered]:
                self._remember(secret)
            at = end
        return "".join(parts) + text[at:]

    def _digest(self, item: Any) -> str:
        for leaf in _leaves(item):
            self._remember(leaf)
        return hmac.digest(self._key, encode(item), "sha256").hex()[:32]

    def _remember(self, text: str) -> None:
        is_known = text in self._by_length.get(len(text), ())
        if len(text) < _SHORTEST_ECHO or is_known or text in _NO_SECRETS:
            return
        quoted = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
        for form in {text, *(each[1:-1] for each in quoted)}:
            self.secrets.append(form)
            self._by_length.setdefault(len(form), set()).add(form)

    def _echoes_in(self, text: str) -> list[str]:
        """By whichever way is shorter, so that a long conversation's calls cost no more."""
        found: list[str] = []
        for length, secrets in self._by_length.items():
            if len(secrets) < len(text):
                found += (each for each in secrets if each in text)
            else:
                found += secrets & {text[at : at + length] for at in range(len(text) - length + 1)}
        return found


def _end_of_the_value(text: str, start: int) -> int:
    if text[start : start + 1] in ("\r", "\n"):  # its value is the indented lines below
        line = text[text.rfind("\n", 0, start) + 1 : start]
        indent = re.escape(line.removesuffix(line.lstrip()))
        block = re.compile(rf"(?:\r?\n{indent}[ \t-][^\n]*)+").match(text, start)
        return block.end() if block else start
    depth = 0
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark in "[({":
            depth += 1
        elif depth and mark in "])}":
            depth -= 1
        elif not depth and len(mark) == 1:
            return token.start()
        if not depth and text[start] in "'\"[({":
            return token.end()
    return len(text)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):  # other keys are names, such as "number"
        yield from (str(key) for key in value if re.search(r"[\d@]", str(key)))
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
