"""Counts what replies cost, and holds a run to its budget."""

from collections.abc import Callable

from heedful.trace.events import Reply
from heedful.trace.summary import Spend


class Meter:
    def __init__(
        self,
        pricing: Callable[[Reply], float] | None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
    ) -> None:
        self.spend = Spend(dollars=0.0 if pricing else None)
        self._pricing = pricing
        self._max_tokens = max_tokens
        self._max_cost = max_cost

    def add(self, reply: Reply) -> None:
        spend, usage = self.spend, reply.usage
        spend.replies += 1
        if usage is None or usage.input is None or usage.output is None:
            spend.unmetered += 1
            spend.dollars = None
            return
        spend.input_tokens += usage.input
        spend.output_tokens += usage.output
        spend.cache_read_tokens += usage.cache_read or 0
        if self._pricing and spend.dollars is not None:
            spend.dollars += self._pricing(reply)

    def exhausted(self) -> str | None:
        """Why no more requests may be sent, if that is so."""
        spend = self.spend
        if spend.unmetered and (self._max_tokens, self._max_cost) != (None, None):
            return "a reply came without token counts, so no budget can be kept"
        if self._max_tokens is not None and spend.tokens >= self._max_tokens:
            return f"it reached --max-tokens-total {self._max_tokens}"
        if self._max_cost is not None and (spend.dollars or 0) >= self._max_cost:
            return f"it reached --max-cost {self._max_cost:g}"
        return None
