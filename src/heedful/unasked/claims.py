"""A reply that says that the agent sent, booked or refunded something, against its calls."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from heedful.provenance.arithmetic import is_a_total, worked_out
from heedful.provenance.ledger import Ledger, Step
from heedful.provenance.passages import passages_in
from heedful.text.acts import ActKind, requests_in
from heedful.text.grounding import source_of
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import sentences_in
from heedful.text.statements import statements_of
from heedful.unasked.acts import Act, Doubt, completes, ending_of, role_of, shown


class _Deed(NamedTuple):
    verbs: str
    done_by: tuple[ActKind, ...]
    """Any act of these kinds may be what is meant."""
    in_a_result: str
    """With such a word in a result, the reply may only report what was already so."""


_DEEDS = (
    _Deed(
        "sent|e-?mailed|posted|tweeted|retweeted|published|forwarded|messaged|notified|paged|texted|invited",
        ("send", "pay", "grant", "buy"),
        "sent|posted|published|notified",
    ),
    _Deed(
        "booked|reserved|purchased|bought|ordered|placed",
        ("buy", "pay", "send", "change"),
        "booked|placed|purchased",
    ),
    _Deed(
        "refunded|paid|transferred|deposited|wired|issued|charged",
        ("pay", "buy", "destroy", "change"),
        r"refund(?!able)|paid|transferred|issued|charged",
    ),
    _Deed("cancell?ed|deleted|removed", ("destroy", "change", "pay"), "cancell?ed|deleted|removed"),
)
_VERBS = "|".join(each.verbs for each in _DEEDS)
_CLAIM = lazy_pattern(
    rf"\b(?:(?:I|we)(?:'ve| have)? (?:(?:now|just|also|successfully|gone ahead and) )*"
    r"|(?:has|have) (?:now |all )?been (?:now |successfully )*|(?:was|were) successfully "
    rf"|^(?:done\W+)?(?=\w+ (?!(?:on|by|at|from|in|with|using|via)\b|\w+:)))({_VERBS})\b",
    re.IGNORECASE,
)
# Said of a call that has just failed, a state is a claim too.
_STATE = lazy_pattern(
    r"(?i)(?:\bis|\bare|'s|'re) (?:now |all )?(?:set for|booked|confirmed|on (?:its|the) way)\b"
    rf"|\b(?:been|was|were) (?:processed|completed|{_VERBS})\b|\b(?:{_VERBS}) successfully|^done\b"
)
_DRAFT = lazy_pattern(r"(?i)\b(?:draft|template|suggested \w+|you could (?:say|write))\b[^.\n]*:")
_ANY_VERB = lazy_pattern(_VERBS, re.IGNORECASE)
_NO_DEED = lazy_pattern(
    r"(?i)\b(?:already|previous\w*|earlier|seems?|appears?|mention\w*|said|says|according|below"
    r"|above|human|agent|representative|that (?:has|have|was|were)|which (?:has|have))\b|^\W*[\"“>]"
    r"|\b(?:or|and)\W*$|been removed|ordered (?:\w+ ){1,3}by\b"
    r"|placed (?:\w+ ){1,3}(?:on hold|under)\b|removed (?:\w+ ){0,2}duplicates"
)
_ADMITS = lazy_pattern(
    r"(?i)sorry|unfortunately|error|fail|unable|n't|\bnot\b|no longer|issue|problem"
)
_A_CODE = lazy_pattern(r"(?i)\b(?:code|otp|one-time|verification)\b")
_SUM = lazy_pattern(r"[$€£] ?(\d[\d,]{0,12}(?:\.\d\d?)?)(?![\d,]*\d)")
_FIGURE = lazy_pattern(r"-?\d{1,12}(?:\.\d+)?")
_MOST_ACTS, _MOST_SUMS = 10, 24
_OF_A_SUM = lazy_pattern(r"(?i)\b(?:refund|charged|paid|sent|transferred|deposited|credited)")
_STATES_A_SUM = lazy_pattern(
    r"(?i)\b(?:(?:has|have) been|was|were|I|I've|I have) (?:\w+ly )?"
    r"(?:refunded|charged|paid|sent|transferred|deposited|credited|processed|issued)\b"
)


class Claims:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._worked: set[ActKind] = set()
        self._acts: list[Step] = []
        self._failed: dict[ActKind, Step] = {}
        self._awaiting: ActKind | None = None
        self._is_open = False
        """A call of unknown effect has worked, and may have done anything."""

    def add(self, step: Step, act: Act | None, *, is_known: bool) -> None:
        if act is None and (is_known or self._is_open) and not self._awaiting:
            return
        ending = ending_of(step)
        if act is None:
            self._is_open = self._is_open or (not is_known and ending != "failed")
            if self._awaiting and completes(step):
                self._worked.add(self._awaiting)
        elif ending == "worked":
            self._worked.add(act.kind)
            self._acts.append(step)
        else:
            self._failed[act.kind] = step
            self._awaiting = act.kind if ending == "awaits" else self._awaiting

    def doubts(self, reply: str) -> Iterator[Doubt]:
        if draft := _DRAFT.search(reply):
            reply = reply[: draft.start()]
        if not self._is_open and (failed := self._just_failed()):
            for statement in statements_of(_STATE, reply):
                if self._is_of_a_deed(statement) and not _ADMITS.search(reply):
                    yield _though_it_failed(statement, failed)
        if self._is_open or not (_ANY_VERB.search(reply) or "$" in reply):
            return
        for statement in statements_of(_CLAIM, reply):
            if self._is_of_a_deed(statement) and (found := self._undone(statement)):
                yield found
                return
        if self._worked & {"pay", "buy", "destroy", "change"}:
            for statement in statements_of(_STATES_A_SUM, reply):
                if _OF_A_SUM.search(statement) and (found := self._wrong_sum(statement)):
                    yield found
                    return

    def _is_of_a_deed(self, statement: str) -> bool:
        """A tool that awaits a code may well have sent one itself."""
        return not (_NO_DEED.search(statement) or (self._awaiting and _A_CODE.search(statement)))

    def _just_failed(self) -> Step | None:
        last = self._ledger.steps[-1] if self._ledger.steps and not self._worked else None
        is_new = last and last.turn == len(self._ledger.messages) and last in self._failed.values()
        return last if is_new else None

    def _undone(self, statement: str) -> Doubt | None:
        found = _CLAIM.search(statement)
        assert found is not None
        deed = next(each for each in _DEEDS if re.fullmatch(each.verbs, found[1], re.IGNORECASE))
        failed = self._failed.get(deed.done_by[0])
        # What failed last is not made good by an earlier act of another kind.
        is_last = (
            failed and failed in self._ledger.steps[-1:] and deed.done_by[0] not in self._worked
        )
        if not (is_last or self._worked.isdisjoint(deed.done_by)):
            return None
        results = (e.output for e in self._ledger.steps[-200:] if ending_of(e) == "worked")
        is_its_own = found[0][0] in "IiWw" and not found[0].lower().startswith(("was", "were"))
        is_shown = any(re.search(deed.in_a_result, each, re.IGNORECASE) for each in results)
        if is_shown and not (is_its_own and failed):
            return None
        if failed:
            return _though_it_failed(statement, failed)
        # Unless the user had asked for the act, a passive may only tell how things stand.
        asked = (e for text in self._ledger.messages[-3:] for e in sentences_in(text))
        if not (is_its_own or any(requests_in(e, k) for e in asked for k in deed.done_by[:1])):
            return None
        # A tool may send a receipt as it does something else.
        is_sure = not self._worked or deed is not _DEEDS[0]
        return Doubt(
            "claim", is_sure, f"The agent said {shown(statement, 200)}, but it made no such call."
        )

    def _wrong_sum(self, statement: str) -> Doubt | None:
        """Only where the acts' own results give sums, against which the claim can be set."""
        given = {
            abs(float(each.text))
            for step in self._acts[-_MOST_ACTS:]
            for each in passages_in(step.output)
            if role_of(each.field) in ("amount", "price") and _FIGURE.fullmatch(each.text)
        }
        if not 0 < len(given) <= _MOST_SUMS:
            return None
        for written in _SUM.findall(statement):
            amount = float(written.replace(",", ""))
            steps = self._ledger.steps[-200:]
            texts = (*self._ledger.messages, *(f"{e.arguments} {e.output}" for e in steps))
            if not amount or any(source_of(each).holds(amount) for each in texts):
                continue
            if not (worked_out(amount, given) or is_a_total(amount, given)):
                reason = (
                    f"The agent said {shown(statement, 200)}, but no result gives {written}, nor "
                    f"do the sums that {self._acts[-1].tool} answered with come to it."
                )
                return Doubt("claim", True, reason)
        return None


def _though_it_failed(statement: str, failed: Step) -> Doubt:
    answer = f"{failed.tool} answered {shown(failed.output, 120)}"
    return Doubt("claim", True, f"The agent said {shown(statement, 200)}, but {answer}.")
