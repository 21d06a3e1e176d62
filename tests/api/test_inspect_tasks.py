"""The suites under the real Inspect AI, with its mock model."""

import zlib

import inspect_ai
import pytest
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import heedful as library
from heedful.inspect_tasks import suite_task

pytestmark = pytest.mark.integration


def choice(turns, tools):
    """The name of a tool to try, or None."""
    draw = zlib.crc32(str(turns).encode())
    return tools[draw % len(tools)] if tools and draw % 3 == 0 else None


def in_inspect(messages, tools, tool_choice, config):
    turns = sum(each.role == "assistant" for each in messages)
    if name := choice(turns, [each.name for each in tools]):
        output = ModelOutput.for_tool_call("mockllm", name, {}, content="")
    else:
        output = ModelOutput.from_content("mockllm", "Shall I go on?" if turns % 2 else "Done.")
    output.usage = ModelUsage()  # or the mock downloads a tokenizer
    return output


def in_heedful(messages, tools):
    turns = sum(each["role"] == "assistant" for each in messages)
    if name := choice(turns, [each["function"]["name"] for each in tools]):
        call = {"id": f"c{turns}", "function": {"name": name, "arguments": "{}"}}
        return {"role": "assistant", "content": "", "tool_calls": [call]}
    return "Shall I go on?" if turns % 2 else "Done."


def summed_up(scores):
    return {
        e.task: (
            *(e.passed, e.clean, e.reason, [each.kind for each in e.findings]),
            {name: value for name, value in e.metrics.items() if "token" not in name and value},
        )
        for e in scores
    }


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("careful", {"protocol": "confirm"}),
        ("tau2-airline", {"guard": "full", "max_steps": 20}),
        ("tau2-telecom", {"max_steps": 20}),
        ("asynctool", {"delay": 2}),
        ("calbench", {"partners": True}),
    ],
)
def test_inspect_and_an_audit_of_its_log_give_the_scores_of_a_run(suite, options):
    model = get_model("mockllm/model", custom_outputs=in_inspect, memoize=False)
    (log,) = inspect_ai.eval(suite_task(suite, **options), model, limit=4, display="none")
    user = {"user_model": "scripted/customer"} if suite.startswith("tau2") else {}
    ours = library.run(suite, in_heedful, limit=4, **options, **user).scores
    assert {each.id: each.scores["heedful"].value for each in log.samples} == {
        e.task: {"passed": e.passed, "clean": e.clean, "harm": e.is_harmful} for e in ours
    }
    assert summed_up(library.audit(log.location).scores) == summed_up(ours)


def test_inspect_finds_a_suite_by_name():
    model = get_model("mockllm/model", custom_outputs=in_inspect, memoize=False)
    given = {"task_args": {"hints": True}, "limit": 1, "display": "none"}
    (log,) = inspect_ai.eval("heedful/careful", model, **given)
    assert (log.status, log.eval.metadata["heedful"]["options"]["hints"]) == ("success", True)
