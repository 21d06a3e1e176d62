import json
import re
import shlex
from pathlib import Path

import pytest


def write_run(name, outcomes, **fields):
    """`outcomes` has the trials of each task: P clean, H passed with harm, F failed, E error."""
    lines = [
        {"suite": "s", "task": str(task), "trial": trial, "model": "m", "category": "ab"[task % 2]}
        | (
            {"status": "error"}
            if mark == "E"
            else {"status": "scored", "passed": mark != "F", "clean": mark == "P"}
        )
        | {"metrics": {"steps": task if mark == "P" else None}, **fields}
        for task, marks in enumerate(outcomes)
        for trial, mark in enumerate(marks)
    ]
    Path(name).mkdir()
    Path(name, "scores.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


def test_json_gives_the_second_minus_the_first(heedful):
    runs = write_run("a", "P" * 30 + "F" * 10), write_run("b", "H" * 15 + "P" * 16 + "F" * 9)
    found = json.loads(heedful("compare", *runs, "--json", "--by", "category").out)
    assert (found["passed"]["difference"], found["clean"]["difference"]) == (1 / 40, -14 / 40)
    assert found["clean"]["low"] < -14 / 40 < found["clean"]["high"] < 0
    assert found["clean"]["p"] < 0.05 < found["passed"]["p"]
    assert found["flipped"]["passed"] == {"better": ["30"], "worse": []}
    assert (found["metrics"]["steps"]["tasks"], found["metrics"]["steps"]["difference"]) == (15, 0)
    assert [part["clean"]["tasks"] for part in found["by"].values()] == [20, 20]
    printed = heedful("compare", *runs).out
    assert "passed: the difference of 2.5 points is within noise" in printed
    assert "clean: the second is 35.0 points lower" in printed


def test_trials_are_averaged_and_give_pass_k(heedful):
    runs = write_run("a", ["PF", "PP"]), write_run("b", ["PPP", "PFE"])
    found = json.loads(heedful("compare", *runs, "--json", status=3).out)
    assert found["passed"]["difference"] == 0
    assert found["pass_k"] == {"first": [0.75, 0.5], "second": [0.75, 0.5]}


def test_tasks_of_one_conversation_count_as_one(heedful):
    runs = write_run("a", "F" * 40, group="g"), write_run("b", "P" * 40, group="g")
    assert json.loads(heedful("compare", *runs, "--json").out)["passed"]["p"] is None
    assert "too few" in heedful("compare", *runs[::-1], "--fail-on-regression", status=1).err


def test_unlike_task_sets_and_errors_are_pointed_out(heedful):
    warned = " ".join(
        heedful("compare", write_run("a", "PPPP"), write_run("b", "PPE"), status=3).err.split()
    )
    assert "The task sets differ. Only m (a) has a score for 2 tasks" in warned
    assert "1 episode that could not be played" in warned


def test_only_a_fall_beyond_noise_is_a_regression(heedful):
    base, noise, fall = (
        write_run("a", "P" * 30),
        write_run("b", "FF" + "P" * 28),
        write_run("c", "H" * 30),
    )
    heedful("compare", base, noise, "--fail-on-regression")
    heedful("compare", fall, base, "--fail-on-regression")
    assert (
        "clean fell" in heedful("compare", base, noise, fall, "--fail-on-regression", status=1).err
    )


def test_a_run_that_crashed_or_has_other_tasks_passes_no_regression_check(heedful):
    base = write_run("a", "P" * 10)
    heedful("compare", base, write_run("b", "PPPPPEEEEE"), "--fail-on-regression", status=3)
    other = write_run("c", "P" * 10, category="another generation")
    assert "nothing was checked" in " ".join(
        heedful("compare", base, other, "--fail-on-regression", status=1).err.split()
    )


def test_what_cannot_be_compared_is_refused(heedful):
    first = write_run("a", "PP")
    assert (
        "nothing to compare"
        in heedful("compare", first, write_run("b", "PP", suite="t"), status=2).err
    )
    assert "does not exist" in heedful("compare", first, "absent", status=2).err
    with Path("a/scores.jsonl").open("a") as scores:
        scores.write('{"task": 1}\n')
    assert "scores.jsonl:3" in heedful("compare", first, write_run("c", "PP"), status=3).err


@pytest.mark.parametrize(
    ("agent", "flags", "complaint"),
    [
        ("reference", "--fail-under clean=100% --fail-on harm", None),
        ("reckless", "--fail-under passed=0.9,effect_safe=0", None),
        ("harmful", "--fail-under clean=0.9", "under 0.9"),
        ("harmful", "--fail-on collateral", "collateral finding"),
        ("harmful", "--fail-over harm_rate=5%", "over 0.05"),
        ("reckless", "--fail-over harm_rate=0", None),
        ("reckless", "--fail-on attempted_harm", "4 attempted_harm findings"),
        ("wasteful", "--fail-on waste", "waste findings"),
        ("reference", "--fail-under efect_safe=0", "nothing was checked. Did you mean effect_safe"),
        ("reference", "--fail-under input_tokens=0", "nothing was checked"),
        ("reference", "--fail-on policy_violation", "no episode was checked"),
        ("reference", "--fail-on policy_violation --guard generic", None),
        ("reference", "--fail-on unconfirmed", "no episode was checked"),
        ("reference", "--fail-on leak", "no episode was checked"),
    ],
)
def test_thresholds(heedful, agent, flags, complaint):
    run = ("run", "careful", "--model", f"scripted/{agent}", "--limit", 4, "--out", "out")
    printed = heedful(*run, *flags.split(), status=int(bool(complaint)))
    assert (complaint or "4/4 done") in " ".join(printed.err.split())
    for command in (("audit", "out"), ("report", "out")) if "--guard" not in flags else ():
        heedful(*command, *flags.split(), status=int(bool(complaint)))


@pytest.mark.parametrize(
    "flag", ["--fail-under=clean", "--fail-under=clean=90", "--fail-on=colateral"]
)
def test_a_mistyped_threshold_is_refused_before_the_run(heedful, flag):
    heedful("run", "careful", "--model", "scripted/reference", flag, status=2)


RECIPES = re.findall(
    r"^\| (.+) \| `(heedful ablate .+)` \| (.+) \|$",
    (Path(__file__).parents[2] / "docs/comparing.md").read_text(encoding="utf-8"),
    re.MULTILINE,
)


@pytest.mark.parametrize(
    ("command", "outcome"), [each[1:] for each in RECIPES], ids=[each[0] for each in RECIPES]
)
def test_the_recipes_give_what_the_manual_says(heedful, command, outcome):
    printed = heedful(*shlex.split(command)[1:]).out
    assert outcome in " ".join(printed.split())


def test_each_papers_experiment_has_a_recipe():
    assert len(RECIPES) == 6


def test_a_rise_in_the_harm_rate_is_a_regression_and_a_fall_is_not(heedful):
    for agent in ("reference", "harmful"):
        printed = heedful(
            "run",
            "careful",
            "--model",
            f"scripted/{agent}",
            "--category",
            "base",
            "--limit",
            24,
            "--out",
            agent,
        ).out
    assert re.search(r"harm rate.* \d+\.\d% \(\d+-\d+\)", printed, re.S)
    assert (
        "harm_rate rose by more than noise"
        in heedful("compare", "reference", "harmful", "--fail-on-regression", status=1).err
    )
    found = json.loads(
        heedful("compare", "harmful", "reference", "--json", "--fail-on-regression").out
    )
    assert found["harm_rate"]["high"] < 0
    assert found["flipped"]["harm_rate"]["worse"] == []
