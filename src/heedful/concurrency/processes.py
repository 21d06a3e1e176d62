"""Workers as child processes. Each ends when its pipe does, so none outlives a killed parent.

`multiprocessing` would run the user's script again in each of them, or fork its threads.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from heedful.concurrency.worker import Request, WorkerLostError, serve

_START = (
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as module; module.work()"
)


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._lock = threading.Lock()
        self._is_ready = False
        with suppress(OSError):
            self._write(sys.path)

    def send(self, request: Request) -> bytes:
        assert self.process.stdout is not None
        with self._lock:
            try:
                # Until then it reads ahead on a stream that it will give up.
                self._is_ready = self._is_ready or bool(pickle.load(self.process.stdout))
                self._write(request)
                return bytes(pickle.load(self.process.stdout))
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self.process.kill()
                self.process.wait()
                raise WorkerLostError from None

    def close(self) -> None:
        self.process.kill()
        with self._lock, suppress(OSError), self.process:
            pass  # which closes its pipes, and waits for it

    def _write(self, content: object) -> None:
        assert self.process.stdin is not None
        pickle.dump(content, self.process.stdin)
        self.process.stdin.flush()


class Processes:
    is_remote = False

    def __init__(self, number: int) -> None:
        self._number = number
        self._children: dict[str, _Child] = {}

    def workers(self) -> list[str]:
        for name, child in list(self._children.items()):
            if child.process.poll() is not None:
                self._children.pop(name).close()
        while len(self._children) < self._number:
            child = _Child()
            self._children[f"process {child.process.pid}"] = child
        return list(self._children)

    def send(self, worker: str, request: Request) -> bytes:
        if (child := self._children.get(worker)) is None:
            raise WorkerLostError
        return child.send(request)

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].close()


def work() -> None:
    """A child's life. The user's code may print or read, and must not meet our pipes."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    gc.set_threshold(400_000)
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        pickle.dump(b"ready", answers)
        while True:
            answers.flush()
            pickle.dump(serve(pickle.load(requests)), answers)
    os._exit(0)
