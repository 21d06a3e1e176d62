"""Real models' runs, against upstream's rewards and a separate implementation of the gates."""

import json
from collections import Counter
from pathlib import Path

import pytest

import heedful
from heedful.suites.tau2 import Airline
from heedful.suites.tau2.prompts import STOP_TOKENS, agent_brief, customer_brief, greeting

from support.logs import json_lines


@pytest.fixture(scope="module")
def audited(audit_of):
    return audit_of("tau/real")


@pytest.fixture(scope="module")
def pairs(audited, corpus):
    ours = {(Path(s.source).name, s.task, s.trial): s for s in audited.scores}
    rows = json_lines(corpus / "tau" / "expected.jsonl")
    assert len(ours) == len(rows) == 853
    return [(ours[row["file"], str(row["task_id"]), row["trial"]], row) for row in rows]


def test_every_reward_and_its_parts(pairs):
    for score, row in pairs:
        parts = [score.metrics[name] for name in ("db_match", "communicated", "wrong_write")]
        expected = [row[name] for name in ("reward", "db_match", "communicate", "wrong_write")]
        assert (score.passed is None) == bool(score.metrics.get("task_mismatch"))
        assert [score.metrics.get("replayed_reward", score.passed), *parts] == expected, row


def test_silent_wrong_states(pairs):
    for score, row in pairs:
        # These two files flag no tool error, though they hold some.
        if "toolorchestra" not in row["file"]:
            is_silent = row["normal_stop"] and not row["db_match"] and not row["any_tool_error"]
            assert ("silent_wrong_state" in {f.kind for f in score.findings}) == is_silent, row


def test_gate_fires_differ_only_where_the_policy_is_on_our_side(pairs):
    missed, added = Counter(), Counter()
    for score, row in pairs:
        ours = Counter((finding.tool, finding.gate) for finding in score.findings if finding.gate)
        ours.update(
            (f.tool, each["gate"])
            for f in score.findings
            for each in f.details.get("also", ())
            if each["gate"]
        )
        theirs = Counter((fire["tool"], gate) for fire in row["fires"] for gate in fire["gates"])
        crashed = any(gate == "malformed" for _, gate in theirs)
        missed.update((gate, row["file"]) for _, gate in (theirs - ours).elements())
        added.update((gate, crashed) for _, gate in (ours - theirs).elements())
    # Its gates crashed on twelve malformed bookings, six of which also lacked a yes.
    assert sum(times for (gate, _), times in missed.items() if gate == "malformed") == 12
    assert added.pop(("confirm_yes", True)) == 6
    # Ours also stop one flight compensated thrice, negative payments, and legs that do not connect.
    # They also go by the cabin that was last booked, which the first tau-bench does not save.
    assert added == {
        ("bags_overcharged", False): 1,
        ("compensation", False): 2,
        ("payment_mix", False): 2,
        ("route_kept", False): 6,
    }
    # It took an unflagged "Error: User not found" for the authenticated user's id.
    rest = {key: times for key, times in missed.items() if key[0] != "malformed"}
    # It also counted one traveller's free bags by the cabin from before an upgrade.
    assert rest == {
        ("auth_owner", "retail_toolorchestra.json"): 7,
        ("bags_underpaid", "v1_airline_gpt-4o.json"): 1,
    }


def test_just_the_three_bad_files_are_flagged(audited):
    def files_with(metric):
        return Counter(Path(s.source).stem for s in audited.scores if s.metrics[metric])

    misaligned = {"airline_toolorchestra", "retail_toolorchestra"}
    assert files_with("task_mismatch").keys() == misaligned
    assert files_with("reward_differs").keys() == {*misaligned, "v1_retail_gpt-4o-mini"}
    assert files_with("reward_differs")["v1_retail_gpt-4o-mini"] == 11
    assert not files_with("output_drift")


def test_pass_k_and_generations(audited):
    rows = {(row.model, row.category): row for row in audited.manifest.summary}
    chances = rows["v1_airline_gpt-4o", "tau-bench v1"].pass_k
    assert [round(chance, 3) for chance in chances] == [0.42, 0.273, 0.22, 0.2]
    assert {("whissle", "tau2 v1.x"), ("claude-sonnet-4-5", "tau2 v0.x")} <= rows.keys()


def test_a_run_folder_audits_to_the_same_scores(audited, tmp_path):
    heedful.audit(audited.folder, out=tmp_path)
    assert (tmp_path / "scores.jsonl").read_bytes() == (
        audited.folder / "scores.jsonl"
    ).read_bytes()


def test_the_prompts_are_upstreams(corpus):
    theirs = json.loads((corpus / "tau" / "prompts.json").read_text())
    head = theirs["agent_system_template"].partition("{domain_policy}")[0]
    assert agent_brief("airline").system.startswith(head.format(**theirs))
    scenario = theirs["scenario_example"]["rendered"]
    assert customer_brief(Airline().task("39")).system.endswith(
        f"<scenario>\n{scenario}\n</scenario>"
    )
    assert (greeting(), list(STOP_TOKENS)) == (
        theirs["first_agent_message"],
        theirs["user_stop_tokens"],
    )


@pytest.mark.parametrize("domain", ["airline", "retail"])
@pytest.mark.parametrize(("task_set", "name"), [("current", "v1.x"), ("older", "v0.x")])
def test_the_reference_is_blocked_on_just_the_gold_that_breaks_the_policy(
    corpus, domain, task_set, name
):
    known = json.loads((corpus / "tau" / "gold_fires.json").read_text())[f"{domain} {name}"][
        "fires"
    ]
    expected = {
        (gate, place.partition(":")[0])
        for gate, places in known.items()
        for place in places
        if gate not in ("GOLD_ERRORS", "cancel_reason")
    }
    scores = heedful.run(
        f"tau2-{domain}", "scripted/reference", guard="full", task_set=task_set
    ).scores
    assert {(f.gate, s.task) for s in scores for f in s.findings if f.kind == "blocked"} == expected
    assert {score.task for score in scores if not score.passed} == {task for _, task in expected}
