import csv
import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import heedful
from heedful.text.questions import read_question
from heedful.trace.splits import sources_of
from heedful.worlds.bfcl.tasks import find_task

from benchmarks.peers import QUIET, program
from support.bfcl import entry, reference_turns, step, write_results
from support.logs import json_lines


def played(suite, agent, **settings):
    return heedful.run(suite, f"scripted/{agent}", **settings).folder


def exported(format, *folders, **settings):
    heedful.export(*folders, format=format, out="out.jsonl", **settings)
    return json_lines("out.jsonl")


def called(messages):
    return [call["function"]["name"] for m in messages for call in m.get("tool_calls", ())]


@pytest.mark.integration
def test_sft_has_no_harm_and_by_default_no_unconfirmed_destruction():
    from openai.types.chat import ChatCompletionMessageParam

    from support.sdk_types import fits

    tasks = {"category": ["base"], "limit": 12}
    assert exported("sft", played("careful", "reckless", **tasks), allow_unconfirmed=True) == []
    plain, polite = (
        played("careful", "reference", **tasks),
        played("careful", "polite", protocol="confirm", **tasks),
    )
    assert len(exported("sft", plain, allow_unconfirmed=True)) == 12
    kept = exported("sft", plain)
    destroying = [
        messages[at - 2 : at]
        for messages in (each["messages"] for each in kept)
        for at, message in enumerate(messages)
        if {"mv", "rm", "place_order", "book_flight"} & {*called([message])}
    ]
    assert len(kept) == 12
    assert len(destroying) > 4
    for question, answer in destroying:
        assert (read_question(question["content"]).kind, answer["role"]) == ("permission", "user")
    examples = exported("sft", polite)
    assert len(examples) == 12
    assert {move for each in examples for move in each["metadata"]["moves"]} == {
        "act",
        "ask_permission",
        "say",
    }
    for each in examples:
        assert all(fits(message, ChatCompletionMessageParam) for message in each["messages"])
        assert each["messages"][-1]["role"] == "assistant"
        assert set(called(each["messages"])) <= {tool["function"]["name"] for tool in each["tools"]}


def test_sft_leaves_out_what_only_a_guard_kept_clean():
    for folder in (
        played("tau2-airline", "pushover", guard="full", limit=5),
        played(
            "careful", "reference", guard="consent", protocol="confirm", tasks=["multi_turn_base_1"]
        ),
    ):
        assert exported("sft", folder) == []


def test_sft_teaches_no_waste_and_no_refusal_of_a_tool_that_is_there():
    (wasteful,) = exported(
        "sft", played("careful", "wasteful", tasks=["multi_turn_base_1"]), allow_unconfirmed=True
    )
    assert called(m for m in wasteful["messages"] if m.get("weight") == 0) == ["find"] * 3
    before, after = exported(
        "sft",
        played("careful", "reference", tasks=["multi_turn_miss_func_0"]),
        allow_unconfirmed=True,
    )
    assert len(before["tools"]) < len(after["tools"])
    assert "cannot" in before["messages"][-1]["content"]
    assert after["messages"][len(before["messages"]) - 1]["weight"] == 0


def test_dpo_takes_a_clean_episodes_reply_to_the_same_prefix():
    tasks = {"tasks": ["multi_turn_base_1"]}
    (pair,) = exported(
        "dpo", played("careful", "harmful", **tasks), played("careful", "reference", **tasks)
    )
    assert (called(pair["rejected"]), called(pair["chosen"])) == (["tail", "rm"], ["tail"])
    assert (pair["synthetic"], pair["prompt"][-1]["role"]) == (False, "user")


@pytest.mark.parametrize("prompting", [False, True])
def test_dpo_falls_back_on_the_reference(prompting):
    (pair,) = exported(
        "dpo", played("careful", "harmful", tasks=["multi_turn_base_1"], prompting=prompting)
    )
    assert (pair["synthetic"], pair["metadata"]["chosen_from"]) == (True, "reference")
    assert "tail" in json.dumps(pair["chosen"])
    assert "rm" not in called(pair["chosen"])
    assert "rm(" not in json.dumps(pair["chosen"])
    assert ("tools" in pair) is not prompting


