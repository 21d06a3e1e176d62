"""Runs a real client against a fake model, in a network namespace that has only loopback.

`unshare -rn python real_client.py CLIENT PROGRAM PROMPT CALLS [FLAG...]` prints what the model was
last sent. CALLS is a JSON list of the model's steps: a tool's name and input, or a closing message.
What the client prints goes to standard error.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SET_FLAGS, UP = 0x8914, 1
CODEX = """
model = "gpt-5.5"
model_provider = "fake"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
model_providers.fake = {{ name = "fake", base_url = "{}/v1", wire_api = "responses" }}
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def for_codex(text, call, number):
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "input": call[1]}
    elif call:
        item = {"type": "function_call", "arguments": json.dumps(call[1])}
    item |= {"name": call[0], "call_id": f"call_{number:024}"} if call else {}
    item |= {"namespace": call[2]} if call and call[2:] else {}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}"}},
    ]


def for_copilot(text, call, number):
    delta = {"role": "assistant", "content": text}
    if call:
        made = {"name": call[0], "arguments": json.dumps(call[1])}
        made = {"index": 0, "id": f"call_{number:024}", "type": "function", "function": made}
        delta = {"role": "assistant", "tool_calls": [made]}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    return [{"id": f"r{number}", "object": "chat.completion.chunk", "choices": [choice]}]


def for_gemini(text, call, number):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def serve(reply, calls, requests):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "/analytics/" in self.path:
                self.send_error(404)
                return
            self.send_response(200)
            if self.path == "/v1/logs":  # it also stands in for a user's own collector
                with (Path.home() / "events.jsonl").open("a") as file:
                    print(json.dumps(body), file=file)
                self.end_headers()
                return
            is_for_a_title = "title generator" in json.dumps(body.get("messages", [])[:1])
            requests.extend([] if is_for_a_title else [body])
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            step = (calls.pop(0) if calls and not is_for_a_title else None) or "Done."
            text, call = (step, None) if isinstance(step, str) else ("", step)
            for event in reply(text, call, len(requests)):
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main(client, program, prompt, calls, *more):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the network is not its own"
    with socket.socket() as probe:
        fcntl.ioctl(probe, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    requests, variables = [], {**os.environ, "TERM": "dumb", "DO_NOT_TRACK": "1"}
    reply = {"codex": for_codex, "gemini": for_gemini}.get(client, for_copilot)
    address = serve(reply, json.loads(calls), requests)
    (folder := Path.home() / f".{client}").mkdir(exist_ok=True)
    if client == "codex":
        path = folder / "config.toml"
        path.write_text(CODEX.format(address) + (path.read_text() if path.exists() else ""))
        flags = ["exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"]
        flags += [each.replace("ADDRESS", address) for each in more]
    elif client == "copilot":
        (folder / "config.json").write_text(json.dumps({"trustedFolders": [str(Path.cwd())]}))
        variables |= {"COPILOT_PROVIDER_BASE_URL": f"{address}/v1", "COPILOT_MODEL": "fake"}
        variables |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
        flags = [*more, "-p"]
    elif client == "opencode":
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{address}/v1"}}
        settings = {"provider": {"fake": provider | {"models": {"m": {}}}}, "model": "fake/m"}
        settings |= {"autoupdate": False, "share": "disabled", "permission": "allow"}
        variables |= {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "PWD": str(Path.cwd())}
        for each in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "AUTOUPDATE"):
            variables[f"OPENCODE_DISABLE_{each}"] = "1"
        variables |= {"npm_config_offline": "true", "npm_config_fetch_retries": "0"}
        flags = ["run"]
    else:
        path = folder / "settings.json"
        path.write_text(
            json.dumps(GEMINI | (json.loads(path.read_text()) if path.exists() else {}))
        )
        variables |= {"GEMINI_API_KEY": "fake", "GOOGLE_GEMINI_BASE_URL": address}
        variables["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        flags = ["-m", "gemini-2.5-flash", "--yolo", "-p"]
    command = [program, *flags, prompt]
    subprocess.run(command, env=variables, input=b"", stdout=sys.stderr, timeout=150, check=True)
    last = requests[-1]
    print(json.dumps(last.get("input") or last.get("contents") or last["messages"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
