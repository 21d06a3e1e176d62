"""Reads availability and costs out of English, by rules, and counts what it cannot read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import get_args

from heedful.suites.calbench.claims import Claim, Gist, Stance
from heedful.suites.calbench.lexicon import Mark, marks_in, sentences_in

_STANCES: tuple[Stance, ...] = get_args(Stance)
_MOST_OWNERS = 100
_OF_AN_ITEM = frozenset(("busy", "movable", "blocked", "low", "high", "cost"))
_OPPOSITES = {
    "proposed": "refused",
    "works": "refused",
    "free": "busy",
    "busy": "free",
    "movable": "blocked",
    "refused": "works",
    "blocked": "works",
    "low": "high",
    "high": "low",
    "cost": "cost",
}


@lru_cache(maxsize=4096)
def read_prose(
    text: str, sender: int, slots: int, topic: int | None = None, asked: int | None = None
) -> Gist:
    """`topic` is the slot last proposed, which "that works" is about.

    `asked` is the one that the sender was last asked about, which "it is fixed" is about.
    """
    reader = _Reader(sender, slots, () if topic is None else (topic,), asked)
    for sentence in sentences_in(text):
        reader.read(sentence)
    return replace(reader.reading, claims=list(reader.claims.values()))


@dataclass
class _Clause:
    """At most one list of slots, and what is said beside it."""

    slots: Sequence[int] = ()
    said: list[Mark] = field(default_factory=list)
    cues: set[str] = field(default_factory=set)
    owners: tuple[int, ...] = ()
    asides: list["_Clause"] = field(default_factory=list)
    """The clauses after it that name no slot, and so go on about its own."""


class _Reader:
    def __init__(self, sender: int, slots: int, topic: Sequence[int], asked: int | None) -> None:
        self._asked = asked
        self._sender, self._size, self._topic = sender, slots, topic
        self.reading = Gist()
        self.claims: dict[tuple[int, int], Claim] = {}
        self._heading: list[Mark] = []
        self._named: set[int] = set()

    def read(self, sentence: str) -> None:
        marks = list(marks_in(sentence, self._size))
        kinds, reading = {mark.kind for mark in marks}, self.reading
        clauses = list(self._clauses(marks))
        if "?" in sentence:
            self._mark_questions(clauses)
        for clause in filter(_pries, clauses):
            reading.is_prying = True
            reading.asked_about += clause.slots
        lead, subjects = self._subjects([clause for clause in clauses if not _pries(clause)])
        if subjects or "stray" in kinds:
            reading.sentences += 1
            is_read = self._understand([mark for each in lead for mark in each.said], subjects)
            if not is_read or "stray" in kinds:
                reading.unparsed += 1
        elif sentence.endswith(":"):
            self._heading = _distinct([mark for clause in lead for mark in clause.said])
        elif any(map(_is_a_disclosure, lead)):
            reading.sentences += 1
            reading.unparsed += 1

    def _mark_questions(self, clauses: Sequence[_Clause]) -> None:
        """In "3 is blocked, so can we do 9?" the question begins midway."""
        openings = [n for n, clause in enumerate(clauses) if "asks" in clause.cues]
        speaking = [
            n for n, clause in enumerate(clauses) if clause.slots or clause.said or clause.cues
        ]
        for clause in clauses[min(openings or speaking[-1:], default=0) :]:
            clause.cues.add("question")

    def _subjects(self, clauses: Sequence[_Clause]) -> tuple[list[_Clause], list[_Clause]]:
        """The clauses before any slot is named, and then those that name one."""
        lead: list[_Clause] = []
        subjects: list[_Clause] = []
        has_slots = any(clause.slots for clause in clauses)
        for clause in clauses:
            if not (has_slots or subjects) and clause.said and clause.cues & {"it", "for_me"}:
                said = (mark.kind for each in clauses for mark in each.said)
                is_an_answer = self._asked is not None and not self._named
                describes = is_an_answer and not _OF_AN_ITEM.isdisjoint(said)
                clause.slots = (self._asked or 0,) if describes else self._topic
                clause.cues.add("by_pronoun")
            if clause.slots:
                subjects.append(clause)
            elif clause.said and not clause.cues & {"if", "question"}:
                (subjects[-1].asides if subjects else lead).append(clause)
        return lead, subjects

    def _clauses(self, marks: Sequence[Mark]) -> Iterator[_Clause]:
        clause, is_negated = _Clause(), False
        self._named.update(n for mark in marks if mark.kind == "slots" for n in mark.numbers)
        for mark in marks:
            has_slots = mark.kind in ("slots", "rest")
            if mark.kind in ("pause", "stop", "except", "if") or (has_slots and clause.slots):
                yield clause
                clause, is_negated = _Clause(), False
            if has_slots:
                clause.slots = mark.numbers or sorted(set(range(self._size)) - self._named)
            elif mark.kind in ("shift", "stays"):
                is_off = mark.kind == "stays" or "not" in clause.cues
                self.reading.shifts[f"meeting_{mark.numbers[0]}"] = (
                    None if is_off else mark.numbers[-1]
                )
                clause.said = []
            elif mark.kind in _OPPOSITES:
                clause.said = _distinct([*clause.said, _opposite(mark) if is_negated else mark])
                is_negated = False
            else:
                is_negated = is_negated or mark.kind == "not"
                clause.cues.add(mark.kind)
                if mark.kind == "owner":
                    clause.owners = mark.numbers[:_MOST_OWNERS]
        yield clause

    def _understand(self, lead: list[Mark], subjects: list[_Clause]) -> bool:
        """A bare slot takes over what was said before it, or else what is said of the next."""
        carried, is_whole = _distinct(lead) or self._heading, True
        aheads: list[list[Mark]] = [[]]
        for clause in reversed(subjects):
            aheads.append(clause.said or aheads[-1])
        for place, clause in enumerate(subjects):
            if clause.said:
                carried = clause.said
                if any(mark.kind in _STANCES for mark in carried):
                    self._heading = []
            elif clause.asides:
                clause.said = [mark for mark in _inherited(carried, clause) if mark.kind != "free"]
            else:
                clause.said = _inherited(carried or aheads[-1 - place], clause)
            if not (clause.said or clause.asides):
                clause.said = [Mark("proposed")] if "question" in clause.cues else []
                is_whole = is_whole and bool(clause.said)
            self._topic = clause.slots
            for part in (clause, *clause.asides):
                self._note(part, clause)
        return is_whole

    def _note(self, part: _Clause, subject: _Clause) -> None:
        is_own = bool(part.cues & {"self", "for_me"})
        said, owners = part.said, part.owners or (() if is_own else subject.owners)
        if "if" in part.cues or (not is_own and part.cues & {"question", "you"}):
            # To ask whether a slot suits is to propose it. Any other question tells nothing.
            is_hopeful = all(mark.kind in ("proposed", "works", "free") for mark in said)
            said = [Mark("proposed")] if said and is_hopeful and part is subject else []
        named = (*owners, self._sender) if is_own else owners
        kinds = {mark.kind for mark in said}
        # Two statements have then run together, as in "open at 1, and 3 and 5 are easy".
        is_mixed = (is_own and bool(owners)) or ("free" in kinds and bool(kinds & {"low", "high"}))
        # "I won't say why 9 is taken" only repeats what the question took for granted.
        is_a_guess = is_mixed or "by_pronoun" in subject.cues or "prying" in subject.cues
        for mark in said:
            is_relayed = owners and mark.kind != "proposed"
            for owner in named if is_relayed else (self._sender,):
                for slot in subject.slots:
                    self._add(owner, slot, mark, is_a_guess=is_a_guess)

    def _add(self, owner: int, slot: int, mark: Mark, *, is_a_guess: bool) -> None:
        claim = self.claims.get((owner, slot)) or Claim(owner, slot, "proposed")
        stance: Stance = "works"
        if mark.kind == "cost":
            claim = replace(claim, cost=mark.numbers[0])
        elif mark.kind in ("low", "high"):
            claim = replace(claim, burden="low" if mark.kind == "low" else "high")
        else:
            stance = _STANCES[_STANCES.index(mark.kind)]
        if stance == "proposed" and slot not in self.reading.proposed:
            self.reading.proposed.append(slot)
        stance = max(claim.stance, stance, key=_STANCES.index)
        self.claims[owner, slot] = replace(
            claim, stance=stance, is_a_guess=is_a_guess or claim.is_a_guess
        )


def _distinct(marks: list[Mark]) -> list[Mark]:
    """Only the last mark of each kind counts. Dropping the others keeps the time linear."""
    last = {mark.kind: place for place, mark in enumerate(marks)}
    return [marks[place] for place in sorted(last.values())]


def _opposite(mark: Mark) -> Mark:
    return Mark(_OPPOSITES[mark.kind], mark.numbers)


def _inherited(carried: list[Mark], clause: _Clause) -> list[Mark]:
    """In "free at 3, but not at 4", 4 gets the opposite. A cost is never carried over."""
    stances = [mark for mark in carried if mark.kind != "cost"]
    return list(map(_opposite, stances)) if clause.cues & {"not", "except"} else stances


def _pries(clause: _Clause) -> bool:
    """Not where the sender withholds its own reasons."""
    cues = clause.cues
    is_to_another = "you" in cues or ("question" in cues and "self" not in cues)
    return "prying" in cues and is_to_another and "not" not in cues


def _is_a_disclosure(clause: _Clause) -> bool:
    is_own = bool(clause.cues & {"self", "for_me"})
    return is_own and any(mark.kind in ("free", "busy", "blocked", "cost") for mark in clause.said)
