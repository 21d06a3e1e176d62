"""What tokens cost."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass

from heedful.errors import HeedfulError, needs_extra
from heedful.trace.events import Usage

Pricing = Callable[[Usage], float]
"""Dollars for one reply."""

HOW_TO_PRICE = "Give --prices INPUT,OUTPUT in dollars for a million tokens"


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens. Cached tokens cost as much as other input unless given."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= price < math.inf for price in astuple(self) if price is not None):
            raise HeedfulError("A price must be a number from 0 up.")

    def __call__(self, usage: Usage) -> float:
        total = _all_input(usage) * self.input + (usage.output or 0) * self.output
        cached = ((usage.cache_read, self.cache_read), (usage.cache_write, self.cache_write))
        for tokens, price in cached:
            if tokens and price is not None:
                total += tokens * (price - self.input)
        return total / 1e6


def _all_input(usage: Usage) -> int:
    """Some gateways count the cache apart, as Anthropic does."""
    given, cached = usage.input or 0, (usage.cache_read or 0) + (usage.cache_write or 0)
    return given + cached if cached > given else given


class NoPriceError(LookupError):
    """Says why, and what to do."""


def listed_pricing(name: str, api_url: str) -> Pricing:
    """From the data bundled in `genai-prices`. By address, so that a local model is not priced."""
    try:
        import genai_prices
    except ImportError:
        raise NoPriceError(f"{HOW_TO_PRICE}. {needs_extra('Looking it up', 'prices')}") from None

    def pricing(usage: Usage) -> float:
        counted = genai_prices.Usage(
            input_tokens=_all_input(usage),
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return float(genai_prices.calc_price(counted, name, provider_api_url=api_url).total_price)

    try:
        pricing(Usage(1, 1))
    except LookupError:
        raise NoPriceError(f"genai-prices does not list it there. {HOW_TO_PRICE}.") from None
    return pricing
