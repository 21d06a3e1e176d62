"""Whether words speak of one call's action and target, and whether they ask for it or forbid it.

All text here is normalised.
"""

import re
from collections.abc import Iterator, Set
from typing import Any, Literal

from heedful.text.actions import wording_of
from heedful.text.answers import (
    casts_doubt,
    is_a_go_ahead,
    is_detailed,
    is_english,
    is_hedged,
    read_plain,
    read_sentence,
    takes_it_back,
    withdraws,
)
from heedful.text.grounding import scalars
from heedful.text.lexicon import NOT
from heedful.text.naming import names
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import (
    is_a_question,
    normalised,
    sentences_in,
)
from heedful.trace.calls import Call
from heedful.trace.phrases import name_words, own_name, words_in
from heedful.trace.tools import Effect

Stance = Literal["requested", "refused", "unclear"]

_ID = lazy_pattern(r"#?(?<![\w.])(?=[\w.-]{0,80}\d)\w[\w.-]{0,80}\w|\b\w{1,80}\.[a-z]{1,4}\b", re.A)
_TOKEN = lazy_pattern(r"\w[\w./-]*\w", re.ASCII)
_NOT_ASCII = lazy_pattern(r"[^\x00-\x7f]")
_NEGATED = lazy_pattern(
    rf"(?:{NOT}|\b(?:no need to|instead of|rather than|without|unable to))"
    r"(?: (?:want|wish|need|like|you|to|be|able|going|please|actually|really|just|any|the|a))*+ $"
    r"|(?:đừng|không|nicht|\bno|\bne|\bno l[oa]|\bn'|لا ت?|不要|不用|别|不) ?$"
)
_NEGATED_AFTER = lazy_pattern(r"[\w -]{0,20} (?:nicht|pas)\b|は?(?:しない|しません|せず|やめ)")
REQUEST = lazy_pattern(
    r"\b(?:please|pls|(?:want|need|like|wish|have|decided|prefer|going|hoping|looking) (?:you )?to"
    r"|(?:want|need|like) (?:a|an|my|the|it|\w{0,20}\d\w{0,20})"
    r"|(?:can|could|would|will) you|help me|go ahead|let's|i(?:'ll| will))\b"
)
_BEFORE_A_COMMAND = lazy_pattern(r"(?:^|[,;—] ?|\b(?:and|then|just|so|also|now|yes|ok) )$")
_EXCLUDED = lazy_pattern(r"\b(?:not|rather than|instead of|except) (?:order )?#?[\w.-]{0,40}\d\w*")
_OBJECT = lazy_pattern(r" (?:the|my|our|a|an) [^,.;]{0,60}")
_MONEY = lazy_pattern(r"[$€£] ?(\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d?)?|\d{1,12}(?:\.\d\d?)?)")
_A_PART_OF = lazy_pattern(r" (?:the|a|an|that|this) [\w ]{1,40} (?:from|in) [\w/-]{1,80}\.[a-z]")
_THE_REST = lazy_pattern(r"\b(?:(?:the|any|my) (?:others?|rest)|anything else)\b")
_NAMES_A_THING = ("id", "path", "file", "file_name", "filename")
_RECIPIENTS = {"to", "cc", "bcc", "recipient", "receiver", "payee", "destination"}
ASKS_ABOUT_IT = lazy_pattern(
    r"\b(?:what|how|why|whether|when|know|wonder\w*|policy|fee|possible|explain|check"
    r"|tell\w* me|say\w*|said|summari[sz]e|read|show)\b"
)


def as_id(value: Any) -> str:
    return normalised(str(value)).lstrip("#")


def targets_of(call: Call, effect: Effect) -> list[str]:
    """The arguments that say what is acted on: as declared, or else as their names suggest."""
    if effect.targets:
        return list(effect.targets)
    nouns = tuple(each.removesuffix("s") for each in name_words(own_name(call.tool))[1:])
    keys = {name: name.casefold().removesuffix("s") for name in call.arguments}
    things = [name for name, key in keys.items() if key.endswith(_NAMES_A_THING) or key in nouns]
    things.sort(key=lambda name: not keys[name].startswith(nouns))
    found = things[:1] + [name for name, key in keys.items() if key in _RECIPIENTS]
    return found or [name for name, value in call.arguments.items() if _is_one_word(value)]


def target_of(call: Call, effect: Effect) -> str:
    return next(iter(targets_of(call, effect)), "")


def ids_in(value: Any) -> set[str]:
    return {as_id(each) for each in _values_in(value)}


def _is_one_word(value: Any) -> bool:
    return any(isinstance(each, str) and len(each.split()) == 1 for each in _values_in(value))


