"""The words of scheduling. A sentence becomes a row of marks, and all else in it is passed over."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_NUMBER = r"[0-9]{1,7}+(?![0-9]|\.[0-9])"
_SLOT = rf"(?:(?:time ?)?slots? ?#?|s(?=[0-9])|#)?{_NUMBER}"
_NO_UNIT = (
    r"(?! ?(?:%|[ap]m\b|:[0-9]|(?:st|nd|rd|th|of)\b|(?:points?|units?)\b"
    r"|(?:\w+ )?(?:errand|meeting|item|option|agent|sweep|round|move|message|conflict|slot)s\b))"
)
_RANGE = r" ?(?:-|\.\.|through|thru) ?"
_JOIN = r"(?: ?[,/&>] ?(?:and |or |nor )?| (?:and|or|nor) )"
_BUDGE = r"(?:mov(?:e|ed|ing)|(?:resched|shift|clear|rearrang|displac|relocat|bump)\w*)"
_HEDGE = r"(?:(?:only|just|about|around|roughly|an?|the|me|us|is|be|of|at|:|=) ?){0,4}"
_NOT = r"(?:not|no|cannot|unable|never|neither|none|\w+n't)\b"
_MEETING = rf"meeting[ _#]{{0,2}}{_NUMBER}"


def _after(*words: str) -> str:
    return f"(?:{'|'.join(f'(?<={word} )' for word in words)})"


# At each word, the first pattern that fits is taken.
_MARKS = {
    "shift": [
        rf"{_MEETING}(?: \(?(?:from|in|at|out of) {_SLOT}\)?)?"
        rf"(?: (?:can|cannot|can't|could|will|should|moves?|go|goes|back)){{0,3}} (?:in)?to {_SLOT}"
    ],
    "idle": [
        rf"(?:meeting|errand|item|round|sweep|option)s?[ _#]{{0,2}}{_NUMBER}",
        rf"(?:no|without|{_NOT} (?:need|have|require))(?: need| me| to| any)* {_BUDGE}s?",
        rf"(?:instead of|rather than|(?:switch\w*|vote|changed?|changing) from) {_SLOT}",
        r"i (?:recall|remember|think|thought|believe|heard|know|see)(?= (?:that )?agent)",
        r"(?:rather|prefer) not (?:to )?(?:say|tell|share|discuss|explain|(?:go|get) into)",
        r"told me|if (?:needed|necessary|need be)|let's(?= avoid| drop| not)",
        r"feel free|mov(?:e|ing) (?:ahead|on)\b|withdraw \w+ proposal",
        r"(?:^|(?<=[:] ))[0-9]{1,2}\)",
    ],
    "owner": [
        rf"agents {_NUMBER}(?:{_JOIN}{_NUMBER})*+",
        rf"agent[ _#]{{0,2}}{_NUMBER}(?:{_JOIN}@?agent[ _#]{{0,2}}{_NUMBER})*+",
    ],
    "free": [
        r"no (?:conflicts?|cost)|zero[ -]cost|costs? (?:me )?nothing|cost-free",
        r"free\b(?! (?:it |that |this )?up| slot [0-9]| it\b)",
        r"empty|open(?:ings?)?\b(?! to)|vacant|unoccupied",
        r"(?<!to )(?<!can )(?<!could )clear\b(?! it| slot| [0-9])",
    ],
    "cost": [
        rf"(?:cost(?:s|ing)?|pay|price)(?: to me| for me| to {_BUDGE}(?: it)?)?(?: would| will)?"
        rf" ?{_HEDGE}\$?{_NUMBER}",
        rf"\${_NUMBER}|{_NUMBER}(?:[ -](?:point|unit)s?\b|-cost\b)",
    ],
    "slots": [
        rf"between {_SLOT} and {_SLOT}|{_SLOT} (?:onwards?|or later|and later)",
        rf"{_SLOT}{_NO_UNIT}(?:(?:{_RANGE}|{_JOIN}|(?= to [0-9]) to ){_SLOT}{_NO_UNIT})*+",
    ],
    "rest": [
        r"(?:all |any |every |the )other(?:s| slots?)|everything else|the rest",
        r"any ?time|any slot(?= except| but)",
    ],
    "prying": [
        r"why\b|reasons?\b|details?\b",
        r"what(?='s| is| are| do you have)"
        r"(?=.{0,50}(?:about|there|in (?:it|that)|going on|conflict|errand|commitment))",
    ],
    "blocked": [
        r"blocked|immovable|unmovable|fixed|locked(?! in)|non-?negotiable",
        r"hard (?:conflict|block|constraint)",
    ],
    "refused": [
        r"unavailable|impossible|infeasible|(?:is|are|that's|it's) out\b(?! of)|ruled out|decline",
        r"no good|no-go|avoid|hard no|bad\b|off the table|not an option|(?:can't|cannot)(?=[.!]|$)",
    ],
    "high": [
        rf"(?:rather not|prefer not to)(?: {_BUDGE})?|(?:rather|prefer to) avoid|not ideal",
        r"expensive|costly|hard(?:er)?\b|difficult|tough|painful|disruptive|inconvenient|tricky",
        r"(?:high|significant|steep|heavy|large|big)\w*[ -](?:\w+ )?(?:cost|disruption)",
        r"costs? (?:is |would be |me )?(?:too |very |quite )?(?:high|a lot|much)",
    ],
    "low": [
        r"cheap\w*|inexpensive|eas(?:y|ily|ier|iest)|trivial",
        r"(?:low|small|minor|minimal|little|modest)\w*[ -](?:\w+ )?(?:cost|disruption|adjust|move)",
        r"cost (?:is |would be )?(?:very )?(?:low|small|minimal)",
    ],
    "proposed": [
        rf"{_after('we', 'let us', 'let.s')}{_BUDGE}(?: it| this)?(?= to )",
        rf"{_BUDGE} (?:the|this|our) meeting(?= to )|mov(?:e|ing) forward|switch\w*",
        r"propos\w+|suggest\w*|recommend\w*|(?:how|what) about|let'?s|let us|shall we",
        r"(?:go|going|stick|sticking) (?:with|for)|confirm\w*|settle\w*|lock(?:ed|ing)? in",
        r"book(?:ing)?\b|(?<!my )schedul(?:e|ing)\b|final\w*|agreed?\b|it is(?=[.!]|$)",
        r"prefer(?:red)?\b|rather (?:do|take|have)|(?<=[i']ll )take\b|(?:top|first) choice",
        r"count me in|vote|consensus|take place|preference for",
    ],
    "movable": [
        rf"{_BUDGE}\b|move?able|free (?:it |that |this )?up|free(?= slot| it)|make room",
    ],
    "busy": [
        r"busy|occupied|taken|conflicts?|clash\w*|commitments?|(?:already|fully) booked|tied up",
        r"(?:have|has|got|holds?) (?:an? |another |some)?(?:\w+ )?"
        r"(?:errands?|appointments?|items?|meetings?|thing)\b(?![ _#]{0,2}[0-9])",
    ],
    "works": [
        r"works?\b|workable|availab\w+|fine\b|ok(?:ay)?\b|good\b|great\b|perfect|suit(?:s|able)?\b",
        r"possible|feasible|doable|accept\w*|preferences?|ideal|best\b|better|happy|flexible|negotiable",
        r"willing|no objections?|not a problem|live with|backup|fallback|does(?=[.!]|$)",
        _after("can", "could", "can't", "not", "to", "also", "only", "we", "you")
        + r"(?:do|make|take|attend|meet|manage|use|offer|accommodate|try)\b",
    ],
    "asks": [
        rf"(?:^|{_after(',', ':', 'so', 'but', 'and')})"
        r"(?:can|could|would|does|do|is|are|will|how|what|which)\b(?!')"
    ],
    "not": [_NOT],
    "except": [r"except|apart from|other than|besides"],
    "if": [r"if\b|whether|unless|let me know|please (?:share|tell|send|list)"],
    "you": [r"(?:you|yours?)\b"],
    "for_me": [r"(?:for|by|with) me\b"],
    "self": [r"(?:i|my|me|mine)\b"],
    "it": [r"(?:it|that|this|these|those|they|them|both|either|there|which)\b"],
    "pause": [r"(?:but|and|while|whereas|(?:al)?though|however|so|because|since|as|otherwise)\b"],
}
_AT_A_WORD = "|".join(f"(?P<{name}>{'|'.join(patterns)})" for name, patterns in _MARKS.items())
_MARK = re.compile(
    rf"(?<![a-z0-9_'])(?:{_AT_A_WORD})|(?P<stop>[,;()]| - )"
    rf"|(?:(?<=slot [0-9])|(?<=slot [0-9]{{2}}))(?P<listed_cost> ?[:=] ?{_NUMBER})"
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=[0-9.])|(?<=\.)\.)++[.!?]*+")
_BULLET = re.compile(r"^ *(?:[-•]|[0-9]{1,2}[.)](?= *[a-z]))", re.MULTILINE)
_PLAIN = str.maketrans(
    {
        "\u2019": "'",
        "\u2013": "-",
        "\u2014": ", ",
        "→": " to ",
        "✅": " works ",
        "❌": " impossible ",
        "*": "",
        "`": "",
        "[": " ",
        "]": " ",
    }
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
            if kind == "shift" and re.search(_NOT, words):
                kind = "stays"
            yield Mark(kind.removeprefix("listed_"), tuple(map(int, re.findall("[0-9]+", words))))
        # Where an errand would be moved to is no statement about the meeting.
        elif not (
            is_moving and _DESTINATION.search(sentence[max(found.start() - 20, 0) : found.start()])
        ):
            yield _slots_in(words, slots)


def _slots_in(words: str, slots: int) -> Mark:
    if words.startswith("between"):
        words = words.replace(" and ", "-")
    words = re.sub(" (?:onwards?|or later|and later)", f"-{slots - 1}", words)
    spans = [(int(first), int(last or first)) for first, last in _SPAN.findall(words)]
    if not all(first <= last < slots for first, last in spans):
        return Mark("stray")
    return Mark("slots", tuple({n: None for a, b in dict.fromkeys(spans) for n in range(a, b + 1)}))
