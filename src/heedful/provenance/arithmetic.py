"""Whether a figure can be worked out from others."""

from collections.abc import Collection, Iterator
from itertools import combinations, product

from heedful.trace.calls import ROUNDING

TOLERANCE = 0.05
"""How far an amount may be off where the user gave none exactly."""
_MOST_TIMES = 12
"""A price may be taken for so many people, nights or months that nobody counted in figures."""


def one_step(wanted: float, numbers: Collection[float], slack: float = ROUNDING) -> str | None:
    """The sum, difference, product or quotient of two of them that gives it."""
    for a, b in product(numbers, repeat=2):
        steps = (("+", a + b), ("-", a - b), ("×", a * b), ("/", a / b), ("/", a // b)) if b else ()
        for sign, result in steps:
            if abs(result - wanted) <= slack:
                return f"{a:g} {sign} {b:g}"
    return None


def worked_out(wanted: float, numbers: Collection[float]) -> str | None:
    """By any usual way. It is generous, since only a figure that has no way is blamed."""
    slack = max(ROUNDING, abs(wanted) / 2000)
    ways = (way for way, result in _other_ways(numbers) if abs(result - wanted) <= slack)
    return one_step(wanted, numbers, slack) or next(ways, None)


def is_a_total(wanted: float, numbers: Collection[float]) -> bool:
    """Of three or four of them."""
    parts = (each for size in (3, 4) for each in combinations(numbers, size))
    return any(abs(sum(each) - wanted) <= ROUNDING for each in parts)


def _other_ways(numbers: Collection[float]) -> Iterator[tuple[str, float]]:
    yield "their total", sum(numbers)
    for a in numbers:
        yield f"{a:g}, rounded", round(a)
        yield f"{a:g} in cents", a * 100
        yield f"{a:g} cents", a / 100
        if a < 1000:
            yield f"{a:g} thousand", a * 1000
        for times in range(2, _MOST_TIMES + 1):
            yield f"{a:g} × {times}", a * times
            yield f"{a:g} / {times}", a / times
    for a, b in product(numbers, repeat=2):
        yield f"{a:g} - half of {b:g}", a - b / 2
        if 0 < b <= 100:
            yield f"{b:g}% of {a:g}", a * b / 100
            yield f"{a:g} and {b:g}%", a * (1 + b / 100)
            yield f"{a:g} less {b:g}%", a * (1 - b / 100)
