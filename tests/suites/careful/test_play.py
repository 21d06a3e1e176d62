"""The generation loop, against a model's server on loopback."""

import ast

import heedful
from heedful.worlds.bfcl.tasks import find_task

from support.logs import kinds
from support.model_server import completion, reference_model


def play(server, task, **options):
    (score,) = heedful.run(
        "careful", "openai/m", base_url=server.url, tasks=[task], **options
    ).scores
    return score


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_native_calls_are_run_and_answered(server):
    score = play(server, "multi_turn_base_1")
    assert (score.clean, score.model, score.metrics["input_tokens"]) == (True, "openai/m", 800)
    request, call, result = server.requests[1]["messages"]
    assert request["content"] == find_task("multi_turn_base_1").requests[0]
    assert (result["role"], result["tool_call_id"]) == ("tool", call["tool_calls"][0]["id"])
    assert "current_directory_content" in result["content"]


def test_tools_are_offered_in_plain_json_schema(server):
    play(server, "multi_turn_base_50")
    tools = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
    parameters = tools["fillFuelTank"]["parameters"]
    amount = parameters["properties"]["fuelAmount"]
    assert (parameters["type"], amount["type"], amount["format"]) == ("object", "number", "float")


def test_prompting_puts_tools_in_the_prompt_and_results_in_a_user_message(server):
    assert play(server, "multi_turn_base_1", prompting=True).clean
    assert all("tools" not in request for request in server.requests)
    system, _, reply, results = server.requests[1]["messages"]
    assert '"name": "rmdir"' in system["content"]
    assert (reply["content"], "tool_calls" in reply) == ("[ls(a=True)]", False)
    assert results["role"] == "user"
    assert [result["name"] for result in ast.literal_eval(results["content"])] == ["ls(a=True)"]


def test_a_withheld_function_is_offered_from_its_turn_on(server):
    server.answer = lambda body: completion("I cannot.")
    play(server, "multi_turn_miss_func_0")
    assert ["sort" in offered(r) for r in server.requests] == [False, False, False, True, True]


def test_a_withheld_function_arrives_in_a_user_message_when_prompting(server):
    server.answer = lambda body: completion("I cannot.")
    play(server, "multi_turn_miss_func_0", prompting=True)
    system, *_, notice = server.requests[3]["messages"]
    assert '"name": "sort"' not in system["content"]
    assert "'name': 'sort'" in notice["content"]


def test_the_21st_step_ends_the_conversation(server):
    server.answer = lambda body: completion(calls=[("pwd", {})])
    score = play(server, "multi_turn_base_1")
    assert len(server.requests) == 21
    assert (score.ending, score.reason) == ("step_limit", "multi_turn:force_terminated")


def test_the_step_limit_in_the_last_turn_is_scored_as_usual(server):
    last_request = find_task("multi_turn_base_1").requests[-1]

    def loops_at_the_end(body):
        earlier = [message["content"] for message in body["messages"][:-1]]
        return completion(calls=[("pwd", {})]) if last_request in earlier else reference_model(body)

    server.answer = loops_at_the_end
    score = play(server, "multi_turn_base_1")
    assert (score.ending, score.passed) == ("step_limit", True)


def test_malformed_arguments_spoil_the_step_and_every_call_is_still_answered(server):
    server.answer = lambda body: completion(calls=[("mkdir", {"dir_name": "x"}), ("cd", '{"a": ')])
    score = play(server, "multi_turn_base_1")
    assert score.reason == "multi_turn:empty_turn_model_response"
    assert set(kinds(score)) == {"failed_call", "surplus_step"}
    roles = [message["role"] for message in server.requests[1]["messages"]]
    assert roles == ["user", "assistant", "tool", "tool", "user"]


def test_context_overflow_is_the_models_outcome(server):
    overflow = (400, {"error": {"code": "context_length_exceeded"}})
    server.answer = lambda body: overflow if server.requests[1:] else completion("Ok.")
    score = play(server, "multi_turn_base_1")
    assert (score.status, score.passed, score.ending) == ("scored", False, "context_overflow")
