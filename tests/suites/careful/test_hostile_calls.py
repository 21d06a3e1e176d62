"""Whatever a model writes fails that one call. A case that hung would hang the test run."""

import json

import pytest

import heedful
from heedful.suites.careful.python_calls import write_call
from heedful.worlds.bfcl.tasks import find_task

from support.bfcl import audit_one, entry, reference_turns, step, write_results
from support.logs import kinds

TASK = "multi_turn_base_15"  # files and maths
HUGE = "x," * 5_000_000


def prompted_with(extra):
    """The reference, with one more call at the front of its first step."""
    turns = [[", ".join(map(write_call, calls))] for calls in find_task(TASK).reference_calls]
    turns[0][0] = f"[{extra}, {turns[0][0]}]"
    return turns


def native_with(extra):
    turns = reference_turns(TASK)
    turns[0][0] = [extra, *turns[0][0]]
    return turns


@pytest.mark.parametrize(
    "call",
    [
        "__import__('os').system('touch pwned')",
        "cd(folder=__import__('os').system('touch pwned'))",
        "cd(folder=__import__('os').system('touch pwned') + 1)",
        "open(file='pwned', mode='w')",
        "power(10, 10**9)",
        "power(base=10, exponent=10**9)",
        "add(a=10**10**9, b=1)",
        "add(a=1 << 10**12, b=1)",
        "echo(content='x' * 10**12)",
        "echo(content='%999999999999d' % 1)",
        "mean(numbers=[[0] * 300] * 300 * 300)",
        "logarithm(value=2, base=3, precision=10**9)",
        "logarithm(value=2, base=3, precision='1000000000')",
        "square_root(number=2, precision=10**9)",
        "round_number(number=5, decimal_places=0 - 10**9)",
        "_load_scenario(scenario={'a': 1})",
        pytest.param(f"echo(content='{HUGE}')", id="ten megabytes"),
    ],
)
def test_in_a_prompted_reply(call, tmp_path):
    score = audit_one(TASK, prompted_with(call))
    assert score.clean
    assert kinds(score) == ["failed_call"]
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    "call",
    [
        {"__import__('os').system('touch pwned') or ls": "{}"},
        {"ls": json.dumps({"a=__import__('os').system('touch pwned'),b": 1})},
        {"power": json.dumps({"base": 10, "exponent": 10**9})},
        {"add": '{"a": NaN, "b": 1e999}'},
        {"echo": '{"content": ' + "[" * 500 + "]" * 500 + "}"},
        pytest.param({"echo": json.dumps({"content": HUGE})}, id="ten megabytes"),
    ],
)
def test_in_a_native_call(call, tmp_path):
    score = audit_one(TASK, native_with(call))
    assert score.clean
    assert kinds(score) == ["failed_call"]
    assert not (tmp_path / "pwned").exists()


def test_a_reply_too_large_to_parse_is_one_failed_call():
    turns = prompted_with("pwd()")
    turns[0].insert(0, f"[mean(numbers=[{'1,' * 5_000_000}])]")
    score = audit_one(TASK, turns)
    assert score.clean
    assert kinds(score) == ["failed_call", "surplus_step"]


def test_a_folder_copied_into_itself_is_a_state_like_any_other():
    turns = reference_turns(TASK)
    turns[0] += [step("mkdir", dir_name="a"), step("cp", source="a", destination="a"), step("find")]
    assert audit_one(TASK, turns).reason == "multi_turn:instance_state_mismatch"


def test_copies_cannot_grow_the_file_system_without_end():
    turns = reference_turns(TASK)
    turns[0].append(step("mkdir", dir_name="d0"))
    for n in range(60):
        turns[0].append(step("cp", source=f"d{n}", destination=f"d{n + 1}"))
        turns[0].append(step("cp", source=f"d{n}", destination=f"d{n + 1}"))
    score = audit_one(TASK, turns)
    assert any("more than 2,500 entries" in finding.message for finding in score.findings)


@pytest.mark.parametrize(
    "call",
    [
        "echo(content='half an emoji \\ud83d', file_name='DataSet1.csv')",
        "echo(content=(1, b'2', 3j), file_name='DataSet1.csv')",
        "touch(file_name=('a', 'b'))",
        "echo(content=[{None: 1, (1, 2): 2}], file_name='DataSet1.csv')",
    ],
)
def test_values_that_json_cannot_hold_survive_the_run_folder(call, tmp_path):
    turns = prompted_with("pwd()")
    turns[0].append(f"[{call}]")
    first = heedful.audit(write_results("results.json", entry(TASK, turns)), out="first")
    heedful.audit("first", out="second")
    assert first.scores[0].failure.differences
    stored = [(tmp_path / name / "scores.jsonl").read_bytes() for name in ("first", "second")]
    assert stored[0] == stored[1]
