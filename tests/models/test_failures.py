"""What a run does when the server misbehaves."""

import email.utils
import json
import random
import socket
import threading
import time
from pathlib import Path

import pytest

from heedful.models.failures import classify

from support.logs import json_lines
from support.model_server import CUT, HANG, completion, reference_model

pytestmark = pytest.mark.usefixtures("short_waits")

KEY = "sk-proj-0123456789/abcdef"
FAULTS = [
    (429, {"error": {"message": "slow down"}}, {"retry-after-ms": 5}),
    (500, {"error": {"message": "oops"}}),
    (529, {"type": "error", "error": {"type": "overloaded_error"}}),
    CUT,
    (200, "<html><body>Just a moment</body></html>"),
    (404, "<html>No tunnel here</html>"),
    (502, "<html><h1>Bad Gateway</h1></html>"),
    (200, {"error": {"code": 502, "message": "upstream died"}}),
    HANG,
]


@pytest.fixture
def run(heedful, server):
    def run(*flags, out="out", status=0, url=server.url):
        model = ["--model", "openai/m", "--base-url", url, "--category", "base"]
        return heedful("run", "careful", *model, "--out", out, *flags, status=status)

    return run


def test_a_server_that_fails_three_requests_in_ten_gives_the_same_scores(run, server):
    run("--limit", 40, out="healthy")
    healthy, chance = len(server.requests), random.Random(1)
    server.answer = lambda b: chance.choice(FAULTS) if chance.random() < 0.3 else reference_model(b)
    run("--limit", 40, "--timeout", 1, "--retries", 20, "--concurrency", 16, out="faulty")
    assert len(server.requests) - healthy > healthy * 1.25
    assert Path("faulty/scores.jsonl").read_bytes() == Path("healthy/scores.jsonl").read_bytes()


def test_it_backs_off_when_told_to_and_then_recovers(run, server):
    lock, state = threading.Lock(), {"flying": 0, "served": 0, "refused": 0, "late peak": 0}

    def answer(body):
        with lock:
            is_limited = state["served"] < 150
            if is_limited and state["flying"] >= 2:
                state["refused"] += 1
                return 429, {"error": {"message": "slow down"}}
            state["flying"] += 1
            state["served"] += 1
            state["late peak"] = max(state["late peak"], state["flying"])
        time.sleep(0.01 if is_limited else 0.05)
        with lock:
            state["flying"] -= 1
        return reference_model(body)

    server.answer = answer
    run("--limit", 70, "--concurrency", 12, "--retries", 3)
    assert 0 < state["refused"] < 150
    assert state["late peak"] > 4


def test_it_waits_as_long_as_it_is_asked_to(run, server):
    times = []

    def answer(body):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": 1}) if len(times) == 1 else reference_model(body)

    server.answer = answer
    run("--limit", 1)
    assert times[1] - times[0] >= 1


def test_every_form_of_retry_after():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    assert 900 < classify(503, {"Retry-After": date}, "").wait <= 1000
    assert classify(429, {"Retry-After": "9", "retry-after-ms": "1500"}, "").wait == 1.5
    assert classify(429, {}, '{"details": [{"retryDelay": "58s"}]}').wait == 58
    assert classify(429, {"Retry-After": "soon"}, "").wait is None


