"""What an environment gives its caller after each reply."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from heedful.trace.events import Episode
from heedful.trace.rewards import RewardItem
from heedful.trace.scores import Score


@dataclass(frozen=True)
class Step:
    messages: list[dict[str, Any]] = field(repr=False)
    """The whole conversation so far, in OpenAI's chat format."""
    tools: list[dict[str, Any]] = field(repr=False)
    seat: str
    """Whose conversation this is, and who must reply next."""
    reward: float = 0.0
    """0 until the episode is done."""
    score: Score | None = None
    items: Sequence[RewardItem] = field(default=(), repr=False)
    """Each credit and cost of a shaped reward, with its reason and its turn."""
    episode: Episode | None = field(default=None, repr=False, compare=False)
    """Once it is done, for `Environment.save`."""

    @property
    def done(self) -> bool:
        return self.score is not None

    @property
    def parts(self) -> dict[str, float]:
        """The items' sums, by their part."""
        sums: dict[str, float] = {}
        for item in self.items:
            sums[item.part] = round(sums.get(item.part, 0) + item.amount, 6)
        return sums
