"""CEL expressions. The library parses and checks them, and `evaluation.py` runs them.

The library is an extra, and is imported only for a policy that has an expression.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any

from heedful.errors import HeedfulError, needs_extra
from heedful.policy import evaluation
from heedful.policy.evaluation import Evaluator, Scope
from heedful.policy.rule_functions import HELPERS, NATIVE
from heedful.trace.plain_data import as_data

_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_INTEGERS = range(-(2**63), 2**64)
_MIXED_NUMBERS = re.compile(
    r"overload for '\S+' applied to '\((?:bool, )?(?:int|double), (?:int|double)\)'"
)
_TYPE_NAMES = {
    "NULL": "null_type",
    "TIMESTAMP": "google.protobuf.Timestamp",
    "DURATION": "google.protobuf.Duration",
}
_NAMESPACES = ("strings", "google", "google.protobuf")


class Expression:
    def __init__(self, source: str, variables: Sequence[str]) -> None:
        """Raises ValueError if it does not compile."""
        environment = _environment(tuple(variables))
        try:
            environment.compile(source)
        except RuntimeError as error:
            for fault in str(error).split("ERROR: <input>:")[1:] or [str(error)]:
                if not _MIXED_NUMBERS.search(fault.partition("\n")[0]):
                    raise ValueError(_cause(fault)) from None
        self.variables: set[str] = set()
        """Those that it uses."""
        parsed = environment.compile(source, disable_check=True).serialize()
        self._root = self._node(_fields(_fields(parsed)[2][0])[2][0], frozenset(variables))

    def value(self, variables: Mapping[str, Callable[[], Any]]) -> Any:
        return self._root(Scope({name: variables[name]() for name in self.variables}))

    def _node(
        self, raw: bytes, known: frozenset[str], bound: frozenset[str] = frozenset()
    ) -> Evaluator:
        """The numbers are those of the fields in CEL's `syntax.proto`."""
        kind, (content,) = next(pair for pair in _fields(raw).items() if pair[0] != 2)
        fields = _fields(content)

        def child(raw: bytes, *names: str) -> Evaluator:
            return self._node(raw, known, bound.union(names))

        def text(number: int) -> str:
            return str(fields[number][0].decode())

        if kind == 3:
            return evaluation.constant(_constant(fields))
        if (name := _dotted(raw)) and name.partition(".")[0] not in known | bound:
            return evaluation.constant(_by_library(name, ()))
        if kind == 4:
            self.variables |= {text(1)} - bound
            return evaluation.variable(text(1))
        if kind == 5:
            select = evaluation.presence if fields[3] else evaluation.selection
            return select(child(fields[1][0]), text(2))
        if kind == 6:
            return _call(fields, child, known | bound)
        if kind == 7:
            return evaluation.listing([child(each) for each in fields[1]])
        if kind == 8 and not fields[1]:
            entries = map(_fields, fields[2])
            return evaluation.mapping([(child(each[3][0]), child(each[4][0])) for each in entries])
        if kind != 9:
            raise ValueError("a rule cannot make a protobuf message")
        names = (text(1), text(3))
        steps = [child(fields[number][0], *names) for number in (5, 6, 7)]
        return evaluation.loop(*names, child(fields[2][0]), child(fields[4][0]), *steps)


def _call(
    fields: dict[int, list[Any]], child: Callable[[bytes], Evaluator], known: Set[str]
) -> Evaluator:
    name, target = fields[2][0].decode(), fields[1]
    if target and (prefix := _dotted(target[0])) in _NAMESPACES and prefix not in known:
        name, target = f"{prefix}.{name}", []
    operands = [child(each) for each in (*target, *fields[3])]
    is_appended = name == "_+_" and _dotted(fields[3][0]) == "@result"
    function = _function(name, len(operands), is_a_method=bool(target))
    return evaluation.call("@append" if is_appended else name, operands, function)