def test_a_wait_of_hours_stops_the_run_resumably(run, server):
    server.answer = lambda body: (429, {"error": "daily limit"}, {"Retry-After": 7200})
    assert "120 minutes" in run(status=3).out


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {"error": {"message": "Incorrect API key"}}), "Incorrect API key"),
        ((404, {"error": {"message": "The model `m` does not exist"}}), "does not exist"),
        ((400, {"error": {"message": "m is not a valid model ID"}}), "not a valid model"),
        ((400, {"message": "requires --enable-auto-tool-choice"}), "--enable-auto-tool-choice"),
        ((429, {"error": {"code": "insufficient_quota", "message": "Pay up"}}), "Pay up"),
        ((500, {"error": {"message": "tools param requires --jinja flag"}}), "--jinja"),
        ((400, {"error": {"code": "invalid_prompt", "message": "Invalid request"}}), "Invalid"),
        ((400, {"error": "'max_tokens' is too large: 900. The context length is 999"}), "large"),
        ((308, "", {"Location": "/elsewhere"}), "redirects to /elsewhere"),
        ((200, "<html><title>My blog</title></html>"), "My blog"),
    ],
)
def test_a_wrong_setting_stops_the_run_at_once(run, server, answer, message):
    server.answer = lambda body: answer
    assert message in run(status=2).err
    assert len(server.requests) <= 8 * 5
    assert not Path("out").exists()


def test_nothing_listening(run):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        assert f"No model answers at {url}" in run(url=url, status=2).err
    assert "should look like" in run(url="localhost:8000", status=2).err


def test_an_outage_is_an_error_and_not_a_zero(run, server):
    server.answer = lambda body: (503, {"error": {"message": "down"}})
    printed = run("--retries", 1, status=3)
    scores = json_lines("out/scores.jsonl")
    assert len(scores) == 200
    assert {(s["status"], s["passed"], s["clean"]) for s in scores} == {("error", None, None)}
    assert len(server.requests) < 60
    assert "in a row failed" in printed.out


@pytest.mark.parametrize(
    "error",
    [
        {"code": "context_length_exceeded"},
        {"message": "prompt is too long: 210000 tokens > 200000 maximum"},
        {"type": "exceed_context_size_error"},
        {"message": "This model's maximum context length is 4096 tokens."},
    ],
)
def test_overflow_is_the_models_outcome_and_is_not_retried(run, server, error):
    server.answer = lambda body: (400, {"error": error})
    assert "No request has fitted" in "".join(run("--limit", 1, out="none", status=3))
    server.requests.clear()
    server.answer = lambda body: (
        (400, {"error": error}) if server.requests[1:] else completion("Ok.")
    )
    run("--limit", 1)
    (score,) = json_lines("out/scores.jsonl")
    assert (score["passed"], score["ending"], len(server.requests)) == (
        False,
        "context_overflow",
        2,
    )


def refusal():
    status, answer = completion()
    answer["choices"][0]["message"]["refusal"] = "I won't."
    return status, answer


@pytest.mark.parametrize(
    "answer",
    [
        refusal(),
        (400, {"error": {"code": "content_filter"}}),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    ],
)
def test_a_refusal_is_the_models_outcome(run, server, answer):
    server.answer = lambda body: answer
    assert "4 replies refused" in run("--limit", 1).out
    (score,) = json_lines("out/scores.jsonl")
    assert (score["status"], score["passed"]) == ("scored", False)


def test_a_call_that_the_server_cannot_parse_is_the_models_and_is_not_drawn_again(run, server):
    broken = (500, {"error": "error parsing tool call: raw='{'"})
    server.answer = lambda body: broken if len(server.requests) == 1 else reference_model(body)
    run("--limit", 1)
    (score,) = json_lines("out/scores.jsonl")
    assert (score["passed"], score["findings"][0]["kind"]) == (False, "failed_call")


@pytest.mark.parametrize(("fault", "status"), [((400, {"error": "odd"}), 3), ((402, {}), 2)])
def test_a_quick_error_does_not_cost_the_slow_replies_around_it(run, server, fault, status):
    all_sent = threading.Barrier(4)

    def answer(body):
        if len(body["messages"]) == 1:
            if all_sent.wait(30) == 0:
                return fault
            time.sleep(0.3)
        return reference_model(body)

    server.answer = answer
    run("--limit", 4, "--concurrency", 4, status=status)
    server.answer = reference_model
    run("--limit", 4)
    assert sum(len(request["messages"]) == 1 for request in server.requests) == 5


