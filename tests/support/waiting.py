"""Waiting for other processes."""

import socket
import subprocess
import time
from contextlib import contextmanager


def until(condition, seconds=30, pause=0.02):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(pause)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def mcp_server(command):
    """The address of a server that takes its port as its last argument."""
    port = free_port()

    def is_listening():
        with socket.socket() as knock:
            return knock.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, str(port)]) as server:
        try:
            until(is_listening, pause=0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()
