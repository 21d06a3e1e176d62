"""When a request may start: not while the server is busy, nor once the run is stopping."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from heedful.errors import RunStoppedError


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


class StopSignal:
    """Stops a run gently: no request starts, and those in flight are seen to their end."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._is_set = asyncio.Event()

    def set(self, reason: str) -> None:
        self.reason = self.reason or reason
        self._is_set.set()

    def check(self) -> None:
        if self.reason is not None:
            raise RunStoppedError(self.reason)

    async def sleep(self, seconds: float) -> None:
        """Ends early once the signal is set."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_set.wait(), seconds)
