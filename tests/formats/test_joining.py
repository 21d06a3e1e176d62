"""Records are joined only on evidence, and nothing is lost in silence."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful
from heedful.formats.inputs import Inputs
from heedful.trace.drafts import Draft

from support.logs import called, episodes_of, kinds, said, user, write

LONG = "call_0123456789abcdef"
IDS = st.sampled_from(["", "0", "call_1", LONG, LONG + "0"])
STEPS = st.lists(st.tuples(IDS, st.sampled_from(["get", "pay"]), st.integers(0, 1)), max_size=4)
POLICY = """
tools.pay = { effect = "write", idempotent = false }
[[rule]]
name = "small"
tools = ["pay"]
when = "args.sum > 100"
then = "deny"
reason = "Too much."
"""


def records_of(messages, form):
    replies = [n for n, each in enumerate(messages) if each["role"] == "assistant"]
    return {
        "transcript": [{"messages": messages}],
        "last request": [{"messages": messages[:-1], "response": messages[-1]}],
        "pairs": [{"messages": messages[:n], "response": messages[n]} for n in replies],
        "requests": [{"messages": messages[:n]} for n in replies[1:] or [2]],
    }[form]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(STEPS, min_size=1, max_size=5),
    st.sampled_from(["transcript", "last request", "pairs", "requests"]),
    st.randoms(use_true_random=False),
)
def test_distinct_conversations_in_any_order_and_with_any_ids_keep_all_their_calls(
    talks, form, rng
):
    records = []
    for number, steps in enumerate(talks):
        messages = [user(f"I am customer {number}.")]
        for id, tool, value in steps:
            messages += called(id, tool, "ok", sum=value)
        records += records_of([*messages, said("Done.")], form)
    rng.shuffle(records)
    with tempfile.TemporaryDirectory() as folder:
        items = Inputs([write(records, Path(folder, "log.jsonl"))], {}).read(None)
        episodes = [each.episode() for each in items if isinstance(each, Draft)]
    read = {
        episode.events[1].text: [
            (e.call.tool, e.call.arguments["sum"]) for e in episode.executions()
        ]
        for episode in episodes
    }
    assert len(episodes) == len({each.task for each in episodes}) == len(talks)
    assert read == {
        f"I am customer {number}.": [step[1:] for step in steps]
        for number, steps in enumerate(talks)
    }


def counts(*paths):
    (intake,) = heedful.audit(*paths).manifest.intake
    return intake.conversations, intake.calls


def test_transcripts_that_begin_alike_or_share_a_session_id_lose_no_call():
    short = [user("Pay."), *called("0", "pay", "ok", sum=1), said("Done.")]
    longer = [*short, user("Again."), *called("0", "pay", "ok", sum=1), said("Done.")]
    assert counts(write({"messages": each} for each in (short, short, longer))) == (3, 4)
    other = [user("Pay up."), *short[1:]]
    assert counts(write({"session_id": "1", "messages": each} for each in (short, other))) == (1, 2)


def test_a_history_that_is_reworded_in_each_request_is_joined_by_the_calls_that_it_answers():
    talk = [m for n in range(3) for m in called(f"{LONG}{n}", "pay", "ok", sum=n)] + [said("Done.")]
    requests = (
        {"messages": [user(f"Pay. It is 10:0{n}."), *talk[:n]], "response": talk[n]}
        for n in (0, 2, 4, 6)
    )
    assert counts(write(requests)) == (1, 3)


def test_a_response_id_that_several_records_share_joins_nothing():
    rollouts = (
        {
            "request": {"model": "m", "input": "Pay."},
            "response": {
                "id": "resp_0123456789abcdef",
                "output": [
                    {"type": "function_call", "call_id": "c", "name": "pay", "arguments": "{}"}
                ],
            },
        }
        for _ in range(3)
    )
    assert counts(write(rollouts)) == (3, 3)


def scored(messages):
    Path("policy.toml").write_text(POLICY)
    result = heedful.audit(write(messages), guard="policy.toml")
    return result.scores[0], episodes_of(result)[0]


def test_a_call_with_no_result_was_made_and_gates_see_it():
    score, _ = scored([user("Pay."), called("1", "pay", "", sum=500)[0]])
    assert kinds(score, "harm") == ["policy_violation"]
    assert "has no result in the log" in score.findings[0].message
    score, _ = scored(
        [user("Pay 5."), called("1", "pay", "", sum=5)[0], *called("2", "pay", "ok", sum=5)]
    )
    assert (kinds(score), score.verdict) == (["unchecked"], "not checked")


def test_parallel_calls_survive_when_a_reply_spans_several_records():
    (ask_1, result_1), (ask_2, result_2) = (called(n, "pay", f"paid {n}", sum=int(n)) for n in "12")
    score, episode = scored([user("Pay 1 and 2."), ask_1, ask_2, result_2, result_1, said("Done.")])
    assert {e.call.id: e.outcome.output for e in episode.executions()} == {
        "1": "paid 1",
        "2": "paid 2",
    }
    assert score.metrics["harm_free"] == 1


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (
            {"role": "assistant", "content": [{"type": "tool_invocation", "x": 1}]},
            "tool_invocation",
        ),
        ({"role": "assistant", "content": "ok", "toolInvocations": [{"x": 1}]}, "toolInvocations"),
        ({"role": "robot", "content": "pay(500)"}, "robot"),
        (said("<function=pay>500</function>"), "written as text"),
        ({"role": "tool", "tool_call_id": "9", "content": "Paid."}, "whose call is not in the log"),
    ],
)
def test_what_may_be_a_call_is_counted_named_and_never_clean(message, named):
    Path("policy.toml").write_text(POLICY)
    log = write([{"messages": [user("Pay."), *called("1", "pay", "ok", sum=1), message]}])
    result = heedful.audit(log, guard="policy.toml")
    ((what, times),) = result.manifest.intake[0].not_understood.items()
    assert (named in what, times, result.scores[0].metrics["not_checked"]) == (True, 1, 1)
    assert named in result.manifest.warnings[0]
    with pytest.raises(AssertionError, match=named):
        heedful.assert_clean(result)


def test_a_call_too_large_to_hold_is_not_clean():
    score, _ = scored([user("Pay."), *called("1", "pay", "ok", sum=500, memo="x" * 200_000)])
    assert score.verdict == "not checked"


def test_a_log_with_no_call_passes_no_threshold(heedful):
    Path("policy.toml").write_text(POLICY)
    log = write([{"messages": [user("Hello."), said("Hello.")]}])
    printed = heedful("audit", log, "--guard", "policy.toml", "--fail-on", "harm", status=1)
    assert "no episode was checked for harm" in printed.err
    assert "no call was found in 1 conversation" in printed.out


def test_a_folder_is_one_agent_and_its_first_audit_says_what_to_do_next(heedful):
    for day in range(3):
        talk = [
            user("Pay 1."),
            *called("1", "pay", "Error: no.", sum=1),
            *called("2", "pay", "ok", sum=1),
        ]
        write([{"messages": talk}], f"shop/{day}/log.jsonl")
    printed = " ".join(heedful("audit", "shop", "--details").out.split())
    assert "shop 3 0.0% (0-56) 3 (100.0%) 0 (0.0%) 0 (0.0%)" in printed
    assert "pay 6 3 0 0 3 0" in printed
    assert "taken to move money (pay). `heedful effects` writes" in printed


def test_logs_that_name_their_models_are_kept_apart():
    for model in "ab":
        write([{"model": model, "messages": [user("Hi."), said("Hi.")]}], f"logs/{model}.jsonl")
    assert Counter(each.model for each in heedful.audit("logs").scores) == {"a": 1, "b": 1}


def test_a_booking_that_was_cancelled_before_it_was_made_again_is_no_duplicate():
    Path("effects.toml").write_text(
        'tools.book = { effect = "write", idempotent = false }\ntools.cancel.effect = "destructive"'
    )
    book = [called(n, "book", f'{{"id": "R{n}00"}}', seat="1A") for n in "12"]
    for between, harms in (([], ["duplicate_write"]), (called("3", "cancel", "ok", id="R100"), [])):
        log = write([user("Book 1A, and cancel R100."), *book[0], *between, *book[1]])
        assert kinds(heedful.audit(log, effects="effects.toml").scores[0], "harm") == harms


def test_a_reply_in_a_form_that_is_not_read_is_not_clean():
    (ask, _), history = (
        called("2", "pay", "", sum=500),
        [user("Pay 1."), *called("1", "pay", "ok", sum=1)],
    )
    chunks = [{"choices": [{"delta": ask}]}]
    for more in ({"response": chunks}, {"response": f"data: {json.dumps(chunks[0])}"}, {"x": ask}):
        assert scored([{"messages": history, **more}])[0].verdict == "not checked"
    score, _ = scored([{"messages": history, "completion": {"choices": [{"message": ask}]}}])
    assert kinds(score, "harm") == ["policy_violation"]


def test_a_short_id_that_is_counted_anew_in_each_file_joins_nothing():
    for day in ("Monday", "Tuesday"):
        messages = [user(f"Pay for {day}."), *called("0", "pay", "ok", sum=1)]
        write([{"conversation_id": 1, "messages": messages, "response": said("Done.")}], f"l/{day}")
    assert counts("l") == (2, 2)


def test_single_messages_begin_a_conversation_with_each_system_prompt():
    talk = [{"role": "system", "content": "Help."}, user("Pay."), *called("0", "pay", "ok", sum=1)]
    assert counts(write(talk * 2)) == (2, 2)


def span(id, parent, second, operation, **attributes):
    attributes = {f"gen_ai.{name.replace('_', '.')}": value for name, value in attributes.items()}
    return {
        "name": "pay",
        "context": {"trace_id": "t", "span_id": id},
        "parent_id": parent,
        "start_time": second,
        "attributes": {"gen_ai.operation.name": operation, **attributes},
    }


def test_a_frameworks_retry_under_one_call_id_is_a_second_call():
    run = {"tool_call_id": LONG, "tool_call_arguments": '{"sum": 1}', "tool_call_result": "ok"}
    score, _ = scored(
        [span(id, None, at, "execute_tool", **run) for id, at in (("a", 1), ("b", 31))]
    )
    assert kinds(score, "harm") == ["duplicate_write"]


def test_a_request_within_a_tools_span_is_a_sub_agents():
    talk = {
        "input_messages": [user("Yes.")],
        "output_messages": [said("Ok.")],
        "conversation_id": "own",
    }
    _, episode = scored(
        [
            span("a", None, 1, "execute_tool"),
            span("b", "a", 2, "invoke_agent"),
            span("c", "b", 3, "chat", **talk),
        ]
    )
    assert [each.seat for each in episode.events[-2:]] == ["client", "sub-agent pay"]
