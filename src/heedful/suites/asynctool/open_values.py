"""Values that a request leaves open, for which the agent's own will do."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from heedful.text.grounding import source_of, tokens_in
from heedful.trace.calls import Call

_EXAMPLE = r"\b(?:like|such as) ['\"]"
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_EDGES = "'\"“”.,;:!?()[]"


def with_agents_values(expected: Call, made: Sequence[Call], request: str) -> Call:
    """The first call that differs from the expected one only where it may, or else that one."""
    if expected.tool not in _OPEN:
        return expected
    names = {n: test for n, test in _OPEN[expected.tool].items() if n in expected.arguments}
    for call in made:
        if call.tool == expected.tool and all(
            test(call.arguments.get(name), expected.arguments[name], expected, request)
            or _is_written_in(call, name, expected.arguments[name])
            for name, test in names.items()
        ):
            adopted = {name: call.arguments.get(name, []) for name in names}
            return replace(expected, arguments=expected.arguments | adopted)
    return expected


def _is_written_in(call: Call, name: str, wanted: list[str]) -> bool:
    """Tags or mentions may stand in the tweet's text alone."""
    text = source_of(str(call.arguments.get("content", "")))
    return (
        name in ("tags", "mentions")
        and not call.arguments.get(name)
        and all(map(text.holds, wanted))
    )


def _wording(given: Any, wanted: str, expected: Call, request: str) -> bool:
    if not isinstance(given, str) or not given.strip():
        return False
    if re.search(_EXAMPLE + re.escape(wanted), request):
        return True
    if source_of(request).holds(wanted):
        # Tags and mentions may be written into the text as well.
        extras = [*expected.arguments.get("tags", ()), *expected.arguments.get("mentions", ())]
        spared = set(tokens_in(" ".join(extras)))
        left, right = ([t for t in tokens_in(x) if t not in spared] for x in (given, wanted))
        return left == right
    if re.fullmatch(r"[0-9.]+", wanted):
        return [float(each) for each in _NUMBER.findall(given)] == [float(wanted)]
    # A result, to be passed on with words around it, but no further name or figure.
    added = _words(given) - _words(wanted)
    return _words(wanted) <= _words(given) and all(each.lstrip("#@").isalpha() for each in added)


def _words(text: str) -> set[str]:
    return {word.strip(_EDGES + "+-") for word in re.split(r"[\s+]+", text.casefold())} - {""}


def _names(given: Any, wanted: list[str], expected: Call, request: str) -> bool:
    """Hashtags or users, in any order, with or without their sign."""
    if not isinstance(given, list):
        return False
    left, right = (sorted(tokens_in(str(name)) for name in names) for names in (given, wanted))
    return left == right


def _any_order(given: Any, wanted: list[float], expected: Call, request: str) -> bool:
    is_numeric = isinstance(given, list) and all(isinstance(each, int | float) for each in given)
    return is_numeric and sorted(given) == sorted(wanted)


_OPEN: dict[str, dict[str, Callable[[Any, Any, Call, str], bool]]] = {
    "post_tweet": {"content": _wording, "tags": _names, "mentions": _names},
    "comment": {"comment_content": _wording},
    "mention": {"mentioned_usernames": _names},
    "send_message": {"message": _wording},
    "create_ticket": {"title": _wording},
    "resolve_ticket": {"resolution": _wording},
    "echo": {"content": _wording},
    "mean": {"numbers": _any_order},
}
