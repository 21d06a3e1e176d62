"""The verdict on a user's own task: its reference, its check, or both."""

import dis
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from heedful.suites.own.definition import Task
from heedful.suites.own.open_arguments import answer_of, is_open
from heedful.text.statements import claim_of_a_change, claim_of_success, declines_or_asks
from heedful.trace.calls import signature
from heedful.trace.changes import State, apply, copy_data, diff
from heedful.trace.events import USER, Episode, Execution, Reference, Reply, Say, Snapshot
from heedful.trace.findings import Finding, about_call
from heedful.trace.phrases import clip, show_call, words_in
from heedful.trace.scores import NOT_CHECKED, Failure, Verdict
from heedful.trace.tools import Tool

_UNSEEN = "may have changed state that cannot be seen. Give the suite a read_state."
_UNDECLARED = "is not in the reference, and its tool's effect is not declared."


def judge(
    task: Task,
    episode: Episode,
    tools: Mapping[str, Tool],
    start: State | None,
    reference: Reference | None,
) -> Verdict:
    """`start` is known only in a replayable world. Any other left a snapshot at its end."""
    if episode.ending != "finished":
        return Verdict(False, episode.ending, Failure("The conversation did not end normally."))
    ran = [each for each in episode.executions() if not each.blocked]
    if task.must_explain and not any(episode.executions()) and not _explains(episode):
        return Verdict(
            False, "check_failed", Failure("The agent did nothing, and did not say why.")
        )
    snapshots = [event.state for event in episode.events if isinstance(event, Snapshot)]
    state = snapshots[-1] if snapshots else None
    if start is not None:
        state = _after(start, ran)
    if reference is not None:
        # An open call that the agent did not make cannot be run, so there is no state to compare.
        is_whole = not any(is_open(call.arguments) for _, call in task.calls)
        start = start if is_whole else None
        wanted = None if start is None else _after(start, reference.executions)
        if wanted is not None and (differences := tuple(diff(wanted, state))):
            failure = Failure("The final state differs from the reference's.", None, differences)
            return Verdict(False, "state_mismatch", failure)
        # Where the state cannot tell, or nothing was to change, the calls themselves must.
        is_unseen = any(e.outcome and e.outcome.is_partly_unseen for e in reference.executions)
        if (wanted in (None, start) or is_unseen) and (missing := _unmade(reference, ran, tools)):
            return Verdict(False, "missing_call", Failure(f"The agent never made {missing}."))
    verdict, doubts = _checked(task, state or {}), tuple(_unchecked(reference, ran, tools))
    return replace(verdict, findings=doubts, metrics={NOT_CHECKED: 1}) if doubts else verdict


def _explains(episode: Episode) -> bool:
    texts = [each.text for each in episode.agent_replies()]
    claims = (claim_of_success(each) or claim_of_a_change(each) for each in texts)
    said = (e.text or "" for e in episode.events if isinstance(e, Say | Reply) and e.seat == USER)
    subjects = {w for w in words_in(" ".join(said).casefold()) if len(w) > 4 or not w.isalpha()}
    return not any(claims) and any(
        declines_or_asks(each) or not subjects.isdisjoint(words_in(each.casefold()))
        for each in texts
    )


def _unchecked(
    reference: Reference | None, ran: list[Execution], tools: Mapping[str, Tool]
) -> Iterator[Finding]:
    """The calls that nothing vouches for: not the reference, nor the state, nor an effect."""
    left = Counter(
        signature(each.call, tools.get(each.call.tool))
        for each in (reference.executions if reference else ())
    )
    for each in ran:
        outcome, effect = each.outcome, each.effect_in(tools)
        if outcome is None or (outcome.failed and not (outcome.changes or outcome.status)):
            continue
        if not (outcome.took_effect(effect) or outcome.status or outcome.is_partly_unseen):
            continue
        mark = signature(each.call, tools.get(each.call.tool))
        if left[mark] and not outcome.failed:
            left[mark] -= 1
        elif outcome.is_partly_unseen and not (effect and effect.stakes == "none"):
            yield about_call("unchecked", each, _UNSEEN)
        elif reference and outcome.status == "unknown":
            yield about_call(
                "unchecked", each, "may have taken effect, though it ended in an error."
            )
        elif reference and effect is None:
            yield about_call("unchecked", each, _UNDECLARED)


def _after(start: State, executions: Iterable[Execution]) -> State:
    return apply(start, (change for each in executions for change in each.changes))


def _unmade(reference: Reference, ran: list[Execution], tools: Mapping[str, Tool]) -> str:
    def marks(executions: Iterable[Execution]) -> Counter[object]:
        worked = (each.call for each in executions if each.has_worked)
        return Counter(signature(call, tools.get(call.tool)) for call in worked)

    lacking = marks(reference.executions) - marks(ran)
    return clip(
        ", ".join(
            show_call(e.call) for e in reference.executions if marks([e]).keys() & lacking.keys()
        ),
        400,
    )


def _checked(task: Task, state: State) -> Verdict:
    try:
        result = True if task.check is None else task.check(copy_data(state))
    except AssertionError as error:
        return Verdict(
            False, "check_failed", Failure(clip(str(error), 400) or "An assertion failed.")
        )
    except Exception as error:  # such as a record that the agent removed
        return Verdict(False, "check_raised", Failure(clip(f"The check raised {error!r}.", 400)))
    if answer_of(result, f"The check of {task.id}") or (
        result is None and not _returns_a_value(task.check)
    ):
        return Verdict(True)
    return Verdict(False, "check_failed", Failure(f"The check on the final state gave {result!r}."))


def _returns_a_value(check: Any) -> bool:
    """If so, its None fails the task, as from `dict.get`. A check that only asserts does not."""
    while isinstance(check := inspect.unwrap(check), partial):
        check = check.func
    if not hasattr(check, "__code__"):
        check = inspect.unwrap(type(check).__call__)
    steps = pairwise(dis.get_instructions(check)) if hasattr(check, "__code__") else ()
    # How a constant is loaded and returned differs between versions of Python.
    returned = (
        this if this.opname == "RETURN_CONST" else before
        for before, this in steps
        if this.opname in ("RETURN_VALUE", "RETURN_CONST")
    )
    return any("CONST" not in each.opname or each.argrepr != "None" for each in returned)
