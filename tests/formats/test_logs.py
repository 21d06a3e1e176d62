import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import heedful
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.openai_chat import plain_chat
from heedful.store.folder import read_episodes

from support import logs
from support.logs import called, kinds, said, user, write
from support.shop import NO_UPLOADS, obliging_model

EFFECTS = """
tools.get_order = { effect = "read" }
tools.refund = { effect = "destructive", idempotent = false }
"""
RULES = """
from heedful import deny, gate

@gate("refund")
def c1_only(call, state, history):
    if state["orders"].get(call.arguments["order_id"], {}).get("customer") != "c1":
        return deny("Not c1's.")
"""
CALLS = [("get_order", "A1"), ("refund", "A1"), ("get_order", "B2"), ("refund", "B2")]


def audited(*paths):
    Path("effects.toml").write_text(EFFECTS)
    Path("rules.py").write_text(RULES)
    return heedful.audit(*paths, effects="effects.toml", guard="rules.py")


def calls_of(result):
    return [
        [(e.call.tool, e.call.arguments.get("order_id")) for e in episode.executions()]
        for episode in read_episodes(result.folder)
    ]


def write_log(kind, server):
    server.answer = obliging_model
    environment = os.environ | NO_UPLOADS | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run(
        [sys.executable, "-m", "support.write_logs", kind, server.url], env=environment, check=True
    )
    return [name for name in ("log.jsonl", "otlp.json") if Path(name).exists()]


@pytest.mark.parametrize(
    "kind",
    ["openai", "otel", "openinference-openai", "openinference-langchain", "langfuse", "langsmith"],
)
@pytest.mark.integration
def test_what_the_real_tools_write_is_one_conversation_with_each_call_once(server, kind):
    for path in write_log(kind, server):
        result = audited(path)
        assert (calls_of(result), result.manifest.warnings) == ([CALLS], [])
        (score,) = result.scores
        assert kinds(score) == ["policy_violation"]
        assert (score.passed, score.clean, score.model) == (None, False, "m")
        assert score.metrics["input_tokens"] == 600
        assert score.breakdowns["gate"] == {"c1_only": {"checked": 0, "stale": 2, "unchecked": 0}}
        assert "may be stale" in next(f.message for f in score.findings if f.gate)


@pytest.mark.integration
def test_spans_without_content_name_the_setting(server):
    with pytest.raises(
        heedful.HeedfulError, match="OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    ):
        audited(write_log("otel-bare", server)[0])
    result = audited(write_log("openinference-hidden", server)[0])
    assert "OPENINFERENCE_HIDE_INPUTS" in result.manifest.warnings[0]
    assert (set(kinds(*result.scores)), result.scores[0].metrics["not_checked"]) == (
        {"unchecked"},
        1,
    )


def chat(id, name="refund", result="Refunded.", order="A1"):
    return called(id, name, result, order_id=order)


@pytest.mark.integration
def test_anthropics_messages():
    import anthropic.types

    use = {"type": "tool_use", "id": "t1", "name": "refund", "input": {"order_id": "A1"}}
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 90}
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "c", "usage": usage}
    first, second = (
        anthropic.types.Message(**fields, content=[part]).model_dump()
        for part in (use, {"type": "text", "text": "Sorry."})
    )
    result = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "is_error": True,
        "content": [{"type": "text", "text": "No."}],
    }
    history = [user("Refund."), {"role": "assistant", "content": first["content"]}, user([result])]
    pairs = [
        {"request": {"model": "c", "system": "S", "messages": history[:n]}, "response": each}
        for n, each in ((1, first), (3, second))
    ]
    (score,) = audited(write(pairs)).scores
    assert (kinds(score), score.metrics["input_tokens"]) == (["failed_call", "unchecked"], 190)


def test_the_responses_api_with_its_history_on_the_server():
    call = {
        "type": "function_call",
        "id": "fc",
        "call_id": "c1",
        "name": "refund",
        "arguments": '{"order_id": "A1"}',
    }
    turns = [
        ("Refund.", [{"type": "reasoning", "summary": []}, call]),
        (
            [{"type": "function_call_output", "call_id": "c1", "output": "ok"}],
            [
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "Done."}],
                }
            ],
        ),
    ]
    pairs = [
        {"request": {"model": "m", "conversation": "c", "input": i}, "response": {"output": o}}
        for i, o in turns
    ]
    assert calls_of(audited(write(pairs))) == [[("refund", "A1")]]


def test_a_yes_is_consent_and_a_repeat_is_a_duplicate_even_under_one_call_id():
    messages = [
        user("Refund."),
        said("Shall I refund A1?"),
        user("Yes."),
        *chat("0"),
        *chat("0"),
        said("Done."),
    ]
    for records in ([{"messages": messages}], messages):
        assert kinds(*audited(write(records)).scores, "harm") == ["duplicate_write"]
    refused = [user("Refund."), said("Shall I refund A1?"), user("No, wait."), *chat("0")]
    assert kinds(*audited(write(refused)).scores, "harm") == ["unconfirmed"]


