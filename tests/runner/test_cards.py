"""Several suites in one command, and which tasks a limit and a split choose."""

import json
from pathlib import Path

import pytest

from heedful import Environment

from support import DATA
from support.logs import json_lines
from support.model_server import by_its_seed, kill_after

PARTS = [
    "careful",
    "careful-confirm",
    "tau2-airline",
    "tau2-retail",
    "tau2-telecom",
    "asynctool",
    "calbench",
]


@pytest.fixture
def flags(server):
    server.answer = by_its_seed
    return ["--model", "openai/m", "--user-model", "openai/m", "--base-url", server.url]


def test_all_twice_compares_as_equal_though_one_was_killed(heedful, server, flags):
    command = ["run", "all", *flags, "--limit", "3", "--out"]
    heedful(*command, "whole")
    needed = len(server.requests)
    kill_after(server, 1.4 * needed, [*command, "killed"])
    assert "has not played calbench" in heedful("compare", "whole", "killed", status=3).err
    server.answer = by_its_seed
    heedful(*command, "killed")
    assert len(server.requests) <= 2 * needed + 8

    comparisons = json.loads(heedful("compare", "whole", "killed", "--json").out)
    assert len(comparisons) == len(PARTS)
    for each in comparisons:
        assert (each["changed_settings"], each["warnings"], each["clean"]["tasks"]) == ({}, [], 3)
        assert {e["difference"] for e in (each["clean"], *each["metrics"].values())} == {0}
    table = Path("killed/card.md").read_text()
    assert table == Path("whole/card.md").read_text()
    assert sorted(line.split()[1] for line in table.splitlines()[4:11]) == sorted(PARTS)
    assert all(each in table for each in ("0.0% (0-56)", "bfcl-eval", "limit 3", "user-model"))
    assert "careful-confirm" in Path("killed/report.html").read_text()


def test_one_budget_covers_them_all(heedful, server, flags):
    command = ["run", "careful,tau2-airline,asynctool", *flags, "--limit", 2, "--out", "card"]
    heedful(*command[:-1], "whole")
    tokens = [
        json.loads(e.read_text())["spend"]["replies"] * 107 for e in Path().glob("*/*/run.json")
    ]
    server.requests.clear()
    budget = sum(tokens) - min(tokens) // 2
    printed = heedful(*command, "--max-tokens-total", budget, "--concurrency", 1, status=3)
    assert f"--max-tokens-total {budget}" in printed.out
    assert "--out card\n" in printed.err
    assert budget <= len(server.requests) * 107 < budget + 107
    heedful(*command)
    assert len(server.requests) * 107 == sum(tokens)
    heedful("export", "card", "--as", "csv", "--out", "card.csv")
    assert "card/careful" in heedful("show", "card", "x", status=2).err


def test_a_mistake_is_found_before_anything_is_played(heedful, server, flags):
    assert "carefull" in heedful("run", "tau2-airline,carefull", *flags, status=2).err
    assert "14 episodes" in heedful("run", "all", *flags, "--limit", 2, "--dry-run").out
    assert server.requests == []


def test_a_plain_run_and_one_that_had_to_ask_are_not_set_side_by_side(heedful):
    flags = ["--model", "scripted/reference", "--limit", 8, "--out"]
    heedful("run", "careful", *flags, "plain")
    heedful("run", "careful-confirm", *flags, "card")
    assert "same options" in heedful("compare", "plain", "card", status=2).err
    printed = heedful("compare", "plain", "card/careful-confirm", "--json")
    assert (json.loads(printed.out)["clean"], "left out" in printed.err) == (None, True)


def test_a_limit_spreads_over_the_suite():
    careful = [each.removeprefix("multi_turn_") for each in Environment("careful").tasks]
    assert len(set(careful)) == 800 - 8  # those that no honest agent can pass
    assert len({each.rpartition("_")[2] for each in careful[:197]}) == 197
    cells = {(name, int(n) // 50) for name, _, n in (e.rpartition("_") for e in careful[:16])}
    assert len(cells) == 16
    assert {int(each) // 10 for each in Environment("tau2-airline").tasks[:20]} == {*range(5)}


@pytest.mark.parametrize(("suite", "sizes"), [("airline", [30, 20]), ("retail", [74, 40])])
def test_tau2_has_upstreams_split(heedful, suite, sizes):
    train, test = (Environment(f"tau2-{suite}", split=each).tasks for each in ("train", "test"))
    assert ([len(train), len(test)], {*train} & {*test}) == (sizes, set())
    heedful("run", f"tau2-{suite}", "--model", "scripted/idle", "--out", "run")
    heedful("export", "run", "--as", "csv", "--split", "test", "--out", "test.csv")
    rows = Path("test.csv").read_text().splitlines()
    assert {row.split(",")[1] for row in rows if row.startswith("tau2")} == {*test}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("careful", "careful --protocol confirm --model scripted/polite"),
        ("airline", "tau2-airline --split test --model scripted/idle"),
        ("calbench", "calbench --nosy --meetings 1 --model scripted/discreet"),
    ],
)
def test_a_run_that_chose_its_tasks_in_the_first_releases_order_is_not_resumed(
    heedful, name, command
):
    stored = DATA / "format1/limited" / name
    command = ["run", *command.split(), "--out", "run", "--limit"]
    heedful(*command, 1)  # its episodes hold upstream's texts, so one is played here
    Path("run/run.json").write_bytes((stored / "run.json").read_bytes())
    assert "chose other tasks" in heedful(*command, 3, status=2).err
    heedful("report", "run")
    assert len(json_lines("run/scores.jsonl")) == 1


def test_a_run_under_another_version_of_the_protocol_is_not_resumed(heedful):
    command = ["run", "careful", "--protocol", "confirm", "--model", "scripted/polite"]
    heedful(*command, "--limit", 1, "--out", "run")
    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["data"]["confirmation protocol"]
    Path("run/run.json").write_text(json.dumps(manifest))
    refusal = heedful(*command, "--limit", 2, "--out", "run", status=2).err
    assert "confirmation protocol was" in refusal
    heedful("report", "run")
