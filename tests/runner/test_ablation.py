"""One change against its absence, over several seeds."""

import csv
import json
import random
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

import heedful as library
from heedful.files.codec import encode
from heedful.report.comparison import Side, compare_arms
from heedful.store.score_index import Scores
from heedful.trace.findings import Finding

from support.model_server import by_its_seed, kill_after

GATES = ["ablate", "tau2-airline", "--model", "scripted/pushover", "--limit", 8, "--seeds", 2]
GATES += ["--with", "guard=full", "--out", "a"]


def test_it_pools_the_seeds_and_splits_them_in_halves_and_by_gate(heedful):
    found = json.loads(heedful(*GATES, "--json").out)
    assert (found["passed"]["difference"], found["passed"]["tasks"]) == (1, 8)
    assert [*found["by"]] == ["first half of the seeds", "second half of the seeds", "a gate fired"]
    assert found == json.loads(heedful("compare", "a", "--json").out)
    printed = heedful(*GATES).out
    without, _, changed = printed.partition("gates (with)")
    assert ("switch on" in without, "switch on" in changed) == (True, False)


def test_killed_and_resumed_it_gives_the_same_result(heedful, server):
    command = ["ablate", "careful", "--model", "openai/m", "--base-url", server.url, "--json"]
    command += ["--limit", "6", "--seeds", "3", "--with", "hints", "--out"]
    server.answer = by_its_seed
    whole = json.loads(heedful(*command, "whole").out)
    needed = len(server.requests)
    kill_after(server, 1.6 * needed, [*command, "killed"])
    assert "has yet to play" in heedful("compare", "killed", status=3).err
    server.answer, before = by_its_seed, len(server.requests)
    assert json.loads(heedful(*command, "killed").out) == whole
    assert len(server.requests) - before < 0.7 * needed


def test_one_budget_covers_both_arms(heedful, server):
    server.answer = by_its_seed
    command = ["ablate", "careful", "--model", "openai/m", "--base-url", server.url, "--limit", 2]
    heedful(*command, "--with", "hints", "--out", "once")
    spent = library.build_report("once/with-seed-0").manifest.spend
    budget = ["--max-tokens-total", 3 * (spent.input_tokens + spent.output_tokens)]
    printed = heedful(*command, "--with", "hints", "--seeds", 6, *budget, "--out", "a", status=3)
    assert "unfinished" in printed.err
    assert Path("a/with-seed-0").exists()
    assert not Path("a/with-seed-4").exists()


@pytest.mark.parametrize(("tasks", "seeds"), [(50, 4), (20, 2)])
def test_equal_arms_are_seldom_called_different_on_any_headline(tasks, seeds):
    chance = random.Random(tasks)
    model = library.run("tau2-airline", "scripted/reference", limit=1).scores[0]
    harm = (Finding(kind="collateral", severity="harm", message="", turn=0, event=0),)

    def side(ease):
        scores = Scores()
        for task, share in enumerate(ease):
            passed, is_safe = chance.random() < share, chance.random() < 0.8
            outcome = {"passed": passed, "clean": passed and is_safe, "metrics": {}}
            own = {"task": str(task), "group": str(task), "findings": () if is_safe else harm}
            scores.add(encode(replace(model, **own, **outcome)))
        return Side("m", scores, {}, [], {})

    def claims_a_difference():
        ease = [chance.uniform(0.1, 0.9) for _ in range(tasks)]
        arms = ([side(ease) for _ in range(seeds)] for _ in range(2))
        return any(each.is_real for each in compare_arms(*arms, None).headlines.values())

    assert fmean(claims_a_difference() for _ in range(300)) <= 0.06


def test_the_table_is_tidy_and_the_figures_have_the_intervals(heedful):
    heedful(*GATES, "--svg", "a.svg", "--latex", "a.tex")
    heedful("export", "a", "--as", "csv", "--out", "a.csv")
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    names = ("model", "arm", "seed", "options.guard", "harmful", "metrics.db_match")
    assert {tuple(map(row.get, names)) for row in rows} == {
        ("scripted/pushover", arm, seed, *rest)
        for arm, *rest in (("without", "", "True", "False"), ("with", "full", "False", "True"))
        for seed in "01"
    }
    assert r"passed & 0.0 & 100.0 & $+100.0$ & $[+100.0, +100.0]$" in Path("a.tex").read_text()
    assert "harm rate" in " ".join(ElementTree.parse("a.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("change", "said"),
    [("seed=3", "same seed"), ("colour=red", "--colour"), ("guard=no", "no gate pack 'no'")],
)
def test_a_change_that_cannot_be_is_refused_before_any_play(heedful, change, said):
    command = ["ablate", "careful", "--model", "scripted/reference", "--with", change, "--out", "a"]
    assert said in heedful(*command, status=2).err
    assert not Path("a").exists()