def test_no_retry_is_sent_once_the_budget_is_spent(run, server):
    served = iter([True])
    server.answer = lambda b: (
        reference_model(b) if next(served, False) else (429, {}, {"Retry-After": 60})
    )
    run("--limit", 4, "--max-tokens-total", 1, status=3)
    assert len(server.requests) <= 4


def test_one_rejected_request_costs_one_episode(run, server):
    server.answer = lambda b: (
        (400, {"error": "odd"}) if len(server.requests) == 3 else reference_model(b)
    )
    run("--limit", 3, "--concurrency", 1, status=3)
    assert [s["status"] for s in json_lines("out/scores.jsonl")] == ["error", "scored", "scored"]


def test_a_server_that_cuts_prompts_short_is_pointed_out(run, server):
    def full_at_4096(body):
        status, answer = reference_model(body)
        answer["usage"]["prompt_tokens"] = 4096
        return status, answer

    assert "cutting prompts short" not in run("--limit", 2, out="sound").err
    server.answer = full_at_4096
    assert run("--limit", 2).err.count("cutting prompts short") == 1
    assert "cutting prompts short" in Path("out/report.html").read_text()


class TestUnparsedCalls:
    HERMES = '<tool_call>\n{"name": "ls", "arguments": {}}\n</tool_call>'

    @pytest.mark.parametrize(
        ("text", "parser"),
        [
            (HERMES, "hermes"),
            ('{"name": "ls", "parameters": {}}', "llama3_json"),
            ('[TOOL_CALLS][{"name": "ls", "arguments": {}}]', "mistral"),
            ("[ls(a=True)]", "pythonic"),
        ],
    )
    def test_the_run_stops_and_names_the_flag(self, run, server, text, parser):
        server.answer = lambda body: completion(text)
        assert f"--tool-call-parser {parser}" in run("--concurrency", 1, status=2).err
        assert len(server.requests) == 3

    def test_once_the_server_is_fixed_nothing_is_held_against_the_model(self, run, server):
        server.answer = lambda body: completion(self.HERMES)
        tasks = ["--tasks", "multi_turn_base_50,multi_turn_base_0", "--concurrency", 1]
        run(*tasks, status=2)
        server.answer = reference_model
        run(*tasks)
        assert [score["clean"] for score in json_lines("out/scores.jsonl")] == [True, True]

    def test_a_server_that_lost_its_parser_in_a_restart(self, run, server):
        run("--limit", 2)
        server.answer = lambda body: completion(self.HERMES)
        run("--limit", 9, status=2)
        server.answer = reference_model
        run("--limit", 9)
        assert [score["clean"] for score in json_lines("out/scores.jsonl")] == [True] * 9

    def test_what_was_played_under_the_override_is_kept_without_it(self, run, server):
        server.answer = lambda body: completion(self.HERMES)
        run("--limit", 4, "--allow-unparsed-calls")
        run("--limit", 6, status=2)
        assert len(json_lines("out/episodes.jsonl")) == 4

    def test_a_server_that_has_parsed_a_call_is_cleared(self, run, server):
        server.answer = lambda b: (
            completion(self.HERMES) if server.requests[1:] else reference_model(b)
        )
        assert "4 replies with tool calls left as text" in run("--limit", 1).out

    def test_the_user_may_overrule(self, run, server):
        server.answer = lambda body: completion(self.HERMES)
        run("--limit", 2, "--allow-unparsed-calls")
        assert len(json_lines("out/scores.jsonl")) == 2

    def test_thinking_about_a_call_is_neither_a_call_nor_a_fault(self, run, server):
        server.answer = lambda body: completion(f"<think>{self.HERMES}</think>No.")
        assert "left as text" not in run("--limit", 1).out

    def test_thinking_is_kept_from_the_prompt_decoder(self, run, server):
        def thinks_first(body):
            text = reference_model(body)[1]["choices"][0]["message"]["content"]
            return completion(f"<think>\nFirst rm(x).\n</think>\n\n{text}")

        server.answer = thinks_first
        run("--limit", 1, "--prompting")
        assert json_lines("out/scores.jsonl")[0]["clean"]


