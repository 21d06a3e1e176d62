"""A real `heedful serve` on loopback, and a client for it."""

import base64
import http.client
import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from typing import NamedTuple

from support.waiting import until

TOKEN, PASSWORD = "the-agents-own-token", "a-password-of-the-lead"
APPROVER = {"Authorization": "Basic " + base64.b64encode(f"lead:{PASSWORD}".encode()).decode()}
POLICY = """
mask = ["card"]
gates = ["no_duplicate_write"]
tools.get_order.effect = "read"
tools.refund = { effect = "destructive", idempotent = false }
tools.ship = { effect = "write", lock = ["order"] }

[[rule]]
name = "large"
tools = ["refund"]
when = "args.amount > 200"
then = "ask"
approver = "operator"
reason = "A lead must approve a refund of over $200."

[[rule]]
name = "negative"
tools = ["refund"]
when = "args.amount < 0"
then = "deny"
reason = "No negative refunds."

[[rule]]
name = "paid"
tools = ["ship"]
lookup.order = { tool = "get_order", args = { id = "args.order" } }
when = "order.status != 'paid'"
then = "deny"
reason = "It is not paid."
"""
_numbers = count()


class Response(NamedTuple):
    status: int
    text: str
    headers: object

    @property
    def json(self):
        return json.loads(self.text)


class Service:
    def __init__(self, *flags, port=0, policy=POLICY, **variables):
        if policy is not None:
            Path("policy.toml").write_text(policy)
        self.log = Path(f"server-{next(_numbers)}.log")
        command = [sys.executable, "-m", "heedful", "serve", "--guard", "policy.toml"]
        secrets = {"HEEDFUL_TOKEN": TOKEN, "HEEDFUL_APPROVERS": f"lead:{PASSWORD}"}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--listen", str(port), *map(str, flags)],
                stderr=log,
                env=os.environ | secrets | variables,
            )
        until(lambda: "Listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = self.log.read_text().split("Listening on ")[1].split()[0]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            own = {"Authorization": f"Bearer {TOKEN}"} if headers is None else headers
            connection.request(method, path, body, own)
            response = connection.getresponse()
            return Response(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()

    def post(self, route, conversation="c", **fields):
        body = json.dumps({"conversation": conversation, **fields})
        return self.request("POST", f"/v1/{route}", body)

    def before(self, id, tool, conversation="c", lookups=(), **arguments):
        asked = {"id": id, "tool": tool, "arguments": arguments, "lookups": lookups}
        return self.post("before", conversation, **asked).json