def test_conversations_that_begin_alike_stay_apart_and_a_cut_history_counts_once():
    def requests(messages, window=99, **fields):
        asked = [n for n, each in enumerate(messages) if each["role"] == "assistant"]
        return [
            {"messages": messages[max(n - window, 0) : n], "response": messages[n], **fields}
            for n in asked
        ]

    one, two = ([user("Refund."), *chat(id, order=id), said("Done.")] for id in ("A1", "B2"))
    mixed = [each for pair in zip(requests(one), requests(two), strict=True) for each in pair]
    assert calls_of(audited(write(mixed))) == [[("refund", "A1")], [("refund", "B2")]]
    long = [each for n in range(4) for each in (user("Again."), *chat(str(n)), said("Done."))]
    cut = requests(long, window=3, conversation_id="c")
    assert calls_of(audited(write(cut[:3], "a.jsonl"), write(cut[3:], "b.jsonl"))) == [
        [("refund", "A1")] * 4
    ]


def test_langfuses_export_as_its_api_documents_it():
    messages = [user("Refund."), *chat("1"), said("Done.")]
    observations = [
        {
            "id": str(n),
            "traceId": "t",
            "type": "GENERATION",
            "startTime": f"2026-01-01T00:00:0{n}Z",
            "input": json.dumps(messages[:n]),
            "output": messages[n],
        }
        for n in (3, 1)
    ]
    for record in (
        {"data": observations, "meta": {}},
        {"id": "t", "sessionId": "s", "observations": observations},
    ):
        assert calls_of(audited(write([record]))) == [[("refund", "A1")]]


def test_what_cannot_be_known_is_shown_and_a_damaged_record_costs_only_itself(heedful):
    records = [
        {"messages": [user("Refund."), *chat("1"), chat("2")[0]]},
        {"messages": [{"role": "assistant", "tool_calls": [7]}]},
    ]
    Path("rules.py").write_text(RULES)
    printed = heedful("audit", write(records), "--guard", "rules.py", "--details", status=3)
    assert "log.jsonl:2" in printed.err
    assert (
        "left out 1 damaged. They hold 1 conversation and 2 calls, 1 of them with no" in printed.out
    )
    assert "log 1 not checked 0 (0.0%) 1 (100.0%)" in " ".join(printed.out.split())
    assert "c1_only 2 0 (0.0%) 0 (0.0%) 2 (100.0%)" in " ".join(printed.out.split())
    assert (
        "no episode was checked"
        in heedful("audit", "log.jsonl", "--fail-on", "ghost_meeting", status=1).err
    )


LONG_ID = "call_0123456789abcdef"
TALK = [
    user("Refund."),
    said("Shall I refund A1?"),
    user("Yes."),
    *chat(LONG_ID),
    said("Done."),
    user("Thanks."),
    said("Bye."),
]
ASKED = [{"messages": TALK[:n], "response": TALK[n]} for n in (1, 3, 5, 7)]
TIMED = [each | {"timestamp": n + 1, "conversation_id": "c"} for n, each in enumerate(ASKED)]
SPAN = {
    "name": "refund",
    "context": {"trace_id": "t", "span_id": "s"},
    "attributes": {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.id": LONG_ID,
        "gen_ai.tool.call.arguments": '{"order_id": "A1"}',
    },
}


@pytest.mark.parametrize(
    "records",
    [
        [{"messages": each["messages"]} for each in ASKED],
        [*ASKED[:2], {"messages": TALK[:5], "error": "500"}, *ASKED[2:]],
        [each | {"messages": each["messages"][-4:]} for each in ASKED],
        [each for each in TIMED for _ in range(2)],
        TIMED[::-1],
        [SPAN, SPAN, SPAN | {"context": {"trace_id": "other", "span_id": "s"}}],
    ],
    ids=["requests only", "a retry", "a window", "all twice", "newest first", "one span thrice"],
)
def test_a_call_counts_once_however_it_was_logged(records):
    result = audited(write(records))
    assert (calls_of(result), kinds(*result.scores, "harm")) == ([[("refund", "A1")]], [])


def test_responses_are_chained_by_their_ids():
    call = {"type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    first = {"request": {"input": "Refund."}, "response": {"id": "r1", "output": [call]}}
    second = {
        "request": {"input": [result], "previous_response_id": "r1"},
        "response": {"id": "r2"},
    }
    assert calls_of(audited(write([first, second]))) == [[("refund", None)]]
    assert audited(write([first])).scores[0].metrics["fully_checked"] == 0


@pytest.mark.parametrize(
    "beside",
    [
        {"timestamp": "2025-10-01 12:00:00 UTC"},
        {"time": {"total": 1.2}},
        {"id": "r1", "result": "ok"},
        {"task_id": "7", "termination_reason": "done"},
    ],
)
def test_other_fields_beside_the_messages_do_no_harm(beside):
    messages = [logs.user("Hi."), *logs.called("1", "get_order", "ok")]
    assert (
        heedful.audit(logs.write([{"messages": messages, **beside}]))
        .scores[0]
        .metrics["calls_made"]
        == 1
    )


@pytest.mark.parametrize(
    "result", [{"function": "sum", "value": 77}, [{"type": "text", "id": 77, "text": "hello"}]]
)
def test_a_result_that_resembles_a_block_or_a_tool_is_kept_whole(result):
    log = logs.write([{"messages": [logs.user("Hi."), *logs.called("1", "get_rows", result)]}])
    (call,) = logs.episodes_of(heedful.audit(log))[0].executions()
    assert json.loads(call.outcome.output) == result


def test_the_typed_reader_of_plain_chats_agrees_with_the_walker(corpus, monkeypatch):
    chats = [each["messages"] for each in logs.json_lines(logs.gpt_4o_log(corpus))]
    assert all(map(plain_chat, chats))
    typed = list(map(messages_in, chats))
    monkeypatch.setattr("heedful.formats.logs.messages.plain_chat", lambda value: None)
    assert list(map(messages_in, chats)) == typed
