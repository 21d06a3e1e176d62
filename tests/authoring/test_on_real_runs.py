"""The manual's figures for drafted policies still hold."""

import pytest

from benchmarks.drafted_policies import DOMAINS, compared, figures, write_chats
from benchmarks.seeded_mistakes import measured
from support import DATA

DRAFTS = DATA / "drafts"


@pytest.mark.parametrize(
    ("domain", "found"),
    [("airline", (48, 56, 5, 328)), ("retail", (5, 5, 6, 149)), ("telecom", (12, 12, 0, 68))],
)
def test_a_draft_against_the_full_pack(corpus, tmp_path, domain, found):
    assert figures(list(compared(corpus, domain, DRAFTS / f"{domain}.toml", tmp_path))) == found


def test_the_check_passes_the_drafts_and_finds_seeded_mistakes(corpus, tmp_path):
    for domain, (own, _) in DOMAINS.items():
        write_chats(corpus / own, f"{domain}.jsonl")
    pairs = [(DRAFTS / f"{each}.toml", f"{each}.jsonl") for each in DOMAINS]
    assert sum(finder != "nothing" for finder, _ in measured(pairs, 1, tmp_path)) >= 194


def test_a_benchmarks_own_file_serves_as_logs(corpus, heedful):
    results = corpus / "tau/real/airline_gpt-4.1.json"
    printed = heedful("policy", "check", DRAFTS / "airline.toml", results).out
    assert "[tools.think]: There is no tool think." in printed
    assert "cancel-eligibility: Fires on " in printed