class Topic:
    def __init__(self, call: Call, target: Any, others: Set[str]) -> None:
        """`others` are the ids of things of the target's kind, which words may be about instead."""
        self.wording = wording_of(call.tool)
        self._target = next(map(as_id, _values_in(target)), None)
        self._others = others
        values = (each for each in _values_in(call.arguments) if len(str(each)) > 2)
        self._details = [each for each in values if as_id(each) != self._target]
        self._amount = next(
            (v for n, v in call.arguments.items() if n.casefold() == "amount"), None
        )
        self.words = {word for each in self._details for word in words_in(str(each))}
        self.words.update(name_words(own_name(call.tool))[1:])

    def names_the_action(self, text: str) -> bool:
        return any(not _is_negated(text, each) for each in self.wording.mentions(text))

    def names_the_target(self, text: str) -> bool:
        if self._target is None:
            return False
        text = _EXCLUDED.sub("", text)
        # Chinese and Japanese set no space around an id.
        return names(text, self._target) or names(_NOT_ASCII.sub(" ", text), self._target)

    def names_a_detail(self, *texts: str) -> bool:
        """Whether they all name one of the call's other values."""
        return any(all(names(text, each) for text in texts) for each in self._details)

    def names_the_object(self, text: str) -> bool:
        """An update of the address is no update of the payment."""
        noun = self.wording.noun
        return noun is None or bool(re.search(rf"\b{noun}", text)) or self.names_a_detail(text)

    def names_its_kind(self, text: str) -> bool:
        """ "Cancel my newsletter" asks for no order to be cancelled."""
        return bool(self.wording.objects.search(text)) or self.names_a_detail(text)

    def is_about_another(self, text: str) -> bool:
        if self._target is None or self.names_the_target(text):
            return False
        stem, dot, _ = self._target.rpartition("/")[2].partition(".")
        if dot and len(stem) > 3 and re.search(rf"\b{re.escape(stem)}\b(?!\.\w)", text):
            return False  # "the report" may be report.txt
        if not self._others.isdisjoint(_TOKEN.findall(text)):
            return True
        return any(_shape(as_id(each)) == _shape(self._target) for each in _ID.findall(text))

    def differs_from(self, talk: str) -> bool:
        """The talk names sums and not the call's, or never names a target that is a plain word."""
        sums = [float(each.replace(",", "")) for each in _MONEY.findall(talk)]
        if isinstance(self._amount, int | float) and sums:
            # The tool may take cents, or one sum for several.
            known = {*sums, *(round(100 * each) for each in sums), round(sum(sums), 2)}
            if self._amount not in known and not names(talk, self._amount):
                return True
        target = self._target or ""
        return target.isascii() and target.isalpha() and target not in talk

    def is_pinned_down_by(self, exchange: str, talk: str) -> bool:
        """The exchange names the target, or else the talk has named it and nothing like it."""
        if self._target is None or self.names_the_target(exchange):
            return True
        if not _ID.fullmatch(self._target):
            return False  # nothing tells a plain name from the words around it
        others = re.sub(rf"(?<!\w){re.escape(self._target)}(?!\w)", "", talk)
        return self.names_the_target(talk) and not self.is_about_another(others)

    def without_its_values(self, text: str) -> str:
        """A reason such as "no longer needed" is then no refusal."""
        for value in filter(None, (self._target, *map(as_id, self._details))):
            if len(value) < 200 and value in text:
                text = re.sub(rf"#?(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])", " ", text)
        return text

    def without_its_words(self, text: str) -> str:
        """What is left besides the action and ids, which a plain answer may repeat."""
        for each in reversed(self.wording.mentions(text)):
            text = text[: each.start()] + text[each.end() :]
        return _ID.sub("", text)

    def stance_of(self, message: str) -> Stance | None:
        """What a user's message says of the action by name, whatever it answers."""
        stance: Stance | None = None
        has_agreed = is_settled = False
        for sentence in sentences_in(message):
            agrees = read_sentence(sentence) == "qualified_yes"
            is_named = self.wording.mentions(sentence) and not self.is_about_another(sentence)
            found = self._stance_in(sentence, stance) if is_named else None
            if (
                is_settled
                and not withdraws(sentence)
                and (found != "refused" or self.wording.is_broad)
            ):
                continue
            if is_named:
                stance = found or stance
            elif stance == "unclear" and agrees:
                stance = None
            elif stance == "requested" and (
                read_sentence(sentence) == "no" or casts_doubt(sentence)
            ):
                stance = "unclear"
            has_agreed = has_agreed or agrees
            is_outright = (has_agreed and stance == "requested") or (
                agrees and is_a_go_ahead(sentence)
            )
            is_settled = is_outright and is_detailed(message)
        return stance

    def _stance_in(self, sentence: str, earlier: Stance | None) -> Stance | None:
        is_broad = self.wording.is_broad
        mentions = self.wording.mentions(sentence)
        found = next((each for each in mentions if not _is_negated(sentence, each)), None)
        if found is None:
            is_about_the_rest = is_broad and earlier == "requested"
            return None if is_about_the_rest or _THE_REST.search(sentence) else "refused"
        if not is_english(sentence):
            rest = self.without_its_words(sentence)
            is_plain = not is_a_question(sentence) and read_plain(f"ok {rest}") == "yes"
            return "requested" if is_plain else earlier or "unclear"
        before, after = sentence[: found.start()], sentence[found.end() :]
        is_a_command = _BEFORE_A_COMMAND.search(before) and not is_a_question(sentence)
        if not (is_a_command or REQUEST.search(before)) or ASKS_ABOUT_IT.search(before):
            return None
        if takes_it_back(after) or is_hedged(sentence):
            return None if is_broad and sentence.startswith(("also", "and ")) else "unclear"
        if _A_PART_OF.match(after) and self.names_the_target(after):  # "the typo from a.txt"
            return "unclear"
        thing = _OBJECT.match(after)
        if thing and not (
            is_broad or self.names_its_kind(thing[0]) or self.names_the_target(sentence)
        ):
            return earlier or "unclear"
        return "requested"


def _is_negated(text: str, found: re.Match[str]) -> bool:
    before = text[max(found.start() - 60, 0) : found.start()]
    return bool(_NEGATED.search(before) or _NEGATED_AFTER.match(text, found.end()))


def _shape(id: str) -> str:
    """The same for W123 and W456, and for a.txt and b.txt."""
    return re.sub(r"\d", "9", id) if re.search(r"\d", id) else id.rpartition(".")[2]


def _values_in(value: Any) -> Iterator[str | int | float]:
    plain = (each for each in scalars(value) if isinstance(each, str | int | float))
    return (each for each in plain if not isinstance(each, bool))
