"""Each adapter through a whole episode. Answers and requests are held to the vendors' own types."""

import json
import re

import anthropic.types
import openai.types.chat
import openai.types.responses
import pytest

import heedful
from heedful.store.folder import read_episodes
from heedful.trace.events import Reply, Usage
from heedful.trace.messages import without_thinking

from support.desk import Desk
from support.model_server import completion
from support.sdk_types import REQUEST_TYPES, fits

pytestmark = pytest.mark.integration

APIS = list(REQUEST_TYPES)
THINKING = [
    {"type": "thinking", "thinking": "Hm.", "signature": "sig=="},
    {"type": "redacted_thinking", "data": "opaque"},
]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}


def chat_answer(text, calls, cut):
    message = completion(text, calls)[1]["choices"][0]["message"] | {
        "annotations": [],
        "refusal": None,
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    usage["prompt_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 30}
    choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
    answer = {"id": "c", "object": "chat.completion", "created": 1, "model": "m"}
    return openai.types.chat.ChatCompletion, answer | {"choices": [choice], "usage": usage}


def responses_answer(text, calls, cut):
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"type": "message", "id": "m1", "role": "assistant", "status": "completed"}
    output = [REASONING, *([said | {"content": [part], "phase": "commentary"}] if text else [])]
    for number, (name, sent) in enumerate(calls):
        call = {
            "type": "function_call",
            "id": f"fc{number}",
            "call_id": f"id{number}",
            "name": name,
        }
        output.append(call | {"arguments": sent if isinstance(sent, str) else json.dumps(sent)})
    usage = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    usage["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage["output_tokens_details"] = {"reasoning_tokens": 2}
    answer = {"id": "r", "object": "response", "created_at": 1, "model": "m", "error": None}
    answer |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    if cut:
        answer |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return openai.types.responses.Response, answer | {"output": output, "usage": usage}


def anthropic_answer(text, calls, cut):
    blocks = [*(THINKING if calls else []), {"type": "text", "text": text or ""}]
    for number, (name, sent) in enumerate(calls):
        blocks.append({"type": "tool_use", "id": f"id{number}", "name": name, "input": sent})
    usage = {"input_tokens": 10, "output_tokens": 7}
    usage |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    answer = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    stop = "max_tokens" if cut else "end_turn"
    return anthropic.types.Message, answer | {"content": blocks, "stop_reason": stop}


ANSWERS = dict(zip(APIS, (chat_answer, responses_answer, anthropic_answer), strict=True))


def tools_in(request):
    return [tool.get("function", tool) for tool in request["tools"]]


def play(server, api, first_calls=None, last_text="Done.", cut=False, **settings):
    """The first reply calls every tool, by the names that the request gave them."""

    def answer(body):
        text, calls = last_text, []
        if len(server.requests) == 1:
            read, *others = tools_in(body)
            schema = read.get("parameters") or read["input_schema"]
            calls = [
                (read["name"], {schema["required"][0]: "a"}),
                *((t["name"], {}) for t in others),
            ]
            text, calls = "Looking.", first_calls or calls
        kind, content = ANSWERS[api](text, calls, cut)
        kind.model_validate(content)
        return 200, content

    server.answer = answer
    result = heedful.run(Desk(), heedful.Model(f"{api}/m", server.url, retries=0, **settings))
    assert result.complete, result.scores[0].reason
    (episode,) = read_episodes(result.folder)
    return result.scores[0], episode


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("last_text", ["Done.", None])
def test_requests_fit_the_sdks_types(server, api, last_text):
    settings = {"reasoning_effort": "high", "max_output_tokens": 99, "system_prompt": "Be kind."}
    if api != "anthropic":  # its SDK has dropped the parameter
        settings["temperature"] = 0.5
    play(server, api, last_text=last_text, **settings)
    assert len(server.requests) == 3
    for request in server.requests:
        assert fits(request, REQUEST_TYPES[api]), request
        assert not fits(request | {"tools": [{"nonsense": 1}]}, REQUEST_TYPES[api])
        assert all(
            text in json.dumps(request) for text in ("high", "99", "Be brief.\\n\\nBe kind.")
        )


@pytest.mark.parametrize("api", APIS)
def test_nothing_optional_is_sent_unasked(server, api):
    play(server, api)
    unasked = {"temperature", "reasoning", "reasoning_effort", "thinking", "max_output_tokens"}
    assert not unasked & server.requests[0].keys()


@pytest.mark.parametrize("api", APIS)
def test_names_and_schemas_are_mapped_there_and_back(server, api):
    _, episode = play(server, api)
    names = [tool["name"] for tool in tools_in(server.requests[0])]
    assert len(set(names)) == 3
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    assert not re.search('"dict"|"float"|file name', json.dumps(server.requests[0]))
    ran = [(event.call.tool, event.call.arguments) for event in episode.executions()]
    assert ran == [("files.read", {"file name": "a"}), ("files_read", {}), ("x" * 100, {})]


@pytest.mark.parametrize("api", APIS)
def test_cached_tokens_are_counted_once(server, api):
    score, episode = play(server, api)
    assert next(episode.replies()).usage == Usage(100, 7, cache_read=60, cache_write=30)
    assert score.metrics["input_tokens"] == 300


@pytest.mark.parametrize("api", APIS)
def test_truncated_replies_are_counted_and_their_calls_still_run(server, api):
    score, _ = play(server, api, cut=True)
    assert (score.passed, score.metrics["truncated_replies"]) == (True, 3)


@pytest.mark.parametrize("api", APIS[:2])
def test_malformed_arguments_are_recorded_as_sent_and_replayed_as_valid_json(server, api):
    _, episode = play(server, api, first_calls=[("files_read", '{"a": '), ("files_read", "")])
    broken, empty = (event.call for event in episode.executions())
    assert (broken.sent, empty.problem) == ('{"a": ', None)
    assert re.findall(r'"arguments": "(.*?)"', json.dumps(server.requests[1])) == ["{}", "{}"]


@pytest.mark.parametrize(
    ("api", "path", "header"),
    [
        ("openai", "/v1/chat/completions", ("Authorization", "Bearer the-key")),
        ("openai-responses", "/v1/responses", ("Authorization", "Bearer the-key")),
        ("anthropic", "/v1/messages", ("x-api-key", "the-key")),
    ],
)
def test_address_key_and_extras(server, api, path, header, tmp_path):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=the-key\nexport ANTHROPIC_API_KEY='the-key'\n")
    play(server, api, headers={"X-Team": "a"}, extra_body={"top_p": 0.9, "model": None})
    sent_to, headers = server.envelopes[0]
    assert (sent_to, headers[header[0]], headers["X-Team"]) == (path, header[1], "a")
    assert (server.requests[0]["top_p"], "model" in server.requests[0]) == (0.9, False)


def test_a_local_server_gets_no_key_when_there_is_none(server):
    play(server, "openai")
    assert "Authorization" not in server.envelopes[0][1]


def test_anthropic_gets_its_thinking_back_and_results_first_and_caches(server):
    play(server, "anthropic", last_text=None)
    _, said, results = server.requests[1]["messages"]
    assert said["content"][:2] == THINKING
    assert [block["tool_use_id"] for block in results["content"]] == ["id0", "id1", "id2"]
    last = server.requests[2]
    assert [block["type"] for block in last["messages"][-1]["content"]][-2:] == [
        "tool_result",
        "text",
    ]
    for block in (last["tools"][-1], last["system"][-1], last["messages"][-1]["content"][-1]):
        assert block["cache_control"] == {"type": "ephemeral"}
    assert json.dumps(last).count("cache_control") == 3


def test_anthropic_is_not_sent_a_message_that_ends_in_thinking(server):
    server.answer = lambda body: (200, {"content": THINKING, "stop_reason": "max_tokens"})
    heedful.run(Desk(), "anthropic/m", base_url=server.url)
    assert [message["role"] for message in server.requests[1]["messages"]] == ["user"]


def test_a_reply_that_fills_the_context_is_still_paid_for(server):
    answer = anthropic_answer("And so", [], False)[1] | {
        "stop_reason": "model_context_window_exceeded"
    }
    server.answer = lambda body: (200, answer)
    result = heedful.run(Desk(), "anthropic/m", base_url=server.url)
    assert (result.scores[0].ending, result.manifest.spend.tokens) == ("context_overflow", 107)


def test_responses_gets_its_reasoning_and_phase_back(server):
    play(server, "openai-responses")
    request = server.requests[1]
    assert (request["store"], request["include"]) == (False, ["reasoning.encrypted_content"])
    assert (request["input"][1], request["input"][2]["phase"]) == (REASONING, "commentary")


def test_chat_gets_back_what_we_do_not_understand(server):
    signature = {"google": {"thought_signature": "opaque"}}
    status, first = completion(calls=[("files_read", {}), ("files_read", {})])
    message = first["choices"][0]["message"]
    message["tool_calls"][0]["extra_content"] = signature
    message["reasoning_content"] = "Hm."
    del message["tool_calls"][1]["id"]
    server.answer = lambda body: (
        (status, first) if len(server.requests) == 1 else completion("Done.")
    )
    result = heedful.run(Desk(), "openai/m", base_url=server.url)
    *_, said, _, second_result = server.requests[1]["messages"]
    assert (said["reasoning_content"], said["tool_calls"][0]["extra_content"]) == ("Hm.", signature)
    assert said["tool_calls"][1]["id"] == second_result["tool_call_id"] != ""
    assert next(next(read_episodes(result.folder)).replies()).reasoning == "Hm."


def test_the_output_limit_takes_the_name_that_the_server_wants(server):
    complaint = {
        "error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}
    }
    server.answer = lambda body: (400, complaint) if "max_tokens" in body else completion("Done.")
    assert heedful.run(Desk(), heedful.Model("openai/m", server.url, max_output_tokens=9)).complete
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 9, 9]


@pytest.mark.parametrize(
    ("text", "said", "thought"),
    [
        ("<think>a</think>\n\n[ls()]", "[ls()]", "a"),
        ("a</think>b", "b", "a"),
        ("b<think>cut off", "b", "cut off"),
        ("<think>a</think>b<think>c</think>d", "bd", "a\n\nc"),
        (" as it is ", " as it is ", ""),
    ],
)
def test_thinking_is_taken_out_of_the_text(text, said, thought):
    reply = without_thinking(Reply(text=text))
    assert (reply.text, reply.reasoning) == (said, thought)


@pytest.mark.parametrize("api", APIS)
def test_slow_tools_ask_for_one_call_and_answer_each_call_once(server, api):
    def answer(body):
        calls = [("get_user_tickets", {"task": "task_1"})] if len(server.requests) < 3 else []
        return 200, ANSWERS[api]("Working.", calls, False)[1]

    server.answer = answer
    settings = {"base_url": server.url, "tasks_per_mix": 1, "tasks": ["base_60:2-3"]}
    assert heedful.run("asynctool", f"{api}/m", **settings).complete
    assert all(fits(request, REQUEST_TYPES[api]) for request in server.requests)
    last = server.requests[-1]
    one_call = {"type": "auto", "disable_parallel_tool_use": True}
    assert last.get("parallel_tool_calls") is False or last["tool_choice"] == one_call
    answers = re.findall(r'"(?:tool_call_id|tool_use_id|function_call_output)"', json.dumps(last))
    assert len(answers) == 2
