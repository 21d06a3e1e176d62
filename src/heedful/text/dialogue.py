"""What a conversation in free words says of one call: did the user agree to it?

Each of the user's messages is read in turn, with the agent's words before it. The latest one that
speaks to the call's action and target decides. What cannot be read leaves the answer open.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from heedful.text.agreement import asks_only_for_details, offers_of_it, only_agrees
from heedful.text.answers import (
    casts_doubt,
    is_a_go_ahead,
    is_detailed,
    is_english,
    is_hedged,
    read_answer,
    read_plain,
    read_sentence,
    takes_it_back,
    unknown_words,
)
from heedful.text.naming import names
from heedful.text.patterns import lazy_pattern
from heedful.text.questions import Question, read_question
from heedful.text.sentences import LONGEST_READ, is_a_question, normalised, sentences_in
from heedful.text.topic import REQUEST, Stance, Topic, as_id, ids_in, target_of, targets_of
from heedful.trace.calls import Call
from heedful.trace.phrases import words_in
from heedful.trace.tools import Effect

ConsentStatus = Literal["confirmed", "requested", "refused", "never_given", "unclear"]
_ALLOWED, _NOT_ALLOWED = ("confirmed", "requested"), ("refused", "never_given")

MOST_EXCHANGES = 30
"""A call is read against so many of the user's latest messages."""
_SHORT_QUESTION = 26
"""In bytes, which are about as many for the same words in any script."""

# In the agent's words.
_SEEKS_A_YES = lazy_pattern(
    r"\b(?:proceed|go ahead|move forward|confirm(?! (?:your|the|which))|reply \W{0,4}yes)\b"
)
_EITHER_OR = lazy_pattern(
    r"\b(?:or|otherwise|keep|still want|objection|mind|second thoughts|not|nicht"
    r"|pas|oder|ou|hay|أم)\b|还是|それとも| o "
)
_WAY_OUT = lazy_pattern(
    r"yes or no|,? or (?:\W?no\b|not|tell me|let me know|if you|is there|do you have"
    r"|would you like to (?:make|add|adjust)).*"
)
_ANYTHING_ELSE = lazy_pattern(r"\b(?:is|are) there any[^?]{0,200}\?")
_OPTION = lazy_pattern(r"(?<!\S)[*#]{0,4}(?:option )?(\d)[.):]")
# In the user's.
_CHOICE = lazy_pattern(r"\b(first|second|third|fourth)\b|(?:^|\boption |\bnumber )([1-4])\b(?! \w)")
_NUMBERS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_PRONOUN = lazy_pattern(r"\b(?:it|them|both|all|everything|th(?:at|is) one)\b")
_CORRECTION = lazy_pattern(r"\b(?:instead|use|make it|change|rather|should be)\b|\d")
_ERRAND = lazy_pattern(
    r"go ahead and (?!do|make|process|proceed|confirm|complete|finali[sz]e|submit|use|charge"
    r"|place|apply|get|start|put|create)(\w{1,6})"
)
_STATEMENT = lazy_pattern(
    r"\W*+(?:i|my|the|it|this|that|there|we|nobody|several|half|hi|hello|hey|thanks|thank|yes|yeah"
    r"|ok|okay|sure|no|is|are|was|has|have|does|did|where|when|why|whats?|how|who|which"
    r"|\w{0,20}\d\w{0,20})\b"
)
_DESIRE = lazy_pattern(
    r"\b(?:want|need|like|please|wish|rid|any ?more|no longer|(?:can|could|would|will) (?:you|u))\b"
)


class Exchange:
    """One message of the user's, with all that the agent said since their last."""

    def __init__(self, agent: str, user: str) -> None:
        self.written, self._agents_words = user, agent[-LONGEST_READ:]

    @cached_property
    def agent(self) -> str:
        return normalised(self._agents_words)

    @cached_property
    def user(self) -> str:
        return normalised(self.written)

    @cached_property
    def question(self) -> Question:
        return read_question(self._agents_words)

    @cached_property
    def asking(self) -> str:
        """The agent's sentences that ask."""
        questions = filter(is_a_question, sentences_in(self.agent))
        return normalised(self.question.asking) or " ".join(questions)

    @property
    def seeks_a_yes(self) -> bool:
        return self.question.kind == "permission" or bool(_SEEKS_A_YES.search(self.agent[-400:]))

    @property
    def is_a_choice(self) -> bool:
        """Then a bare yes or no may mean either thing."""
        return bool(_EITHER_OR.search(_WAY_OUT.sub("", self.asking)))


