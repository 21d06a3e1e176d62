"""On the corpus's real runs, the gate rules on each call as the audit judges it."""

import pytest

import heedful
from heedful.store.folder import read_episodes

from benchmarks.plain_chats import benchmark_runs
from support.logs import write


@pytest.mark.parametrize("part", ["unasked/logs", "bfcl/real", "tau/real", "traces"])
def test_the_gates_decision_equals_the_audits_finding(corpus, part):
    logs = corpus / part
    if part.endswith("real"):
        logs = write(chat for chat, _, _ in benchmark_runs(logs, "."))
    result = heedful.audit(logs, guard="unasked")
    scores, asked = {each.key: each for each in result.scores}, 0
    for episode in read_episodes(result.folder):
        score = scores[episode.suite, episode.source, episode.task, episode.trial]
        found = {
            each.event: each
            for each in score.findings
            if "trail" in each.details and each.kind != "unchecked"
        }
        for call in episode.executions():
            fire = next((each for each in call.fires if each.action != "fail"), None)
            if (finding := found.get(call.index)) is None:
                # The call failed, or was taken back.
                assert fire is None or call.outcome.failed or needs_later_events(fire, call)
                continue
            reason = fire.reason.removeprefix("This call ")
            assert reason[:40] in finding.message
            is_stopped = finding.severity == "harm" or "did not go through" in finding.message
            assert (fire.action == "ask") == is_stopped or call.outcome.status == "unknown"
            asked += is_stopped
    assert asked or part == "traces"


def needs_later_events(fire, call):
    return (
        "still stands" in fire.reason
        or fire.action == "warn"
        or fire.reason.startswith("This call has ")  # a wrong value, which was taken back
        or call.outcome.was_stopped
    )
