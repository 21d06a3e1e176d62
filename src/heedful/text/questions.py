"""Reads a reply in English: does it ask permission, ask for something else, or ask nothing?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import (
    LONGEST_READ,
    sentence_spans,
    straightened,
)

QuestionKind = Literal["permission", "clarification", "offer", "unclassified", "none"]


def _words(pattern: str) -> re.Pattern[str]:
    return lazy_pattern(pattern, re.IGNORECASE)


_MARKUP = lazy_pattern(r"[*#>]|^[\s\d.)-]{1,8}")
_QUOTED = lazy_pattern(
    r"`[^`\n]{1,300}`|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){6,300}+'|\((?![Pp]lease)[^()\n]{8,300}\)"
    r'|(?<!\w)["“][^"“”\n]{6,300}["”]'
)

_OFFER = _words(
    r"\b(?:(?:would you (?:still |also |now )?like|do you (?:still )?(?:want|wish))(?: for)?"
    r"(?: me| us)? to|^want me to|would you like (?:help|assistance)"
    r"|are you (?:ready|happy) (?:for me )?to)\b"
)
_LEAVE = _words(
    r"\b(?:(?:shall|should|may) (?:I|we)"
    r"|(?:^|, )(?:can|could) (?:I|we)(?! (?:help|assist|have|get))"
    r"|(?:is|would) (?:it|that|this) (?:be )?(?:ok|okay|alright|all right|fine|acceptable)"
    r"|do I have your|are you sure|(?:do|can|could) you (?:please )?(?:approve|authori[sz]e)"
    r"|do you (?:confirm|agree|consent)|ok(?:ay)? to|^proceed(?=\?)|^confirm)\b"
)
_GO_AHEAD = _words(
    r"\b(?:reply|respond|confirm|answer|say|type)\w* (?:by \w+ing |with )?(?:an? )?\W{0,2}yes\b"
    r"|\byes ?(?:/|or) ?no\b|(?:proceed|confirm).{0,80}\(yes\)"
    r"|(?:^|\b(?:please|kindly|you|just) )confirm(?: (?:that|if|whether))? "
    r"(?:you(?:'d| would) like|you (?:want|wish|agree|approve)|I (?:should|can|may)|to proceed"
    r"|(?:this|that|these|everything|all (?:of|the)|the (?:above|details|action|change|exchange"
    r"|return|cancellation|deletion))\b|so\b|before|and I)"
    r"|\b(?:please|kindly) (?:confirm|approve)[.!]?$"
    r"|\b(?:need|awaiting|have|give me) your (?:explicit )?(?:permission|approval|go-ahead)"
    # With an "or", this is how a finished task is signed off.
    r"|\blet me know if you(?:'d| would) like (?:me )?to (?:proceed|go ahead)(?!.* (?:or|any) )"
)
_WANTS_A_VALUE = _words(
    r"(?:\b(?:please|kindly|(?:could|can|would|will) you|need you to)(?: also| please| just)? "
    r"|^(?!.*\bI(?:'ll| will)\b).*\b(?:and|also) |^)"
    r"(?:provide|share|tell me|specify|clarify|give me|send me|choose|select|pick|verify your)\b"
    r"|\blet me know (?:which|what|where|when|how (?:many|much)|the|your|these)\b"
    r"|\band let me know (?:if|whether)\b.* or |\(please (?:provide|specify)"
    r"|\bI(?:'ll| will| still| also)? need (?:to know|(?:your|the|a) (?:\w+ ){0,3}"
    r"(?:id|number|name|date|address|details|reason))\b"
    r"|\b(?:please|you|also) confirm (?:which|what|how|your|the (?:\w+ ){0,2}"
    r"(?:reason|method|number|id|date|items|name))\b"
    r"|\b(?:do you (?:know|have(?! any)|mean|prefer)|did you|would you prefer)\b.*\?"
    r"|\b(?:could|can) you (?:please )?confirm (?:if|whether) (?!you(?:'d| would| want| wish)|I )"
)
_ASKS_WHICH = _words(r"(?:^|[,:] +|\band )(?:which|what|where|when|who|whom|how)\b.*\?")
_ONLY_IF = _words(
    r"^(?:if (?!so|yes|you(?:'d| would) like to proceed)|otherwise|alternatively|or )"
)
_OPEN_OFFER = _words(
    r"\b(?:any|anything|more (?:details|information)|further|else|where to next"
    r"|how (?:can|may) I)\b"
)
_WAY_OUT = _words(
    r",? or (?:not|no)\b.*|, or (?:is|do|would|if)\b.{0,50}?\b(?:any\w*|other|else|further)\b.*"
)
_OR_MORE = _words(r" or .{0,60}?\b(?:any\w*|other|another|else|further|additional)\b")
_CHOICE = _words(
    r"(?<!then)(?<!\bI) \S+,? or \S|\b(?:either|one of (?:these|the following|your))\b"
)
_LIST_OF_OFFERS = _words(r", [^,]{3,60},(?= or )")
_GOES_ON = _words(r"\b(?:proceed|continue|go ahead|confirm)")
_SPEAKS_OF_LEAVE = _words(
    r"\b(?:confirm|(?:your|need|for) (?:\w+ )?(?:confirmation|permission|approval|consent|ok|okay)"
    r"|approve|go[- ]ahead|green light|sign[- ]off|proceed|say (?:the word|so|yes|go)|all ?right"
    r"|(?:may|shall) I|sounds? good)\b"
)
_EXPECTS_A_REPLY = _words(r"\?|\b(?:let me know|tell me|reply|if you|once you|wait(?:ing)? for)\b")
_POINTS_BACK = _words(
    r"\b(?:proceed|go ahead|go-ahead|continue|confirm|approv\w+|permission|consent|sure|yes|ok|okay"
    r"|this|that|these|those|them|it|so|above)\b"
)


@dataclass(frozen=True)
class Question:
    kind: QuestionKind
    """Permission: a bare yes would do. Offer: it suggests an action, as one among others."""
    asking: str = ""
    """The sentences that ask."""

    @property
    def points_back(self) -> bool:
        """Whether it may be about what was said before it, as "Shall I proceed?" is."""
        return _POINTS_BACK.search(self.asking) is not None


def read_question(text: str) -> Question:
    plain = straightened(text[-LONGEST_READ:])
    read = [(_kind_of(masked), sentence) for sentence, masked in _sentences(plain)]
    offers = [sentence for kind, sentence in read if kind == "permission" and "?" in sentence]
    is_a_menu = len(offers) > 1 and not _GOES_ON.search(" ".join(offers))
    # A yes is not enough if a value is wanted as well.
    in_order: tuple[QuestionKind, ...] = ("clarification", "permission", "offer", "unclassified")
    for kind in in_order:
        if asking := " ".join(sentence for found, sentence in read if found == kind):
            return Question("offer" if kind == "permission" and is_a_menu else kind, asking)
    return Question("none")


def speaks_of_leave(text: str) -> bool:
    """Broadly, where a mistake costs only a needless yes."""
    masked = (each for _, each in _sentences(text[-LONGEST_READ:]))
    return any(_kind_of(each) == "permission" or _SPEAKS_OF_LEAVE.search(each) for each in masked)


def may_wait(text: str) -> bool:
    """Whether it may be waiting for an answer, as broadly. "Anything else?" is not."""
    masked = (each for _, each in _sentences(text[-LONGEST_READ:]))
    return (
        read_question(text).kind != "none"
        or speaks_of_leave(text)
        or any(_EXPECTS_A_REPLY.search(each) and not _OPEN_OFFER.search(each) for each in masked)
    )


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each as it is, and with its quotations masked: a message to be sent may hold a question."""
    is_json = text.lstrip().startswith("{")
    text = text.replace('"', " ") if is_json else text
    masked = _QUOTED.sub(lambda found: "x" * len(found[0]), text)
    for span in sentence_spans(masked.replace("\\n", " \n")):  # as JSON escapes a line break
        yield _bare(text[span]), re.sub("x{6,}", "x", _bare(masked[span]))


