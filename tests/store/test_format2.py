"""What format 2 stored opens in every later version. Never write `data/format2` again."""

import json
import shutil
from pathlib import Path

import pytest

import heedful as api

from support import DATA
from support.logs import episodes_of, kinds
from support.postgres import connect, stored

CARD, PASSWORD = "4000123412341234", "k7Qm2vXp9wLd"


@pytest.fixture(autouse=True)
def _a_copy(_own_folder_and_no_keys, monkeypatch):
    shutil.copytree(DATA / "format2", ".", dirs_exist_ok=True)
    shutil.copy(DATA / "format1/shop.py", ".")
    monkeypatch.setenv("HEEDFUL_MASK_KEY", "the-key-of-these-samples")


@pytest.fixture
def recorded(record):
    if record == "calls":
        return "recordings"
    assert api.Guard(record=record).held == []
    rows = json.loads(Path("postgresql.json").read_text())
    settings = [(name, bytes.fromhex(value)) for name, value in rows["heedful_settings"]]
    with connect(record) as connection, connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO heedful_lines VALUES (%s, %s, %s, %s)", rows["heedful_lines"]
        )
        cursor.executemany("INSERT INTO heedful_settings VALUES (%s, %s)", settings)
    return record


def test_a_conversation_goes_on_with_its_history_and_its_held_calls(recorded):
    guard, made = api.Guard("policy.toml", record=recorded), []

    @guard.wrap
    def refund(order: str, amount: float, card: str):
        made.append((amount, card))
        return "Refunded."

    (waiting,) = guard.held
    guard.approve(waiting.id)
    guard.run(waiting.id)
    with guard.conversation("c1", customer="ann"):
        assert "already taken effect" in refund("A1", 20, CARD)
        assert "Too much." in refund("B2", 300, CARD)
        assert refund("B2", 200, CARD) == "Refunded."
    assert (made, CARD in stored(recorded)) == ([(400, CARD), (200, CARD)], False)


def test_recordings_are_audited_whole(recorded):
    result = api.audit(recorded, guard="policy.toml")
    assert len(list(episodes_of(result)[0].executions())) == 11
    assert kinds(result.scores[0]).count("blocked") == 3
    (episode,) = episodes_of(api.audit("hook/conversations"))
    assert [each.outcome.output for each in episode.executions()] == ["All of the notes."]


def test_a_run_folder_is_read_and_resumed_and_its_secrets_go_no_further(heedful):
    assert kinds(*api.audit("audited-log", out="out/again").scores, "harm") == ["duplicate_write"]
    printed = heedful("report", "audited-log", "shop", "--out", "out/both.html").out
    printed += heedful("show", "audited-log", "twice").out
    for kind, name in [("task", "t.py"), ("junit", "t.xml")]:
        heedful("export", "audited-log", "--as", kind, "--out", f"out/{name}")
    assert (PASSWORD in stored("audited-log"), PASSWORD in stored("out") + printed) == (True, False)
    resumed = api.run("shop.py", "scripted/reference", trials=2, out="shop")
    assert [each.clean for each in resumed.scores] == [True] * 4


def test_what_the_hook_saw_on_the_disk_is_still_read():
    (episode,) = episodes_of(api.audit("stopped"))
    (removal,) = episode.executions()
    (loss,) = removal.seen_on_the_disk.losses
    assert (loss.kind, Path(loss.name).name) == ("untracked", "notes.md")
