import sys

import pytest

from heedful import Prices
from heedful.models.prices import NoPriceError, listed_pricing
from heedful.trace.events import Usage

MILLION = 10**6


def test_cached_tokens_are_part_of_the_input():
    usage = Usage(10 * MILLION, MILLION, cache_read=6 * MILLION, cache_write=MILLION)
    assert Prices(3, 15, 0.3, 3.75)(usage) == pytest.approx(9 + 1.8 + 3.75 + 15)
    assert Prices(3, 15)(usage) == 45


@pytest.mark.integration
def test_listed_prices_count_the_cache_the_same_way():
    pricing = listed_pricing("claude-sonnet-4-5", "https://api.anthropic.com/v1/messages")
    usage = Usage(10_000, 1_000, cache_read=6_000, cache_write=1_000)
    assert pricing(usage) == pytest.approx(Prices(3, 15, 0.3, 3.75)(usage))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    with pytest.raises(NoPriceError, match=r"pip install .*heedful\[prices\]"):
        listed_pricing("m", "http://localhost/v1")


def test_a_gateway_may_count_the_cache_apart():
    usage = Usage(MILLION, 0, cache_read=10 * MILLION)
    assert Prices(3, 15, 0.3)(usage) == pytest.approx(6)
