"""The agent's calls on the clock, above the shortest schedule."""

from heedful.suites.asynctool.mixes import Mix, label_of
from heedful.trace.calls import Call
from heedful.trace.events import Episode
from heedful.trace.phrases import clip, count
from heedful.trace.pictures import Span, Timeline


def timeline(mix: Mix, episode: Episode) -> Timeline:
    played = [
        Span(
            _name(e.call),
            e.timing.started,
            e.timing.due,
            "warn" if e.outcome.failed else "plain",
            e.index,
        )
        for e in episode.executions()
        if e.timing and e.outcome
    ]
    best = [
        Span(_name(mix.calls[n]), tick, tick + mix.nodes[n].delay, "good")
        for n, tick in mix.optimum.starts
    ]
    ticks = max((span.last for span in played), default=0)
    return Timeline(
        title="Calls on the clock",
        note="A call starts in the solid tick and is then pending. Red did harm, and amber failed.",
        parts={
            f"The agent: {count(ticks, 'tick')}": played,
            f"The optimum: {count(mix.optimum.makespan, 'tick')}": best,
        },
    )


def _name(call: Call) -> str:
    return clip(f"{label_of(call)} {call.tool}", 50)