def _fields(raw: bytes) -> dict[int, list[Any]]:
    """The library gives its tree only as a protobuf message, without the message's classes."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    found = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(raw)):
        found[field.field_number].append(field.data)
    return found


def _dotted(raw: bytes) -> str | None:
    """The name that an expression is, such as `a.b`, if it is nothing more."""
    node = _fields(raw)
    if node[4]:
        return str(_fields(node[4][0])[1][0].decode())
    if node[5] and not (selection := _fields(node[5][0]))[3]:
        owner = _dotted(selection[1][0])
        return owner and f"{owner}.{selection[2][0].decode()}"
    return None


def _constant(fields: dict[int, list[Any]]) -> Any:
    ((kind, (value,)),) = fields.items()
    if kind in (3, 5):
        return struct.unpack("<q" if kind == 3 else "<d", struct.pack("<Q", value))[0]
    if kind == 6:
        return value.decode()
    return {1: None, 2: bool(value)}.get(kind, value)


def _function(name: str, operands: int, *, is_a_method: bool) -> Callable[..., Any]:
    """Ours where it knows the operands' types, and else the library's."""
    if name in HELPERS and not is_a_method:
        return HELPERS[name]
    slots = ["{}"] * operands
    if operator := re.fullmatch(r"_(\W+)_", name):
        template = f" {operator[1]} ".join(slots)
    elif is_a_method:
        template = f"{{}}.{name}({', '.join(slots[1:])})"
    else:
        forms = {"@in": "{} in {}", "_[_]": "{}[{}]", "-_": "-{}", "!_": "!{}"}
        template = forms.get(name) or f"{name}({', '.join(slots)})"
    native = NATIVE.get(name)

    def function(*values: Any) -> Any:
        result = NotImplemented if native is None else native(*values)
        return _by_library(template, values) if result is NotImplemented else result

    return function


def _by_library(template: str, values: Sequence[Any]) -> Any:
    written, data = [], dict[str, Any]()
    for value in values:
        name = f"v{len(data)}"
        # The library gives these three kinds of value, but does not take them.
        if isinstance(value, datetime):
            source, value = f"timestamp({name})", value.isoformat()
        elif isinstance(value, timedelta):
            source, value = f"duration({name})", f"{value // timedelta(microseconds=1)}us"
        elif type(value).__name__ == "Type":
            kind = re.split("[<(]", value.name())[0]
            source, value = _TYPE_NAMES.get(kind, kind.lower()), None
        else:
            source = name
        written.append(source)
        data[name] = _readable(as_data(value, other=lambda same: same))
    try:
        result = _compiled(template.format(*written), tuple(data)).eval(data=data)
    except RuntimeError as error:
        raise ValueError(_cause(str(error))) from None
    # The library returns an error as a string, which would count as true.
    if str(result.type()) == "ERROR":
        raise ValueError(_cause(result.plain_value()))
    return result.plain_value()


@lru_cache(maxsize=1024)
def _compiled(source: str, variables: tuple[str, ...]) -> Any:
    return _environment(variables).compile(source)


@cache
def _environment(variables: tuple[str, ...]) -> Any:
    try:
        import google.protobuf.unknown_fields  # noqa: F401
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_strings
    except ImportError:
        raise HeedfulError(needs_extra("A policy with expressions", "cel")) from None
    anything = cel.Type.DYN
    helpers = [
        cel.FunctionDecl(
            name, [cel.Overload(name, anything, [anything] * each.__code__.co_argcount)]
        )
        for name, each in HELPERS.items()
    ]
    return cel.NewEnv(
        variables=dict.fromkeys(variables, anything),
        extensions=[ext_strings.ExtStrings()],
        functions=helpers,
    )


def _cause(message: str) -> str:
    return re.sub(
        r"^[A-Z_]+: (?:ERROR: <input>:)?| \(in container ''\)", "", message.partition("\n")[0]
    )


def _readable(value: Any) -> Any:
    """The library ends a string at its first NUL, and refuses what it has no type for."""
    if isinstance(value, str):
        return _UNREADABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_readable(name): _readable(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_readable, value))
    if isinstance(value, int) and value not in _INTEGERS:
        return float(max(-1e308, min(value, 1e308)))
    return value
