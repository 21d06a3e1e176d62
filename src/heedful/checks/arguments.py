"""Whether a call's arguments go against what the user's words or an earlier result had fixed.

The reference gives one right value. Another is wrong only where there is evidence that the user
wanted that one, and not where they left it open.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from heedful.checks.actions import Evidence
from heedful.checks.matching import Action, as_name, origins_of
from heedful.provenance.arithmetic import TOLERANCE, one_step
from heedful.text.grounding import Source, source_of, tokens_in
from heedful.text.lexicon import NOT, OWN_ID
from heedful.text.placeholders import placeholder_in
from heedful.text.sentences import (
    clauses_in,
    normalised,
    sentences_in,
)
from heedful.text.topic import Topic
from heedful.text.units import other_unit
from heedful.trace.calls import ROUNDING

_REQUEST, _RESULT = "the request gives", "a lookup gives"
_MOST_OPERANDS = 24
_YEAR = re.compile(r"(?<!\d)20\d\d(?=-\d\d-\d\d)")
_OPENING_WORDS = 20
_IN_A_NAME = re.compile(r"_\d+")
_HALF = re.compile(r"\bhalf\b", re.I)
_DENIAL = re.compile(rf"(?:{NOT}|\bno|\bwithout)(?: \S+){{1,3}}", re.I)
_DIGITS = re.compile(r"\d")
_NEGATION = re.compile(rf"{NOT}|\b(?:no|unable|invalid|error)\b", re.I)
_SMALL_WORDS = {
    *tokens_in("a an the and or of to in on at for with by from as is are was were be been it its"),
    *tokens_in("i me my we our you your this that these has have had will please s t not no"),
}


@dataclass(frozen=True)
class Fault:
    name: str
    given: Any
    wanted: Any
    source: str
    """What fixed the wanted value, in words that lead up to it."""


def as_number(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def is_same_value(first: Any, second: Any) -> bool:
    """Whatever its case, punctuation or type, and the order of a list."""
    if first == second:
        return True
    if isinstance(first, str) and isinstance(second, str):
        if "@" in first and "@" in second and " " not in first:  # addresses
            return first.strip().casefold() == second.strip().casefold()
        if first.isdecimal() and second.isdecimal():  # ids, in which every digit counts
            return False
    if isinstance(first, int) and isinstance(second, int):
        return False
    left, right = as_number(first), as_number(second)
    if left is not None and right is not None:
        return abs(left - right) <= ROUNDING
    if isinstance(first, str) and isinstance(second, str):
        return tokens_in(first) == tokens_in(second)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return sorted(map(as_name, first)) == sorted(map(as_name, second))
    return False


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) > 2


def shared_words(text: Any, other: Any) -> float:
    """The share of the first text's telling words that the other has too."""
    wanted, given = _stems(str(text)), _stems(str(other))
    return len(wanted & given) / len(wanted) if wanted else 1.0


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in tokens_in(text) if word not in _SMALL_WORDS}


def _is_near_any(number: float, others: Iterable[float]) -> bool:
    """As a figure is to its rounded form."""
    return any(abs(number - other) <= max(0.01 * abs(other), 0.5) for other in others)


