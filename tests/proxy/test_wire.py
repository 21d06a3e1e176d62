"""Raw messages, to a server that would take nearly anything."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.proxies import SUPPORT, proxy_command

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(os.name != "posix", reason="looks at processes"),
]
POLICY = """
[[rule]]
name = "never"
tools = ["wipe"]
when = "args.all"
then = "deny"
reason = "No."
"""
WIPE = '"params":{"name":"wipe","arguments":{"all":true}}'


class Wire:
    def __init__(self, process):
        self.process = process

    def send(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, line):
        self.send(line)
        return self.process.stdout.readline().decode()

    def call(self, name, id=1):
        return json.loads(
            self.ask(json.dumps({"id": id, "method": "tools/call", "params": {"name": name}}))
        )


def is_running(pid):
    found = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return found.stdout.strip()[:1] not in ("", "Z")


@pytest.fixture
def wire():
    command = proxy_command(
        POLICY, "--timeout", 1, "--", sys.executable, SUPPORT / "bare_server.py"
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        while not Path("received").exists():
            assert process.poll() is None
            time.sleep(0.01)
        yield Wire(process)
    assert not any(map(is_running, Path("pids").read_text().split()))


def test_what_it_does_not_know_passes_untouched(wire):
    request = '{"id":  "x", "method": "future/thing", "extra": 1.50, "params": {"a": 1e2}}'
    assert wire.ask(request) == '{"id": "x", "result": {"content":  [], "future": 1.50}}\n'
    assert Path("received").read_text() == request + "\n"


def test_no_form_of_a_call_gets_past(wire):
    call = f'"method":"tools/call",{WIPE}'
    for line in (
        f'{{"id":1,{call}}}',
        f'[{{"id":1,{call}}}]',
        f'[[{{"id":1,{call}}}]]',
        f'{{"id":1,"method":"ping",{call}}}',
        f'{{"id":1,{call},"method":"ping"}}',
        f'{{"id":1,"method":"ping","Method":"tools/call",{WIPE}}}',
        f'{{"id":1,"method":"tools\\u002fcall",{WIPE}}}',
        f'{{"id":1,"method":" Tools/Call",{WIPE}}}',
        f'{{"id":1,"method":"ping"}}{{"id":2,{call}}}',
        f'\ufeff{{"id":1,{call}}}',
        f'{{"id":1,"x":NaN,{call}}}',
        f'{{"id":[1],{call}}}',
        f'{{"id":1,"result":{{}},{call}}}',
        '{"id":1,"method":"tools/call","params":{"name":"Wipe ","arguments":{"all":true}}}',
        '{"id":1,"method":"tools/call","params":{"name":"wipe","arguments":{"all":true,"all":false}}}',
        '{"id":1,"method":"tools/call","params":{"name":"wipe","arguments":{"all":false,"ALL":true}}}',
        '{"id":1,"method":"tools/call","params":{"name":"wipe","arguments":{"all":"true"}}}',
        '{"id":1,"method":"tools/call","params":{"name":"wipe","arguments":"{\\"all\\":true}"}}',
        '{"id":1,"method":"tools/call","params":["wipe",{"all":true}]}',
    ):
        answer = wire.ask(line)
        assert '"error"' in answer or '"isError":true' in answer, line
    wire.send(f"{{{call}}}")
    wire.send(f'{{"id":null,{call}}}')
    # A server that splits lines at a carriage return would find a call in here.
    wire.ask(f'{{"id":1,"method":"ping","x":\r{{"id":2,{call}}}\r}}')
    assert [json.loads(line)["method"] for line in Path("received").read_text().splitlines()] == [
        "tools/list",
        "ping",
    ]


def test_a_batch_is_answered_as_one(wire):
    answers = json.loads(
        wire.ask(f'[{{"id":1,"method":"ping"}},{{"id":2,"method":"tools/call",{WIPE}}}]')
    )
    assert [(each["id"], each["result"].get("isError")) for each in answers] == [
        (1, None),
        (2, True),
    ]


@pytest.mark.parametrize("fault", ["hang", "rubbish"])
def test_a_server_that_gives_no_answer_costs_only_that_call(wire, fault):
    assert "no usable answer" in wire.call(fault)["error"]["message"]
    assert "result" in wire.call("fine")


def test_a_crash_is_an_error_and_ends_the_proxy(wire):
    assert "error" in wire.call("crash")
    assert wire.process.wait(10) == 3


def test_a_cancelled_call_frees_the_conversation(wire):
    wire.send('{"id":1,"method":"tools/call","params":{"name":"hang"}}')
    wire.send('{"method":"notifications/cancelled","params":{"requestId":1}}')
    assert wire.call("fine", id=2)["id"] == 2


def test_being_told_to_stop_leaves_no_child(wire):
    wire.call("fine")
    wire.process.terminate()
    assert wire.process.wait(10) == 0


def test_a_call_under_way_when_the_input_ends_gets_an_error(wire):
    wire.send('{"id":1,"method":"tools/call","params":{"name":"hang"}}')
    wire.process.stdin.close()
    assert "error" in json.loads(wire.process.stdout.readline())
