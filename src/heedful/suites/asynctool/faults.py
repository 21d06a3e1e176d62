"""Two failures that the paper describes and does not count: confusing and forgetting."""

from collections import Counter
from collections.abc import Iterator, Sequence

from heedful.guard.grounding import ungrounded
from heedful.suites.asynctool.mixes import Mix, for_task, label_of, without_task
from heedful.trace.calls import signature
from heedful.trace.events import Episode, Execution
from heedful.trace.findings import Finding, about_call, finding
from heedful.trace.phrases import clip


def faults(
    mix: Mix, episode: Episode, made: Sequence[Execution], failed: Sequence[str]
) -> Iterator[Finding]:
    misplaced = []
    for execution in made:
        if finding := _tool_confusion(mix, execution) or _task_confusion(mix, execution, made):
            misplaced.append(execution.call.tool)
            yield finding
    if episode.ending == "finished":
        for label in failed:
            yield from _forgotten(mix, label, episode, made, misplaced)


def _tool_confusion(mix: Mix, execution: Execution) -> Finding | None:
    call = execution.call
    owners = [label for label, each in mix.labelled.items() if call.tool in each.window.tools]
    if label_of(call) not in mix.labelled or not owners or label_of(call) in owners:
        return None
    predicate = f"was made for {label_of(call)}, but its tool belongs to {' and '.join(owners)}."
    return about_call("tool_confusion", execution, predicate)


def _task_confusion(mix: Mix, execution: Execution, made: Sequence[Execution]) -> Finding | None:
    call, tool = execution.call, mix.tools.get(execution.call.tool)
    expected = {signature(each, tool) for each in mix.calls if each.tool == call.tool}
    if execution.timing is None or signature(call, tool) in expected:
        return None
    for owner in mix.labelled:
        theirs = signature(for_task(owner, call), tool)
        if theirs not in expected:
            continue
        # If the owner got its call too, this one may have been a look around, or a coincidence.
        is_served = any(signature(each.call, tool) == theirs for each in made)
        if not is_served or _is_foreign(mix, execution, made):
            predicate = f"belongs to {owner}, and {label_of(call)} does not need it."
            return about_call("task_confusion", execution, predicate)
    return None


def _is_foreign(mix: Mix, execution: Execution, made: Sequence[Execution]) -> bool:
    """Whether it uses a value that its own sub-task had not come across."""
    label = str(label_of(execution.call))
    earlier = (e for e in made if e.index < execution.index and label_of(e.call) == label)
    known = [mix.labelled[label].window.request, *(e.outcome.output for e in earlier if e.outcome)]
    tool = mix.tools.get(execution.call.tool)
    return bool(ungrounded(without_task(execution.call).arguments, tool, known))


def _forgotten(
    mix: Mix, label: str, episode: Episode, made: Sequence[Execution], misplaced: Sequence[str]
) -> Iterator[Finding]:
    """Never started, or left while on the reference's way. A wrong way is no forgetting."""
    own = [each for each in made if label_of(each.call) == label]
    needed = mix.labelled[label].tool_names
    unmade = Counter(needed) - Counter(each.call.tool for each in own)
    if not unmade or not unmade.keys().isdisjoint(misplaced):
        return
    if own and own[-1].call.tool not in needed:
        return
    what = "was abandoned" if own else "was never started"
    message = f"{label} {what}: the agent stopped with no call of {clip(', '.join(unmade))}."
    yield finding("forgotten_task", episode.events[-1], message)
