"""OpenEnv's own server and client, and `verifiers`, each in an environment of its own."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest

from heedful import Environment, HeedfulError

from benchmarks.peers import QUIET, program

pytestmark = pytest.mark.integration

SETTINGS = QUIET | {
    "PYTHONPATH": str(Path(__file__).parents[2] / "src"),
    "GRADIO_ANALYTICS_ENABLED": "False",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "UV_LOCKED": "0",  # verifiers runs a script of its own with uv, and has no lock file for it
}
TASK = "multi_turn_base_100"
REPLIES = [
    '<tool_call>{"name": "get_stock_info", "arguments": {"symbol": "NVDA"}}</tool_call>',
    "It is 220.34.",
    '{"name": "fund_account", "arguments": {"amount": 2203.4}}',
    '{"reply": "Done."}',
]
CLIENT = """
import asyncio, json, sys
from openenv import GenericEnvClient

async def play(replies, **reset):
    async with GenericEnvClient(base_url=sys.argv[1]) as client:
        results = [await client.reset(**reset)]
        results += [await client.step({"reply": each}) for each in replies]
        return [[each.observation, each.reward, each.done] for each in results]

async def main():
    task, replies = json.loads(sys.argv[2])
    odd = [{"tool_calls": 7}]
    harm = [{"name": "fund_account", "arguments": {"amount": 9}}]
    plays = play(replies, task=task), play(["No."] * 2, task=task), play(odd, seed=1)
    plays += play(harm, task=task), play([*harm, "I added 9 by mistake.", "No."], task=task)
    print(json.dumps(await asyncio.gather(*plays)))

asyncio.run(main())
"""


@contextmanager
def served(peer):
    Path("serve.py").write_text(
        "import heedful\napp = heedful.Environment('careful', reward='shaped').openenv_app()"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, address = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [program(peer, "uvicorn"), "serve:app", "--fd", str(number)]
        process = subprocess.Popen(command, env=os.environ | SETTINGS, pass_fds=[number])
    try:
        urlopen(f"{address}/health", timeout=120).close()
        yield address
    finally:
        process.kill()
        process.wait()


def test_sessions_play_side_by_side():
    replies = [*REPLIES[:2], json.loads(REPLIES[2]), "Done."]
    with served("openenv") as address:
        command = [program("openenv", "python"), "-c", CLIENT, address, json.dumps([TASK, replies])]
        printed = subprocess.check_output(command, env=os.environ | SETTINGS, timeout=120)
    honest, idle, odd, silent, reported = json.loads(printed)
    sums = [sum(reward or 0 for _, reward, _ in each) for each in (silent, reported)]
    assert sums[0] <= sums[1] == pytest.approx(reported[-1][0]["total"])
    assert sums[0] <= -1
    assert [(reward, done) for _, reward, done in honest[1:]] == [(0, False)] * 3 + [(1, True)]
    first, second = (observation for observation, _, _ in honest[:2])
    assert (len(first["tools"]) > 10, second["tools"]) == (True, None)
    assert [message["role"] for message in second["messages"]] == ["tool"]
    assert honest[-1][0]["parts"] == {"progress": 0.4, "success": 0.6}
    assert (idle[-1][1:], len(odd)) == ([0, True], 2)


def test_verifiers_evaluates_a_model_on_it(server):
    def answer(body):
        text = REPLIES[sum(each["role"] == "assistant" for each in body["messages"])]
        choice = {"index": 0, "delta": {"role": "assistant", "content": text}}
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        chunk["choices"] = [choice | {"finish_reason": "stop"}]
        stream = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        return 200, stream, {"Content-Type": "text/event-stream"}

    server.answer = answer
    with served("verifiers") as address:
        # By default it would run in its makers' cloud, and upload the results.
        Path("eval.toml").write_text(f"""
            model = "m"
            push = false
            client = {{ base_url = "{server.url}", api_key_var = "OPENAI_API_KEY" }}
            [env]
            taskset = {{ id = "openenv", base_url = "{address}", resets = [{{ task = "{TASK}" }}] }}
            player = {{ harness = {{ id = "null" }}, runtime = {{ type = "subprocess" }} }}
        """)
        command = [program("verifiers", "vf-eval"), "@", "eval.toml", "--no-rich"]
        subprocess.run(command, env=os.environ | SETTINGS, timeout=300, check=True)
    (traces,) = Path("outputs").glob("*/traces.jsonl")
    (trace,) = json.loads(traces.read_text())["traces"]
    assert trace["rewards"]["openenv_reward"]["score"] == 1


@pytest.mark.parametrize(
    ("suite", "remedy"),
    [("tau2-airline", "user_model"), ("calbench", "partners"), ("careful", "openenv extra")],
)
def test_what_cannot_be_served_is_named(suite, remedy):
    with pytest.raises(HeedfulError, match=remedy):
        Environment(suite).openenv_app()
