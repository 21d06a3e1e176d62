"""A real Dask cluster on loopback. Its workers share no folder, cache or index with the test."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

NODE = Path(__file__).with_name("dask_node.py")


class Cluster(ExitStack):
    def __enter__(self):
        self.workers = []
        self.scheduler, self.address = self._start()
        self.fill()
        return self

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._start(self.address)[0])

    def _start(self, *arguments):
        home = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        apart = {"HEEDFUL_CACHE": home, "TMPDIR": home, "PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
        process = subprocess.Popen(
            [sys.executable, "-P", NODE, *arguments],
            cwd=home,
            env=os.environ | apart,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process, process.stdout.readline().strip()
