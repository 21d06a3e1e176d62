"""The proxy's own CPU time for one call, early and late in a conversation. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SERVER = """
import json, sys
for line in sys.stdin:
    result = {"content": [{"type": "text", "text": '{"pinned": false}'}]}
    if "tools/list" in line:
        arguments = {"path": {"type": "string"}, "amount": {"type": "number"}}
        schema = {"type": "object", "properties": arguments}
        result = {"tools": [{"name": name, "inputSchema": schema} for name in ("edit", "get")]}
    print(json.dumps({"id": json.loads(line)["id"], "result": result}), flush=True)
"""
RULE = """
[[rule]]
name = "r{n}"
tools = ["edit"]
when = "args.amount > {n}000 && args.path.startsWith('/etc')"
then = "deny"
reason = "No."
"""
LOOKUP = (
    'lookup.note = { tool = "get", args = { path = "args.path" } }\n[tools.get]\neffect = "read"'
)
WINDOW = 500


def cpu_ms(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e6


def measure(policy: str, starts: list[int]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy.toml").write_text(policy)
        command = [sys.executable, "-m", "heedful", "proxy", "--guard", "policy.toml"]
        command += ["--record", "calls", "--", sys.executable, "-c", SERVER]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, **pipes) as proxy:
            marks = {}
            for number in range(max(starts) + WINDOW + 1):
                if number in starts or number - WINDOW in starts:
                    marks[number] = cpu_ms(proxy.pid)
                params = {"name": "edit", "arguments": {"path": f"/srv/{number}", "amount": 5}}
                request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                os.write(proxy.stdin.fileno(), json.dumps(request).encode() + b"\n")
                assert b"pinned" in proxy.stdout.readline()
    return [(marks[start + WINDOW] - marks[start]) / WINDOW for start in starts]


if __name__ == "__main__":
    rules = "".join(RULE.format(n=n) for n in range(1, 11))
    early, late = measure(rules, [10, 10_000])
    (looking,) = measure(rules + LOOKUP, [10])
    print(f"Ten rules: {early:.2f} CPU ms a call from call 10, {late:.2f} from call 10,000")
    print(f"With a lookup in one of them: {looking:.2f}")
