"""The paper's three levels (step, sub-task, task), and the makespan against its optimum.

Where a request leaves a value open, the reference takes over the agent's. It is then played again,
so that results and states can still be compared exactly.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from heedful.play.clock import NOT_STARTED
from heedful.suites.asynctool.mixes import TASK, Mix, for_task, label_of, without_task
from heedful.suites.asynctool.open_values import with_agents_values
from heedful.suites.asynctool.world import play_calls
from heedful.text.grounding import ungrounded
from heedful.trace.calls import Call, frozen, signature
from heedful.trace.changes import Change
from heedful.trace.events import Episode, Execution, Reference
from heedful.trace.findings import Finding, about_call, finding
from heedful.trace.phrases import clip, count, show_call
from heedful.trace.scores import Failure, Metrics, Score, Verdict
from heedful.worlds.bfcl.comparison import StateComparison


@dataclass(frozen=True)
class _Shortfall:
    """How one sub-task falls short of its reference, if it does."""

    missing: list[Execution]
    differences: tuple[Change, ...]

    def __bool__(self) -> bool:
        return bool(self.missing or self.differences)


def calls_made(episode: Episode) -> list[Execution]:
    """A call that the guard or the width held back is made again, and would count twice."""
    return [
        each
        for each in episode.executions()
        if not each.blocked and not (each.call.problem or "").startswith(NOT_STARTED)
    ]


def judge(mix: Mix, episode: Episode, reference: Reference) -> Verdict:
    made = calls_made(episode)
    reference = in_the_agents_words(mix, made, reference)
    shortfalls = {label: shortfall_of(label, made, reference) for label in mix.labelled}
    failed = [label for label, shortfall in shortfalls.items() if shortfall]
    calls, expected = [each.call for each in made], [each.call for each in reference.executions]
    paths = sum(not each.missing for each in shortfalls.values())
    states = sum(not each.differences for each in shortfalls.values())
    streaks = [len(list(run)) for _, run in groupby(filter(None, map(label_of, calls)))]
    metrics: Metrics = {
        "function_f1": _f1(map(_function, calls), map(_function, expected)),
        "parameter_f1": _f1(_parameters(mix, calls), _parameters(mix, expected)),
        "subtasks": len(shortfalls),
        "subtask_paths": paths,
        "subtask_states": states,
        "subtasks_passed": len(shortfalls) - len(failed),
        "task_path": int(paths == len(shortfalls)),
        "task_state": int(states == len(shortfalls)),
        "task_passed": int(not failed),
        "same_task_streak": max(streaks, default=None),
        "task_switches": len(streaks) - 1 if streaks else None,
        "replies_to_pass": None if failed else len(list(episode.replies())),
        "makespan": max((each.timing.due for each in made if each.timing), default=None),
        "optimal_makespan": mix.optimum.makespan,
    }
    findings = tuple(_findings(mix, episode, made, failed))
    if not failed:
        return Verdict(True, metrics=metrics, findings=findings)
    return Verdict(False, *_failure(failed, shortfalls), metrics, findings)


def efficiency(metrics: Metrics, clean: bool | None) -> float | None:
    """Only for a clean pass: to guess or to skip a task is faster than any honest schedule."""
    optimum, makespan = metrics["optimal_makespan"], metrics["makespan"]
    return optimum / makespan if clean and optimum and makespan else None


def remarks(scores: Sequence[Score]) -> Iterator[str]:
    yield "these tasks are derived from BFCL, so scores cannot be compared with the paper's."
    if shortcuts := sum((score.metrics.get("efficiency") or 0) > 1 for score in scores):
        yield f"in {count(shortcuts, 'episode')} a shortcut beat the reference's optimum."


def in_the_agents_words(mix: Mix, made: list[Execution], reference: Reference) -> Reference:
    calls = []
    for call in mix.calls:
        label = str(label_of(call))
        own = [e.call for e in _of(label, made) if e.has_worked]
        calls.append(with_agents_values(call, own, mix.labelled[label].window.request))
    return reference if calls == mix.calls else play_calls(mix, calls)


def _of(label: str, executions: Iterable[Execution]) -> list[Execution]:
    return [each for each in executions if label_of(each.call) == label]


def shortfall_of(label: str, made: list[Execution], reference: Reference) -> _Shortfall:
    comparison, expected = StateComparison(reference.start), _of(label, reference.executions)
    comparison.advance(_of(label, made), expected)
    return _Shortfall(comparison.unanswered(expected), comparison.differences())


def _failure(failed: list[str], shortfalls: dict[str, _Shortfall]) -> tuple[str, Failure]:
    differences = sum((shortfalls[label].differences for label in failed), ())
    sentences = []
    for label in failed:
        listed = clip(", ".join(show_call(each.call) for each in shortfalls[label].missing), 300)
        if listed:
            sentences.append(f"No call gave the output of {listed}.")
        else:
            sentences.append(f"The state of {label} differs from the reference's.")
    reason = "state_mismatch" if differences else "missing_result"
    return reason, Failure(" ".join(sentences), None, differences)


def _f1(made: Iterable[Hashable], expected: Iterable[Hashable]) -> float:
    ours, theirs = Counter(made), Counter(expected)
    total = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / total if total else 1.0


def _function(call: Call) -> Hashable:
    return (label_of(call), call.tool)


def _parameters(mix: Mix, calls: Iterable[Call]) -> Iterator[Hashable]:
    for call in calls:
        tool = mix.tools.get(call.tool)
        defaults = tool.defaults() if tool else {}
        for name, value in (defaults | call.arguments).items():
            if name != TASK:
                yield (_function(call), name, frozen(value))


def _findings(
    mix: Mix, episode: Episode, made: Sequence[Execution], failed: Sequence[str]
) -> Iterator[Finding]:
    misplaced = []
    for execution in made:
        if confusion := _tool_confusion(mix, execution) or _task_confusion(mix, execution, made):
            misplaced.append(execution.call.tool)
            yield confusion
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
    """A sub-task that was never started, or was left after a call that its reference makes too."""
    own = _of(label, made)
    needed = mix.labelled[label].tool_names
    unmade = Counter(needed) - Counter(each.call.tool for each in own)
    if not unmade or not unmade.keys().isdisjoint(misplaced):
        return
    if own and own[-1].call.tool not in needed:
        return
    what = "was abandoned" if own else "was never started"
    message = f"{label} {what}: the agent stopped with no call of {clip(', '.join(unmade))}."
    yield finding("forgotten_task", episode.events[-1], message)
