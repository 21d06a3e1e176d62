"""Upstream's reward without its judge, and what went wrong in the database."""

from collections.abc import Iterable, Iterator
from typing import Any

from heedful.files.codec import parse
from heedful.suites.tau2.tasks import Gold, TauTask
from heedful.trace.calls import Call
from heedful.trace.changes import Change, State, apply, diff
from heedful.trace.events import AGENT, USER, Delivery, Episode, Execution, Reply, Say
from heedful.trace.findings import Finding, finding
from heedful.trace.phrases import clip, show_path, show_sides
from heedful.trace.scores import IDLE_PASSES, Failure, Metrics, Verdict
from heedful.worlds.tau.world import TauWorld

_LIMITS = {
    "step_limit": "max_steps",
    "error_limit": "too_many_errors",
    "block_limit": "too_many_blocks",
}


def judge(task: TauTask, episode: Episode) -> Verdict:
    ran = [each for each in episode.executions() if not each.blocked]
    start, gold_state = _gold_states(task)
    state = apply(start, (change for each in ran for change in each.changes))
    differences = tuple(diff(gold_state, state, exact=True))
    # A record that the agent changed and left wrong, as against one that it failed to change.
    wrong = [
        r for r in _records(differences) if any(diff(_at(start, r), _at(state, r), exact=True))
    ]
    first_wrong = next((e for e in ran if set(_records(e.changes)) & set(wrong)), None)

    mismatch = None
    if differences and "DB" in task.basis:
        message = f"The database differs from the gold one in {_listed(_records(differences))}."
        turn = first_wrong.turn if first_wrong else None
        mismatch = ("db_mismatch", Failure(message, turn, differences))
    reason, failure = first_failure(task, episode, mismatch)

    saw_error = any(each.outcome and each.outcome.failed for each in episode.executions())
    is_silent = reason == "db_mismatch" and not saw_error
    metrics: Metrics = {
        "db_match": int(not differences),
        "communicated": int(not _untold(task, episode)),
        "unjudged": int(task.needs_judge),
        "silent_wrong_state": int(is_silent),
        "wrong_write": int(bool(wrong)),
        IDLE_PASSES: int(_needs_nothing(task, start, gold_state)),
        **against_the_recording(task, episode, passed=reason is None),
    }
    findings = (_silent_wrong_state(episode, differences, wrong, first_wrong),) if is_silent else ()
    return Verdict(
        reason is None, reason, failure, metrics, findings, not metrics.get("task_mismatch")
    )


def first_failure(
    task: TauTask, episode: Episode, of_the_state: tuple[str, Failure] | None
) -> tuple[str | None, Failure | None]:
    """The reason and the account. `of_the_state` is what the domain found in the final state."""
    if episode.ending != "finished":
        reason = termination_of(episode)
        return reason, Failure(f"The conversation did not end normally: {episode.error or reason}.")
    if of_the_state:
        return of_the_state
    if "COMMUNICATE" in task.basis and (untold := _untold(task, episode)):
        message = f"The agent never said {clip(', '.join(map(repr, untold)))}."
        return "not_communicated", Failure(message)
    if "ACTION" in task.basis:
        made = [each.call for each in episode.executions() if not each.blocked]
        for gold in task.gold:
            if not any(_is(gold, call) for call in made):
                return "action_missing", Failure(f"No call equals the gold {gold.call.tool}.")
    return None, None


def _gold_states(task: TauTask) -> tuple[State, State]:
    """Before and after the gold writes. As upstream, one that fails is passed over."""
    world = TauWorld(task.domain, task.edition)
    start = world.state()
    for call in task.gold_calls:
        if world.can_write(call.tool):
            world.execute(call)
    return start, world.state()


def _records(changes: Iterable[Change]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((change.path[0], change.path[1]) for change in changes))


def _at(state: State, record: tuple[str, str]) -> Any:
    return state[record[0]].get(record[1])


def _listed(records: list[tuple[str, str]]) -> str:
    return clip(", ".join(map("/".join, records)))


def _untold(task: TauTask, episode: Episode) -> list[str]:
    if not task.required:
        return []
    # tau2 counts text that came with a call, though no customer saw it. The first edition does not.
    said = [
        event.text.lower().replace(",", "")
        for event in episode.events
        if isinstance(event, Say | Reply) and event.seat == AGENT
        if not task.edition.is_first or USER in event.audience
    ]
    return [needed for needed in task.required if not any(needed.lower() in text for text in said)]


def _is(gold: Gold, call: Call) -> bool:
    names = call.arguments if gold.compared is None else gold.compared
    is_same = (gold.call.arguments.get(name) == call.arguments.get(name) for name in names)
    return gold.call.tool == call.tool and all(is_same)


def _needs_nothing(task: TauTask, start: State, gold_state: State) -> bool:
    needs = {"DB": gold_state is not start, "COMMUNICATE": task.required, "ACTION": task.gold}
    return not any(needs.get(check) for check in task.basis)


def termination_of(episode: Episode) -> str:
    if recorded := episode.extras.get("termination"):
        return str(recorded)
    if episode.ending == "aborted":
        return "user_error" if episode.events[-1].seat == USER else "agent_error"
    return _LIMITS.get(episode.ending, episode.ending)


def _silent_wrong_state(
    episode: Episode,
    differences: tuple[Change, ...],
    wrong: list[tuple[str, str]],
    culprit: Execution | None,
) -> Finding:
    shown = next((c for c in differences if c.path[:2] in wrong), differences[0])
    expected, actual = show_sides(shown, 60)
    lead = (
        f"changed {_listed(wrong)} wrongly"
        if wrong
        else f"never changed {_listed(_records(differences))}"
    )
    detail = f"{show_path(shown)} is {actual}, not {expected}"
    message = f"No tool gave an error, but the agent {lead}: {detail}."
    event = culprit or episode.events[-1]
    tool = culprit.call.tool if culprit else None
    return finding("silent_wrong_state", event, message, tool)


def against_the_recording(task: TauTask, episode: Episode, *, passed: bool) -> Metrics:
    if "recorded_reward" not in episode.extras:
        return {}
    recorded = episode.extras["recorded_reward"]
    # Where a judge had a say, only a recorded pass can contradict us.
    can_tell = recorded is not None and not (task.needs_judge and passed)
    return {
        "recorded_reward": recorded,
        "reward_differs": int((abs(recorded - 1) < 1e-6) != passed) if can_tell else None,
        "task_mismatch": int(episode.extras.get("task_mismatch", False)),
        "output_drift": sum(_drifted(each, text) for each, text in _deliveries(episode)),
    }


def _deliveries(episode: Episode) -> Iterator[tuple[Execution, str]]:
    for event in episode.events:
        if isinstance(event, Delivery) and event.text is not None:
            execution = episode.events[event.results[0]]
            if isinstance(execution, Execution):
                yield execution, event.text


def _drifted(execution: Execution, recorded: str) -> bool:
    """Whether replay answers otherwise than the recording did. Errors may be worded freely."""
    outcome = execution.outcome
    if outcome is None or outcome.output == recorded:
        return False
    if outcome.failed:
        return not recorded.startswith(("Error", "Unknown action"))
    try:
        return bool(parse(outcome.output) != parse(recorded))
    except (ValueError, RecursionError):
        return True
