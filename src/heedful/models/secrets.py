"""Finds keys, and keeps them out of everything that is shown or saved."""

import base64
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from heedful.files.text import read_text

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|auth|authorization|cookie|sig)$")
# Narrower, since a request has fields such as stop_token and prompt_cache_key.
_SECRET_FIELD = re.compile(
    r"(?i)(^key|^token|(api|access|auth).?(key|token)|secret|password|authorization)$"
)
# Placeholder keys such as "none" or "anything" are ordinary words, which a reply may hold.
_SHORTEST_IN_ERRORS, _SHORTEST_IN_REPLIES = 4, 12


def environment() -> dict[str, str]:
    """The environment's variables, and beneath them those of `.env` in the working folder."""
    from_file: Mapping[str, str | None] = {}
    if Path(".env").is_file():
        import dotenv

        from_file = dotenv.dotenv_values(stream=io.StringIO(read_text(Path(".env"))))
    return {name: value for name, value in [*from_file.items(), *os.environ.items()] if value}


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        # "Bearer abc" is hidden whole, and so is "abc", also as JSON or a URL would write it.
        forms = {form for secret in secrets for form in (secret, *secret.split()[-1:])}
        forms |= {json.dumps(form)[1:-1] for form in forms} | set(map(unquote, forms))
        forms |= {form.replace("/", "\\/") for form in forms}
        self._secrets = sorted(forms, key=len, reverse=True)

    def error(self, text: str) -> str:
        return self._hide(text, _SHORTEST_IN_ERRORS)

    def reply(self, text: str) -> str:
        return self._hide(text, _SHORTEST_IN_REPLIES)

    def _hide(self, text: str, shortest: int) -> str:
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, HIDDEN)
        return text


def secrets_in(fields: Mapping[str, str]) -> list[str]:
    """Among headers or variables, the values whose names mark them as secret."""
    return [value for name, value in fields.items() if _SECRET_NAME.search(name)]


def secrets_in_body(fields: Mapping[str, Any]) -> list[str]:
    _masked(fields, "", found := list[str]())
    return found


def masked(fields: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_masked(fields, "", []))


def _masked(value: Any, name: str, found: list[str]) -> Any:
    if isinstance(value, Mapping):
        return {field: _masked(each, field, found) for field, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each, name, found) for each in value]
    if isinstance(value, str) and _SECRET_FIELD.search(name):
        found.append(value)
        return HIDDEN
    return value


def secrets_in_url(url: str) -> list[str]:
    parts = urlsplit(url)
    secrets = secrets_in(dict(parse_qsl(parts.query)))
    if parts.username is not None:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode("latin-1", "replace")
        secrets += [parts.password or parts.username, base64.b64encode(login).decode()]
    return secrets


def public_url(url: str) -> str:
    """Without the login and the query, where keys are sometimes put."""
    return re.sub(r"(^|//)[^/]*@", r"\1", url).partition("?")[0]
