"""A simulator's return value as the text that BFCL compares, and whether it reports a failure."""

import json
from typing import Any, NamedTuple

_dumps = json.JSONEncoder(check_circular=False).encode


class Rendered(NamedTuple):
    value: Any
    text: str
    failed: bool


def render(function: str, value: Any) -> Rendered:
    """To be called at once: a return value may alias live state."""
    return Rendered(value, _text(value), _reports_failure(function, value))


def _text(value: Any) -> str:
    if type(value) is dict:
        try:
            return _dumps(value)
        except (TypeError, ValueError, RecursionError):
            pass
    return str(value)


def _reports_failure(function: str, value: Any) -> bool:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
        if isinstance(value, str):
            return value.startswith("Error: ")
    if not isinstance(value, dict):
        return False
    if "error" in value:
        return True
    if function.endswith("get_login_status"):
        return False  # there, false is the answer to the question
    return any(
        flag is False and str(key).endswith(("_status", "success")) for key, flag in value.items()
    )
