"""What a server's complaint means for the run."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from heedful.files.codec import field_at, parse
from heedful.trace.phrases import clip


class Cause(Enum):
    BUSY = auto()
    """Retry, with fewer requests at once."""
    PASSING = auto()
    """Retry."""
    NO_API = auto()
    """Nothing that speaks the API answered. A wrong address, unless it has answered before."""
    OVERFLOW = auto()
    REFUSAL = auto()
    MALFORMED_CALL = auto()
    """The model wrote a call that the server could not read, and so it sent no reply."""
    BAD_REQUEST = auto()
    """This request will never work. A wrong setting, unless others have worked."""
    SETUP = auto()
    """No request will work: the key, the model's name, the address or the bill."""


@dataclass(frozen=True)
class FailedRequest:
    cause: Cause
    message: str
    status: int | None = None
    wait: float | None = None
    """The seconds that the server asked for."""


_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|context_window_exceeded|prompt is too long"
    r"|maximum (context|model|prompt) length|exceeds? the (available |model's )?context"
    r"|longer than the (model's context|maximum model)|exceed context limit"
    r"|input token count.{0,30}exceeds|input is too long|(longer than|exceeds) the context length"
    r"|current length is \d+ while limit is|`inputs` tokens \+ `max_new_tokens` must be"
    r"|input tokens exceed the configured limit",
    re.IGNORECASE,
)
_SETUP = re.compile(
    r"insufficient_quota|credit balance is too low|billing_(error|hard_limit|not_active)"
    r"|--jinja|--enable-auto-tool-choice|does not support tools|API_KEY_INVALID"
    r"|reached your specified (workspace )?API usage limits|enforced_spend_limit_reached"
    r'|"quotaId":\s*"[^"]*PerDay|"quotaValue":\s*"0"|exceeded for metric[^"]{0,200}limit: 0\b',
    re.IGNORECASE,
)
# Only when the limit alone fills the context is it no fault of the conversation's.
_OUTPUT_LIMITS = (
    re.compile(r"is too large: (?P<limit>\d+)\..{0,60}context length is (?P<context>\d+)"),
    re.compile(
        r"context length is (?P<context>\d+) .{0,200}?\b(?P<limit>\d+) in the (output|completion)"
    ),
    re.compile(r"context length is (?P<context>\d+) .{0,60}?requested (?P<limit>\d+) output"),
    re.compile(r"be <= (?P<context>\d+)\..{0,60}?(?P<limit>\d+) `max_new_tokens`"),
)
_REFUSAL = re.compile(
    r'"(content_filter|content_policy_violation|bio_policy|misalignment_policy_violation)\\?"'
    r"|requires moderation|flagged as potentially violating"
)
_MALFORMED_CALL = re.compile("error parsing tool call|tool_use_failed")
# Ollama passes on its parsers' own errors. From another status, they would be about our request.
_UNPARSED = re.compile(
    r"XML syntax error|failed to parse (XML|JSON|tool|input)|expected element type|tool call pars"
    r"|invalid character \W.{1,8}\W (after|in|looking)|unexpected end of JSON input"
    r"|tool \S{1,80} not found|unknown tool|json: cannot unmarshal|empty (function|tool) name",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_BUSY = re.compile("rate_limit|overloaded", re.IGNORECASE)
_PAGE_PARTS = re.compile(r"<[^<>]*+>")


def classify(status: int, headers: Mapping[str, str], body: str) -> FailedRequest:
    """For any answer that is not a reply. Gateways send some errors with status 200."""
    error = _error_in(body)
    message = f"HTTP {status}: {_message(error, body)}"
    if 200 <= status < 300:
        if error is None:
            return FailedRequest(Cause.NO_API, f"the answer is not this API's ({message})", status)
        code = error.get("code") if isinstance(error, dict) else None
        status = code if type(code) is int else 500
    if 300 <= status < 400:
        return FailedRequest(
            Cause.SETUP, f"HTTP {status}: it redirects to {headers.get('Location')}"
        )
    cause = _cause(status, body)
    advice = headers.get("x-should-retry")
    if advice == "true" and cause is Cause.BAD_REQUEST:
        cause = Cause.PASSING
    elif advice == "false" and cause in (Cause.BUSY, Cause.PASSING):
        cause = Cause.BAD_REQUEST
    wait = _asked_wait(headers)
    if wait is None and (delay := _RETRY_DELAY.search(body)):
        wait = float(delay[1])  # Gemini's way
    return FailedRequest(cause, message, status, wait)


def _cause(status: int, body: str) -> Cause:
    if status == 402 or _SETUP.search(body) or fills_the_context(body):
        return Cause.SETUP
    if status in (429, 529):
        return Cause.BUSY
    if is_overflow(body):
        return Cause.OVERFLOW
    if status in (400, 403, 500) and _REFUSAL.search(body):
        return Cause.REFUSAL
    if _MALFORMED_CALL.search(body) or (status == 500 and _UNPARSED.search(body)):
        return Cause.MALFORMED_CALL
    if status < 500 and body.lstrip().startswith("<"):
        return Cause.NO_API  # a page from some gateway, which may be gone in a moment
    if status in (401, 403, 404, 405, 407, 410, 501):
        return Cause.SETUP
    if status in (408, 409) or status >= 500:
        return Cause.BUSY if _BUSY.search(body) else Cause.PASSING
    return Cause.BAD_REQUEST


def fills_the_context(complaint: str) -> bool:
    """Whether the output limit alone takes up most of the context."""
    found = filter(None, (each.search(complaint) for each in _OUTPUT_LIMITS))
    return any(int(each["limit"]) > 0.75 * int(each["context"]) for each in found)


def is_overflow(complaint: str) -> bool:
    return _OVERFLOW.search(complaint) is not None


def reported_error(answer: Any) -> Any:
    """The error that an answer carries, at its top or in its first choice."""
    if not isinstance(answer, dict):
        return None
    choices = answer.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    if isinstance(choice, dict) and choice.get("finish_reason") in ("error", "abort"):
        return choice.get("error") or "the reply ended in an error"
    return answer.get("error") or None


def _error_in(body: str) -> Any:
    try:
        answer = parse(body)
    except (ValueError, RecursionError):
        return None
    return reported_error(answer[0] if isinstance(answer, list) and answer else answer)


def _message(error: Any, body: str) -> str:
    if isinstance(error, dict):
        raw = field_at(error, "metadata", "raw")  # OpenRouter's place for the provider's own
        error = f"{error.get('message') or error.get('code') or error} {raw or ''}"
    text = str(error) if error else _PAGE_PARTS.sub(" ", body[:10_000])
    return clip(" ".join(text.split()), 500) or "no message"


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("Retry-After", 1.0)):
        if (text := headers.get(name)) is None:
            continue
        try:
            seconds = float(text) * unit
        except ValueError:
            date = email.utils.parsedate_tz(text)
            seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
