"""Paid work is never lost, and never paid for twice."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from support.logs import json_lines
from support.model_server import completion, hang_after, reference_model
from support.waiting import until

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def arguments(server):
    def arguments(*flags, out="out"):
        model = ["--model", "openai/m"] * ("--model" not in flags)
        model += ["--base-url", server.url, "--category", "base"]
        return ["run", "careful", *model, "--out", out, *map(str, flags)]

    return arguments


@pytest.fixture
def run(heedful, arguments):
    return lambda *flags, out="out", status=0: heedful(*arguments(*flags, out=out), status=status)


@pytest.fixture
def start(arguments):
    processes = []

    def start(*flags, before="pass"):
        # A job in a shell's background inherits an ignored SIGINT.
        code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        code += f"; {before}; import heedful.__main__"
        command = [sys.executable, "-c", code, *arguments(*flags)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def uninterrupted(run, server):
    """Plays the run once in peace, and gives a check that `out` came to the same."""

    def play(*flags):
        run(*flags, out="whole")
        needed = len(server.requests)
        server.requests.clear()

        def check(spare=0):
            assert Path("out/scores.jsonl").read_bytes() == Path("whole/scores.jsonl").read_bytes()
            played = Counter((e["task"], e["trial"]) for e in json_lines("out/episodes.jsonl"))
            assert list(played.values()) == [1] * len(json_lines("whole/scores.jsonl"))
            assert needed <= len(server.requests) <= needed + spare
            assert not Path("out/replies.jsonl").exists()
            spends = [
                json.loads(Path(n, "run.json").read_text())["spend"] for n in ("out", "whole")
            ]
            assert spends[0] == spends[1]

        return check

    return play


wait_until = partial(until, seconds=120, pause=0.001)


@posix_only
def test_killed_at_twenty_random_moments(run, start, server, uninterrupted):
    flags = ["--limit", 100, "--concurrency", 4]
    check, chance = uninterrupted(*flags), random.Random(0)
    server.answer = lambda body: time.sleep(0.02) or reference_model(body)
    for kill in range(20):
        process = start(*flags)
        if kill % 4:
            target = len(server.requests) + chance.randint(1, 25)
            wait_until(lambda target=target: len(server.requests) >= target)
            time.sleep(chance.uniform(0, 0.03))
        else:
            time.sleep(chance.uniform(0.2, 0.6))  # perhaps while it reads and tidies the folder
        process.kill()
        assert process.wait() == -signal.SIGKILL
    run(*flags)
    check(spare=20 * 4)


@posix_only
def test_ctrl_c_saves_and_says_how_to_resume(run, start, server, uninterrupted):
    flags = ["--limit", 3, "--concurrency", 1]
    check, hanging = uninterrupted(*flags), hang_after(server, 11)
    process = start(*flags)
    assert hanging.wait(60)
    assert "Another Heedful process" in run(*flags, status=2).err
    process.send_signal(signal.SIGINT)
    complaint = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in complaint) == (130, False)
    assert "run the same command with --out out" in complaint
    assert "1 episode is unfinished" in Path("out/report.html").read_text()
    server.answer = reference_model
    run(*flags)
    check(spare=1)


@posix_only
@pytest.mark.parametrize("room", [20_000, 150_000])
def test_a_full_disk(run, start, uninterrupted, room):
    flags = ["--limit", 30, "--concurrency", 2]
    check = uninterrupted(*flags)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    process = start(*flags, before=limit)
    complaint = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in complaint) == (2, False)
    assert "cannot be written" in complaint
    assert "To resume" in complaint
    run(*flags)
    check(spare=2)


def test_half_written_last_lines(run, uninterrupted):
    check = uninterrupted("--limit", 4)
    run("--limit", 4, "--concurrency", 1, "--max-tokens-total", 1100, status=3)
    for name in ("episodes", "replies", "briefs"):
        with Path(f"out/{name}.jsonl").open("ab") as file:
            file.write('{"task": "multi_turn_base_é'.encode()[:-1])
    run("--limit", 4)
    check()


def test_damage_in_the_middle_is_refused_and_left_as_it_is(run):
    run("--limit", 3)
    episodes = Path("out/episodes.jsonl")
    episodes.write_text(damaged := episodes.read_text().replace('"events"', '"events', 1))
    assert "episodes.jsonl:1" in run("--limit", 3, status=2).err
    assert episodes.read_text() == damaged


def test_errored_episodes_are_retried_from_their_saved_replies(run, server, uninterrupted):
    check = uninterrupted("--limit", 4)
    server.answer = lambda body: (500, {}) if len(body["messages"]) > 6 else reference_model(body)
    run("--limit", 4, "--retries", 0, status=3)
    errors = sum(score["status"] == "error" for score in json_lines("out/scores.jsonl"))
    assert errors > 0
    server.answer = reference_model
    run("--limit", 4)
    check(spare=errors)


def test_a_key_that_stops_working_midway(run, server, uninterrupted):
    check = uninterrupted("--limit", 4)
    server.answer = lambda body: (401, {}) if len(server.requests) > 12 else reference_model(body)
    assert "To resume" in run("--limit", 4, "--concurrency", 1, status=2).err
    server.answer = reference_model
    run("--limit", 4)
    check(spare=1)


def test_raising_trials_and_limit_adds_only_what_is_missing(run, uninterrupted):
    check = uninterrupted("--limit", 5, "--trials", 2)
    run("--limit", 2)
    assert "3 episodes (2 already finished)" in run("--limit", 5, "--concurrency", 3).err
    for _ in range(2):
        run("--limit", 5, "--trials", 2)
        check()


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        ("--model openai/other", 'model was "openai/m" and is now "openai/other"'),
        ("--temperature 0", "temperature was not set and is now 0.0"),
        ("--prompting", "prompting was false and is now true"),
        ("--seed 1", "seed was 0 and is now 1"),
        ("--system-prompt Hi", "system-prompt"),
        ("--category miss_func", "category"),
        ("--limit 1", "limit was 2 and is now 1 (it can only be raised)"),
    ],
)
def test_other_settings_are_refused_by_name(run, flags, difference):
    run("--limit", 2)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert difference in run("--limit", 2, *flags.split(), status=2).err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_the_server_may_move(run, server):
    run("--limit", 1)
    assert "base-url was" in run("--limit", 2, "--base-url", server.url.replace("/v1", "/v2")).err


class TestBudgets:
    def test_tokens(self, run, server, uninterrupted):
        check = uninterrupted("--limit", 10)
        printed = run("--limit", 10, "--max-tokens-total", 2000, "--concurrency", 3, status=3)
        assert 2000 <= len(server.requests) * 107 < 2000 + 3 * 107
        assert "reached --max-tokens-total 2000" in printed.out
        assert "unfinished" in printed.out
        spent = len(server.requests)
        run("--limit", 10, "--max-tokens-total", 2000, status=3)
        assert len(server.requests) == spent
        run("--limit", 10)
        check()

    def test_cost_from_the_users_prices(self, run, server):
        flags = ["--prices", "1000,10000", "--max-cost", 1, "--concurrency", 1]
        printed = run(*flags, status=3)
        assert len(server.requests) == 6  # 17 cents each
        assert "Cost: $1.02" in printed.out
        assert "642 tokens, $1.02" in printed.err

    def test_an_unknown_cost_is_shown_as_unknown_and_cannot_be_capped(self, run, server):
        assert "Cost: unknown" in run("--model", "openai/gpt-4o", "--limit", 1).out
        assert "--prices" in run("--max-cost", 5, out="capped", status=2).err

    def test_a_server_that_counts_no_tokens_cannot_be_held_to_a_budget(self, run, server):
        server.answer = lambda body: (200, {"choices": completion("No.")[1]["choices"]})
        printed = run("--max-tokens-total", 10**6, "--concurrency", 1, status=3)
        assert (len(server.requests), "Tokens and cost: unknown" in printed.out) == (1, True)

    def test_a_dry_run_sends_and_writes_nothing(self, run, server):
        printed = run("--dry-run", "--trials", 3, "--prices", "1,2").out
        assert "600 episodes to play" in printed
        assert "input tokens" in printed
        assert "$" in printed
        assert (server.requests, Path("out").exists()) == ([], False)
        run("--limit", 2)
        assert "3 episodes to play (2 already finished)" in run("--limit", 5, "--dry-run").out
