"""CEL's types, and its standard functions for conversions, text and time."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

Kinds = frozenset[str]
Function = Callable[..., Any]


class Type(NamedTuple):
    name: str


class Maybe(NamedTuple):
    """CEL's optional value."""

    is_there: bool = False
    value: Any = None


_KINDS = {
    bool: "bool",
    int: "int",
    (float, Decimal): "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    type(None): "null_type",
    Type: "type",
    datetime: "timestamp",
    timedelta: "duration",
    Maybe: "optional",
}
ANY = frozenset(_KINDS.values())
TYPES = {name: Type(name) for name in ANY - {"timestamp", "duration", "optional"}} | {
    "optional_type": Type("optional"),
    "uint": Type("int"),
    "google.protobuf.Timestamp": Type("timestamp"),
    "google.protobuf.Duration": Type("duration"),
}
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_PERIOD = r"(\d+\.?\d*|\.\d+)(h|ms|m|s|us|ns)"
_TRUTHS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True)
_TRUTHS |= dict.fromkeys(("0", "f", "false", "FALSE", "False"), False)
_QUOTED = {ord(c): f"\\{e}" for c, e in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
_LOWER, _UPPER = (
    str.maketrans(ascii_letters, each * 2) for each in (ascii_lowercase, ascii_uppercase)
)


def kind_of(value: Any) -> str:
    return _kind_of_a(type(value))  # type: ignore[arg-type]


@cache
def _kind_of_a(own: type) -> str:
    return next((name for kind, name in _KINDS.items() if issubclass(own, kind)), own.__name__)  # type: ignore[arg-type]


class Overload(NamedTuple):
    parameters: list[Kinds]
    result: Kinds
    function: Function


def overloads(table: dict[str, Function]) -> dict[str, list[Overload]]:
    """Each key is `NAME PARAMETER... RESULT`. A method's name begins with a dot."""
    found: dict[str, list[Overload]] = {}
    for signatures, function in table.items():
        for name, *written in map(str.split, signatures.replace("number", "int|double").split(";")):
            *parameters, result = (ANY if e == "any" else frozenset(e.split("|")) for e in written)
            found.setdefault(name, []).append(Overload(parameters, result, function))
    return found


def resolved(name: str, known: list[Overload], operands: list[Kinds]) -> tuple[Function, Kinds]:
    """With the kinds that it may give. Raises TypeError if no such operands could fit."""

    def fitting(given: Sequence[Kinds]) -> list[Overload]:
        alike = (each for each in known if len(each.parameters) == len(given))
        if fit := [each for each in alike if all(map(frozenset.__and__, each.parameters, given))]:
            return fit
        shown = ", ".join("dyn" if each == ANY else "|".join(sorted(each)) for each in given)
        raise TypeError(f"'{name.lstrip('.')}' cannot be applied to ({shown})")

    @cache
    def for_types(*types: type) -> Function:
        return fitting([frozenset([_kind_of_a(each)]) for each in types])[0].function

    results = frozenset[str]().union(*(each.result for each in fitting(operands)))
    if name in ("==", "!=") and frozenset.isdisjoint(*operands):
        both = frozenset.union(*operands)
        if "null_type" not in both and both != {"int", "double"}:
            raise TypeError("a {} is never equal to a {}".format(*map(min, operands)))
    return lambda *values: for_types(*map(type, values))(*values), results


def _truth(text: str) -> bool:
    if text not in _TRUTHS:
        raise ValueError(f"{text!r:.40} is neither true nor false")
    return _TRUTHS[text]


def _integer(value: Any, lowest: int = -(2**63)) -> int:
    is_malformed = isinstance(value, str) and not re.fullmatch(r"\s*[+-]?[0-9]+\s*", value)
    if is_malformed or not lowest <= (number := int(value)) < lowest + 2**64:
        raise ValueError(f"{value!r:.40} is no integer within the range")
    return number


def as_text(value: Any) -> str:
    match kind_of(value):
        case "double" if math.isfinite(value):
            return repr(float(value)).removesuffix(".0")
        case "double":
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case "bool" | "null_type":
            return "null" if value is None else str(value).lower()
        case "timestamp":
            return re.sub(r"(?:(\.\d{3})000)?\+00:00", r"\1Z", value.isoformat())
        case "duration":
            return re.sub(r"(?:\.000)?000$", "", f"{value.total_seconds():f}") + "s"
        case "list":
            return f"[{', '.join(map(as_text, value))}]"
        case "map":
            return (
                f"{{{', '.join(sorted(f'{as_text(k)}: {as_text(v)}' for k, v in value.items()))}}}"
            )
        case "type":
            return next(name for name, each in TYPES.items() if each == value)
    return value.decode() if isinstance(value, bytes) else str(value)


def _timestamp(text: str) -> datetime:
    written = text.strip().upper()
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)", written):
        raise ValueError(f"{text!r:.40} is no time such as 2026-01-02T03:04:05Z")
    return datetime.fromisoformat(written).astimezone(UTC)


def _duration(text: str) -> timedelta:
    if not re.fullmatch(rf"[+-]?(?:0|(?:{_PERIOD})+)", text):
        raise ValueError(f"{text!r:.40} is no duration such as 1h30m")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PERIOD, text))
    return within_range(timedelta(seconds=-seconds if text[0] == "-" else seconds))


def within_range(duration: timedelta) -> timedelta:
    if abs(duration.total_seconds()) > 315_576_000_000:
        raise ValueError("a duration is longer than 10,000 years")
    return duration