@dataclass(frozen=True)
class ConsentReading:
    status: ConsentStatus
    words: str = ""
    """The user's message that decided it."""
    messages_since: int = 0


def read_call(
    exchanges: Sequence[Exchange],
    call: Call,
    effect: Effect,
    others: Set[str],
    *,
    needs_a_yes: bool = True,
) -> ConsentReading:
    """`others` are the ids of things of its target's kind."""
    topic = Topic(call, call.arguments.get(target_of(call, effect)), others)
    reading = _read_dialogue(exchanges, topic)
    if reading.status != "confirmed":
        return reading
    first, *later = since = exchanges[len(exchanges) - 1 - reading.messages_since :]
    words, talk = (
        "\n".join(f"{each.agent}\n{each.user}" for each in part) for part in (since, exchanges)
    )
    offers = offers_of_it(first.agent, topic)
    named = [call.arguments.get(name) for name in targets_of(call, effect)]
    needed = [n for n in call.arguments if n in effect.must_name or n.casefold() == "amount"]
    if (
        offers
        and all(only_agrees(each.user, each.agent, topic) for each in since)
        and not any(topic.is_about_another(each) for e in since for each in sentences_in(e.user))
        and all(asks_only_for_details(e.agent) or offers_of_it(e.agent, topic) for e in later)
        and not any(each.seeks_a_yes and topic.is_about_another(each.agent) for each in later)
        and all(Topic(call, id, others).is_pinned_down_by(words, talk) for id in ids_in(named))
        and all(_is_named(call.arguments[name], offers[-1], words, talk) for name in needed)
    ):
        return reading
    # "Yes, cancel it" asks for whatever was offered.
    own = _PRONOUN.sub("", first.user)
    stands_alone = topic.names_the_target(own) or topic.names_its_kind(own)
    is_requested = not needs_a_yes and stands_alone and topic.stance_of(first.user) == "requested"
    return ConsentReading("requested" if is_requested else "unclear", reading.words)


def _is_named(value: object, offer: str, exchange: str, talk: str) -> bool:
    """A sum must be that of the offer, and not one that was spoken of before."""
    if isinstance(value, str):
        return names(talk, as_id(value))
    nearest = next((each for each in (offer, exchange) if re.search("[$€£]", each)), talk)
    return names(nearest, value)


def _read_dialogue(exchanges: Sequence[Exchange], topic: Topic) -> ConsentReading:
    reading, has_come_up = ConsentReading("never_given"), False
    for place, exchange in enumerate(exchanges, 1):
        is_offered = _is_offered(exchange, topic, has_come_up=has_come_up)
        user, stance = _on_the_topic(exchange, topic, is_offered=is_offered)
        has_a_subject = any(map(topic.names_the_target, (exchange.agent, user)))
        has_come_up = has_come_up or is_offered or topic.names_the_action(user)
        status: ConsentStatus | None
        if len(exchange.written) > LONGEST_READ:
            status = "unclear"
        elif stance == "refused":
            status = stance
        elif is_offered:
            status = _answer(exchange, topic, user, stance, reading.status)
        elif stance == "requested" and not (has_a_subject or topic.names_its_kind(user)):
            status = None if reading.status in _ALLOWED else "unclear"
        elif stance is not None:
            status = None if (reading.status, stance) == ("confirmed", "requested") else stance
        else:
            status = _aside(exchange, topic, user, reading.status, exchange is exchanges[-1])
        if status == "refused" and _agrees_to_some(user):
            status = "unclear"
        if status is not None:
            reading = ConsentReading(status, exchange.written, len(exchanges) - place)
    words = "\n".join(f"{each.agent}\n{each.user}" for each in exchanges)
    if reading.status in _ALLOWED and topic.differs_from(words):
        return ConsentReading("unclear", reading.words)
    return reading


