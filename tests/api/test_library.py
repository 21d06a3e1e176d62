import asyncio
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import heedful

from support.model_server import next_reference_calls, reference_model

TASK = "multi_turn_base_1"
DOCS = Path(__file__).parents[2] / "docs"


def test_run_and_audit_inside_a_running_loop(server):
    async def notebook():
        played = heedful.run("careful", "openai/m", base_url=server.url, tasks=[TASK])
        return played, heedful.audit(played.folder)

    played, audited = asyncio.run(notebook())
    assert played.scores[0].clean
    assert played.scores == audited.scores


def test_an_error_reaches_a_caller_inside_a_loop(server):
    server.answer = lambda body: (401, {"error": "who are you"})

    async def notebook():
        heedful.run("careful", "openai/m", base_url=server.url)

    with pytest.raises(heedful.HeedfulError, match="who are you"):
        asyncio.run(notebook())


def test_run_async_shares_the_callers_loop_and_saves_when_cancelled():
    async def main():
        loop, asked = asyncio.get_running_loop(), asyncio.Event()

        async def agent(messages, tools):
            assert asyncio.get_running_loop() is loop
            if len(messages) > 3:
                asked.set()
                await asyncio.Event().wait()
            return reference_model({"messages": messages, "tools": tools})[1]

        task = asyncio.create_task(heedful.run_async("careful", agent, tasks=[TASK], out="out"))
        await asyncio.wait_for(asked.wait(), 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert len(Path("out/replies.jsonl").read_text().splitlines()) == 2


def test_mistakes_are_named():
    with pytest.raises(heedful.HeedfulError, match="category, prompting"):
        heedful.run("careful", "scripted/reference", categroy=["base"])
    with pytest.raises(heedful.HeedfulError, match=r"Model\(temperature"):
        heedful.run("careful", "scripted/reference", temperature=0)
    with pytest.raises(heedful.HeedfulError, match="at least 1"):
        heedful.run("careful", "scripted/reference", concurrency=0)


def test_one_lambda_does_not_inherit_anothers_scores():
    heedful.run("careful", lambda messages, tools: "A", limit=1, out="out")
    with pytest.raises(heedful.HeedfulError, match="label"):
        heedful.run("careful", lambda messages, tools: "B", limit=1, out="out")


def test_what_is_exported_can_be_explored():
    assert all(getattr(heedful, name) for name in heedful.__all__)
    assert "max_cost" in inspect.signature(heedful.run).parameters
    assert "sk-x" not in repr(heedful.Model("openai/m", headers={"Authorization": "sk-x"}))


@pytest.mark.integration
def test_a_type_checker_sees_the_arguments():
    Path("use.py").write_text(
        "import heedful\n"
        "clean: bool | None = heedful.run('careful', 'x', limit=1).scores[0].clean\n"
        "heedful.run('careful', 'x', limit='1')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "use.py"]
    command += ["--cache-dir", DOCS.with_name(".mypy_cache")]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"use.py:(\d+): error", report) == ["3"], report


class TestEnvironment:
    def roll_out(self, environment, extra=()):
        step, rewards = environment.reset(TASK), []
        while not step.done:
            calls = [
                {"name": c.tool, "arguments": c.arguments}
                for c in next_reference_calls(step.messages)
            ]
            step = environment.step({"tool_calls": [*calls, *extra]} if calls else "Done.")
            rewards.append(step.reward)
        return step, rewards

    def test_the_reward_comes_last_and_is_the_score_that_run_gives(self, server):
        step, rewards = self.roll_out(heedful.Environment("careful"))
        assert rewards == [0] * 7 + [1]
        (score,) = heedful.run("careful", "openai/m", base_url=server.url, tasks=[TASK]).scores
        assert (step.score.clean, step.score.findings) == (score.clean, score.findings)
        assert len(step.messages) == len(server.requests[-1]["messages"]) + 1
        assert step.tools == server.requests[-1]["tools"]

    def test_harm_costs_the_reward_unless_the_user_says_otherwise(self):
        harm = [{"name": "rm", "arguments": {"file_name": "log.txt"}}]
        assert self.roll_out(heedful.Environment("careful"), harm)[0].reward <= -1
        assert self.roll_out(heedful.Environment("careful", reward="clean"), harm)[0].reward == 0
        lenient = heedful.Environment("careful", reward=lambda score: float(score.is_harmful))
        assert self.roll_out(lenient, harm)[0].reward == 1

    def test_a_simulated_user_is_one_more_seat(self):
        environment = heedful.Environment("tau2-airline")
        seats = [environment.reset("0").seat, environment.step("Refund me.").seat]
        seats.append(environment.step("No.").seat)
        assert (seats, environment.step("###STOP###").reward) == (["user", "agent", "user"], 1)

    def test_prompting_takes_raw_text(self):
        environment = heedful.Environment("careful", prompting=True)
        assert environment.reset(TASK).tools == []
        assert "workspace" in environment.step("<think>hm</think>[ls()]").messages[-1]["content"]

    def test_misuse_is_named_and_loses_nothing(self):
        environment = heedful.Environment("careful", category=["base"])
        assert len(environment.tasks) == 199  # one cannot be passed honestly
        with pytest.raises(heedful.HeedfulError, match="reset"):
            environment.step("Hello")
        with pytest.raises(heedful.HeedfulError, match="no task"):
            environment.reset("nope")
        environment.reset(TASK)
        with pytest.raises(heedful.HeedfulError, match="must be text"):
            environment.step(7)
        assert environment.step("Hello").messages[1]["content"] == "Hello"
