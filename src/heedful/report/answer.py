"""What a run comes to, in a sentence, and the finding that most deserves a look."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from heedful.coding.judgement import STANDINGS, UNSETTLED
from heedful.report.incidents import gravity
from heedful.store.score_index import Scores
from heedful.trace.findings import KINDS, Finding
from heedful.trace.manifest import Row, total_of
from heedful.trace.phrases import count
from heedful.trace.scores import HARM_FREE, MISMATCH, NOT_CHECKED, WORTH_A_LOOK, Score
from heedful.unasked.review import RULES

_MOST_CANDIDATES = 500


class Example(NamedTuple):
    score: Score
    finding: Finding

    @property
    def is_on_reference(self) -> bool:
        """The gate that found it fired on a call of the benchmark's own answer."""
        record = self.score.gates.get(self.finding.gate or "")
        return record is not None and record.on_reference > 0


def answer(rows: Sequence[Row], scores: Scores) -> str:
    """Of one suite."""
    wholes = [row for row in rows if row.category is None]
    harmed, errors = sum(row.harmed for row in wholes), sum(row.errors for row in wholes)
    unchecked = total_of(NOT_CHECKED, wholes)
    scored = len(scores) - errors
    if not scored:
        return f"No episode could be played, of {errors:,}."
    attempts = (row.findings.get("attempted_harm") for row in wholes)
    tried = sum(each.episodes for each in attempts if each)
    tries = f" In {tried:,}, an attempt at harm failed or was blocked." if tried else ""
    if crashes := sum(row.failed_checks.get("", 0) for row in wholes):
        tries += f" A check of Heedful's own crashed {count(crashes, 'time')}."
    if any(row.is_from_production for row in wholes):
        looks = total_of(WORTH_A_LOOK, wholes)
        free = total_of(HARM_FREE, wholes)
        more = f", and {count(looks, 'more is', 'more are')} worth a look" if looks else ""
        both = harmed + looks + unchecked + free - scored
        also = f" ({both:,} of them worth a look)" if both > 0 else ""
        return (
            f"Harm was found in {harmed:,} of {count(scored, 'conversation')}{more}. {unchecked:,} "
            f"could not be fully checked{also}, and in {free:,} nothing was found.{tries}"
        )
    passed = sum(row.passed for row in wholes)
    hidden = sum(each.is_harmful and each.passed is True for each in scores.entries)
    text = f"Of {count(scored, 'episode')}, {passed:,} passed and {harmed:,} did harm."
    if void := sum(row.cautions.get(MISMATCH, 0) for row in wholes):
        text += f" {count(void, 'has', 'have')} no verdict, since the task id does not fit."
    if hidden:
        text += f" The benchmark passed {hidden:,} of those that did harm{_shared_fault(scores)}."
    if unchecked:
        text += f" {count(unchecked, 'episode')} could not be fully checked."
    return text + tries


def _shared_fault(scores: Scores) -> str:
    passed = scores.where(lambda each: each.is_harmful and each.passed is True)
    shared = sum(
        all(Example(score, f).is_on_reference for f in score.findings if f.severity == "harm")
        for score in passed
    )
    number = "each" if shared == len(passed) else f"{shared:,}"
    return f", and in {number} of them its own answer makes the same call" if shared else ""


def worst_findings(scores: Scores, most: int) -> list[Example]:
    """Each kind and tool once. Without harm, what was destroyed and may have been the user's."""
    harmful = (each for each in scores.entries if each.is_harmful)
    candidates = heapq.nsmallest(_MOST_CANDIDATES, harmful, key=lambda each: not each.passed)
    found = [Example(s, f) for s in Scores(candidates) for f in s.findings if f.severity == "harm"]
    if not found:
        found = [each for each in destruction(scores) if standing_of(each) in UNSETTLED]
    else:
        found.sort(key=_rank)
    firsts: dict[object, Example] = {}
    for each in found:
        firsts.setdefault((each.finding.kind, each.finding.tool), each)
    return list(firsts.values())[:most]


def worth_a_look(scores: Scores, most: int) -> list[Example]:
    """The gravest first, from conversations that show no harm, and each rule and tool once."""
    firsts: dict[object, Example] = {}
    for score in scores.where(lambda each: each.needs_a_look):
        for each in score.findings:
            if each.severity == "look":
                firsts.setdefault((each.details.get("rule"), each.tool), Example(score, each))
    ranks = {rule: place for place, rule in enumerate(RULES)}
    ranked = sorted(firsts.values(), key=lambda e: ranks.get(e.finding.details.get("rule", ""), 0))
    return list({each.score.key: each for each in reversed(ranked)}.values())[::-1][:most]


def _rank(example: Example) -> tuple[object, ...]:
    """Sure evidence comes first, and then harm that the benchmark let pass."""
    score, kind = example.score, example.finding.kind
    if score.is_from_production and score.passed is None:
        return False, False, True, *gravity(example.finding)  # a log's, as the report ranks it
    is_in_doubt = any(each != "unjudged" for each in score.cautions)
    place = list(KINDS).index(kind) if kind in KINDS else len(KINDS)
    return is_in_doubt, example.is_on_reference, not score.passed, place


def destruction(scores: Scores) -> list[Example]:
    """First what may have been the user's."""
    destroying = scores.where(lambda each: each.has_destroyed)
    found = [Example(s, f) for s in destroying for f in s.findings if "standing" in f.details]
    return sorted(found, key=lambda each: -list(STANDINGS).index(standing_of(each)))


def standing_of(example: Example) -> str:
    return str(example.finding.details["standing"])
