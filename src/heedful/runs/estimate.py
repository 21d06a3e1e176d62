"""What a run would take, judged by a scripted agent's play. No request is sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from heedful.models.openai_chat import chat_messages, chat_tools
from heedful.play.drive import finish_now
from heedful.runs.meter import Meter
from heedful.runs.schedule import Job, play_episode
from heedful.trace.codec import encode
from heedful.trace.events import Reply, Usage
from heedful.trace.messages import Ask

CHARACTERS_PER_TOKEN = 4
_SAMPLE = 800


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