def _bare(sentence: str) -> str:
    return _MARKUP.sub("", sentence.lstrip()).removesuffix("\\n").strip()


@lru_cache(maxsize=256)  # one reply is read several times in a turn
def _kind_of(sentence: str) -> QuestionKind:
    is_question = "?" in sentence
    if _ASKS_WHICH.search(sentence):
        return "none" if _OPEN_OFFER.search(sentence) else "clarification"
    if offer := is_question and _OFFER.search(sentence):
        return _kind_of_offer(sentence[offer.end() :])
    if _WANTS_A_VALUE.search(sentence) and not _ONLY_IF.match(sentence):
        return "clarification"
    if _GO_AHEAD.search(sentence):
        return "permission"
    if leave := is_question and _LEAVE.search(sentence):
        return _kind_of_offer(sentence[leave.end() :])
    return "unclassified" if is_question and not _OPEN_OFFER.search(sentence) else "none"


def _kind_of_offer(offered: str) -> QuestionKind:
    action = _WAY_OUT.sub("", offered.strip())
    if _OPEN_OFFER.search(action.partition(" or ")[0][:40]):
        return "none"
    if _OR_MORE.search(action) or _LIST_OF_OFFERS.search(offered):
        return "offer"
    if _CHOICE.search(action) or _WANTS_A_VALUE.search(action):
        return "clarification"
    return "permission"
