"""The server's CPU time for one decision, and its latency under load. Linux only.

python -m benchmarks.server_cost [postgresql://...]
"""

import asyncio
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.proxy_cost import RULE

CONVERSATIONS, CALLS = 100, 20


def cpu_ms(pid):
    """With the threads that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return 10 * (int(fields[11]) + int(fields[12]))


async def load(url, at_once, routes):
    waits, left = [], [secrets.token_hex(8) for _ in range(CONVERSATIONS)]

    async def talk(client):
        while left:
            conversation = left.pop()
            for number in range(CALLS):
                call = {"conversation": conversation, "id": str(number)}
                asked = call | {"tool": "edit", "arguments": {"path": f"/{number}", "amount": 5}}
                began = time.perf_counter()
                async with client.post(f"{url}/v1/before", json=asked) as answer:
                    assert (await answer.json())["decision"] == "allow"
                waits.append(1_000 * (time.perf_counter() - began))
                if "after" in routes:
                    async with client.post(
                        f"{url}/v1/after", json=call | {"result": "ok"}
                    ) as answer:
                        assert answer.status == 200

    async with aiohttp.ClientSession() as client:
        await asyncio.gather(*(talk(client) for _ in range(at_once)))
    return sorted(waits)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy.toml").write_text("".join(RULE.format(n=n) for n in range(1, 11)))
        command = [sys.executable, "-m", "heedful", "serve", "--guard", "policy.toml"]
        command += ["--listen", "0", "--record", *(sys.argv[1:] or ["calls"])]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            url = server.stderr.readline().split()[-1]
            for at_once, routes in (
                (1, ["before"]),
                (1, ["before", "after"]),
                (50, ["before", "after"]),
            ):
                before = cpu_ms(server.pid)
                waits = asyncio.run(load(url, at_once, routes))
                print(
                    f"{at_once} at once, {' and '.join(routes)}: "
                    f"{(cpu_ms(server.pid) - before) / len(waits):.2f} CPU ms. A decision's median "
                    f"is {waits[len(waits) // 2]:.1f} ms, and its 99th percentile "
                    f"{waits[len(waits) * 99 // 100]:.1f} ms."
                )
            server.terminate()
