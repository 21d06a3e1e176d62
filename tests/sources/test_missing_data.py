"""Commands on a machine that has tau2's databases, but cannot get its current tasks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from heedful.worlds.tau.data import CURRENT_TASKS, OLDER


@pytest.fixture
def offline():
    Path("cache").mkdir()
    Path("cache", OLDER.filename).write_bytes(OLDER.read())
    settings = {"HEEDFUL_CACHE": "cache", "HEEDFUL_TAU2_CHECKOUT": "absent", "PIP_NO_INDEX": "1"}

    def run(*arguments):
        command = [sys.executable, "-m", "heedful", *arguments]
        return subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=False
        )

    return run


def test_the_demo_goes_on_without_those_suites(offline):
    done = offline("demo", "--out", "demo")
    assert done.returncode == 0
    for missing in ("careful, asynctool", "tau2-airline", "tau2-retail"):
        assert done.stderr.count(f"The demo goes on without {missing}.") == 1
    assert "tau2-telecom" in done.stdout
    assert "calbench" in done.stdout
    assert "goes on without tau2-retail" in Path("demo/report.html").read_text()


def test_a_checkout_given_as_the_task_set_is_enough(offline):
    command = ["run", "tau2-airline", "--model", "scripted/idle", "--limit", "1"]
    assert "set HEEDFUL_TAU2_CHECKOUT" in offline(*command).stderr
    path = Path("checkout/data/tau2/domains/airline/tasks.json")
    path.parent.mkdir(parents=True)
    path.write_bytes(CURRENT_TASKS["airline"].read())
    assert "tau2 v1.x tasks" in offline(*command, "--task-set", "checkout").stdout
