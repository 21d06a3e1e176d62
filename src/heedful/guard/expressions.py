"""CEL expressions, and the data that goes into them.

The library is an extra, and is imported only for a policy that has an expression.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from heedful.errors import HeedfulError, needs_extra
from heedful.files.codec import encode

_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_INTEGERS = range(-(2**63), 2**64)


class Expression:
    def __init__(self, source: str, variables: Sequence[str]) -> None:
        """Raises ValueError if it does not compile."""
        try:
            self._compiled = _environment(tuple(variables)).compile(source)
        except RuntimeError as error:
            raise ValueError(_cause(str(error))) from None
        # Converting a variable costs its size, so only those that it may use are made.
        self.variables = [name for name in variables if re.search(rf"\b{name}\b", source)]
        self.source = source

    def value(self, variables: Mapping[str, Callable[[], Any]]) -> Any:
        result = self._compiled.eval(data={name: variables[name]() for name in self.variables})
        # The library returns an error as a string, which would count as true.
        if str(result.type()) == "ERROR":
            raise ValueError(_cause(result.plain_value()))
        return result.plain_value()


@cache
def _environment(variables: tuple[str, ...]) -> Any:
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_strings
    except ImportError:
        raise HeedfulError(needs_extra("A policy with expressions", "cel")) from None
    return cel.NewEnv(
        variables=dict.fromkeys(variables, cel.Type.DYN), extensions=[ext_strings.ExtStrings()]
    )


def _cause(message: str) -> str:
    return re.sub(
        r"^[A-Z_]+: (?:ERROR: <input>:)?| \(in container ''\)", "", message.partition("\n")[0]
    )


def texts_with(part: str, value: Any) -> list[str]:
    """Keys too. There are seldom any, and the encoder tells that far faster than a walk."""
    if encode(part)[1:-1] not in encode(value):
        return []
    return [text for text in _texts_in(value) if part in text]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def whole(arguments: dict[str, Any]) -> dict[str, Any]:
    """The library ends a string at its first NUL, so a rule would not see what the tool gets."""
    if texts_with("\0", arguments):
        raise ValueError("an argument holds a NUL character")
    return arguments


def readable(value: Any) -> Any:
    """For what the caller cannot put right, such as a past call."""
    if isinstance(value, str):
        return _UNREADABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {readable(name): readable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(readable, value))
    if isinstance(value, int) and value not in _INTEGERS:
        return float(max(-1e308, min(value, 1e308)))
    return value