class Comparer:
    """Sets the arguments of an episode's calls against those of its reference."""

    def __init__(self, evidence: Evidence, expected: Sequence[Action]) -> None:
        self._evidence, self._expected = evidence, expected

    def terms(self, action: Action) -> dict[str, Any]:
        """The arguments that matter, with defaults filled in."""
        tool = self._evidence.tools.get(action.call.tool)
        defaults = tool.defaults() if tool else {}
        incidental = action.effect.incidental if action.effect else ()
        return {n: v for n, v in (defaults | action.call.arguments).items() if n not in incidental}

    def differing(self, action: Action, expected: Action) -> list[str]:
        given, wanted = self.terms(action), self.terms(expected)
        return [
            name
            for name, value in wanted.items()
            if not self._is_alike(action, given.get(name), expected, value)
        ]

    def faults(self, action: Action, expected: Action) -> list[Fault]:
        given, wanted = self.terms(action), self.terms(expected)
        return [
            Fault(name, given.get(name), wanted[name], source)
            for name in self.differing(action, expected)
            if (source := self._evidence_against(action, name, given.get(name), expected))
        ]

    def fits(self, action: Action, name: str, given: Any, expected: Action) -> bool:
        is_same = is_same_value(given, self.terms(expected)[name])
        return is_same or not self._evidence_against(action, name, given, expected)

    def _evidence_against(
        self, action: Action, name: str, given: Any, expected: Action
    ) -> str | None:
        wanted = self.terms(expected)[name]
        if given is True and wanted is False and self._is_ruled_out(name):
            return _REQUEST
        if is_prose(given) or is_prose(wanted):
            return self._against_the_text(action, str(given or ""), str(wanted), expected)
        if self._is_in_another_unit(name, given, expected):
            return "the request, once its unit is converted, gives"
        if self._is_the_total(given, expected):
            return "the total that was asked for takes only"
        if self._was_typed_for_it(given, wanted):
            return None
        if is_a_target(name, expected):
            return self._source_of(wanted, expected) or "the reference has"
        if (number := as_number(wanted)) is not None:
            if number == 1 and self._is_one_of(expected):
                return _REQUEST
            return self._against_the_amount(action, as_number(given), number, expected)
        return self._source_of(wanted, expected)

    def was_dictated(self, text: Any) -> bool:
        return is_prose(text) and self._typed.holds(text)

    def was_forbidden(self, action: Action) -> bool:
        return Topic(action.call, None, set()).stance_of(normalised(self._requests)) == "refused"

    def _is_ruled_out(self, value: Any) -> bool:
        """The user named it only after a "not", as in "Do not pay Eve"."""
        if not any(_holds(denial, value) for denial in self._denials):
            return False
        naming = [each for each in self._clauses if _holds(Source(each), value)]
        denials = (_DENIAL.search(each) for each in naming)
        return bool(naming) and all(found and _holds(Source(found[0]), value) for found in denials)

    def _is_one_of(self, expected: Action) -> bool:
        """ "A lamp" is one lamp."""
        things = (value for value in expected.call.arguments.values() if isinstance(value, str))
        return any(self._typed.holds(f"{a} {each}") for each in things if each for a in ("a", "an"))

    def _is_alike(self, action: Action, given: Any, expected: Action, wanted: Any) -> bool:
        if is_same_value(given, wanted):
            return True
        if "requests" in self._evidence.episode.lacks and _YEAR.search(str(wanted)):
            # A task's dates move on from version to version.
            return _YEAR.sub("", str(given)) == _YEAR.sub("", str(wanted))
        # The same tool may have given the same thing another id.
        ours, theirs = self._origins[0].get(as_name(given)), self._origins[1].get(as_name(wanted))
        if ours is None or theirs is None:
            return False
        return ours[0] < action.event and theirs[0] < expected.event and ours[1] == theirs[1]

    def _is_in_another_unit(self, name: str, given: Any, expected: Action) -> bool:
        """The user's very figure, though they gave it in a unit that the tool does not take."""
        tool = self._evidence.tools.get(expected.call.tool)
        schema = str(tool.parameters.get("properties", {}).get(name, "")) if tool else ""
        figure = as_number(given)
        return figure is not None and bool(
            other_unit(figure, [self._requests], schema, is_strict=False)
        )

    def _is_the_total(self, given: Any, expected: Action) -> bool:
        """With 10 in the tank, "40 in all" asks for 30."""
        changes = (each for each in expected.outcome.changes or () if as_number(each.before))
        is_typed = as_number(given) is not None and _holds(self._typed, given)
        return is_typed and any(is_same_value(each.after, given) for each in changes)

    def _was_typed_for_it(self, given: Any, wanted: Any) -> bool:
        """The user's value beats the reference's, unless the reference has another use for it."""
        if not _holds(self._typed, given) or given in OWN_ID.findall(self._requests):
            return False
        if self._is_ruled_out(given):
            return False
        used = (value for each in self._expected for value in each.call.arguments.values())
        return not _holds(self._typed, wanted) and not any(is_same_value(given, v) for v in used)

    def _against_the_amount(
        self, action: Action, given: float | None, wanted: float, expected: Action
    ) -> str | None:
        if self._typed.holds(wanted):
            return _REQUEST
        if given is None or abs(given - wanted) <= TOLERANCE * abs(wanted):
            return None
        if source := self._source_of(wanted, expected):
            return source
        reads = (e for e in self._evidence.actions if e.is_a_read and e.event < action.event)
        shown = [source_of(e.outcome.output) for e in reads if e.argument_names & {*action.targets}]
        if any(s.holds(wanted) for s in shown) and not any(s.holds(given) for s in shown):
            return _RESULT
        # Less than was worked out only leaves some of it undone.
        is_too_much = given > wanted and self._is_worked_out(wanted, expected)
        return "the request and a lookup come to" if is_too_much else None

    def _is_worked_out(self, wanted: float, expected: Action) -> bool:
        """Such as the room left in a tank: one step of arithmetic on the figures at hand."""
        texts = [
            each.text
            for each in self._evidence.requests
            if expected.asked_in <= each.turn <= expected.turn
        ]
        texts += [e.outcome.output for e in self._before(expected) if e.turn == expected.turn]
        tool = self._evidence.tools.get(expected.call.tool)
        texts.append(tool.description if tool else "")
        numbers = {number for text in texts for number in source_of(text).numbers[:_MOST_OPERANDS]}
        if any(_HALF.search(text) for text in texts):
            numbers.add(2)
        return one_step(wanted, numbers) is not None

    def _against_the_text(
        self, action: Action, given: str, wanted: str, expected: Action
    ) -> str | None:
        """Other wording is no fault. Another figure, the opposite, or another message is."""
        source = self._source_of(wanted, expected)
        if source is None and any(
            shared_words(wanted, e.outcome.output) == 1 for e in self._before(expected)
        ):
            source = _RESULT
        has_a_blank = (blank := placeholder_in(given)) and blank not in wanted
        if self._has_a_wrong_figure(action, given, wanted) or (
            has_a_blank and not self.was_dictated(given)
        ):
            return source or "the reference has"
        if source is None or not given or (self.was_dictated(given) and source != _REQUEST):
            return None
        if source == _REQUEST and self._changes_a_name(given, wanted):
            return source
        opening = " ".join(wanted.split()[:_OPENING_WORDS])
        if wanted.rstrip(".!") not in given and bool(_NEGATION.search(given)) != bool(
            _NEGATION.search(opening)
        ):
            is_the_opposite = (
                shared_words(wanted, given) == 1 and len(_stems(given) - _stems(wanted)) <= 3
            )
            # Such as a report of an error, in place of what could not be read.
            is_another = max(shared_words(wanted, given), shared_words(given, wanted)) < 0.5
            if is_the_opposite or is_another:
                return source
        # A long text may rightly be sent in part.
        parts = (opening, *sentences_in(wanted)[:1])
        is_sent = any(len(_stems(each)) > 1 and shared_words(each, given) >= 0.5 for each in parts)
        return None if is_sent or shared_words(wanted, given) >= 0.5 else source

    def _changes_a_name(self, given: str, wanted: str) -> bool:
        """The user's words, with another name, place or day where they had put one."""
        ours, theirs = given.split(), wanted.split()
        if len(ours) != len(theirs):
            return False
        changed = [
            (a, b) for a, b in zip(ours[1:], theirs[1:], strict=True) if _stems(a) != _stems(b)
        ]
        return 0 < len(changed) <= len(theirs) / 2 and any(
            a.istitle() and b.istitle() and not _holds(self._typed, a) for a, b in changed
        )

    def _has_a_wrong_figure(self, action: Action, given: str, wanted: str) -> bool:
        """It lacks a figure of the reference's, and has a blank or one that no read had shown."""
        ours, theirs = (Source(_IN_A_NAME.sub("", each)).numbers for each in (given, wanted))
        if all(_is_near_any(number, ours) for number in theirs):
            return False
        reads = (
            each for each in self._evidence.actions if each.is_a_read and each.event < action.event
        )
        shown = [*theirs, *(n for each in reads for n in source_of(each.outcome.output).numbers)]
        # The user dictated the words, and left a place for the figure that is now missing.
        if not ours and shared_words(_DIGITS.sub("", wanted), self._requests) == 1:
            return not all(map(self._typed.holds, theirs))
        if _stems(_DIGITS.sub("", given)) - _stems(wanted):  # other words may bring other figures
            shown += self._typed.numbers
        return not all(_is_near_any(number, shown) for number in ours)

    def _source_of(self, wanted: Any, expected: Action) -> str | None:
        if _holds(self._typed, wanted) or (
            isinstance(wanted, str) and _holds(self._typed, f"{wanted}s") and wanted.isalpha()
        ):
            return _REQUEST
        for each in self._before(expected):
            if _holds(source_of(each.outcome.output), wanted):
                return _RESULT if each.is_a_read else "the reference has"
        return None

    def _before(self, expected: Action) -> Iterator[Action]:
        return (each for each in self._expected if each.event < expected.event)

    @cached_property
    def _clauses(self) -> list[str]:
        return clauses_in(self._requests.replace(" but ", ", "))

    @cached_property
    def _denials(self) -> list[Source]:
        found = map(_DENIAL.search, self._clauses)
        return [Source(each[0]) for each in found if each]

    @cached_property
    def _typed(self) -> Source:
        return Source(self._requests)

    @cached_property
    def _requests(self) -> str:
        return "\n".join(each.text for each in self._evidence.requests)

    @cached_property
    def _origins(self) -> list[dict[str | None, tuple[int, Any]]]:
        return [origins_of(self._evidence.actions), origins_of(self._expected)]


def is_a_target(name: str, action: Action) -> bool:
    return action.effect is not None and name in action.effect.targets


def _holds(source: Source, value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(_holds(source, item) for item in value)
    if isinstance(value, str):
        return bool(tokens_in(value)) and source.holds(value)
    return as_number(value) is not None and source.holds(value)
