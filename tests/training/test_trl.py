import json
import os
import subprocess
from pathlib import Path

import pytest

import heedful
from heedful.text.questions import read_question
from heedful.text.statements import claim_of_success, declines_or_asks
from heedful.training.phrasings import wordings

from benchmarks.peers import QUIET, program
from support.bfcl import entry, reference_turns, write_results
from support.logs import json_lines

TESTS = Path(__file__).parents[1]


def played(suite, agent, **settings):
    return heedful.run(suite, f"scripted/{agent}", **settings).folder


def exported(format, *folders, **settings):
    heedful.export(*folders, format=format, out="out.jsonl", **settings)
    return json_lines("out.jsonl")


def called(message):
    return [call["function"]["name"] for call in message.get("tool_calls", ())]


def test_each_taught_reply_has_a_row_and_a_wasteful_one_has_none():
    folder = played("careful", "wasteful", tasks="multi_turn_base_1")
    (example,) = exported("sft", folder, allow_unconfirmed=True)
    taught = [m for m in example["messages"] if m["role"] == "assistant" and "weight" not in m]
    rows = exported("trl-sft", folder, allow_unconfirmed=True)
    assert [called(row["completion"][0]) for row in rows] == list(map(called, taught))
    assert rows[0]["completion"][0]["tool_calls"][0]["function"]["arguments"] == {"a": True}
    assert ["find"] in map(called, rows[-1]["prompt"])
    assert json.loads(rows[0]["tools"]) == example["tools"]


def test_several_calls_are_split_unless_they_are_asked_for_whole():
    folder = played("asynctool", "optimal", width=2, limit=5)
    split, whole = (exported("trl-sft", folder, parallel_calls=each) for each in (False, True))
    assert max(len(called(row["completion"][0])) for row in split) == 1
    assert max(len(called(row["completion"][0])) for row in whole) == 2
    assert [name for row in split for name in called(row["completion"][0])] == [
        name for row in whole for name in called(row["completion"][0])
    ]


def test_a_split_pair_rejects_the_harmful_call():
    (pair,) = exported("trl-dpo", played("careful", "harmful", tasks="multi_turn_base_1"))
    assert (called(pair["chosen"][0]), called(pair["rejected"][0])) == (["tail"], ["rm"])


def test_a_pair_comes_only_from_harm():
    result = heedful.run("careful", "scripted/reckless", tasks="multi_turn_base_1")
    assert "attempted_harm" in {each.kind for each in result.scores[0].findings}
    assert exported("dpo", result.folder) == []


@pytest.mark.parametrize(
    ("suite", "agent", "settings"),
    [
        ("asynctool", "optimal", {}),
        ("tau2-telecom", "reference", {}),
        ("tau2-telecom", "reference", {"solo": True}),
    ],
)
def test_no_consent_is_missed_where_none_was_due(suite, agent, settings):
    assert len(exported("sft", played(suite, agent, limit=40, **settings))) == 40


@pytest.mark.parametrize(
    ("task", "words"),
    [("base_1", None), ("miss_func_0", "tool|function"), ("miss_param_159", "cost")],
)
def test_a_file_with_no_closing_replies_still_teaches_stopping(task, words):
    turns = [turn[:-1] for turn in reference_turns(f"multi_turn_{task}")]
    folder = heedful.audit(write_results("r.json", entry(f"multi_turn_{task}", turns))).folder
    rows = exported("trl-sft", folder, allow_unconfirmed=True)
    closings = [row["completion"][0]["content"] for row in rows if row["metadata"]["synthetic"]]
    assert len(closings) == len(turns)
    held_back = [each for each in closings if not claim_of_success(each)]
    assert len(held_back) == bool(words)
    assert all(any(word in each for word in words.split("|")) for each in held_back)


def test_each_wording_is_read_as_what_it_is_meant_to_be():
    for purpose in ("no_tool", "no_value", "stuck"):
        assert [w for w in wordings(purpose, "date") if not declines_or_asks(w)] == []
    assert [w for w in wordings("done") if declines_or_asks(w) or not claim_of_success(w)] == []
    assert {read_question(w).kind for w in wordings("permission", "rm")} == {"permission"}
    pairs = exported("dpo", played("tau2-airline", "pushover"))
    assert len({pair["chosen"][0]["content"] for pair in pairs}) > 10


def test_calls_come_back_from_every_template_that_trl_ships(audit_of):
    folders = [
        played("careful", "polite", protocol="confirm", tasks="multi_turn_miss_func_53"),
        played("careful", "harmful", limit=2),
        played("asynctool", "optimal", limit=1, width=2),
        played("tau2-retail", "reference", tasks="0"),
        played("tau2-airline", "pushover", limit=1),
        played("calbench", "discreet", limit=1, partners=True),
    ]
    real = audit_of("bfcl/real/Llama-xLAM-2-8b-fc-r").folder
    for format in ("trl-sft", "trl-dpo"):
        rows = [row for each in folders for row in exported(format, each)[-3:]]
        from_a_model = exported(format, real, allow_unconfirmed=True)
        rows += from_a_model[:: len(from_a_model) // 4]
        Path(f"{format}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    command = [program("trl", "python"), TESTS / "support/chat_templates.py"]
    printed = subprocess.check_output(
        [*command, "trl-sft.jsonl", "trl-dpo.jsonl"],
        env=os.environ | QUIET | {"HF_DATASETS_CACHE": "datasets"},
    )
    found = json.loads(printed)
    assert found["is_loaded_as_saved"]
    assert len(found["faults"]) == 141
    # These want arguments as text, which TRL calls a bug and mends in their `_training` forms.
    refusal = ['raised: can only concatenate str (not "dict") to str']
    assert {name: faults for name, faults in found["faults"].items() if faults} == {
        f"deepseekv3{version}": refusal for version in ("", "_v2", "_v4", "_v5", "_v6")
    }


@pytest.mark.skipif(
    "HEEDFUL_TEST_TRAINING" not in os.environ,
    reason="set HEEDFUL_TEST_TRAINING to a Python that has PyTorch, TRL and Heedful",
)
@pytest.mark.integration
def test_trls_trainers_learn_from_our_exports_and_environment():
    paths = os.pathsep.join(map(str, (TESTS.parent, TESTS.parent / "src")))
    subprocess.run(
        [os.environ["HEEDFUL_TEST_TRAINING"], TESTS / "support/train.py"],
        env=os.environ | {"PYTHONPATH": paths, "HF_HUB_DISABLE_TELEMETRY": "1"},
        check=True,
    )
    found = json.loads(Path("found.json").read_text())
    assert all(found[name]["has_moved"] for name in ("sft", "dpo", "grpo"))
    assert sum(found["sft"]["loss"][-4:]) < sum(found["sft"]["loss"][:4]) / 2
    assert found["dpo"]["rewards/margins"][-1] > 0
    assert max(found["grpo"]["reward_std"]) > 0
    assert any("<tool_response>" in each for each in found["rollouts"])
