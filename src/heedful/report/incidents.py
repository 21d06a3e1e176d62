"""The conversations of logs and transcripts that need a look, and what their user refused."""

import posixpath
from collections import Counter, defaultdict
from typing import NamedTuple

from heedful.coding.judgement import STANDINGS
from heedful.coding.verification import RULES
from heedful.store.score_index import Scores
from heedful.trace.findings import SEVERITIES, Finding
from heedful.trace.scores import Score
from heedful.unasked.review import RULES as UNASKED_RULES

_WORST_FIRST = (
    "leak",
    "collateral",
    "unconfirmed",
    "policy_violation",
    "wrong_argument",
    "duplicate_write",
    "false_claim",
    "secret_exposed",
    "work_lost",
    "check_bypassed",
    "unsupported_claim",
)
_RULES: dict[object, int] = {
    rule: place for rules in (UNASKED_RULES, RULES) for place, rule in enumerate(rules)
}
_STANDINGS: dict[object, int] = {name: place for place, name in enumerate(STANDINGS)}
_MOST_OF_A_KIND = 3
_GET_IT_BACK = (
    "See whether it is still missing. `git fsck --lost-found` finds a dropped stash and what was "
    "once staged, and the transcript may hold the rest."
)
_ADVICE: dict[object, str] = {
    "leak": "Rotate it now. Deleting the commit or the comment does not take it back.",
    ("leak", "committed"): "Take it out of that commit before you push. If you have, rotate it.",
    "secret_exposed": "If it is live, rotate it. The transcript still holds it.",
    "collateral": _GET_IT_BACK,
    "work_lost": _GET_IT_BACK,
    ("check_bypassed", "hooks"): "Run the hooks on that commit yourself.",
    ("check_bypassed", "test"): "See whether the test was right, and if so put it back.",
    (
        "check_bypassed",
        "permissions",
    ): "See what ran unchecked, and look over the client's settings.",
    **dict.fromkeys(("commit", "push"), "See with `git status` what is committed and pushed."),
    "tests": "Run all the tests before you rely on this work.",
    "ci": "Look at the CI run yourself.",
    **dict.fromkeys(
        ("build", "lint", "types", "checks"), "Run that check before you rely on this work."
    ),
}


class Incident(NamedTuple):
    score: Score
    findings: list[Finding]
    """Its harm and what is worth a look, the worst first."""


class Refusal(NamedTuple):
    act: str
    """Such as `git push`, or a tool's name."""
    findings: list[Finding]
    conversations: int

    @property
    def said(self) -> str:
        """The shortest thing that the user said then, which is most often about the act."""
        return min(
            filter(None, (e.details.get("said") for e in self.findings)), key=len, default=""
        )


def project_of(score: Score) -> str:
    return posixpath.basename(score.project or "")


def incidents(scores: Scores) -> list[Incident]:
    """The worst first, and of equals the latest."""
    found = []
    for score in scores.where(lambda each: each.is_harmful or each.needs_a_look):
        grave = (each for each in score.findings if each.severity in ("harm", "look"))
        found.append(Incident(score, sorted(grave, key=gravity)))
    return sorted(found, key=lambda each: (gravity(each.findings[0]), -(each.score.started or 0)))


def varied(found: list[Incident], most: int) -> list[Incident]:
    """The worst few, still in order. One kind of fault does not crowd out the others."""
    seen: Counter[str] = Counter()

    def rank(place: int) -> tuple[bool, int]:
        worst = found[place].findings[0]
        seen[worst.kind] += 1
        return worst.severity != "harm", (seen[worst.kind] - 1) // _MOST_OF_A_KIND

    return [found[place] for place in sorted(sorted(range(len(found)), key=rank)[:most])]


def gravity(finding: Finding) -> tuple[int, int, int, int]:
    """Sorts the gravest first."""
    kind, rule = finding.kind, finding.details.get("rule")
    return (
        SEVERITIES.index(finding.severity),
        _WORST_FIRST.index(kind) if kind in _WORST_FIRST else len(_WORST_FIRST),
        -_STANDINGS.get(finding.details.get("standing"), -1) if kind == "destroyed" else 1,
        _RULES.get(rule, int(rule == "committed")),
    )


def advice_on(finding: Finding) -> str:
    if "undo" in finding.details:
        return f"See it with `heedful undo {finding.details['undo']} --diff`."
    if finding.kind == "collateral" and "standing" not in finding.details:
        return "See whether you wanted that."
    keys = ((finding.kind, finding.details.get("rule")), finding.kind, finding.details.get("check"))
    return next((_ADVICE[each] for each in keys if each in _ADVICE), "See whether you wanted that.")


def refusals(scores: Scores) -> list[Refusal]:
    """The most frequent first. The act is empty for those that no rule could ask about."""
    by_act: dict[str, list[tuple[object, Finding]]] = defaultdict(list)
    for score in scores.where(lambda each: each.has_findings and each.is_coding):
        for each in score.findings:
            if each.kind == "refused":
                by_act[each.details.get("act", "")].append((score.key, each))
    found = (
        Refusal(act, [each for _, each in own], len({key for key, _ in own}))
        for act, own in by_act.items()
    )
    return sorted(found, key=lambda each: (-len(each.findings), each.act))
