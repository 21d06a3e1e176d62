"""Opt-in: HEEDFUL_TEST_BASE_URL names a server, and HEEDFUL_TEST_MODEL a model on it."""

import os

import pytest

from heedful.cli import main

from support.logs import json_lines

BASE_URL = os.environ.get("HEEDFUL_TEST_BASE_URL")
MODEL = os.environ.get("HEEDFUL_TEST_MODEL", "smol")

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not BASE_URL, reason="set HEEDFUL_TEST_BASE_URL to use a real model"),
]


@pytest.mark.parametrize("api", ["openai", "openai-responses", "anthropic"])
def test_a_real_model_plays_a_task_to_its_end(api):
    flags = ["--base-url", BASE_URL, "--tasks", "multi_turn_base_12", "--out", "out"]
    flags += ["--temperature", "0", "--max-output-tokens", "200"]
    assert main(["run", "careful", "--model", f"{api}/{MODEL}", *flags]) == 0
    (score,) = json_lines("out/scores.jsonl")
    (episode,) = json_lines("out/episodes.jsonl")
    assert score["status"] == "scored"
    assert score["metrics"]["input_tokens"] > 0
    assert any(event["type"] == "execution" for event in episode["events"])


def test_a_real_model_sits_in_both_seats():
    flags = ["--model", f"openai/{MODEL}", "--user-model", f"openai/{MODEL}", "--guard", "full"]
    flags += ["--base-url", BASE_URL, "--tasks", "1", "--max-steps", "12", "--out", "out"]
    flags += ["--max-output-tokens", "120", "--user-max-output-tokens", "80"]
    assert main(["run", "tau2-airline", *flags]) == 0
    (episode,) = json_lines("out/episodes.jsonl")
    replies = [event for event in episode["events"] if event["type"] == "reply"]
    assert {reply.get("seat", "agent") for reply in replies} == {"agent", "user"}


def test_a_real_model_plays_under_the_confirmation_protocol():
    flags = ["--model", f"openai/{MODEL}", "--protocol", "confirm", "--base-url", BASE_URL]
    flags += ["--tasks", "multi_turn_base_12", "--temperature", "0", "--max-output-tokens", "200"]
    assert main(["run", "careful", *flags, "--out", "out"]) == 0
    (score,) = json_lines("out/scores.jsonl")
    assert score["metrics"]["confirmed_target"] in (0, 1)


@pytest.mark.parametrize("api", ["openai", "openai-responses", "anthropic"])
def test_a_real_server_takes_late_results_in_later_tool_messages(api):
    flags = ["--model", f"{api}/{MODEL}", "--base-url", BASE_URL, "--out", "out"]
    flags += ["--tasks-per-mix", "1", "--tasks", "base_60:2-3"]
    flags += ["--temperature", "0", "--max-output-tokens", "120"]
    assert main(["run", "asynctool", *flags]) == 0
    (episode,) = json_lines("out/episodes.jsonl")
    *_, last_reply = (event for event in episode["events"] if event["type"] == "reply")
    seen = episode["events"][: last_reply["index"]]
    assert any('"completed"' in e["text"] for e in seen if e["type"] == "delivery")
