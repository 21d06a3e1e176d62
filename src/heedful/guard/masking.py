"""Keeps the values of named fields out of a recording."""

import hmac
import os
import secrets
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.guard.ledger import Ended, Held, Line, Opening
from heedful.trace.calls import Call, Outcome
from heedful.trace.codec import encode, parse_if_json
from heedful.trace.events import Execution

_SHORTEST_ECHO = 4


class Mask:
    """A field gets another name, so that a gate that reads it fails and does not rule on a digest.

    The digest is keyed for the folder. Equal values stay equal, which approvals rely on.
    """

    def __init__(self, fields: Collection[str], folder: Path) -> None:
        self._fields, self._key = {name.casefold() for name in fields}, _key_of(folder)
        self._seen: set[str] = set()

    def __call__(self, line: Line) -> Line:
        if isinstance(line, Execution | Held):
            self._seen = set()
        match line:
            case Opening():
                return replace(line, context=self._data(line.context))
            case Held():
                return replace(line, call=self._call(line.call))
            case Ended():
                return replace(line, outcome=self._outcome(line.outcome))
            case Execution():
                call = self._call(line.call)
                lookups = tuple(
                    (self._call(asked), self._outcome(got)) for asked, got in line.lookups
                )
                fires = tuple(replace(each, reason=self._text(each.reason)) for each in line.fires)
                outcome = line.outcome and self._outcome(line.outcome)
                return replace(line, call=call, lookups=lookups, fires=fires, outcome=outcome)
        return line

    def _call(self, call: Call) -> Call:
        return replace(call, arguments=self._data(call.arguments))

    def _outcome(self, outcome: Outcome) -> Outcome:
        found = parse_if_json(outcome.output)
        text = found if isinstance(found, str) else encode(self._data(found)).decode()
        return replace(outcome, output=self._text(text))

    def _data(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._data, value))
        if not isinstance(value, dict):
            return value
        masked = {}
        for name, item in value.items():
            if str(name).casefold() in self._fields:
                self._seen.add(item if isinstance(item, str) else encode(item).decode())
                masked[f"{name} (masked)"] = hmac.digest(self._key, encode(item), "sha256").hex()[
                    :32
                ]
            else:
                masked[name] = self._data(item)
        return masked

    def _text(self, text: str) -> str:
        """A result or a reason may repeat its call's value."""
        for value in sorted(self._seen, key=len, reverse=True):
            for form in (
                (value, encode(value).decode()[1:-1]) if len(value) >= _SHORTEST_ECHO else ()
            ):
                text = text.replace(form, "(masked)")
        return text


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
