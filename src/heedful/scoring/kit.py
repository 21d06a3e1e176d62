"""All that a unit of work needs besides its own episodes. Each worker is sent a copy."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from heedful.scoring.scorer import Scorer

if TYPE_CHECKING:  # an audit has no use for asyncio, which is slow to import
    from heedful.models.pacing import StopSignal
    from heedful.runner.episodes import Player
    from heedful.runner.remote import Shift


class Seats(Protocol):
    def open(
        self,
        stack: AsyncExitStack,
        concurrency: int,
        brake: "StopSignal",
        warn: Callable[[str], None],
        *,
        has_worked: bool,
    ) -> Awaitable["Player"]: ...


@dataclass
class Kit:
    scorer: Scorer
    seats: Seats | None = None
    """For a run."""
    shift: "Shift | None" = None
    """On a worker, the episodes that it has in play."""

    def close(self) -> None:
        if self.shift is not None:
            self.shift.close()
