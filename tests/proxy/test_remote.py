"""A server over HTTP that ends sessions, redirects, breaks streams, wants tokens, makes tasks."""

import asyncio
import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mcp.client.streamable_http import streamable_http_client

import heedful
from heedful.proxy.framing import message
from heedful.proxy.tasks import Tasks

from support.proxies import SUPPORT, RawClient, client_of, listening, proxy_command, text_of
from support.waiting import mcp_server

pytestmark = pytest.mark.integration

POLICY = 'gates = ["no_duplicate_write"]\n'
ASKING = POLICY + '[[rule]]\nname = "r"\nthen = "ask"\nreason = "Sure?"'
PAID = {"content": [{"type": "text", "text": "Paid."}]}
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


class Handler(BaseHTTPRequestHandler):
    """The handshake is its own. `on_call` and `on_get` of its server answer the rest."""

    def do_POST(self):
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, method = self.server, self.message.get("method")
        server.heard.append((method, self.headers))
        if self.path in server.moved:
            self.reply(307, Location=server.moved[self.path])
        elif self.headers.get("Mcp-Session-Id") not in (None, server.session):
            self.reply(404)
        elif method == "initialize":
            server.session = f"s{len(server.heard)}"
            self.result({"protocolVersion": "2025-11-25"}, **{"Mcp-Session-Id": server.session})
        elif method == "tools/list":
            self.result({"tools": [{"name": "pay"}]})
        else:
            server.on_call(self) if "id" in self.message else self.reply(202)

    def do_GET(self):
        self.server.on_get(self)

    def do_DELETE(self):
        self.reply(200)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def result(self, result, **headers):
        body = json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result})
        self.reply(200, body.encode(), **{"Content-Type": "application/json"}, **headers)

    def stream(self, id, message=None):
        event = f"id: {id}\nretry: 20\ndata: {json.dumps(message) if message else ''}\n\n"
        self.reply(200, event.encode(), **{"Content-Type": "text/event-stream"})

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.heard, server.moved, server.session = [], {}, None
        server.on_call, server.on_get = lambda call: call.result(PAID), lambda get: get.reply(405)
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def remote():
    with serving() as server:
        yield server


@contextmanager
def connected(url, policy=POLICY):
    with RawClient(proxy_command(policy, "--url", url, "--record", "calls")) as client:
        assert "result" in client.ask("initialize")
        client.tell({"method": "notifications/initialized"})
        yield client


def test_a_session_that_the_server_ended_is_begun_again(remote):
    with connected(remote.url) as client:
        assert client.call("pay", {"n": 1}) == "Paid."
        remote.session = "forgotten"
        assert client.call("pay", {"n": 2}) == "Paid."
        assert "already" in client.call("pay", {"n": 1})
        remote.session = "forgotten"
        assert "result" in client.ask("initialize")
    greetings = [headers for method, headers in remote.heard if method == "initialize"]
    assert [each.get("Mcp-Session-Id") for each in greetings] == [None] * 3


def test_a_redirect_is_followed_only_within_its_origin(remote):
    remote.moved["/mcp"] = "/mcp/"
    with connected(remote.url) as client, serving() as other:
        assert client.call("pay", {"n": 1}) == "Paid."
        remote.moved["/mcp"] = other.url
        assert "a redirect that is not followed" in client.call("pay", {"n": 2})
        assert other.heard == []


def test_a_broken_stream_is_resumed_and_the_idle_one_is_opened_again(remote):
    def on_get(get):
        if (last := get.headers.get("Last-Event-ID")) == "call-1":
            get.stream("call-2")
        elif last == "call-2":
            get.stream("call-3", {"jsonrpc": "2.0", "id": 1, "result": PAID})
        elif last == "idle-2":
            get.reply(405)
        else:
            get.stream("idle-2" if last else "idle-1", {"method": f"after {last}"})

    remote.on_call, remote.on_get = lambda call: call.stream("call-1"), on_get
    with connected(remote.url) as client:
        assert [client.hear()["method"] for _ in "12"] == ["after None", "after idle-1"]
        assert client.call("pay", {}) == "Paid."


