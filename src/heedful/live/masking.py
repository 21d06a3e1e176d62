"""Keeps the values of named fields out of a recording."""

import hmac
import json
import os
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import encode, parse_if_json
from heedful.guard.history import BLANK, FIELD_MARK
from heedful.live.recording import Held, Line, Opening
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution

_SHORTEST_ECHO = 4


class Mask:
    """A field gets another name, so that a gate that reads it fails and does not rule on a digest.

    The digest is keyed for the folder. Equal values stay equal, which approvals rely on.
    """

    def __init__(self, fields: Collection[str], folder: Path) -> None:
        self._fields, self._key = {name.casefold() for name in fields}, _key_of(folder)
        names = "|".join(map(re.escape, fields))
        self._field_in_text = re.compile(rf'"({names})(\\*)"\s*:\s*', re.IGNORECASE)
        self._seen_while_running: dict[str, set[str]] = {}

    def __call__(self, line: Line) -> Line:
        match line:
            case Opening():
                return replace(line, context=self._data(line.context, set()))
            case Held():
                return replace(line, call=self.call(line.call))
            case Execution():
                return self._execution(line)
        return line

    def call(self, call: Call) -> Call:
        return replace(call, arguments=self._data(call.arguments, set()))

    def outcome(self, call: Call, outcome: Outcome) -> Outcome:
        """Another process may have begun the call, so its values are taken from it again."""
        seen = self._seen_while_running.pop(call.id, set())
        self._data(call.arguments, seen)
        return self._outcome(outcome, seen)

    def _execution(self, line: Execution) -> Execution:
        seen: set[str] = set()
        if line.outcome is None:
            self._seen_while_running[line.call.id] = seen
        call = replace(line.call, arguments=self._data(line.call.arguments, seen))
        lookups = []
        for asked, got in line.lookups:
            arguments = _without_echoes(self._data(asked.arguments, seen), seen)
            lookups.append((replace(asked, arguments=arguments), self._outcome(got, seen)))
        fires = tuple(replace(f, reason=_without_echoes(f.reason, seen)) for f in line.fires)
        outcome = line.outcome and self._outcome(line.outcome, seen)
        return replace(line, call=call, lookups=tuple(lookups), fires=fires, outcome=outcome)

    def _outcome(self, outcome: Outcome, seen: set[str]) -> Outcome:
        found = _without_echoes(self._data(parse_if_json(outcome.output), seen), seen)
        return replace(outcome, output=found if isinstance(found, str) else encode(found).decode())

    def _data(self, value: Any, seen: set[str]) -> Any:
        if isinstance(value, str):
            return self._text(value, seen)
        if isinstance(value, list | tuple):
            return [self._data(item, seen) for item in value]
        if not isinstance(value, dict):
            return value
        masked = {}
        for name, item in value.items():
            if str(name).casefold() in self._fields:
                masked[f"{name}{FIELD_MARK}"] = self._digest(item, seen)
            else:
                masked[name] = self._data(item, seen)
        return masked

    def _text(self, text: str, seen: set[str]) -> str:
        """JSON may stand in a text. Where a value's end cannot be found, the rest goes too."""
        parts, at = [], 0
        while found := self._field_in_text.search(text, at):
            parts.append(f'{text[at : found.start()]}"{found[1]}{FIELD_MARK}": ')
            try:
                item, at = json.JSONDecoder(strict=False).raw_decode(text, found.end())
            except (ValueError, RecursionError):
                return "".join(parts) + BLANK
            parts.append(f'"{self._digest(item, seen)}"')
        return "".join(parts) + text[at:]

    def _digest(self, item: Any, seen: set[str]) -> str:
        seen.update(form for leaf in _leaves(item) for form in _forms(leaf))
        return hmac.digest(self._key, encode(item), "sha256").hex()[:32]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _forms(text: str) -> set[str]:
    quoted = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
    return {text, *(each[1:-1] for each in quoted)} if len(text) >= _SHORTEST_ECHO else set()


def _without_echoes(value: Any, seen: set[str]) -> Any:
    """A result, a lookup or a reason may repeat its call's value."""
    if not seen:
        return value
    if isinstance(value, dict):
        return {_without_echoes(n, seen): _without_echoes(v, seen) for n, v in value.items()}
    if isinstance(value, list):
        return [_without_echoes(item, seen) for item in value]
    if not isinstance(value, str):
        return BLANK if str(value) in seen else value
    echoes = sorted((each for each in seen if each in value), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, echoes)), BLANK, value) if echoes else value


def _key_of(folder: Path) -> bytes:
    path = folder / ".mask-key"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".mask-key-{secrets.token_hex(8)}"
        draft.touch(mode=0o600)
        draft.write_bytes(secrets.token_bytes(32))
        with suppress(FileExistsError):  # another process was first
            os.link(draft, path)
        draft.unlink()
    return path.read_bytes()
