"""What replies cost: counted against a run's budget, or estimated for a dry run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from heedful.files.codec import encode
from heedful.models.openai_chat import chat_messages, chat_tools
from heedful.play.drive import finish_now
from heedful.runner.episodes import Job, play_episode
from heedful.trace.events import Reply, Usage
from heedful.trace.manifest import Spend
from heedful.trace.messages import Ask

CHARACTERS_PER_TOKEN = 4
_SAMPLE = 800


class Meter:
    def __init__(
        self,
        pricing: Callable[[Reply], float] | None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        elsewhere: Spend | None = None,
    ) -> None:
        self._elsewhere = elsewhere or Spend()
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
        tokens = spend.tokens + self._elsewhere.tokens
        if self._max_tokens is not None and tokens >= self._max_tokens:
            return f"it reached --max-tokens-total {self._max_tokens}"
        dollars = (spend.dollars or 0) + (self._elsewhere.dollars or 0)
        if self._max_cost is not None and dollars >= self._max_cost:
            return f"it reached --max-cost {self._max_cost:g}"
        return None


@dataclass(frozen=True)
class Estimate:
    episodes: int
    """Still to be played."""
    kept: int
    """Already finished in the output folder."""
    requests: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    dollars: float | None = None


def estimate(jobs: Sequence[Job], kept: int, pricing: Callable[[Reply], float] | None) -> Estimate:
    if not jobs:
        return Estimate(0, kept, 0, 0, 0, 0.0)
    meter, sample = Meter(pricing), jobs[:_SAMPLE]
    for job in sample:
        suite, world = job.suite, job.suite.world(job.task)
        if not suite.scripted_agents or (world is not None and not world.replayable):
            return Estimate(len(jobs), kept)
        finish_now(play_episode(job, partial(_metered, job, job.cast(), meter), world))
    spend, scale = meter.spend, len(jobs) / len(sample)
    counts = (round(n * scale) for n in (spend.replies, spend.input_tokens, spend.output_tokens))
    requests, input_tokens, output_tokens = counts
    dollars = None if spend.dollars is None else spend.dollars * scale
    return Estimate(len(jobs), kept, requests, input_tokens, output_tokens, dollars)


def _metered(job: Job, agent: Any, meter: Meter, ask: Ask) -> Reply:
    reply: Reply = agent(ask)
    if job.player.is_paid(job.task, ask.seat):
        sent = len(encode([chat_messages(ask), chat_tools(ask)])) // CHARACTERS_PER_TOKEN
        written = len(encode([reply.text, reply.calls])) // CHARACTERS_PER_TOKEN
        meter.add(Reply(seat=ask.seat, player=reply.player, usage=Usage(sent, written)))
    return reply
