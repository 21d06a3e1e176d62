"""How many requests may be in flight: halved when the server is busy, and regained by degrees."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    def __init__(self, most: int) -> None:
        self.limit = float(most)
        self._most = most
        self.in_flight = 0
        self._era = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Gives the era in which the request began, for `slow_down`."""
        async with self._freed:
            await self._freed.wait_for(lambda: self.in_flight < int(self.limit))
            self.in_flight += 1
        try:
            yield self._era
        finally:
            self.in_flight -= 1
            async with self._freed:
                self._freed.notify(max(int(self.limit) - self.in_flight, 0))

    def slow_down(self, era: int) -> None:
        # Requests that were sent together are refused together, and that is one signal.
        if era == self._era:
            self._era += 1
            self.limit = max(self.limit / 2, 1.0)

    def speed_up(self) -> None:
        """By one slot for each round of replies, or by a twentieth if that is more."""
        self.limit = min(self.limit + max(1 / self.limit, 0.05), self._most)