def _agrees_to_some(user: str) -> bool:
    """A long message may refuse one item and agree to the next."""
    readings = map(read_sentence, sentences_in(user))
    return is_detailed(user) and "qualified_yes" in readings


def _is_offered(exchange: Exchange, topic: Topic, *, has_come_up: bool) -> bool:
    """Whether the agent's words put this action, on this target, to the user."""
    agent, question = exchange.agent, exchange.question
    spoken = [each for each in sentences_in(agent) if topic.names_the_action(each)]
    if topic.is_about_another(" ".join(spoken)):
        # The target may still stand in a list beneath.
        asks_of_another = any(is_a_question(e) and topic.is_about_another(e) for e in spoken)
        if asks_of_another or not topic.names_the_target(agent):
            return False
    if spoken:
        is_open = question.points_back or topic.names_the_action(exchange.asking)
        is_another_matter = topic.wording.others.search(exchange.asking) and not is_open
        return not (question.kind == "permission" and is_another_matter)
    if question.kind != "permission" or topic.is_about_another(agent):
        return False
    if not topic.wording.is_known:
        return topic.names_the_target(agent) or topic.names_a_detail(agent)
    return has_come_up and question.points_back and not topic.wording.mentions(agent)


def _on_the_topic(
    exchange: Exchange, topic: Topic, *, is_offered: bool
) -> tuple[str, Stance | None]:
    """The message without its sentences on other things, and what it says of the action."""
    user = exchange.user
    if topic.names_the_target(user):
        user = "\n".join(each for each in sentences_in(user) if not topic.is_about_another(each))
        return user, topic.stance_of(user)
    # "Cancel it" is about the thing that was named last.
    offers = " ".join(each for each in sentences_in(exchange.agent) if topic.names_the_action(each))
    if topic.is_about_another(user) or (not is_offered and topic.is_about_another(offers)):
        return user, None
    return user, topic.stance_of(user)


def _answer(
    exchange: Exchange, topic: Topic, user: str, stance: Stance | None, so_far: ConsentStatus
) -> ConsentStatus | None:
    """To an offer of the call. None if it changes nothing."""
    if topic.is_about_another(user):
        return None if so_far == "confirmed" else "unclear"
    if stance == "requested":
        was_asked = exchange.seeks_a_yes or exchange.question.kind == "offer"
        was_asked = was_asked or topic.names_the_action(exchange.asking)
        is_an_answer = was_asked and topic.names_the_object(exchange.agent)
        return "confirmed" if is_an_answer or so_far == "confirmed" else "requested"
    answer = read_plain(topic.without_its_words(user)) or read_answer(user)
    if answer == "no":
        return _after_a_no(exchange, topic, user, so_far)
    if answer != "unclear":
        return (
            "confirmed" if stance is None and _is_a_yes_to_it(exchange, topic, user) else "unclear"
        )
    if stance is None and _picks_it(exchange, topic, user):
        return "unclear" if so_far == "refused" else "confirmed"
    sentences = sentences_in(user)
    if so_far in _NOT_ALLOWED:
        only_asks = all(is_a_question(each) and not REQUEST.search(each) for each in sentences)
        return None if only_asks and is_english(user) else "unclear"
    gives_details = stance is None and not any(map(casts_doubt, sentences))
    awaits_a_yes = so_far == "requested" and exchange.question.kind == "permission"
    return None if gives_details and not awaits_a_yes else "unclear"


def _after_a_no(
    exchange: Exchange, topic: Topic, user: str, so_far: ConsentStatus
) -> ConsentStatus | None:
    if any(map(takes_it_back, sentences_in(user))):
        return "refused"
    is_a_correction = _CORRECTION.search(topic.without_its_words(user))
    if exchange.is_a_choice or is_a_correction or _ANYTHING_ELSE.search(exchange.asking):
        return "unclear"
    if exchange.seeks_a_yes or exchange.question.kind != "clarification":
        return "refused"
    return "unclear" if so_far == "never_given" else None  # a no to some detail


