"""The agent's calls on the clock, above the shortest schedule."""

from collections.abc import Iterator

from heedful.suites.asynctool.mixes import Mix, label_of
from heedful.trace.calls import Call
from heedful.trace.events import WAIT, Delivery, Episode, Execution, Reply
from heedful.trace.phrases import clip, count
from heedful.trace.pictures import Span, Timeline, Tone


def timeline(mix: Mix, episode: Episode) -> Timeline:
    played = list(_spans(episode))
    best = [
        Span(_name(mix.calls[n]), tick, tick + mix.nodes[n].delay, "good")
        for n, tick in mix.optimum.starts
    ]
    ticks = max((e.timing.due for e in episode.executions() if e.timing), default=0)
    return Timeline(
        title="Calls on the clock",
        note=(
            "A tick is one reply of the agent, and a handle such as h1 names a call's late result. "
            "A call starts in the solid tick and is then pending. Red did harm, amber failed, "
            "and grey was blocked. Green is the best schedule."
        ),
        parts={
            f"The agent: {count(ticks, 'tick')}": played,
            f"The optimum: {count(mix.optimum.makespan, 'tick')}": best,
        },
    )


def _spans(episode: Episode) -> Iterator[Span]:
    """A blocked call has no timing, so the clock is followed as it ran."""
    now, pending = 0, dict[int, int]()
    for event in episode.events:
        if isinstance(event, Reply):
            now += 1
            if pending and all(call.tool == WAIT for call in event.calls):
                now = max(now, min(pending.values()))
        elif isinstance(event, Delivery):
            pending = {index: due for index, due in pending.items() if index not in event.results}
        elif isinstance(event, Execution) and event.timing and event.outcome:
            now, pending[event.index] = event.timing.started, event.timing.due
            tone: Tone = "warn" if event.outcome.failed else "plain"
            yield Span(_name(event.call), now, event.timing.due, tone, event.index)
        elif isinstance(event, Execution) and event.blocked:
            yield Span(f"{_name(event.call)} (blocked)", now, now, "faint", event.index)


def _name(call: Call) -> str:
    return clip(f"{label_of(call)} {call.tool}", 50)
