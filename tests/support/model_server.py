"""A model's server on loopback. Unless told otherwise, it makes BFCL's reference calls."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from heedful.suites.careful.python_calls import write_call
from heedful.worlds.bfcl.tasks import tasks_in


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
    """`answer` takes a request's body, and gives a status and a body."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = reference_model
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        status, answer = self.server.answer(body)
        content = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
