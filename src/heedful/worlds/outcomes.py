"""What a real tool's result or error says of whether the call worked."""

import dis
import re
import sys
from typing import Any

from heedful.files.codec import field_at, parse_if_json
from heedful.trace.calls import Outcome
from heedful.trace.plain_data import as_output
from heedful.trace.tools import Effect

_OPENS_AS_AN_ERROR = re.compile(r"error(?!s:? 0\b|\.\w)", re.IGNORECASE)
_CUT_OFF = re.compile(
    r"timed? ?out|deadline.?exceeded|broken.?pipe|disconnected|socket hang up|econnreset"
    r"|abort.?error|unexpected end of (?:json|data|stream)"
    r"|connection.{0,12}(?:reset|aborted|closed|lost|error)|(?:lost|closed the) connection"
    r"|(?:status|code|http)\W{0,4}5\d\d\b|service.?unavailable|\b5\d\d server error"
    r"|bad.?gateway|internal.?(?:server.?)?error|^error executing tool \S+$",
    re.IGNORECASE,
)
_CUT_OFF_CLASSES = re.compile(
    r"Timed?Out|Connection|Cancel|Deadline|Disconnect|IncompleteRead|ChunkedEncoding"
    r"|(?:Read|Write|Protocol|Payload|JSONDecode|InternalServer)Error",
    re.IGNORECASE,
)
_NEVER_SENT = re.compile(r"ConnectionRefused|Connect(?:or)?Error|(?:Connect|Pool)Timeout|gaierror")
_REFUSALS = re.compile(r"ValueError|PermissionError")
_TO_THE_MODEL = re.compile(r"Tool(?:Error|Exception)|ModelRetry|(?:Graph|Node)Interrupt")
_A_CRASH = re.compile(
    r"\b(?:Key|Type|Attribute|Index|Name|Reference|ZeroDivision)Error\b|NullPointer|Traceback \("
    r"|Cannot read propert|object has no attribute|^(?:Error(?: \w+ tool \S+)?: )?'\w+'$"
    r"|index out of range|division by zero|object is not \w+able|unsupported operand"
    r"|invalid literal for|could not convert string|is not (?:a function|defined)"
    r"""|"error": ?"'\w+'\""""
)


def is_an_error(output: str) -> bool:
    """Of a logged result, by the usual ways in which a tool says so without raising."""
    result = _parsed(output)
    if isinstance(result, list) and result and field_at(result[0], "type") == "text":
        output = str(field_at(result[0], "text"))
    return _names_an_error(output, result) or is_an_error_object(result)


def _parsed(output: str) -> Any:
    """Most results are spared that."""
    may_be_one = "rror" in output or (
        "false" in output and ('"ok"' in output or '"success"' in output)
    )
    return parse_if_json(output) if may_be_one else None


def _names_an_error(output: str, result: Any) -> bool:
    return bool(_OPENS_AS_AN_ERROR.match(output) or field_at(result, "error"))


def _is_no_success(result: Any) -> bool:
    return field_at(result, "success") is False or field_at(result, "ok") is False


def is_an_error_object(result: Any) -> bool:
    """As MCP, Anthropic's server tools and many APIs report a failure."""
    if not isinstance(result, dict):
        return False
    kind = result.get("type")
    is_typed = isinstance(kind, str) and kind.endswith("_error")
    return result.get("isError") is True or _is_no_success(result) or is_typed


def returned(result: Any, effect: Effect | None) -> Outcome:
    """To a read, `{"ok": false}` may be the answer, and a rule may be waiting for it."""
    data = _parsed(output := as_output(result))
    is_a_read = effect is not None and effect.kind == "read"
    failed = _names_an_error(output, data) or (_is_no_success(data) and not is_a_read)
    return failure(output, effect) if failed else Outcome(output)


def raised(error: BaseException, effect: Effect | None) -> Outcome:
    """An error that the tool did not mean may have come after it acted.

    That matters unless the tool is safe to call again.
    """
    output, chain = f"Error: {type(error).__name__}: {error}", _causes(error)
    is_safe = effect is not None and effect.stakes != "money" and bool(effect.idempotent)
    is_caused = error.__cause__ or not error.__suppress_context__
    if not is_safe and not all(map(_is_a_refusal, chain if is_caused else [error])):
        return failure(output, effect, is_open=True)
    if _NEVER_SENT.search(_classes(chain[-1:])):
        return Outcome(output, True)
    is_open = bool(_CUT_OFF_CLASSES.search(_classes(chain))) or any(map(_is_a_5xx, chain))
    return failure(output, effect, is_open=is_open)


def _is_a_refusal(error: BaseException) -> bool:
    """`raise ValueError(...)` in the host's own code is one. What `float("x")` raises is not."""
    if _TO_THE_MODEL.search(classes := _classes([error])):
        return True
    if not _REFUSALS.search(classes):
        return False
    trace, packages = error.__traceback__, []
    while trace:
        packages.append(str(trace.tb_frame.f_globals.get("__name__")).partition(".")[0])
        code, place, trace = trace.tb_frame.f_code, trace.tb_lasti, trace.tb_next
    if not packages:
        return True
    own = next((each for each in packages if each not in ("heedful", "contextlib")), None)
    is_a_librarys = packages[-1] in sys.stdlib_module_names or "site-packages" in code.co_filename
    is_raised = dis.opname[code.co_code[place]] == "RAISE_VARARGS"
    return is_raised and (packages[-1] == own or not is_a_librarys)


def failure(output: str, effect: Effect | None, *, is_open: bool = False) -> Outcome:
    """A write that was cut off, as by a timeout, may well have worked."""
    is_a_read = effect is not None and effect.kind == "read"
    is_open = is_open or bool(_CUT_OFF.search(output[:300]))
    is_open = is_open or (
        not (effect and effect.idempotent) and bool(_A_CRASH.search(output[:300]))
    )
    return Outcome(output, True, status="unknown" if is_open and not is_a_read else None)


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    for each in chain:
        further = [each.__cause__ or each.__context__, *getattr(each, "exceptions", ())]
        chain += [c for c in further if isinstance(c, BaseException) and len(chain) < 20]
    return chain


def _classes(errors: list[BaseException]) -> str:
    return " ".join(kind.__name__ for each in errors for kind in type(each).__mro__)


def _is_a_5xx(error: BaseException) -> bool:
    holders = (error, getattr(error, "response", None))
    names = ("status_code", "status", "http_status", "code")
    # Some libraries warn when a property such as `code` is read, so only plain fields are.
    statuses = (getattr(each, "__dict__", {}).get(name) for each in holders for name in names)
    return any(isinstance(each, int) and 500 <= each < 600 for each in statuses)
