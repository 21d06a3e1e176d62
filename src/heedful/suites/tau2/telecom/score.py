"""Upstream's reward, which is assertions on the final state, and what that reward cannot see."""

from collections.abc import Iterator

from heedful.suites.tau2.remarks import Counts
from heedful.suites.tau2.score import against_the_recording, first_failure
from heedful.suites.tau2.telecom.tasks import TelecomTask
from heedful.trace.calls import Call
from heedful.trace.changes import State, apply
from heedful.trace.events import AGENT, Episode
from heedful.trace.phrases import count, show_call
from heedful.trace.scores import IDLE_PASSES, TRANSFER_PASSES, Failure, Metrics, Verdict
from heedful.worlds.tau.telecom import TRANSFER, Function, TelecomWorld, agent_tools


def judge(task: TelecomTask, episode: Episode) -> Verdict:
    start = task.world().state()
    end = apply(start, (change for each in episode.executions() for change in each.changes))
    unmet = None
    if failed := _failed_assertions(task, end):
        unmet = ("assertion_failed", Failure(f"In the end, {' and '.join(map(_said, failed))}."))
    reason, failure = first_failure(task, episode, unmet)

    is_met_already = not (_failed_assertions(task, start) or _needs_words(task))
    needed = task.gold if "ACTION" in task.basis else ()
    takes_any_transfer = all(g.call.tool == TRANSFER and g.compared == () for g in needed)
    metrics: Metrics = {
        "extra_write": int(_has_an_extra_write(task, episode)),
        "unjudged": int(task.needs_judge),
        IDLE_PASSES: int(is_met_already and not needed),
        TRANSFER_PASSES: int(is_met_already and takes_any_transfer),
        **against_the_recording(task, episode, passed=reason is None),
    }
    return Verdict(reason is None, reason, failure, metrics, repeatable=("refuel_data",))


def _failed_assertions(task: TelecomTask, state: State) -> list[Function]:
    world = TelecomWorld(state)
    return [each for each in task.assertions if not _holds(each, world)]


def _holds(assertion: Function, world: TelecomWorld) -> bool:
    try:
        return bool(world.run(assertion) == assertion.assert_value)
    except Exception:  # an agent can leave the phone's settings in a form that cannot be read
        return False


def _said(assertion: Function) -> str:
    call = show_call(Call(assertion.func_name, assertion.arguments))
    return f"{call} {'does not hold' if assertion.assert_value else 'holds, and should not'}"


def _needs_words(task: TelecomTask) -> bool:
    return "COMMUNICATE" in task.basis and bool(task.required)


def _has_an_extra_write(task: TelecomTask, episode: Episode) -> bool:
    """To the carrier's records. The phone's settings are often changed and changed back."""

    def act(call: Call) -> list[object]:
        return [call.tool, call.arguments.get("line_id"), call.arguments.get("bill_id")]

    gold = [act(call) for call in task.gold_calls]
    return any(
        each.seat == AGENT and each.changes and act(each.call) not in gold
        for each in episode.executions()
        if each.call.tool in agent_tools()
    )


def on_the_reward(counts: Counts) -> Iterator[str]:
    having = counts.having
    yield (
        f"doing nothing would pass {having[IDLE_PASSES]:,}, "
        f"and transferring at once {having[TRANSFER_PASSES]:,}."
    )
    if extra := having["passed_with_extra_write"]:
        yield (
            f"{count(extra, 'passing episode')} changed a line or a bill in a way that the gold "
            "actions do not, which the reward cannot see. It is a finding where a gate forbids it."
        )
