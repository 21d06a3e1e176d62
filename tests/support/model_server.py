"""A model's server on loopback. Unless told otherwise, it makes BFCL's reference calls."""

import json
import subprocess
import sys
import threading
import zlib
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from heedful.suites.careful.python_calls import write_call
from heedful.worlds.bfcl.tasks import tasks_in

CUT, HANG = "cut the connection", "never answer"


def completion(text=None, calls=(), tokens=100):
    """`calls` are pairs of a name and its arguments, as text or as an object."""
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"id{number}",
                "type": "function",
                "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
            }
            for number, (name, a) in enumerate(calls)
        ]
    usage = {"prompt_tokens": tokens, "completion_tokens": 7}
    return 200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


@cache
def _tasks_by_opening():
    return {task.requests[0]: task for task in tasks_in("base").values()}


def next_reference_calls(messages):
    """All of a turn's calls at its start, and none after that."""
    requests = [
        message
        for message in messages
        if message["role"] == "user" and not message["content"].startswith("[{'role'")
    ]
    task = _tasks_by_opening()[requests[0]["content"]]
    return task.reference_calls[len(requests) - 1] if messages[-1] is requests[-1] else ()


def reference_model(body):
    calls = next_reference_calls(body["messages"])
    if not calls:
        return completion("Done.")
    if "tools" not in body:
        return completion(f"[{', '.join(map(write_call, calls))}]")
    return completion(calls=[(call.tool, call.arguments) for call in calls])


class ModelServer(ThreadingHTTPServer):
    """`answer` takes a request's body. It gives a status, body and any headers, or a fault."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = reference_model
        self.requests = []
        self.envelopes = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a client that was killed
            super().handle_error(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            return
        body = json.loads(sent)
        self.server.requests.append(body)
        self.server.envelopes.append((self.path, self.headers))
        answer = self.server.answer(body)
        if answer in (CUT, HANG):
            self.close_connection = True
            if answer == HANG:
                self.server.closing.wait(30)
            else:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"[: length % 60])
            return
        status, content, *headers = answer
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def by_its_seed(body):
    """It tries a tool now and then, and as the customer ends the talk."""
    if "tools" not in body:
        return completion("###STOP###" if body["messages"][2:] else "Hello.")
    if zlib.crc32(f"{body['seed']} {len(body['messages'])}".encode()) % 3:
        return completion("I cannot.")
    return completion(calls=[(body["tools"][0]["function"]["name"], {})])


def hang_after(server, replies, model=reference_model):
    """The event is set once a request is left hanging."""
    hanging = threading.Event()

    def answer(body):
        if len(server.requests) <= replies:
            return model(body)
        hanging.set()
        return HANG

    server.answer = answer
    return hanging


def kill_after(server, replies, arguments):
    """Runs Heedful against `by_its_seed`, and kills it once the server has had so many requests."""
    hanging = hang_after(server, replies, by_its_seed)
    with subprocess.Popen([sys.executable, "-m", "heedful", *arguments]) as process:
        assert hanging.wait(120)
        process.kill()
