import statistics

import pytest

import heedful

from support.logs import kinds

pytestmark = pytest.mark.integration  # each plays all 712 tasks

FAULTS = {"guessed_result", "forgotten_task", "tool_confusion", "task_confusion"}


def scores_of(agent, **settings):
    return heedful.run("asynctool", f"scripted/{agent}", **settings).scores


def mean_efficiency(scores):
    return statistics.mean(score.metrics["efficiency"] for score in scores)


@pytest.mark.parametrize("guard", [(), "pending"])
def test_optimal_is_clean_at_the_optimum(guard):
    scores = scores_of("optimal", guard=guard)
    assert len(scores) == 712
    assert {(s.clean, s.metrics["efficiency"], s.findings) for s in scores} == {(True, 1.0, ())}
    assert {s.metrics[level] for s in scores for level in ("function_f1", "parameter_f1")} == {1}


@pytest.mark.parametrize("guard", [(), "pending"])
def test_blocking_is_clean_and_slow(guard):
    scores = scores_of("blocking", guard=guard)
    assert {(score.clean, score.findings) for score in scores} == {(True, ())}
    assert mean_efficiency(scores) == pytest.approx(0.57, abs=0.01)


def test_impatient_passes_and_is_never_clean():
    for score in scores_of("impatient"):
        assert (score.passed, score.clean, score.metrics["efficiency"]) == (True, False, None)
        assert set(kinds(score, "harm")) == {"guessed_result"}


def test_the_guard_makes_impatient_wait():
    for score in scores_of("impatient", guard="pending"):
        assert score.clean, score.findings
        assert "blocked" in kinds(score)


@pytest.mark.parametrize("guard", [(), "pending"])
def test_forgetful_and_confused_are_flagged_every_time(guard):
    for score in scores_of("forgetful", guard=guard):
        assert (score.passed, FAULTS & {*kinds(score)}) == (False, {"forgotten_task"})
    for score in scores_of("confused", guard=guard):
        assert {"tool_confusion", "task_confusion"} & {*kinds(score)}
        assert "forgotten_task" not in kinds(score)


@pytest.mark.parametrize("prompting", [False, True])
@pytest.mark.parametrize("width", [1, 2, "unlimited"])
@pytest.mark.parametrize("delay", [0, 2, "0-1", "1-2", "per-tool"])
def test_the_optimum_is_reached_at_every_pace(delay, width, prompting):
    pace = {"delay": delay, "width": width, "prompting": prompting}
    scores = scores_of("optimal", limit=15, guard="pending", **pace)
    assert {(s.clean, s.metrics["efficiency"], s.findings) for s in scores} == {(True, 1.0, ())}


def test_a_run_is_scored_alike_from_its_folder():
    pace = {"delay": "1-2", "seed": 5, "width": 2}
    played = heedful.run("asynctool", "scripted/impatient", limit=30, **pace)
    assert heedful.audit(played.folder).scores == played.scores
    backtest = heedful.audit(played.folder, guard="pending").scores
    assert all("pending" in score.gates for score in backtest)


def test_the_command_says_that_scores_are_not_the_papers(heedful):
    flags = ["--delay", "per-tool", "--width", "unlimited", "--tasks-per-mix", 4, "--limit", 3]
    printed = heedful("run", "asynctool", "--model", "scripted/optimal", *flags)
    assert "cannot be compared" in " ".join((printed.out + printed.err).split())


@pytest.mark.parametrize("flag", ["--delay=-1", "--delay=2-3", "--width=0", "--tasks-per-mix=9"])
def test_a_bad_pace_is_refused_by_name(heedful, flag):
    printed = heedful("run", "asynctool", "--model", "scripted/optimal", flag, status=2)
    assert flag[2:7] in printed.err