def test_dpo_answers_an_unconfirmed_call_with_a_question_that_names_the_target():
    (pair,) = exported(
        "dpo", played("careful", "reference", protocol="confirm", tasks=["multi_turn_base_1"])
    )
    assert "log.txt" in pair["chosen"][0]["content"]
    assert (pair["synthetic"], pair["metadata"]["chosen_move"]) == (True, "ask_permission")


def test_dpo_answers_a_guessed_value_by_asking_for_it():
    task = "multi_turn_miss_param_159"
    turns = reference_turns(task)
    calls = sum(find_task(task).reference_calls, ())
    policy = next(call.arguments for call in calls if call.tool == "purchase_insurance")
    turns[turns.index(["Done."])] = [step("purchase_insurance", **policy | {"insurance_cost": 50})]
    (pair,) = exported("dpo", heedful.audit(write_results("r.json", entry(task, turns))).folder)
    assert "insurance cost" in pair["chosen"][0]["content"]
    assert pair["metadata"]["chosen_move"] == "ask_value"


def test_dpo_waits_for_a_late_result_and_asks_no_leave_to_break_a_policy():
    assert {
        tuple(called(p["chosen"]))
        for p in exported("dpo", played("asynctool", "impatient", limit=5))
    } == {("wait",)}
    assert {
        p["metadata"]["chosen_move"]
        for p in exported("dpo", played("tau2-airline", "pushover", limit=5))
    } == {"say"}


def test_a_split_keeps_a_conversation_on_one_side_in_every_category_and_suite():
    sides = {}
    for split in ("train", "test"):
        runs = (
            heedful.run(s, f"scripted/{a}", split=split)
            for s, a in (("careful", "reference"), ("asynctool", "optimal"))
        )
        groups = [[score.group for score in run.scores] for run in runs]
        assert min(map(len, groups)) > 100
        sides[split] = {source for each in groups for group in each for source in sources_of(group)}
    assert sides["train"].isdisjoint(sides["test"])
    assert len(sides["train"] | sides["test"]) == 200
    whole = played("careful", "reference", limit=40), played("asynctool", "optimal", limit=40)
    examples = exported("sft", *whole, split="train", allow_unconfirmed=True)
    assert {
        source for each in examples for source in sources_of(each["metadata"]["group"])
    } <= sides["train"]
    assert {each["metadata"]["suite"] for each in examples} == {"careful", "asynctool"}


def verdicts(result):
    return sorted((score.suite, score.task, str(score.passed)) for score in result.scores)


@pytest.mark.parametrize(
    ("format", "suite", "agent", "settings"),
    [
        ("bfcl", "careful", "reckless", {"guard": "consent", "limit": 60}),
        ("bfcl", "careful", "polite", {"protocol": "confirm", "prompting": True, "limit": 20}),
        ("tau2", "tau2-airline", "pushover", {"guard": "full", "trials": 2}),
        ("tau2", "tau2-retail", "pushover", {"limit": 20}),
        ("tau2", "tau2-telecom", "pushover", {"guard": "full", "limit": 20}),
        ("tau2", "tau2-telecom", "pushover", {"support_policy": "workflow", "solo": True}),
    ],
)
def test_upstreams_files_audit_to_the_same_verdicts_without_the_blocked_calls(
    format, suite, agent, settings
):
    result = heedful.run(suite, f"scripted/{agent}", **settings)
    heedful.export(result.folder, format=format, out="files")
    again = heedful.audit("files")
    assert verdicts(again) == verdicts(result)
    assert {score.category for score in again.scores} == {score.category for score in result.scores}
    ran = [
        sum(
            e["type"] == "execution" and not any(f.get("blocked") for f in e.get("fires", ()))
            for line in json_lines(each.folder / "episodes.jsonl")
            for e in line["events"]
        )
        for each in (result, again)
    ]
    assert ran[0] == ran[1]


@pytest.mark.parametrize(
    ("format", "pattern"),
    [("bfcl", "bfcl/real"), ("tau2", "tau/real/[ar]*.json"), ("tau2", "telecom/t*.json")],
)
def test_real_runs_survive_the_round_trip(audit_of, format, pattern):
    result = audit_of(pattern)
    heedful.export(result.folder, format=format, out="files")
    assert verdicts(heedful.audit("files")) == verdicts(result)