def test_a_call_that_never_ran_is_no_repeat_and_keeps_its_approval():
    with serving() as first, connected(first.url, ASKING) as client:
        assert "heedful approve" in client.call("pay", {})
        guard = heedful.Guard(record="calls")
        guard.approve(guard.held[0].id)
        first.on_call = lambda call: call.reply(401)
        assert "wants credentials" in client.call("pay", {})
        first.shutdown()
        first.server_close()
        assert client.call("pay", {}).endswith("The call was not run.")
        with serving(first.server_port) as second:
            second.on_call = lambda call: call.reply(502)
            assert client.call("pay", {}).endswith("The call may or may not have run.")
            assert "may already have taken effect" in client.call("pay", {})


@pytest.mark.parametrize("is_stateless", [False, True])
@pytest.mark.parametrize("is_declined", [False, True])
def test_a_tasks_handle_is_not_its_result(remote, is_stateless, is_declined):
    task, meta = {"taskId": "t1", "status": "working"}, STATELESS if is_stateless else {}
    result = {"content": [{"type": "text", "text": "The end."}], "isError": is_declined}
    answers = {
        "tools/call": task | {"resultType": "task"} if is_stateless else {"task": task},
        "tasks/get": task | {"status": "completed", "result": result},
        "tasks/result": result,
    }
    remote.on_call = lambda call: call.result(answers[call.message["method"]])
    with connected(remote.url) as client:
        client.ask("tools/call", name="pay", _meta=meta)
        assert "may already have" in client.call("pay", {}, **meta)
        client.ask("tasks/get" if is_stateless else "tasks/result", taskId="t1", _meta=meta)
        assert remote.heard[-1][1].get("Mcp-Name") == ("t1" if is_stateless else None)
        again = json.dumps(client.ask("tools/call", name="pay", _meta=meta))
        assert ("taskId" if is_declined else "has already taken effect") in again
    assert "The end." in next(Path("calls").glob("*.jsonl")).read_text()


@pytest.fixture
def with_oauth():
    """The official SDK's server, which takes the token in the file `valid`."""
    Path("valid").write_text("first")
    with mcp_server([sys.executable, SUPPORT / "oauth_server.py"]) as url:
        yield url


def test_a_server_with_oauth_gets_a_clear_message_or_the_commands_token(with_oauth):
    async def refusal(target):
        with pytest.raises(BaseException) as raised:  # noqa: PT011 - the SDK nests its errors
            async with client_of(target, "legacy"):
                pass
        return repr(raised.value)

    async def session(command, mode):
        async with client_of(command, mode) as client:
            first = await client.call_tool("pay", {"amount": 1})
            Path("valid").write_text(f"renewed-{mode}")
            return text_of(first), text_of(await client.call_tool("pay", {"amount": 2}))

    command = proxy_command(POLICY, "--url", with_oauth)
    assert "--token-command" in asyncio.run(refusal(command))
    with listening([*command, "--listen", "0"]) as url:
        assert "--token-command" in asyncio.run(refusal(streamable_http_client(url)))
    assert "ended with 1" in asyncio.run(refusal([*command, "--token-command", "cat absent"]))
    for mode in ("legacy", "auto"):
        signed_in = [*command, "--token-command", "cat valid"]
        assert asyncio.run(session(signed_in, mode)) == ("Paid 1.", "Paid 2.")


def test_a_key_stays_taken_while_its_call_is_a_task(remote):
    answers = {"tools/call": {"task": {"taskId": "t1"}}, "tasks/result": PAID}
    remote.on_call = lambda call: call.result(answers[call.message["method"]])
    policy = 'tools.pay = { effect = "destructive", lock = ["order"] }'
    with RawClient(proxy_command(policy, "--record", "calls", "--url", remote.url)) as client:
        client.ask("tools/call", name="pay", arguments={"order": 1, "amount": 5})
        assert "heedful unlock" in client.call("pay", {"order": 1, "amount": 6})
        client.ask("tasks/result", taskId="t1")
        assert "task" in client.ask("tools/call", name="pay", arguments={"order": 1})["result"]


def test_each_of_several_failed_tasks_ends():
    tasks, ended = Tasks(), []
    for id in "ab":
        tasks.begin(id, ended.append)
    failure = {"result": {"status": "failed"}}
    for method, answer in (("tasks/get", failure), ("tasks/result", {"error": {"code": 1}})):
        for id in "ab":
            tasks.note(message({"method": method, "params": {"taskId": id}}), message(answer))
    assert len(ended) == 2
