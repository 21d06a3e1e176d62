"""CEL expressions. The library is an extra, and is imported only for a policy that has one."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from heedful.errors import HeedfulError, needs_extra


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
