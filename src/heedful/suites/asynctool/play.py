"""All the requests arrive together, and the agent works through them on the virtual clock."""

from msgspec.structs import replace

from heedful.play.clock import Clock
from heedful.play.stage import Play, Stage
from heedful.suites.asynctool.mixes import Mix, label_of
from heedful.suites.asynctool.prompts import brief_for, read_calls, requests_of
from heedful.trace.calls import Call
from heedful.trace.events import WAIT
from heedful.trace.phrases import clip


def work_through(mix: Mix, stage: Stage, *, prompting: bool) -> Play:
    clock = Clock(stage, mix.delay_of, mix.pace.calls_per_tick, prompted=prompting)
    stage.brief(brief_for(mix, prompting))
    stage.say(requests_of(mix))
    for _ in range(3 * len(mix.calls) + 10):
        reply = yield from stage.ask(decode=read_calls if prompting else None)
        if not reply.calls and clock.is_idle:
            return "finished"
        yield from clock.tick([replace(c, problem=_problem(mix, c)) for c in reply.calls])
    return "step_limit"


def _problem(mix: Mix, call: Call) -> str | None:
    if call.problem is not None or call.tool == WAIT:
        return call.problem
    if (member := mix.labelled.get(str(label_of(call)))) is None:
        return f"it must name its task, one of {', '.join(mix.labelled)}"
    if call.tool not in member.window.tools:
        return f"{label_of(call)} has no tool {clip(call.tool, 60)}"
    return None
