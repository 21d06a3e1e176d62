import os
import sys
import textwrap
from pathlib import Path

import pytest

import heedful

from support.logs import json_lines
from support.model_server import next_reference_calls, reference_model

TASK = ["multi_turn_base_1"]


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("os.environ", dict(os.environ))
    yield lambda source: Path("my_agent.py").write_text(textwrap.dedent(source))
    sys.modules.pop("my_agent", None)


def bare(messages, tools):
    calls = [{"name": c.tool, "arguments": c.arguments} for c in next_reference_calls(messages)]
    tools.clear()
    messages.clear()
    return {"tool_calls": calls} if calls else "Done."


async def whole_completion(messages, tools):
    return reference_model({"messages": messages, "tools": tools})[1]


def sdk_object(messages, tools):
    from openai.types.chat import ChatCompletionMessage

    answer = reference_model({"messages": messages, "tools": tools})[1]
    return ChatCompletionMessage.model_validate(answer["choices"][0]["message"])


@pytest.mark.parametrize(
    "agent", [bare, whole_completion, pytest.param(sdk_object, marks=pytest.mark.integration)]
)
def test_each_shape_of_answer(agent):
    (score,) = heedful.run("careful", agent, tasks=TASK).scores
    assert (score.clean, score.scripted) == (True, False)


@pytest.mark.parametrize("spec", ["python/my_agent:reply", "python/my_agent.py:reply"])
def test_from_the_command_line_with_keys_from_dot_env(heedful, module, spec):
    module("import os\ndef reply(messages, tools): return os.environ['GREETING']")
    Path(".env").write_text("GREETING=hello")
    heedful("run", "careful", "--model", spec, "--limit", 1, "--out", "out")
    assert '"text":"hello"' in Path("out/episodes.jsonl").read_text()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError(os.environ['MY_API_KEY'])", "KeyError: '[hidden]' (at my_agent.py:3)"),
        ("return 7", "This int is none of them"),
        ("return {'text': 'hi'}", "This dict is none of them"),
        ("sys.exit(1)", "SystemExit"),
        ("time.sleep(3)", "no answer within 0.5 seconds"),
    ],
)
def test_an_agent_that_breaks_is_an_error(heedful, module, monkeypatch, body, reason):
    monkeypatch.setenv("MY_API_KEY", "a-secret-value")
    module(f"import os, sys, time\ndef reply(messages, tools):\n    {body}")
    flags = ["--limit", 1, "--timeout", 0.5, "--out", "out"]
    heedful("run", "careful", "--model", "python/my_agent:reply", *flags, status=3)
    (score,) = json_lines("out/scores.jsonl")
    assert score["status"] == "error"
    assert reason in score["reason"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("python/nowhere:reply", "No module named 'nowhere'"),
        ("python/my_agent:missing", "no attribute 'missing'"),
        ("python/my_agent", "python/module:function"),
        ("python/my_agent:reply", "(messages, tools)"),
        ("python/my_agent:reply --temperature 1", "no temperature"),
    ],
)
def test_an_agent_that_cannot_be_used(heedful, module, flags, message):
    module("def reply(): pass")
    assert message in heedful("run", "careful", "--model", *flags.split(), status=2).err