def _part_of_a_time(part: Callable[[datetime], int]) -> Function:
    def function(moment: datetime, zone: str = "") -> int:
        if offset := re.fullmatch(r"([+-]?)(\d\d):(\d\d)", zone or "00:00"):
            shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
            return part(moment.astimezone(timezone(-shift if offset[1] == "-" else shift)))
        from zoneinfo import ZoneInfo

        return part(moment.astimezone(ZoneInfo(zone)))

    return function


def _matches(text: str, pattern: str) -> bool:
    import re2  # which takes linear time, whatever text a model gives it

    (options := re2.Options()).log_errors = False
    try:
        return bool(re2.search(pattern.encode(), text.encode(errors="replace"), options))
    except re2.error:
        raise ValueError(f"{pattern!r:.40} is no regular expression") from None


def _place(text: str, place: int) -> int:
    if not 0 <= place <= len(text):
        raise ValueError(f"a text has no place {place}")
    return place


def _substring(text: str, start: int, end: int | None = None) -> str:
    before = text[: _place(text, len(text) if end is None else end)]
    return before[_place(before, start) :]


def _last_index(text: str, part: str, start: int | None = None) -> int:
    return text.rfind(part, 0, None if start is None else _place(text, start) + len(part))


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    if most == 0 or separator:
        return text.split(separator, most - 1) if most else []
    return [*text[: most - 1], text[most - 1 :]] if 0 < most <= len(text) else list(text) or [""]


def _formatted(template: str, values: list[Any]) -> str:
    left = values[::-1]

    def clause(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        if not left:
            raise ValueError("format() has too few values")
        verb, kind = found[2], kind_of(value := left.pop())
        if verb == "s" or (kind == "double" and (verb == "d" or not math.isfinite(value))):
            return as_text(value)
        if verb in ("x", "X") and kind in ("string", "bytes"):
            digits = (value.encode() if kind == "string" else value).hex()
            return str(digits if verb == "x" else digits.upper())
        if verb in ("f", "e") and kind in ("int", "double"):
            return format(float(value), f"{found[1] or ''}{verb}")
        if (kind == "int" and verb in ("d", "x", "X", "o", "b")) or (kind, verb) == ("bool", "b"):
            return format(int(value), verb)
        raise ValueError(f"format() cannot write a {kind} as {found[0]}")

    return re.sub(r"%(\.\d{1,3})?(.?)", clause, template)


def _value(maybe: Maybe) -> Any:
    if not maybe.is_there:
        raise ValueError("value() was called on an optional that has none")
    return maybe.value


_OF_A_TIME: dict[str, Callable[[datetime], int]] = {
    "FullYear": lambda time: time.year,
    "Month": lambda time: time.month - 1,
    "Date": lambda time: time.day,
    "DayOfMonth": lambda time: time.day - 1,
    "DayOfWeek": lambda time: time.isoweekday() % 7,
    "DayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "Hours": lambda time: time.hour,
    "Minutes": lambda time: time.minute,
    "Seconds": lambda time: time.second,
    "Milliseconds": lambda time: time.microsecond // 1000,
}
STANDARD: dict[str, Function] = {
    "dyn any any; bool bool bool; bytes bytes bytes": lambda value: value,
    "timestamp timestamp timestamp; duration duration duration": lambda value: value,
    "type any type": lambda value: Type(kind_of(value)),
    "bool string bool": _truth,
    "bytes string bytes": str.encode,
    "int bool|number|string int": _integer,
    "int timestamp int": lambda moment: math.floor(moment.timestamp()),
    "uint number|string int": lambda value: _integer(value, 0),
    "double number|string double": float,
    "string bool|number|string|bytes|timestamp|duration string": as_text,
    "timestamp string timestamp": _timestamp,
    "timestamp int timestamp": lambda seconds: _EPOCH + timedelta(seconds=seconds),
    "duration string duration": _duration,
    "size string|bytes|list|map int; .size string|bytes|list|map int": len,
    ".contains string string bool": str.__contains__,
    ".startsWith string string bool": str.startswith,
    ".endsWith string string bool": str.endswith,
    "matches string string bool; .matches string string bool": _matches,
    ".charAt string int string": lambda text, place: _substring(text, place)[:1],
    ".indexOf string string int": str.find,
    ".indexOf string string int int": lambda text, part, at: text.find(part, _place(text, at)),
    ".lastIndexOf string string int; .lastIndexOf string string int int": _last_index,
    ".substring string int string; .substring string int int string": _substring,
    ".replace string string string string; .replace string string string int string": str.replace,
    ".split string string list; .split string string int list": _split,
    ".join list string; .join list string string": lambda items, between="": between.join(items),
    ".lowerAscii string string": lambda text: text.translate(_LOWER),
    ".upperAscii string string": lambda text: text.translate(_UPPER),
    ".trim string string": str.strip,
    ".reverse string string": lambda text: text[::-1],
    ".format string list string": _formatted,
    "strings.quote string string": lambda text: f'"{text.translate(_QUOTED)}"',
    "optional.of any optional": lambda value: Maybe(True, value),
    "optional.none optional": Maybe,
    ".hasValue optional bool": lambda maybe: maybe.is_there,
    ".value optional any": _value,
    ".getHours duration int": lambda period: int(period / timedelta(hours=1)),
    ".getMinutes duration int": lambda period: int(period / timedelta(minutes=1)),
    ".getSeconds duration int": lambda period: int(period.total_seconds()),
    ".getMilliseconds duration int": lambda period: int(math.fmod(period / _MILLISECOND, 1000)),
    **{
        f".get{name} timestamp int; .get{name} timestamp string int": _part_of_a_time(part)
        for name, part in _OF_A_TIME.items()
    },
}
