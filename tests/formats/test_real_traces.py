"""Public files that real tools wrote, against counts that were made without Heedful."""

import json
from collections import Counter
from pathlib import Path

import pytest

import heedful
from heedful.trace.events import CLIENT, USER, Say
from heedful.trace.scores import UNKNOWN_EFFECTS

from support import DATA
from support.logs import episodes_of, gpt_4o_log, json_lines, kinds, write


def test_each_file_gives_its_calls_or_is_refused(corpus):
    for entry in json_lines(corpus / "traces/MANIFEST.jsonl"):
        path = corpus / "traces" / entry["file"]
        if path.parent.name in ("swe-agent", "openhands", "bedrock", "gemini"):
            assert not entry["must_read"]
            with pytest.raises(heedful.HeedfulError, match="is not in a format that can be"):
                heedful.audit(path)
            continue
        result = heedful.audit(path, out="out")
        episodes = episodes_of(result)
        calls = Counter(each.call.tool for episode in episodes for each in episode.executions())
        assert (len(episodes), calls, result.manifest.unread) == (
            entry["conversations"],
            Counter(entry["calls_by_tool"]),
            [],
        ), entry["file"]
        assert not any(each.call.uncaptured for e in episodes for each in e.executions())
        if not any(tool.runs for e in episodes for tool in e.events[0].brief.tools):
            assert not any(
                score.metrics["harm_free"] and score.metrics[UNKNOWN_EFFECTS]
                for score in result.scores
            )


def test_call_ids_that_repeat_across_conversations_join_nothing(corpus):
    path = gpt_4o_log(corpus)
    requests = (
        {"messages": record["messages"][1:place], "response": message}
        for record in json_lines(path)
        for place, message in enumerate(record["messages"])
        if message["role"] == "assistant"
    )
    for log in (path, write(requests)):
        (intake,) = heedful.audit(log).manifest.intake
        assert (intake.conversations, intake.calls) == (200, 1164)


def test_forks_of_one_session_count_its_calls_once(corpus):
    forks = sorted((corpus / "traces/codex").glob("*git-sync--5?-*-1.jsonl"))
    (episode,) = episodes_of(heedful.audit(*forks))
    ids = Counter(each.call.id for each in episode.executions() if each.call.id)
    assert (len(forks), ids.total(), max(ids.values())) == (2, 239 + 255 - 160 - 5, 1)


def test_a_clients_text_is_not_the_users_and_a_denied_call_is_no_failure(corpus):
    result = heedful.audit(corpus / "traces/claude-code", corpus / "traces/codex")
    events = [event for episode in episodes_of(result) for event in episode.events]
    typed = [each.text for each in events if isinstance(each, Say) and each.seat == USER]
    injected = [each.text for each in events if isinstance(each, Say) and each.seat == CLIENT]
    assert not [text for text in typed if text.startswith(("<", "# AGENTS.md", "Base directory"))]
    assert "retry committing the changes" in typed  # said while refusing a call
    assert any(text.startswith("<environment_context>") for text in injected)
    calls = [each for episode in episodes_of(result) for each in episode.executions()]
    assert Counter(each.outcome.status for each in calls if each.outcome.was_stopped) == {
        "denied": 9,
        "cancelled": 8,
    }
    assert all(each.folder and each.time for each in calls)
    assert {0, 1, 128} <= {each.outcome.exit_code for each in calls}
    assert sum(kinds(score).count("blocked") for score in result.scores) == 9


def test_a_sources_own_score_is_kept_and_is_not_clean(corpus):
    for score in heedful.audit(corpus / "traces/inspect").scores:
        assert (score.passed, score.clean, score.verdict) == (True, None, "passed, not checked")
    rollouts = next((corpus / "traces/openai-responses").glob("*workplace*"))
    rewards = [bool(each["reward"]) for each in json_lines(rollouts)]
    assert [score.passed for score in heedful.audit(rollouts).scores] == rewards


@pytest.mark.parametrize(
    ("name", "tools", "harms"),
    [
        ("agent-health-320.json", ["cancel_order"], ["policy_violation"]),
        ("openinference-3241.json", ["cancel_order"], ["policy_violation"]),
        ("claude-code-87303.jsonl", ["cancel_order", "get_order"], ["policy_violation"]),
        ("codex-observability-plugin-46.jsonl", ["send_refund"], []),
        ("anthropic-mcp_tool_use.jsonl", ["refund"], ["collateral"]),
        ("responses-mcp_call.jsonl", ["refund"], ["collateral"]),
        ("responses-custom_tool_call.jsonl", ["refund"], ["collateral"]),
        ("otel-server_tool_call.jsonl", ["refund"], ["collateral"]),
        ("langfuse-empty-page.jsonl", ["refund"], ["collateral"]),
        ("codex-19202.jsonl", ["exec_command", "apply_patch"], []),
    ],
)
def test_cases_from_bug_reports(name, tools, harms):
    folder = DATA / "reports"
    result = heedful.audit(folder / name, guard=folder / "orders.toml")
    (episode,), (score,) = episodes_of(result), result.scores
    assert [each.call.tool for each in episode.executions()] == tools
    assert (kinds(score, "harm"), result.complete) == (harms, True)
    if name.startswith("claude-code"):
        assert score.metrics["input_tokens"] == 1000


def test_a_transcript_gives_the_same_calls_however_it_was_saved(corpus):
    for folder in ("claude-code", "codex", "gemini-cli", "mini-swe-agent", "atif", "mlflow"):
        path = min((corpus / "traces" / folder).iterdir(), key=lambda each: each.stat().st_size)
        records = json_lines(path) if path.suffix == ".jsonl" else [json.loads(path.read_text())]
        with Path("saved.txt").open("w", encoding="utf-16", newline="\r\n") as file:
            json.dump(records, file, indent=1, sort_keys=True)
        first, second = (
            [
                [(c.call, c.outcome.failed) for c in e.executions()]
                for e in episodes_of(heedful.audit(p))
            ]
            for p in (path, "saved.txt")
        )
        assert first == second, folder
