"""Short renderings of calls, changes and counts, for sentences that people read."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from heedful.redaction.detector import redacted

if TYPE_CHECKING:  # a hook has no time to import these, or what two functions below need
    from heedful.trace.calls import Call
    from heedful.trace.changes import Change

UNKNOWN = "unknown"
ATTACHMENT = "[attachment]"
"""Stands in a logged message for an image, a file or the like."""
_WORD = re.compile(r"\w+")
# Control characters, direction overrides, and what is no character or only half of one.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Fit for a terminal: without control characters, and without secrets."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], redacted(text))


def clip(text: str, width: int = 160) -> str:
    return text if len(text) <= width else text[: width - 1].removesuffix("…") + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def share(part: float, whole: float) -> str:
    return f"{part:,.0f} ({part / whole:.1%})" if whole else UNKNOWN


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    import difflib

    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"


def share_within(part: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{part:.1%} ({100 * low:.0f}-{100 * high:.0f})"


def is_unset(setting: Any) -> bool:
    return setting in (None, [], {})


def show_setting(setting: Any, width: int) -> str:
    from heedful.files.codec import encode

    return "not set" if is_unset(setting) else clip(encode(setting).decode(), width)


def show_call(call: "Call") -> str:
    if call.problem is not None:
        return f"{clip(call.tool, 60)}(…)"
    arguments = ", ".join(f"{name}={_value(value, 50)}" for name, value in call.arguments.items())
    return f"{clip(call.tool, 60)}({clip(arguments)})"


def show_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def show_path(change: "Change") -> str:
    return clip("/".join(str(key) for key in change.path))


def show_changes(changes: Sequence["Change"], most: int = 2) -> str:
    """What a call did, as the rest of a sentence that begins with "It"."""
    # What was lost matters most, and a counter that went up least.
    ranked = sorted(changes, key=lambda change: (not change.removed, not change.added))
    phrases = [_show_change(change) for change in ranked[:most]]
    if len(changes) > most:
        phrases.append(f"made {count(len(changes) - most, 'more change')}")
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _show_change(change: "Change") -> str:
    if change.removed:
        return f"removed {show_path(change)}"
    if change.added:
        return f"added {show_path(change)}"
    before, after = _contrast(change.before, change.after, 40)
    return f"changed {show_path(change)} from {before} to {after}"


def show_sides(change: "Change", width: int = 120) -> tuple[str, str]:
    """A change's `before` and `after`, to be set side by side."""
    if change.added:
        return "(absent)", _value(change.after, width)
    if change.removed:
        return _value(change.before, width), "(absent)"
    return _contrast(change.before, change.after, width)


def _contrast(before: Any, after: Any, width: int) -> tuple[str, str]:
    """Two values, cut so that the place where they part is still in view."""
    left, right = repr(before), repr(after)
    if max(len(left), len(right)) > width:
        pairs = enumerate(zip(left, right, strict=False))
        parting = next((at for at, (a, b) in pairs if a != b), min(len(left), len(right)))
        if (start := parting - width // 2) > 0:
            left, right = "…" + left[start:], "…" + right[start:]
    return clip(left, width), clip(right, width)


def _value(value: Any, width: int) -> str:
    return clip(repr(value), width)


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def own_name(tool: str) -> str:
    """An MCP tool's name begins with its server's."""
    return re.sub(r"^mcp__.+?__", "", tool)


def name_words(name: str) -> list[str]:
    """Of a tool, an argument or a field, in lower case."""
    return [each.casefold() for each in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
