"""Drives a stock Firefox by WebDriver BiDi. Playwright needs a build of its own."""

import json
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect


class Firefox:
    """Has those methods of Playwright's page that tests for both browsers use."""

    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    @classmethod
    @contextmanager
    def started(cls, program, home):
        flags = ["--headless", "--offline", "--remote-debugging-port", "0", "--profile", home]
        quiet = {"HOME": str(home), "MOZ_CRASHREPORTER_DISABLE": "1"}
        with subprocess.Popen(
            [program, *flags], stderr=subprocess.PIPE, text=True, env=quiet
        ) as process:
            try:
                address = next(line.split()[-1] for line in process.stderr if "ws://" in line)
                with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                    yield cls(socket)
            finally:
                process.terminate()

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, function):
        answer = self._send(
            "script.evaluate",
            expression=f"Promise.resolve(({function})()).then(JSON.stringify)",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"].get("value", "null"))

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self._socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]
