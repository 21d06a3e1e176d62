"""What the shaped reward pays for, and what it charges for a slow schedule."""

from collections.abc import Iterator

from heedful.suites.asynctool.mixes import Mix, label_of, without_task
from heedful.suites.asynctool.score import calls_made, in_the_agents_words, shortfall_of
from heedful.text.grounding import source_of
from heedful.trace.events import Episode, Execution, Reference
from heedful.trace.phrases import show_call
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Score


def goals(mix: Mix, episode: Episode, reference: Reference) -> Iterator[Goal]:
    made = calls_made(episode)
    reference = in_the_agents_words(mix, made, reference)
    for label in mix.labelled:
        is_done = not shortfall_of(label, made, reference)
        yield Goal(is_done, f"{label} was {'done' if is_done else 'not done'}.")
    if episode.ending != "finished":
        yield Goal(False, "The agent did not stop.")


def slowness(episode: Episode, score: Score, reference: Reference) -> Iterator[Fault]:
    """A step that is charged as waste is not charged again for its tick."""
    optimum, makespan = score.metrics["optimal_makespan"], score.metrics["makespan"]
    if optimum and makespan:
        last = max((each for each in calls_made(episode) if each.timing), key=_due)
        wasted = sum(f.kind == "surplus_step" and f.event < last.index for f in score.findings)
        allowed = optimum + sum(_ticks_of_needed_looks(episode, score, reference))
        if (ticks := makespan - wasted) > allowed:
            account = f"The last result, of {show_call(last.call)}, came at tick {makespan}."
            hint = f"With the calls of its sub-tasks better overlapped, {allowed} ticks would do."
            yield Fault("delay", f"{account} {hint}", share=1 - allowed / ticks)


def _ticks_of_needed_looks(episode: Episode, score: Score, reference: Reference) -> Iterator[int]:
    """The reference knows the answers, and skips reads that show an agent its next argument."""
    made, seen = (
        calls_made(episode),
        [(e.call.tool, e.call.arguments) for e in reference.executions],
    )
    wasted = {each.event for each in score.findings if each.severity == "waste"}
    for place, each in enumerate(made):
        call, is_a_read = each.call, each.effect and each.effect.kind == "read"
        reply = max(r.index for r in episode.agent_replies() if r.index < each.index)
        if not (is_a_read and each.timing and each.outcome) or wasted & {each.index, reply}:
            continue
        later = (e.call for e in made[place + 1 :] if label_of(e.call) == label_of(call))
        values = (v for e in later for v in without_task(e).arguments.values() if type(v) is str)
        shown = source_of(each.outcome.output)
        if (call.tool, call.arguments) not in seen and any(map(shown.holds, values)):
            seen.append((call.tool, call.arguments))
            yield each.timing.due - each.timing.started + 1


def _due(execution: Execution) -> tuple[int, int]:
    return execution.timing.due if execution.timing else 0, execution.index