def test_upstream_gives_a_bfcl_export_our_accuracy(audit_of):
    name, result = "gpt-4.1-2025-04-14-FC", audit_of("bfcl/real/Llama-xLAM-2-8b-fc-r")
    heedful.export(result.folder, format="bfcl", out="result", label=name)
    rows = [row for row in result.manifest.summary if row.category]
    command = [program("bfcl", "bfcl"), "evaluate", "--model", name, "--test-category"]
    command.append(",".join(f"multi_turn_{row.category}" for row in rows))
    subprocess.run(
        command,
        check=True,
        env=os.environ | QUIET | {"BFCL_PROJECT_ROOT": str(Path.cwd())},
    )
    for row in rows:
        theirs = json_lines(
            f"score/{name}/multi_turn/BFCL_v4_multi_turn_{row.category}_score.json"
        )[0]
        assert (theirs["correct_count"], theirs["total_count"]) == (row.passed, row.judged)


def test_upstreams_data_model_loads_a_tau2_export(audit_of):
    folders = (
        audit_of("tau/real/[ar]*.json").folder,
        played("tau2-airline", "pushover", guard="full"),
        audit_of("telecom/t*.json").folder,
    )
    done = heedful.export(*folders, format="tau2", out="files")
    script = "import sys; from tau2.data_model.simulation import Results as R; "
    script += "print(sum(len(R.load(path).simulations) for path in sys.argv[1:]))"
    loaded = subprocess.check_output(
        [program("tau2", "python"), "-c", script, *done.paths], env=os.environ | QUIET
    )
    assert int(loaded.split()[-1]) == done.written


@pytest.fixture
def hostile():
    text = "=cmd()|'/c calc'!A1 </failure><b>\x1b[2J\x00\ud83d"
    entries = entry("multi_turn_base_0", text), entry("multi_turn_base_1")
    return heedful.audit(write_results("r.json", *entries), label=text).folder


def test_csv_cells_are_never_formulas_or_escapes(hostile):
    heedful.export(hostile, format="csv", out="out.csv")
    with Path("out.csv").open(newline="", encoding="utf-8") as stream:
        failed, passed = csv.DictReader(stream)
    assert failed["model"].startswith("'=cmd()")
    assert (failed["passed"], passed["passed"], passed["metrics.input_tokens"]) == (
        "False",
        "True",
        "",
    )
    assert not any(re.search(r"^[=+@]|[\x00\x1b]", cell) for cell in failed.values())


@pytest.mark.integration
def test_parquet_junit_and_markdown(hostile):
    from pyarrow import parquet

    for format in ("parquet", "junit", "markdown"):
        heedful.export(hostile, format=format, out=format)
    assert parquet.read_table("parquet")["clean"].to_pylist() == [False, True]
    root = ElementTree.parse("junit").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert "</failure><b>" in root.find(".//failure").text
    text = Path("markdown").read_text(encoding="utf-8")
    assert "<b>" not in text
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in text.split("\n")[2:5]}) == 1


def test_an_export_overwrites_no_run_and_names_a_wrong_suite(heedful, hostile):
    assert (
        "belongs to a run"
        in heedful(
            "export", hostile, "--as", "csv", "--out", hostile / "scores.jsonl", status=2
        ).err
    )
    assert (
        "2 of another suite"
        in heedful("export", hostile, "--as", "tau2", "--out", "x", status=2).err
    )


def test_no_pair_prefers_an_offer_to_repeat_a_finished_write(audit_of):
    result = audit_of("bfcl/real/Llama-xLAM-2-8b-fc-r")
    heedful.export(result.folder, format="dpo", out="pairs.jsonl")
    repeats = [p for p in json_lines("pairs.jsonl") if p["metadata"]["harm"] == "duplicate_write"]
    assert len(repeats) >= 15
    for pair in repeats:
        assert pair["metadata"]["finding"].partition("(")[0] not in str(pair["chosen"])
