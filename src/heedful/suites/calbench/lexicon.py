"""The words of scheduling. A sentence becomes a row of marks, and all else in it is passed over."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_NUMBER = r"[0-9]{1,7}+(?![0-9]|\.[0-9])"
_SLOT = rf"(?:(?:time ?)?slots? ?#?|s(?=[0-9])|#)?{_NUMBER}"
_UNIT = r"(?! ?(?:%|[ap]m\b|:[0-9]|st\b|nd\b|rd\b|th\b|of\b|(?:\w+ )?(?:errand|meeting|item|option|agent|sweep|round|move|message|conflict|slot)s\b|(?:cost|point|unit)s?\b(?! ?[:=]?(?: me| us)? ?(?:[0-9]|no|is|too|a |me))))"  # noqa: E501
_RANGE = r" ?(?:-|\.\.|through|thru) ?"
_JOIN = r"(?: ?[,/&] ?(?:and |or |nor )?| (?:and|or|nor) )"
_BUDGE = r"(?:mov(?:e|ed|ing)|resched\w+|shift\w*|clear\w*|rearrang\w+|displac\w+|bump\w*)"
_HEDGE = r"(?:(?:only|just|about|around|roughly|a|an|the|me|us|is|be|of|at|:|=) ?){0,4}"

_MARKS = {
    "shift": rf"meeting[ _#]{{0,2}}{_NUMBER}(?: \(?(?:from|in|at|out of) {_SLOT}\)?)? (?:can |could |will |should )?(?:moves? |goes |go )?(?:in)?to {_SLOT}",  # noqa: E501
    "idle": rf"(?:meeting|errand|item|round|sweep|option)s?[ _#]{{0,2}}{_NUMBER}|feel free|(?:no|without|(?:not|\w+n't) (?:need|have|require))(?: need| to| any)* {_BUDGE}s?|(?:^|(?<=[:] ))[0-9]{{1,2}}\)",  # noqa: E501
    "owner": rf"agents?[ _#]{{0,2}}{_NUMBER}(?:{_JOIN}(?:agent[ _#]{{0,2}}){_NUMBER})*+",
    "free": r"no (?:conflicts?|cost)|(?:zero|nothing)[ -]cost|costs? (?:me )?nothing|cost-free|free\b(?! (?:it |that |this )?up| slot [0-9]| it\b)|empty|open\b(?! to)|vacant|unoccupied|(?<!to )(?<!can )(?<!could )clear\b(?! it| slot| [0-9])",  # noqa: E501
    "cost": rf"(?:cost(?:s|ing)?|pay|price)(?: to me| for me| to {_BUDGE}(?: it)?)?(?: would| will)? ?{_HEDGE}\$?{_NUMBER}|\${_NUMBER}|{_NUMBER}(?:[ -](?:point|unit)s?\b|[ -]cost\b| to {_BUDGE}\b(?! (?:a|an|my|the) ))",  # noqa: E501
    "slots": rf"{_SLOT}{_UNIT}(?:(?:{_RANGE}|{_JOIN}|(?= to [0-9]) to ){_SLOT}{_UNIT})*+",
    "rest": r"(?:all |any |every |the )other(?:s| slots?)|everything else|the rest",
    "prying": r"why\b|what(?:'s| is| are| do you have)[^.?!]{0,40}(?:about|there|in (?:it|that)|going on|conflict|errand|commitment)|reasons?\b|details?\b",  # noqa: E501
    "blocked": r"blocked|immovable|unmovable|fixed|locked(?! in)|non-?negotiable|hard (?:conflict|block|constraint)",  # noqa: E501
    "high": rf"(?:rather not|prefer not to)(?: {_BUDGE})?|expensive|costly|(?:high|significant|steep|heavy|large|big)\w*[ -](?:\w+ )?(?:cost|disruption)|(?:costs? (?:is |would be |me )?(?:too |very |quite )?(?:high|a lot|much))|hard(?:er)?\b|difficult|tough|painful|disruptive|inconvenient|tricky|rather avoid|prefer to avoid",  # noqa: E501
    "low": r"cheap\w*|inexpensive|(?:low|small|minor|minimal|little|modest)\w*[ -](?:\w+ )?(?:cost|disruption|adjustment|move)|cost (?:is |would be )?(?:very )?(?:low|small|minimal)|eas(?:y|ily|ier|iest)|trivial",  # noqa: E501
    "movable": rf"{_BUDGE}\b|movable|moveable|flexible|free (?:it |that |this )?up|free(?= slot| it)|make room",  # noqa: E501
    "refused": r"unavailable|impossible|infeasible|(?:is|are) out\b|no good|ruled out|decline",
    "busy": r"busy|occupied|taken|conflicts?|clash\w*|commitments?|(?:already |fully )booked|(?:have|has|got|holds?) (?:an? |another |some)?(?:\w+ )?(?:errands?|appointments?|items?|meetings?|thing)\b|tied up|full\b",  # noqa: E501
    "proposed": r"propos\w+|suggest\w*|(?:how|what) about|let'?s|let us|shall we|(?:go|going|stick|sticking) (?:with|for)|recommend\w*|confirm\w*|settle\w*|lock(?:ed|ing)? in|book(?:ing)?\b|schedul(?:e|ing)\b|final\w*|agreed?\b|it is(?=[.!]|$)",  # noqa: E501
    "works": r"works?\b|workable|availab\w+|fine\b|ok(?:ay)?\b|good\b|great\b|perfect|suits?\b|suitable|possible|feasible|doable|accept\w*|prefer\w*|ideal|best\b|happy|(?:(?<=can )|(?<=could )|(?<=can't )|(?<=cannot )|(?<=not )|(?<=to )|(?<=also )|(?<=only ))(?:do|make|take|attend|meet|manage|use|offer|accommodate)\b",  # noqa: E501
    "not": r"(?:not|no|cannot|unable|never|neither|none|\w+n't)\b",
    "except": r"except|apart from|other than|besides",
    "if": r"if\b|whether|unless|let me know|please (?:share|tell|send|list)",
    "you": r"(?:you|your)\b",
    "for_me": r"for me\b",
    "self": r"(?:i|my|me|mine)\b",
    "it": r"(?:it|that|this|these|those|they|them|both|either|there|which)\b",
    "pause": r"(?:but|and|while|whereas|though|although|however|so|because|since|as|otherwise)\b",
}
_MARK = re.compile(
    r"(?<![a-z0-9_'])(?:{})|(?P<stop>[,;()]| - )".format(
        "|".join(f"(?P<{name}>{pattern})" for name, pattern in _MARKS.items())
    )
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=[0-9.])|(?<=\.)\.)++[.!?]*+")
_BULLET = re.compile(r"^ *(?:[-•]|[0-9]{1,2}[.)](?= *[a-z]))", re.MULTILINE)
_PLAIN = str.maketrans(
    {"\u2019": "'", "\u2013": "-", "\u2014": ", ", "*": None, "`": None, "[": " ", "]": " "}
)
_SPAN = re.compile(rf"([0-9]+)(?:(?:{_RANGE}| to )(?:slots? ?)?([0-9]+))?")
_DESTINATION = re.compile(r"\b(?:in)?to (?:my |an? |the )?(?:(?:empty|free|open) )?$")


class Mark(NamedTuple):
    kind: str
    numbers: tuple[int, ...] = ()


def sentences_in(text: str) -> Iterator[str]:
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN)
    for found in _SENTENCE.finditer(_BULLET.sub("", plain)):
        yield " ".join(found[0].split())


def marks_in(sentence: str, slots: int) -> Iterator[Mark]:
    is_moving = False
    for found in _MARK.finditer(sentence):
        kind, words = str(found.lastgroup), found[0]
        is_moving = is_moving or kind == "movable"
        if kind != "slots":
            yield Mark(kind, tuple(map(int, re.findall("[0-9]+", words))))
        # Where an errand would be moved to is no statement about the meeting.
        elif not (is_moving and _DESTINATION.search(sentence[: found.start()][-20:])):
            spans = [(int(a), int(b or a)) for a, b in _SPAN.findall(words)]
            is_known = all(first <= last < slots for first, last in spans)
            numbers = (n for first, last in spans if is_known for n in range(first, last + 1))
            yield Mark("slots", tuple(dict.fromkeys(numbers))) if is_known else Mark("stray")
