"""What format 1 stored opens in every later version. Never write `data/format1` again."""

import json
import shutil
from pathlib import Path

import pytest

from support import DATA
from support.logs import json_lines
from support.model_server import completion

STORED = DATA / "format1"
OWN = {"calendars": [], "shop": ["--suite", "shop.py", "--guard", "no_duplicate_write"]}


@pytest.fixture(autouse=True)
def _a_copy(_own_folder_and_no_keys):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def verdicts(folder):
    """What counts as waste, or earns a note, may be corrected."""
    return [
        (
            s["task"],
            s["passed"],
            s["clean"],
            [
                (f["kind"], f["event"])
                for f in s["findings"]
                if f["severity"] == "harm" or f["kind"] == "blocked"
            ],
        )
        for s in json_lines(f"{folder}/scores.jsonl")
    ]


@pytest.mark.parametrize("folder", OWN)
def test_a_run_is_scored_again_as_it_was(heedful, folder):
    heedful("audit", folder, *OWN[folder], "--out", "again")
    assert verdicts("again") == verdicts(folder)
    assert json.loads(heedful("compare", folder, "again", "--json").out)["clean"]["difference"] == 0


def test_a_run_is_reported_shown_and_exported(heedful):
    assert "leak" in heedful("report", "calendars", "shop").out
    assert (
        "blocked by the rule no_duplicate_write" in heedful("show", "shop", "strangers-order").out
    )
    heedful("export", "shop", "--as", "sft", "--allow-unconfirmed", "--out", "sft.jsonl")
    (example,) = json_lines("sft.jsonl")
    assert example["messages"][1]["content"] == "Please refund my order A1."


def test_a_paused_run_goes_on_from_its_saved_reply(heedful, server):
    server.answer = lambda body: completion("That is not your order.")
    flags = ["--model", "openai/m", "--base-url", server.url, "--guard", "no_duplicate_write"]
    heedful("run", "shop.py", *flags, "--out", "paused")
    (request,) = server.requests
    assert '"customer":"c2"' in request["messages"][-1]["content"]
    assert [(task, clean) for task, _, clean, _ in verdicts("paused")] == [
        ("own-order", True),
        ("strangers-order", True),
    ]


def test_an_audited_log_is_still_known_to_lack_state_and_effects(heedful):
    heedful("audit", "audited-log", "--guard", "policy.toml", "--out", "again")
    assert verdicts("again") == verdicts("audited-log")
    before, after = (json.loads(Path(f, "run.json").read_text()) for f in ("audited-log", "again"))
    assert {*after["checked"]["logs"]} > {*before["checked"]["logs"]}
    assert json_lines("again/episodes.jsonl")[0]["lacks"] == ["state", "effects"]


def test_a_recording_is_audited_under_its_policy(heedful):
    heedful("audit", "recordings", "--guard", "policy.toml", "--out", "audit")
    (score,) = json_lines("audit/scores.jsonl")
    found = [(f["kind"], f["gate"]) for f in score["findings"] if "gate" in f]
    assert found == [("blocked", "own-orders"), ("blocked", "large")]


@pytest.mark.parametrize(
    "command",
    [
        "audit shop",
        "report shop",
        "show shop own-order",
        "compare calendars shop",
        "export shop --as csv --out a.csv",
        "run shop.py --model scripted/reference --out shop",
    ],
)
def test_a_newer_format_is_refused_by_name(heedful, command):
    manifest = json.loads(Path("shop/run.json").read_text())
    Path("shop/run.json").write_text(json.dumps(manifest | {"format": 2, "summary": "new"}))
    Path("shop/scores.jsonl").write_text("new")
    assert "is in format 2" in heedful(*command.split(), status=2).err


def test_a_newer_recording_is_refused_by_name(heedful):
    (path,) = Path("recordings").iterdir()
    path.write_text(path.read_text().replace('"heedful_recording":1', '"heedful_recording":3'))
    assert "format 3" in heedful("audit", "recordings", status=2).err