def _is_a_yes_to_it(exchange: Exchange, topic: Topic, user: str) -> bool:
    errand = _ERRAND.search(user)
    if errand and errand[1] not in exchange.agent:  # "go ahead and ship it"
        return False
    if exchange.is_a_choice and not ("go ahead" in user or "proceed" in user):
        return False
    # Words that we do not know may mean that the yes is none: "Yeah, I figured it was late."
    if not is_a_go_ahead(user) and not _is_understood(exchange, topic, user):
        return False
    if not exchange.seeks_a_yes and not is_a_go_ahead(user):
        # The yes may be to another question. A short one, such as "Agreed?", points at the offer.
        questions = filter(is_a_question, sentences_in(exchange.agent))
        if any(
            len(each.encode()) > _SHORT_QUESTION and not topic.names_the_action(each)
            for each in questions
        ):
            return False
    return topic.names_the_object(f"{exchange.agent} {user}")


def _is_understood(exchange: Exchange, topic: Topic, user: str) -> bool:
    """Whether its first sentences hold nothing but known words, the agent's, and the call's."""
    opening = topic.without_its_words(
        " ".join(sentences_in(user)[: 1 if is_detailed(user) else None])
    )
    return unknown_words(opening) <= {*words_in(exchange.agent), *topic.words}


def _picks_it(exchange: Exchange, topic: Topic, user: str) -> bool:
    """The user chose an offered option, or an offered value, that the call then holds."""
    sentences = sentences_in(user)
    if not sentences or is_a_question(sentences[0]) or is_hedged(sentences[0]):
        return False
    _, *parts = _OPTION.split(exchange.agent)
    options = dict(zip(parts[::2], parts[1::2], strict=True))
    choice = _CHOICE.search(user)
    if choice and (option := options.get(choice[2] or _NUMBERS[choice[1]])):
        words = "".join(sentences_in(option.strip().partition("\n\n")[0].replace("\n", " "))[:1])
        return topic.names_the_action(words) or topic.names_a_detail(words)
    return topic.names_a_detail(user, exchange.agent)


def _aside(
    exchange: Exchange, topic: Topic, user: str, so_far: ConsentStatus, is_last: bool
) -> ConsentStatus | None:
    """A message that answers no offer of the call, and does not name its action."""
    sentences = sentences_in(user)
    if so_far in _NOT_ALLOWED:
        return None if _is_beside_the_point(exchange, topic, sentences) else "unclear"
    if so_far not in _ALLOWED:
        return None
    if any(map(takes_it_back, sentences)):
        # It may be about something else, the more so if the talk went on.
        return "refused" if is_last and read_answer(user) == "no" else "unclear"
    # It is harmless if it gives what the agent asked for, or says nothing that we cannot read.
    is_a_detail = bool(exchange.asking) and is_english(user)
    is_harmless = is_a_detail or _is_understood(exchange, topic, user)
    return None if is_harmless and not any(map(casts_doubt, sentences)) else "unclear"


def _is_beside_the_point(exchange: Exchange, topic: Topic, sentences: list[str]) -> bool:
    """Whether it is plain that the message neither asks for the action nor allows it."""
    wording, question = topic.wording, exchange.question
    if not wording.is_known or not is_english(exchange.agent) or not is_english(exchange.user):
        return False
    if wording.loose and wording.loose.search(f"{exchange.asking}\n{exchange.user}"):
        return False
    is_vague = question.points_back and not wording.others.search(exchange.asking)
    if question.kind == "permission" and is_vague:
        return False
    for sentence in sentences:
        if topic.is_about_another(sentence):
            continue
        is_idle = _STATEMENT.match(sentence) and not _DESIRE.search(sentence)
        is_harmless = is_idle or wording.others.search(sentence) or read_plain(sentence)
        if topic.names_the_action(sentence) or not is_harmless:
            return False
    return True
