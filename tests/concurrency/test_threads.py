import os
import subprocess
import sys

import pytest

AFTER_A_FORK = """
import asyncio, os, signal
from heedful.concurrency.threads import on_a_side_loop

on_a_side_loop("x", asyncio.sleep(0))
if os.fork() == 0:
    signal.alarm(30)
    os._exit(on_a_side_loop("x", asyncio.sleep(0, 7)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_forked_child_gets_a_side_loop_of_its_own():
    assert subprocess.check_output([sys.executable, "-c", AFTER_A_FORK], text=True) == "7\n"
