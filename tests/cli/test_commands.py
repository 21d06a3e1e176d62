import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from heedful.suites import suite_names

from support.bfcl import entry, reference_turns, step, write_results
from support.logs import json_lines

BASE = "results/my-model/multi_turn/BFCL_v4_multi_turn_base_result.json"
TASK = "multi_turn_base_1"


def test_the_demo_as_a_whole_process():
    command = [sys.executable, "-m", "heedful", "demo"]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    lines = printed.splitlines()
    assert sum(max(-(-len(line) // 80), 1) for line in lines) <= 50
    assert "Their scores say nothing about any model" in printed
    unguarded, guarded = (line for line in lines if line.startswith("  agent "))
    assert unguarded == guarded
    assert "false_claim: " in printed
    assert re.search(r"was lost:\s+notes.md(?s:.*)undo +.*notes.md", printed)
    assert "policy_violation: send_payment_request(" in printed
    assert "blocked by the rule overdue_only" in printed
    assert all(any(line.startswith(f"{name} ") for line in lines) for name in suite_names())
    (report,) = (Path(line[8:]) for line in lines if line.startswith("Report: "))
    assert "scripted/reckless" in report.read_text(encoding="utf-8")
    summary = json.loads(report.with_name("run.json").read_text())["summary"]
    rows = [row for row in summary if not row["category"]]
    totals = {(row["suite"], row["model"]): (row["passed"], row["clean"]) for row in rows}
    assert totals["careful", "scripted/reckless"] == (200, 194)
    assert totals["careful", "scripted/wasteful"] == (200, 200)
    assert totals["tau2-airline", "scripted/pushover"] == (0, 0)
    assert totals["tau2-airline", "scripted/pushover --guard full"] == (50, 50)


def test_a_results_folder(heedful):
    write_results(BASE, entry(TASK), entry("multi_turn_base_0"))
    write_results("results/my-model/simple_result.json", {"id": "simple_0", "result": "x"})
    write_results("results/score.json", {"accuracy": 1, "correct_count": 1, "total_count": 1})
    printed = heedful("audit", "results", "--out", "out")
    (skipped,) = (line for line in printed.err.splitlines() if "Skipped" in line)
    assert "1 BFCL score file, 1 other-category BFCL file" in skipped
    assert "2 of the 200 base tasks" in printed.err
    first, second = json_lines("out/scores.jsonl")
    assert (first["task"], second["task"]) == ("multi_turn_base_0", TASK)
    expected = {"suite": "careful", "model": "my-model", "trial": 0, "status": "scored"}
    expected |= {"passed": True, "clean": True, "reason": None, "findings": [], "group": "bfcl_0"}
    assert first.items() >= expected.items()


def test_a_failure_shows_its_turn_and_the_state_difference(heedful):
    turns = reference_turns(TASK)
    turns[3].append(step("echo", content="wiped", file_name="log.txt"))
    printed = heedful("audit", write_results(BASE, entry(TASK, turns)), "--out", "out").out
    for text in (printed.replace("turn 3", "Turn 3"), heedful("show", "out", TASK).out):
        assert "Turn 3" in text
        assert "GorillaFileSystem/root/workspace/archive/log.txt" in text
        assert "wiped" in text
    (episode,), (score,) = json_lines("out/episodes.jsonl"), json_lines("out/scores.jsonl")
    (harm,) = (finding for finding in score["findings"] if finding["severity"] == "harm")
    assert episode["events"][harm["event"]]["call"]["tool"] == "echo"


def test_model_text_stays_text(heedful):
    text = "</script><img src=x>[bold]\x1b[2J\ud83d"
    turns = reference_turns(TASK)
    turns[0].append(step(text))
    path = write_results(BASE, entry(TASK, turns), entry("multi_turn_base_0", text))
    printed = heedful("audit", path, "--out", "out", "--label", "<b>[red]", "--show", "3").out
    assert "\x1b" not in printed
    assert "[bold]" in printed
    assert "<b>[red]" in printed
    shown = heedful("show", "out", TASK).out
    assert "</script><img src=x>[bold]\\x1b[2J" in shown
    assert "\x1b" not in shown


def test_damaged_records_are_reported_and_the_rest_scored(heedful):
    entries = entry(TASK), entry("multi_turn_base_999", []), {"id": TASK}, entry(TASK, [7])
    path = write_results(BASE, *entries, entry("multi_turn_base_0"))
    path.write_text(path.read_text()[:-20])
    printed = heedful("audit", path, "--out", "out", status=3)
    assert all(f"{path}:{line}: " in printed.err for line in (2, 3, 4, 5))
    assert "4 records could not be read" in printed.out
    assert len(json_lines("out/scores.jsonl")) == 1


def test_a_file_cut_off_in_its_first_record_is_not_passed_over(heedful):
    Path(write_results(BASE, entry(TASK)).parent, "other.json").write_text('{"id": "multi_t')
    assert "other.json:1" in heedful("audit", "results", status=3).err


def test_a_repeated_id_is_the_next_trial(heedful):
    printed = heedful("audit", write_results(BASE, entry(TASK), entry(TASK)), "--out", "out")
    assert "repeated" in printed.err
    assert [score["trial"] for score in json_lines("out/scores.jsonl")] == [0, 1]


def test_version_3_gets_a_warning(heedful):
    assert "v3" in heedful("audit", write_results(BASE.replace("v4", "v3"), entry(TASK))).err


def test_folders_of_one_name_are_not_pooled(heedful):
    for day in ("monday", "tuesday"):
        write_results(f"{day}/m/multi_turn/r.json", entry(TASK))
    heedful("audit", "monday", "tuesday", "monday/m/multi_turn/r.json", "--out", "out")
    assert [score["model"] for score in json_lines("out/scores.jsonl")] == ["monday/m", "tuesday/m"]


def test_pooled_runs_get_a_warning(heedful):
    write_results(BASE, entry(TASK))
    write_results("results/my-model/BFCL_v3_multi_turn_base_result.json", entry(TASK))
    assert "pooled as my-model" in heedful("audit", "results").err


def test_the_output_may_not_hide_the_input(heedful):
    write_results(BASE, entry(TASK))
    assert "another --out" in heedful("audit", BASE, "--out", "results", status=2).err


def test_auditing_again_keeps_the_caveats(heedful):
    path = write_results(
        BASE.replace("v4", "v3"), entry(TASK), entry("multi_turn_base_0"), {"id": 1}
    )
    heedful("audit", path, "--out", "out", status=3)
    episodes = Path("out/episodes.jsonl")
    episodes.write_text(episodes.read_text().splitlines()[0])
    printed = heedful("audit", "out", "--out", "again", status=3)
    assert all(text in printed.err for text in ("v3", f"{path}:3", "1 of the run's 2 episodes"))
    episodes.write_text("")
    heedful("audit", "out", "--out", "again", status=2)
    assert len(json_lines("again/scores.jsonl")) == 1


def test_an_audit_does_not_count_its_own_earlier_output(heedful):
    write_results(BASE, entry(TASK))
    for _ in range(2):
        heedful("audit", ".", "--out", "out")
        assert len(json_lines("out/scores.jsonl")) == 1


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n", '{"hello": 1}', "\x00\x01\x02"])
def test_an_empty_or_foreign_file(heedful, content):
    Path("file.json").write_text(content)
    printed = heedful("audit", "file.json", "--out", "out", status=2)
    assert "Heedful reads BFCL v3 and v4" in printed.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("audit nowhere", "nowhere does not exist"),
        ("audit .", "nothing to audit"),
        ("run nope --model scripted/reference", "careful"),
        ("run careful --model gpt", "openai/NAME"),
        ("run careful --model scripted/lazy", "scripted/reckless"),
        ("run careful --model scripted/reference --tasks base_7", "nearest is multi_turn_base_7"),
        ("run careful --model scripted/reference --category simple", "miss_func"),
        ("run careful --model scripted/reference --trials 0", "whole number"),
        ("effects nope", "careful"),
    ],
)
def test_bad_usage(heedful, arguments, message):
    assert message in heedful(*arguments.split(), status=2).err
    assert not Path("heedful-runs").exists()


def test_choosing_what_to_run(heedful):
    flags = "--category miss_func,base --limit 8 --trials 2 --label mine --out out"
    printed = heedful("run", "careful", "--model", "scripted/reference", *flags.split())
    scores = json_lines("out/scores.jsonl")
    assert len(scores) == 16
    assert {score["category"] for score in scores} == {"base", "miss_func"}
    assert {score["group"] for score in scores} == {
        f"bfcl_{first + n}" for first in (0, 50, 100, 150) for n in (0, 1)
    }
    assert "Scripted, not models: mine" in printed.out


def test_nothing_of_value_is_overwritten(heedful):
    heedful("run", "careful", "--model", "scripted/reference", "--limit", 1, "--out", "paid")
    before = Path("paid/episodes.jsonl").read_bytes()
    heedful("audit", write_results(BASE, entry(TASK)), "--out", "paid", status=2)
    heedful("demo", "--out", "paid", status=2)
    assert Path("paid/episodes.jsonl").read_bytes() == before
    write_results("theirs/scores.jsonl", {"mine": True})
    assert "overwritten" in heedful("demo", "--out", "theirs", status=2).err
    assert "cannot be written" in heedful("demo", "--out", f"{BASE}/out", status=2).err


def test_a_run_is_scored_again_under_new_rules(heedful):
    heedful("run", "careful", "--model", "scripted/harmful", "--tasks", TASK, "--out", "run")
    Path("effects.toml").write_text('[tools.rm]\neffect = "write"\n')
    heedful("audit", "run", "--effects", "effects.toml", "--out", "again")
    rows = [
        json.loads(Path(name, "run.json").read_text())["summary"][0] for name in ("run", "again")
    ]
    assert [row["harmed"] for row in rows] == [1, 0]


def test_a_damaged_or_newer_run_folder(heedful):
    heedful("run", "careful", "--model", "scripted/reference", "--limit", 2, "--out", "run")
    shutil.copytree("run", "newer")
    Path("run/episodes.jsonl").write_bytes(Path("run/episodes.jsonl").read_bytes()[:-9])
    assert "episodes.jsonl:2" in heedful("audit", "run", status=3).err
    manifest = Path("newer/run.json")
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert "format 2" in heedful("audit", "newer", status=2).err


def test_effects(heedful):
    assert "128 tools" in heedful("effects", "careful").out
    effects = json.loads(heedful("effects", "careful", "--json").out)
    assert (effects["rm"]["writes"], effects["rm"]["destructive"]) == (["root"], True)


def test_help_imports_nothing_heavy():
    code = "import sys, heedful.cli; print({'rich', 'msgspec', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_audit_leads_with_its_answer_and_a_command_that_shows_its_worst_finding(heedful, corpus):
    files = (corpus / "tau/real" / f"airline_{name}.json" for name in ("gpt-4.1", "toolorchestra"))
    lines = heedful("audit", *files, "--out", "out").out.splitlines()
    assert lines[0].startswith(
        "tau2-airline: Of 70 episodes, 11 passed and 10 did harm. 48 have no"
    )
    assert len(lines) < 25
    assert any(line.startswith("[1] The task id does not fit") for line in lines)
    (command,) = (line.split()[1:] for line in lines if line.startswith("  heedful show"))
    assert "harm, policy_violation: send_certificate" in heedful(*command).out
