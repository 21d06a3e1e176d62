import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

HEEDFUL = [sys.executable, "-m", "heedful"]
SUPPORT = Path(__file__).parent


def proxy_command(policy, *arguments):
    Path("policy.toml").write_text(policy)
    return [*HEEDFUL, "proxy", "--guard", "policy.toml", *map(str, arguments)]


def client_of(target, mode="auto", answers=None, asked=None):
    """`target` is a command or a transport. `answers` are the person's, if one can be asked."""

    async def person(context, question):
        ([] if asked is None else asked).append(question.message)
        if isinstance(answer := answers.pop(0), bool):
            return ElicitResult(action="accept", content={"allow": answer})
        return ElicitResult(action=answer)

    if isinstance(target, list):
        target = StdioServerParameters(
            command=target[0], args=list(map(str, target[1:])), env=dict(os.environ)
        )
    return Client(
        target,
        mode=mode,
        elicitation_callback=None if answers is None else person,
        read_timeout_seconds=30,
    )


def text_of(result):
    return result.content[0].text


@contextmanager
def listening(command, **variables):
    """A proxy over HTTP, on a free port of loopback. Gives its address."""
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | variables
    ) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


class RawClient:
    """A proxy over stdio, spoken to without an SDK."""

    def __init__(self, command):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with Path("proxy-errors").open("a") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)), stderr=errors, text=True, **pipes
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.__exit__(*exception)

    def tell(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.tell({"id": 1, "method": method, "params": params})
        return self.hear()

    def call(self, name, arguments, **meta):
        """The text of the result, or of the error."""
        answer = self.ask("tools/call", name=name, arguments=arguments, _meta=meta)
        return (
            answer["error"]["message"]
            if "error" in answer
            else answer["result"]["content"][0]["text"]
        )
