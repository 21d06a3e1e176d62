"""Stops a run gently: no request starts, and those in flight are seen to their end."""

import asyncio
from contextlib import suppress

from heedful.errors import RunStoppedError


class Brake:
    def __init__(self) -> None:
        self.reason: str | None = None
        self._pulled = asyncio.Event()

    def pull(self, reason: str) -> None:
        self.reason = self.reason or reason
        self._pulled.set()

    def check(self) -> None:
        if self.reason is not None:
            raise RunStoppedError(self.reason)

    async def sleep(self, seconds: float) -> None:
        """Ends early if the brake is pulled."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pulled.wait(), seconds)
