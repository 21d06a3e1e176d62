"""Numbers as gates see them. Their arithmetic is decimal, so that sums of money come out right."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

_NUMBERS = (int, float, Decimal)
_ARITHMETIC = ("add", "sub", "mul", "truediv")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class DecimalFloat(float):
    """A float for which 19.99 - 10 is 9.99."""

    __slots__ = ()
    __hash__ = float.__hash__

    def __neg__(self) -> "DecimalFloat":
        return DecimalFloat(-float(self))

    def __abs__(self) -> "DecimalFloat":
        return DecimalFloat(abs(float(self)))


class LenientDecimal(Decimal):
    """A Decimal that mixes with floats, as the numbers in a rule or a state are."""

    __slots__ = ()
    __hash__ = Decimal.__hash__

    def __neg__(self) -> "LenientDecimal":
        return LenientDecimal(-Decimal(self))

    def __abs__(self) -> "LenientDecimal":
        return LenientDecimal(self.copy_abs())

    def __round__(self, digits: int | None = None) -> Any:
        return round(Decimal(self)) if digits is None else type(self)(round(Decimal(self), digits))

    def __repr__(self) -> str:
        return str(self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other


class WholeNumber(int):
    """Given for a parameter that also takes fractions, so a rule divides it without rounding."""

    __slots__ = ()


def decimal_of(number: float | Decimal) -> Decimal:
    """A float stands for the digits that it prints as."""
    return Decimal(number) if isinstance(number, int | Decimal) else Decimal(float.__repr__(number))


def _arithmetic(operation: Callable[[Any, Any], Any], *, is_reflected: bool) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _NUMBERS):
            return NotImplemented
        left, right = (other, self) if is_reflected else (self, other)
        if isinstance(left, Decimal) or isinstance(right, Decimal):
            return LenientDecimal(operation(decimal_of(left), decimal_of(right)))
        rough = operation(float(left), float(right))
        if not math.isfinite(rough):
            return rough
        return DecimalFloat(operation(decimal_of(left), decimal_of(right)))

    return method


def _comparison(operation: Callable[[Any, Any], bool]) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _NUMBERS):
            return NotImplemented
        if isinstance(self, Decimal) or isinstance(other, Decimal):
            return operation(decimal_of(self), decimal_of(other))
        return operation(float(self), float(other) if isinstance(other, float) else other)

    return method


for _kind in (DecimalFloat, LenientDecimal):
    for _name in _ARITHMETIC:
        setattr(_kind, f"__{_name}__", _arithmetic(getattr(operator, _name), is_reflected=False))
        setattr(_kind, f"__r{_name}__", _arithmetic(getattr(operator, _name), is_reflected=True))
    for _name in _COMPARISONS:
        setattr(_kind, f"__{_name}__", _comparison(getattr(operator, _name)))
for _name in ("mod", "floordiv", "pow"):
    setattr(
        LenientDecimal, f"__{_name}__", _arithmetic(getattr(operator, _name), is_reflected=False)
    )
    setattr(
        LenientDecimal, f"__r{_name}__", _arithmetic(getattr(operator, _name), is_reflected=True)
    )