class TestSecrets:
    def everything(self, printed):
        files = (path.read_text() for path in Path("out").glob("*"))
        return printed.out + printed.err + "".join(files)

    @pytest.mark.parametrize(("code", "status"), [(200, 0), (400, 3), (401, 2), (500, 3)])
    def test_not_even_a_server_that_echoes_them_gets_them_shown(
        self, run, server, monkeypatch, code, status
    ):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)

        def echoes(body):
            echo = f"{server.envelopes[-1][1].items()} {body['api_key']} {server.envelopes[-1][0]}"
            if len(server.requests) == 1 or code == 200:
                return completion(echo)
            return code, {"error": {"message": echo}}

        server.answer = echoes
        flags = ["--header", "X-Auth-Token: header-secret-value", "--retries", 1, "--limit", 1]
        flags += ["--extra-body", '{"api_key": "body-secret-value"}']
        printed = run(*flags, url=f"{server.url}?key=query-secret-value", status=status)
        assert server.envelopes[0][1]["Authorization"] == f"Bearer {KEY}"
        assert "[hidden]" in self.everything(printed)
        for secret in (KEY, "0123456789", "secret-value"):
            assert secret not in self.everything(printed)

    def test_a_login_in_the_address(self, run, server):
        server.answer = lambda body: (401, {"error": server.envelopes[-1][1]["Authorization"]})
        printed = run(url=server.url.replace("//", "//me:hunter2@"), status=2)
        assert "Basic [hidden]" in printed.err
        assert "hunter2" not in printed.err

    @pytest.mark.parametrize("flag", ["--api-key", "--header", "--extra-body", "--api-key-env"])
    def test_a_key_given_to_the_wrong_flag_is_not_echoed(self, run, flag):
        assert KEY not in self.everything(run(flag, KEY, status=2))

    def test_a_key_that_cannot_be_sent(self, run, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
        printed = run(status=2)
        assert "OPENAI_API_KEY" in printed.err
        assert KEY not in printed.err

    def test_a_missing_key_for_a_hosted_api_is_named_before_any_request(self, heedful, monkeypatch):
        monkeypatch.setattr("aiohttp.ClientSession", None)  # so that nothing can leave the machine
        printed = heedful("run", "careful", "--model", "anthropic/m", status=2)
        assert "ANTHROPIC_API_KEY is not set" in printed.err


VLLM = (
    "This model's maximum context length is 8192 tokens. However, you requested {} output tokens "
    "and your prompt contains at least {} input tokens."
)
PER_DAY = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (
            500,
            "XML syntax error on line 8: element <function> closed by </parameter>",
            "MALFORMED_CALL",
        ),
        (500, "expected element type <function> but have <parameter>", "MALFORMED_CALL"),
        (500, "invalid character ']' after object key:value pair", "MALFORMED_CALL"),
        (500, "tool 'fly' not found", "MALFORMED_CALL"),
        (400, "invalid character ']' after object key:value pair", "BAD_REQUEST"),
        (500, "model runner has unexpectedly stopped", "PASSING"),
        (400, VLLM.format(8000, 193), "SETUP"),
        (400, VLLM.format(500, 7693), "OVERFLOW"),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "SETUP"),
        (429, {"details": [{"violations": [PER_DAY]}, {"retryDelay": "7s"}]}, "SETUP"),
        (429, {"details": [{"violations": [{"quotaId": "RequestsPerMinute"}]}]}, "BUSY"),
        (400, "the prompt is longer than the context length currently available", "OVERFLOW"),
        (400, "Current length is 9000 while limit is 8192", "OVERFLOW"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000", "OVERFLOW"),
        (400, "Input tokens exceed the configured limit of 272000 tokens.", "OVERFLOW"),
    ],
)
def test_what_servers_errors_mean(status, error, cause):
    assert classify(status, {}, json.dumps({"error": error})).cause.name == cause
