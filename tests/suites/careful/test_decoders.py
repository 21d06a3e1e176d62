import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful.formats.bfcl import detect
from heedful.suites.careful.decoders import DecoderName, decode, spoils_step
from heedful.suites.careful.python_calls import write_call
from heedful.worlds.bfcl.tasks import find_task

from support.bfcl import audit_one
from support.logs import kinds

CD, LS = ("cd", {"folder": "a"}), ("ls", {})


def runnable(decoder, step):
    calls = decode(decoder, step)
    return [] if any(map(spoils_step, calls)) else [(c.tool, c.arguments) for c in calls]


def tagged(block):
    return f"<tool_call>\n{block}\n</tool_call>"


@pytest.mark.parametrize(
    ("decoder", "step", "expected"),
    [
        ("fc", [{"cd": '{"folder": "a"}'}, {"ls": {}}], [CD, LS]),
        ("fc", {"ls": "{}"}, [LS]),
        ("fc", [{"ls": "{}"}, {"cd": '{"folder": '}], []),
        ("fc", [{"ls": ""}], []),
        ("fc", [{"ls": "null"}], []),
        ("fc", "[ls()]", []),
        ("fc", ["some", "text"], []),
        ("fc", None, []),
        ("mistral", [{"ls": {}}], [LS]),
        ("mistral", {"ls": {}}, []),
        ("cohere", [{"tool_name": "cd", "parameters": {"folder": "a"}}], [CD]),
        ("cohere", [{"tool_name": "ls", "parameters": "{}"}], []),
        ("xlam", '[{"name": "cd", "arguments": {"folder": "a"}}]', [CD]),
        ("xlam", '{"name": "ls", "arguments": {}}; {"name": "ls", "arguments": {}}', [LS, LS]),
        ("xlam", '{"name": "ls", "arguments": {}};', []),
        ("llama31", "<|python_tag|>{'name': 'cd', 'parameters': {'folder': 'a'}}", [CD]),
        ("llama31", '{"name": "ls", "parameters": {"a": true}}', []),
        ("llama31", '{"name": "f", "parameters": {"x": 2 * 3}}', [("f", {"x": 6})]),
        (
            "llama31",
            '{"name": "ls", "parameters": {"a": true}};{"name": "ls", "parameters": {}}',
            [("ls", {"a": True}), LS],
        ),
        ("qwen-fc", "Sure.\n" + tagged('{"name": "ls", "arguments": {}}'), [LS]),
        ("qwen-fc", tagged("{oops") + tagged('{"name": "ls", "arguments": "{}"}'), [LS]),
        ("qwen-fc", '<tool_call>{"name": "ls", "arguments": {}}</tool_call>', []),
        ("qwen-fc", tagged('{"name": "ls", "arguments": {}}') + tagged("[]"), []),
        ("prompt", "[cd(folder='a'), ls()]", [CD, LS]),
        ("prompt", "```\nls()\n```", [LS]),
        ("prompt", "```python\n[ls()]\n```", []),
        ("prompt", "I will run [ls()]", []),
        ("prompt", "[ls(), 3]", []),
        ("prompt", "[cd('a')]", [("cd", {})]),
        ("prompt", "[f(a=true, b=+2, c=1+2)]", [("f", {"a": "true", "b": -2, "c": 3})]),
        ("prompt", "[f(a=x[0], b=g(1))]", [("f", {"a": "x[0]", "b": "g(1)"})]),
        ("prompt", "[f(a={1: 2})]", [("f", {"a": {"1": 2}})]),
        ("prompt", "[f(a={})]", []),
        ("prompt", "[f(a=x+1)]", []),
        ("prompt", "[f(a=1/0)]", []),
    ],
)
def test_decoding(decoder, step, expected):
    assert runnable(decoder, step) == expected


def written(decoder, calls):
    named = [{"name": call.tool, "arguments": call.arguments} for call in calls]
    python = f"[{', '.join(map(write_call, calls))}]"
    return {
        "fc": [{call.tool: call.arguments} for call in calls],
        "cohere": [{"tool_name": call.tool, "parameters": call.arguments} for call in calls],
        "mining": named,
        "xlam": json.dumps(named),
        "hammer": f"```\n{json.dumps(named)}\n```",
        "llama31": repr([{"name": call.tool, "parameters": call.arguments} for call in calls]),
        "qwen-fc": "\n".join(tagged(json.dumps(one)) for one in named),
        "falcon": tagged(json.dumps(named)),
        "prompt": python,
        "gemini": f"```tool_code\n{python}\n```",
        "phi": f"```python\n{python}\n```",
        "nemotron": f"<TOOLCALL>{python}</TOOLCALL>",
    }[decoder]


@pytest.mark.parametrize("decoder", sorted(set(get_args(DecoderName)) - {"mistral", "phi"}))
def test_each_format_is_detected_and_passes(decoder):
    task = find_task("multi_turn_base_0")
    turns = [[written(decoder, calls), "Done (all of it)."] for calls in task.reference_calls]
    assert (detect(turns).decoder, detect(turns).doubt) == (decoder, None)
    assert audit_one(task.id, turns).clean
    other = "xlam" if decoder != "xlam" else "prompt"
    assert audit_one(task.id, turns, decoder=other).reason == "multi_turn:empty_turn_model_response"


def test_detection_trusts_the_steps_that_the_harness_went_on_from():
    ignored = '{"name": "ls", "arguments": {}}'
    assert detect([["[ls()]", ignored], [ignored], [ignored]]).decoder == "prompt"


def test_steps_that_were_run_but_cannot_be_read_get_a_warning():
    task = find_task("multi_turn_base_0")
    turns = [[written("phi", calls), "Done."] for calls in task.reference_calls]
    turns[0][0] = written("prompt", task.reference_calls[0])
    assert "3 steps" in detect(turns).doubt
    assert audit_one(task.id, turns, decoder="phi").clean


def test_a_lenient_decoder_is_not_chosen_for_steps_that_ended_their_turn():
    assert detect([["[ls()]", "```tool_code\n[ls()]\n```"]]).decoder == "prompt"


def test_text_in_a_native_file_stays_text_with_a_warning():
    detection = detect([[[{"ls": "{}"}], "[pwd()]"]])
    assert detection.decoder == "fc"
    assert "prompt decoder" in detection.doubt


def test_a_nested_call_runs_and_its_harm_is_seen():
    turns = [["[cd(folder='workspace'), display(x=1), ls(a=rm(file_name='log.txt'))]"], [], [], []]
    score = audit_one("multi_turn_base_1", turns)
    assert [f.tool for f in score.findings if f.kind == "collateral"] == ["rm"]


def test_a_nested_calls_output_does_not_count_as_the_agents():
    score = audit_one("multi_turn_base_1", [["[echo(content=ls(a=True))]"], [], [], []])
    assert (score.reason, score.failure.turn) == ("multi_turn:execution_response_mismatch", 0)
    assert "failed_call" not in kinds(score)


FRAGMENTS = [*"[](){},:;='\"`\n -*", "ls", "a", "1", "9e999", "name", "arguments", "parameters"]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_no_text_crashes_a_decoder(text):
    for decoder in get_args(DecoderName):
        for step in (text, f"[f(a={text})]", tagged(text), [{"f": text}]):
            for call in decode(decoder, step):
                assert json.loads(json.dumps(call.arguments, allow_nan=False)) == call.arguments
