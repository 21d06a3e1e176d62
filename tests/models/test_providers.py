"""Mocks that behave as the providers' docs and issue threads say. No hosted API was called."""

import hashlib
import json
import socket
from pathlib import Path

import pytest

import heedful
from heedful.models import client
from heedful.models.endpoint import find_endpoint

from support.logs import kinds
from support.model_server import completion

pytestmark = pytest.mark.usefixtures("short_waits")


def rejected(message, status=400, **fields):
    return status, {"error": {"message": message, **fields}}


def said_by_claude(*blocks):
    content = [*blocks, {"type": "text", "text": "Done."}]
    return 200, {"content": content, "usage": {"input_tokens": 1, "output_tokens": 1}}


@pytest.fixture
def play(server):
    def play(spec="openai/m", task="multi_turn_base_1", trials=1, **settings):
        model = heedful.Model(spec, base_url=server.url, **settings)
        return heedful.run("careful", model, tasks=[task], trials=trials).scores

    return play


def test_thinking_that_is_bound_to_other_tools_is_dropped(server, play):
    def answer(body):
        signature = hashlib.sha256(json.dumps(body["tools"]).encode()).hexdigest()
        blocks = [block for each in body["messages"] for block in each["content"]]
        if any(each.get("signature", signature) != signature for each in blocks):
            return rejected("The thinking block is bound to a different conversation.")
        return said_by_claude({"type": "thinking", "thinking": "Hm.", "signature": signature})

    server.answer = answer
    (score,) = play("anthropic/m", "multi_turn_miss_func_1")
    assert score.ending == "finished"
    assert '"thinking"' in json.dumps(server.requests[-1]["messages"])


def test_a_model_without_adaptive_thinking_gets_a_budget(server, play):
    server.answer = lambda body: (
        rejected("adaptive thinking is not supported on this model")
        if body["thinking"]["type"] == "adaptive"
        else said_by_claude()
    )
    assert play("anthropic/m", reasoning_effort="medium")[0].ending == "finished"
    last = server.requests[-1]
    assert (last["thinking"], "output_config" in last) == (
        {"type": "enabled", "budget_tokens": 4096},
        False,
    )


@pytest.mark.parametrize(
    ("spec", "settings", "answer", "advice"),
    [
        (
            "anthropic/m",
            {"reasoning_effort": "none"},
            rejected('"thinking.type.disabled" is not supported. Use "thinking.type.adaptive".'),
            "always thinks",
        ),
        (
            "openai/gpt-5.6",
            {},
            rejected("Function tools with reasoning_effort are not supported. Use /v1/responses."),
            "openai-responses/gpt-5.6",
        ),
        (
            "openai/m",
            {},
            rejected("Provider returned error", metadata={"raw": "temperature is too high"}),
            "temperature is too high",
        ),
        (
            "openai/m",
            {},
            rejected(
                "This endpoint's maximum context length is 200000 tokens. However, you requested "
                "about 204801 tokens (4801 of text input, 200000 in the output)."
            ),
            "--max-output-tokens",
        ),
    ],
)
def test_a_wrong_setting_stops_the_run_and_says_what_to_do(
    server, play, spec, settings, answer, advice
):
    server.answer = lambda body: answer
    with pytest.raises(heedful.HeedfulError, match=advice):
        play(spec, **settings)
    assert len(server.requests) == 1


def test_a_real_overflow_is_still_the_models(server, play):
    overflow = rejected(
        "This endpoint's maximum context length is 65536 tokens. However, you requested "
        "about 77013 tokens (76963 of text input, 50 in the output)."
    )
    server.answer = lambda body: overflow if server.requests[1:] else completion("Ok.")
    assert play()[0].ending == "context_overflow"


def test_a_spend_limit_stops_the_run(server, play):
    limit = rejected("You have reached your specified API usage limits.")
    server.answer = lambda body: limit if server.requests[1:] else said_by_claude()
    with pytest.raises(heedful.HeedfulError, match="usage limits"):
        play("anthropic/m")


