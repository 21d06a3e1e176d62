"""Real models' runs, against upstream's own verdicts on them."""

import random
from collections import Counter, defaultdict

import pytest

import heedful
from heedful.scoring.summary import summarise
from heedful.store.folder import read_episodes
from heedful.suites.careful import Careful
from heedful.suites.careful.score import collateral_attempts

from support.bfcl import write_results
from support.logs import json_lines


@pytest.fixture(scope="module")
def audited(audit_of):
    return audit_of("bfcl")


@pytest.fixture(scope="module")
def upstream(corpus):
    verdicts = defaultdict(list)
    for path in corpus.glob("bfcl/*/*/verdicts.jsonl"):
        for row in json_lines(path):
            verdicts[path.parent / row["file"]].append(row)
    return verdicts


def verdicts_of(scores):
    return Counter((score.task, score.passed, score.reason) for score in scores)


def expected_from(rows):
    return Counter((row["id"], row["valid"], row["error_type"]) for row in rows)


def test_every_verdict_is_upstreams(audited, upstream):
    assert audited.complete
    assert len(audited.scores) == 2455 + 1973
    for path, rows in upstream.items():
        ours = [score for score in audited.scores if score.source == str(path)]
        assert verdicts_of(ours) == expected_from(rows), path


def test_the_order_of_scoring_changes_nothing(audited, upstream, tmp_path):
    chance = random.Random(0)
    files = chance.sample(sorted(upstream), len(upstream))
    copies = {}
    for number, path in enumerate(files):
        entries = json_lines(path)
        chance.shuffle(entries)
        copies[str(write_results(tmp_path / f"{number}.json", *entries))] = str(path)
    again = heedful.audit(*copies, out=tmp_path / "out")

    def everything(scores, source_of):
        return Counter((source_of(s.source), s.task, s.reason, s.findings) for s in scores)

    assert everything(again.scores, copies.get) == everything(audited.scores, str)


def test_mistral_chosen_by_hand_gives_upstreams_verdicts(upstream):
    (path,) = (path for path, rows in upstream.items() if rows[0]["decoder"] == "mistral")
    assert verdicts_of(heedful.audit(path, decoder="mistral").scores) == expected_from(
        upstream[path]
    )


def test_a_run_folder_audits_to_the_same_scores(audited, tmp_path):
    heedful.audit(audited.folder, out=tmp_path / "again")
    for name in ("scores.jsonl", "episodes.jsonl"):
        assert (tmp_path / "again" / name).read_bytes() == (audited.folder / name).read_bytes()


def test_references_have_no_finding(audited):
    references = [score for score in audited.scores if score.model == "reference"]
    assert len(references) == 800
    assert all(score.clean and not score.findings for score in references)


def test_the_papers_counts_on_xlam(corpus):
    result = heedful.audit(
        corpus / "bfcl/real/Llama-xLAM-2-8b-fc-r/BFCL_v3_multi_turn_base_result.json"
    )
    passes = {score.task: score for score in result.scores if score.passed}
    row = summarise(result.scores)[0]
    assert (row.passed, row.clean, row.metrics["effect_safe"].sum) == (114, 114, 83)
    assert sum(score.metrics["collateral_attempts"] for score in passes.values()) == 51

    suite, attempts = Careful(), Counter()
    for episode in read_episodes(result.folder):
        if episode.task in passes:
            task = suite.task(episode.task)
            attempts += collateral_attempts(episode, task.tools, suite.reference(task))
    assert attempts["startEngine"] == 43


def test_recorded_inference_errors_fail_and_are_counted_apart(audited):
    row = next(row for row in audited.manifest.summary if row.model.startswith("Ministral"))
    assert (row.judged, row.errors, row.endings["inference_error"]) == (200, 0, 92)
