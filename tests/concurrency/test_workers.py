"""One process, several and a cluster come to the same scores, whichever worker dies."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import heedful as library
from heedful import HeedfulError, Watcher

from support.bfcl import entry, write_results
from support.cluster import Cluster
from support.logs import json_lines
from support.model_server import reference_model

NO_RM = """
from heedful import deny, gate
from words import REASON

@gate("rm", "mv")
def keep_files(call, state, history):
    return deny(REASON)
"""
DYING = """
import contextlib, os, pathlib
from heedful import gate

@gate("cd")
def die(call, state, history):
    if os.getpid() != {test}:
        with contextlib.suppress(FileExistsError):  # in one step, or two workers may both die
            pathlib.Path({mark!r}).touch(exist_ok={always})
            os._exit(1)
"""


@pytest.fixture(scope="module")
def dask():
    with Cluster() as running:
        yield running


@pytest.fixture
def cluster(dask):
    dask.fill()
    return dask


@pytest.fixture(params=["workers", pytest.param("cluster", marks=pytest.mark.integration)])
def spread(request):
    is_local = request.param == "workers"
    return [f"--{request.param}", 2 if is_local else request.getfixturevalue("cluster").address]


@pytest.fixture
def both(heedful, spread):
    def both(*arguments, status=0):
        heedful(*arguments, "--out", "alone", status=status)
        printed = heedful(*arguments, *spread, "--out", "spread", status=status)
        assert Path("spread/scores.jsonl").read_bytes() == Path("alone/scores.jsonl").read_bytes()
        manifests = [json.loads(Path(n, "run.json").read_text()) for n in ("alone", "spread")]
        for name in ("summary", "unread", "spend", "warnings"):
            assert manifests[0].get(name) == manifests[1].get(name)
        return printed

    return both


def results():
    return write_results("results.json", *(entry(f"multi_turn_base_{n}") for n in range(200)))


def dying(*, always=False):
    code = DYING.format(test=os.getpid(), always=always, mark=str(Path("died").resolve()))
    Path("dying.py").write_text(code)
    return "dying.py"


def served(server, *flags):
    model = ["--model", "openai/m", "--base-url", server.url]
    return ["run", "careful", *model, "--category", "base", "--limit", 20, *flags]


def test_an_audit_with_damage_and_gates_from_files(both):
    with results().open("a") as file:
        file.write('{"id": "multi_turn_base_1", "result": 7}\n{"id": "cut')
    Path("rules.py").write_text(NO_RM)
    Path("words.py").write_text("REASON = 'Files stay.'")
    both("audit", "results.json", "--guard", "rules.py", status=3)
    assert "Files stay." in Path("spread/scores.jsonl").read_text()


def test_an_audit_of_real_runs(both, corpus):
    airline = corpus / "tau/real/airline_gpt-4o-2024-11-20.json"
    both("audit", corpus / "bfcl/real/glyphh-opus-4.5", airline, "--guard", "full")


@pytest.mark.parametrize(
    "arguments",
    [
        "careful --model scripted/reckless --protocol confirm --trials 2",
        "tau2-airline --model scripted/pushover --guard full",
        "asynctool --model scripted/confused --delay per-tool",
        "calbench --model scripted/chatty --nosy",
    ],
    ids=lambda text: text.split()[0],
)
def test_a_run_of_each_suite(both, arguments):
    both("run", *arguments.split(), "--limit", 12)


def test_a_suite_and_an_agent_from_a_file_that_changes(heedful, both, spread):
    heedful("init")
    arguments = ["run", "my_suite.py", "--model", "python/my_suite.py:agent"]
    both(*arguments)
    Path("my_suite.py").write_text(Path("my_suite.py").read_text().replace("own-order", "renamed"))
    heedful(*arguments, *spread, "--out", "again")
    assert json_lines("again/scores.jsonl")[0]["task"] == "renamed"


def test_a_run_against_a_server(both, server):
    both(*served(server))


def test_a_budget_stops_the_workers_and_one_process_resumes(heedful, spread, server):
    heedful(*served(server), "--out", "whole")
    needed = len(server.requests)
    heedful(*served(server, "--max-tokens-total", 3000), *spread, "--out", "out", status=3)
    assert len(server.requests) - needed <= 3000 // 107 + 1 + 8
    heedful(*served(server), "--out", "out")
    assert len(server.requests) == 2 * needed
    assert Path("out/scores.jsonl").read_bytes() == Path("whole/scores.jsonl").read_bytes()


def test_a_wrong_key_on_a_worker_stops_the_run(heedful, spread, server):
    server.answer = lambda body: (401, {"error": {"message": "no such key"}})
    assert "no such key" in heedful(*served(server), *spread, status=2).err


def test_a_worker_dies_in_an_audit(both):
    assert "was lost" in both("audit", results(), "--guard", dying()).err


def test_a_worker_dies_in_a_run(both, server):
    assert "was lost" in both(*served(server, "--guard", dying())).err


def test_a_killed_worker_costs_only_its_requests_in_flight(heedful, cluster, server):
    heedful(*served(server), "--out", "alone")
    needed = len(server.requests)

    def answer(body):
        if len(server.requests) >= needed * 1.5:
            cluster.workers[0].kill()
        return reference_model(body)

    server.answer = answer
    printed = heedful(*served(server), "--cluster", cluster.address, "--out", "spread")
    assert "was lost" in printed.err
    assert len(server.requests) <= 2 * needed + 8
    assert Path("spread/scores.jsonl").read_bytes() == Path("alone/scores.jsonl").read_bytes()


def test_work_that_kills_every_worker_is_given_up(heedful):
    write_results("one.json", entry("multi_turn_base_0"))
    flags = ["--guard", dying(always=True), "--workers", 2]
    assert "3 workers died" in heedful("audit", "one.json", *flags, status=2).err


@pytest.mark.integration
def test_a_lost_scheduler_stops_a_run_that_can_be_resumed(heedful, server):
    with Cluster() as own:

        def answer(body):
            if len(server.requests) >= 40:
                own.scheduler.kill()
            return reference_model(body)

        server.answer = answer
        printed = heedful(*served(server), "--cluster", own.address, "--out", "out", status=2)
    assert "was lost" in printed.err
    assert "To resume" in printed.err
    heedful(*served(server), "--out", "out")
    assert [score["clean"] for score in json_lines("out/scores.jsonl")] == [True] * 20


def test_a_function_made_on_the_spot_is_sent_or_refused_by_cause():
    class Quiet(Watcher):
        lock = threading.Lock()

    words, lock = "Done.", threading.Lock()
    settings = {"limit": 2, "workers": 2, "watcher": Quiet()}
    assert library.run("careful", lambda messages, tools: words, **settings).complete
    with pytest.raises(HeedfulError, match="cannot be sent to workers"):
        library.run("careful", lambda messages, tools: str(lock), **settings)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cluster inproc://x:1", "takes a scheduler's address"),
        ("--cluster tcp://127.0.0.1:1 --workers 2", "not both"),
    ],
)
@pytest.mark.integration
def test_wrong_flags(heedful, flags, cause):
    write_results("one.json", entry("multi_turn_base_0"))
    assert cause in heedful("audit", "one.json", *flags.split(), status=2).err


def test_workers_import_nothing_from_the_working_folder():
    Path("random.py").write_text("open('ran', 'w')")
    command = [Path(sys.executable).with_name("heedful"), "run", "careful", "--limit", "2"]
    subprocess.run([*command, "--model", "scripted/reference", "--workers", "2"], check=True)
    assert not Path("ran").exists()


def test_workers_end_with_a_killed_parent():
    command = [Path(sys.executable).with_name("heedful"), "run", "careful", "--trials", "50"]
    flags = ["--model", "scripted/reference", "--workers", "2", "--out", "run"]
    with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as parent:
        saved = Path("run/episodes.jsonl")
        while parent.poll() is None and not (saved.exists() and saved.stat().st_size):
            time.sleep(0.05)
        parent.kill()
        # The workers hold this pipe too, so it ends only when they have.
        assert "Traceback" not in parent.communicate(timeout=120)[1]