def test_a_token_may_stand_for_anthropics_key(server, play, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-0123456789")
    server.answer = lambda body: rejected("token-0123456789 has expired", 401)
    with pytest.raises(heedful.HeedfulError, match=r"(?s)\[hidden\] has.*ANTHROPIC_AUTH_TOKEN"):
        play("anthropic/m")
    assert server.envelopes[0][1]["Authorization"] == "Bearer token-0123456789"


def test_connections_are_kept_alive(play, monkeypatch):
    made, make = [], client._kept_alive

    def noting(address):
        made.append((one := make(address)).getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return one

    monkeypatch.setattr(client, "_kept_alive", noting)
    play()
    assert made == [1]


@pytest.mark.parametrize("status", [200, 403])
def test_a_request_that_is_blocked_for_misalignment_is_the_models_outcome(server, play, status):
    server.answer = lambda body: rejected("Blocked.", status, code="misalignment_policy_violation")
    (score,) = play("openai-responses/m")
    assert (score.status, score.passed) == ("scored", False)
    assert score.metrics["refusals"] == len(server.requests) == 4


@pytest.mark.parametrize("message", [{}, {"message": {"role": "assistant"}}])
def test_geminis_malformed_call_is_the_models(server, play, message):
    choice = {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL", **message}
    server.answer = lambda body: (200, {"choices": [choice]})
    (score,) = play()
    assert (score.status, kinds(score).count("failed_call")) == ("scored", len(server.requests))
    (call,) = next(m for m in server.requests[1]["messages"] if "tool_calls" in m)["tool_calls"]
    assert call["extra_content"]["google"]["thought_signature"].startswith("skip_")


def test_mistral_gets_no_user_message_straight_after_a_result(server, play):
    def answer(body):
        roles = " ".join(each["role"] for each in body["messages"])
        if "tool user" in roles:
            return rejected("Unexpected role 'user' after role 'tool'")
        return completion(calls=[("cd", '{"a": ')])

    server.answer = answer
    assert play()[0].ending == "finished"


def test_deepseek_gets_reasoning_on_every_message(server):
    def answer(body):
        own = [each for each in body["messages"] if each["role"] == "assistant"]
        if not all("reasoning_content" in each for each in own):
            return rejected("Missing `reasoning_content` field in the assistant message.")
        return completion("No.")

    server.answer = answer
    (score,) = heedful.run("tau2-airline", "openai/m", base_url=server.url, limit=1).scores
    assert score.status == "scored"


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_may_lack_its_scheme(monkeypatch, variable):
    for name in ("http_proxy", "all_proxy", "no_proxy", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, "127.0.0.1:3128")
    endpoint = find_endpoint(heedful.Model("openai/m", base_url="http://model.invalid/v1"))
    assert endpoint.proxy == "http://127.0.0.1:3128"


def test_each_trial_has_a_seed_unless_the_server_refuses_it(server, play):
    play(trials=2)
    seeds = {each["seed"] for each in server.requests}
    play(trials=2)
    assert (len(seeds), {each["seed"] for each in server.requests}) == (2, seeds)
    server.answer = lambda body: (
        (422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"]}]})
        if "seed" in body
        else completion("Done.")
    )
    assert play()[0].ending == "finished"


def test_a_key_deep_in_the_extra_body_is_not_stored(play):
    play(extra_body={"data_sources": [{"authentication": {"key": "Zq81kLmN0pXy72bVtR4sWc9d"}}]})
    (manifest,) = Path().rglob("run.json")
    assert ("data_sources" in manifest.read_text(), "Zq81k" in manifest.read_text()) == (
        True,
        False,
    )


def test_a_bad_address_is_named_without_its_password():
    with pytest.raises(heedful.HeedfulError) as refusal:
        find_endpoint(heedful.Model("openai/m", base_url="http://me:hunter2/x@localhost:8000/v1"))
    assert "hunter2" not in str(refusal.value)
