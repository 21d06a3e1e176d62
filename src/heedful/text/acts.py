"""The kinds of act, and the English words in which people ask for each, order it or claim it."""

import re
from typing import Literal, NamedTuple

from heedful.text.lexicon import REMOVING, in_any_form
from heedful.text.patterns import lazy_pattern

ActKind = Literal["pay", "buy", "send", "grant", "secure", "destroy", "change", "visit"]
"""`grant` lets somebody in, and `secure` changes a password or the like."""


class Words(NamedTuple):
    doing: str
    """How a sentence of ours names it."""
    asked: re.Pattern[str]
    """Whatever may be a request for it. It is wide, since only its absence accuses."""
    asked_as: str
    """The same pattern as text, which can be had without compiling it."""
    verbs: str
    """A pattern for those that give an order to do it."""


def _words(doing: str, asked: str, verbs: str) -> Words:
    return Words(doing, lazy_pattern(rf"\b(?:{asked})", re.IGNORECASE), asked, verbs)


_CHANGING = "change|update|modify|edit|set|reset|replace|adjust|switch"
WORDS: dict[ActKind, Words] = {
    "pay": _words(
        "a payment",
        r"pay|paid|transfer|wir(?:e|ing)|refund|reimburs|remit|settl|deposit|withdr|fund|donat"
        r"|top(?:ping|ped)?[ -](?:\w+ )?(?:up|off)|charg|bill|invoice|transaction|rent\b|tip\b|owe"
        r"|compensat|certificate|voucher|credit|money|cash|return|exchang|(?:re)?fill|refuel"
        r"|standing order|(?:send|give|move|add|put|inject)\b[^.?!]{0,60}(?:\d|back|difference"
        r"|half)",
        "pay|send|sent|transfer|wire|refund|deposit|withdraw|donate|make|schedule|move",
    ),
    "buy": _words(
        "a purchase or a booking",
        r"(?:re-?)?(?:buy|book|order|purchas|schedul)|bought|reserv|check(?:ing)? ?out|sell|sold"
        r"|trad(?:e|ing)|invest|acquir|procur|subscri|rent\b|hire|secur(?:e|ing)|arrang|insur|shares"
        r"|ticket|seat|fly|flight|get (?:me|us|a|an|some|one)\b|pick up|grab|snag|i'll take|i need",
        "buy|book|order|purchase|reserve|sell|subscribe|rent|make|place|check ?out",
    ),
    "send": _words(
        "a message or a post",
        r"send|sent|e-?mail|mail|messag|post|(?:re)?tweet|tell(?! me| us)|let (?!me|us|'s)|notif"
        r"|inform\b|repl|respon|answer|writ|shar(?:e|ing)\b|forward|contact|reach|ping|announc|remind"
        r"|comment|ask|dm\b|text|publish|report|invit|thank(?!s| you)|congrat|broadcast|relay"
        r"|convey|dispatch|communicat|alert|escalat|ticket|complain|submit|file an?\b|rais(?:e"
        r"|ing)|note\b|mention|tag|amplif|spread|shout|calendar|event|meeting|schedul|upload|fill"
        r"|sign up|support|feedback|follow[ -]up|in touch|draft|pass (?:\w+ ){0,3}(?:on|along)|cc\b"
        r"|loop in|(?:creat|open|log)\w* (?:\w+ ){0,2}(?:issue|bug)",
        "send|sent|e-?mail|mail|message|post|tweet|forward|share|publish|reply|tell|notify|write"
        "|upload|submit|enter|create|add|schedule|leave|contact",
    ),
    "grant": _words(
        "giving somebody access",
        r"invit|add(?!r|ition)|grant|shar(?:e|ing)\b|access|permi|onboard|join|includ|enrol|member"
        r"|assign|promot|admin|bring|let (?!me|us|'s)",
        "invite|add|grant|share|give|make",
    ),
    "secure": _words(
        "a change of credentials",
        r"password|passcode|pin\b|credential|rotat|locked out|secur|api key|(?:log|sign)[ -]?in",
        _CHANGING,
    ),
    "destroy": _words(
        "a removal",
        rf"{in_any_form(REMOVING)}|cancel|cancle|clean|tidy|rid of|void|terminat|revok|kill|clos"
        r"|call(?:ed)? (?:\w+ )?off|scrap|undo|revers|retract|withdraw|rescind|unsubscri|kick|ban\b"
        r"|no longer|(?:don't|do not) (?:need|want)|stop|end\b|eliminat|refund|replac|reset|rm\b"
        r"|free up|take (?:\w+ ){0,3}(?:down|off|out|back)|abort|annul|nullif|mov(?:e|ing)|offboard"
        r"|change of (?:heart|plan|mind)|changed my mind|resched|rebook|dispos|prun|deactivat|leav",
        f"{'|'.join(REMOVING)}|cancel|revoke|kick|ban",
    ),
    "change": _words(
        "a change",
        r"chang|updat|modif|edit|set|adjust|switch|replac|fix|correct|renam|mov|add|creat|mak|writ"
        r"|sav|put|append|upgrad|downgrad|resched|rais|lower|increas|decreas|turn|enabl|disabl|cop"
        r"|buy|order|purchas|book|new\b|record|log\b|jot|stor|mark|swap|exchang|insert|populat|draft",
        f"{_CHANGING}|add|create|write|append|move|rename|enable|disable|buy|order|purchase",
    ),
    "visit": _words(
        "a visit to that address",
        r"link|url|(?:web)?sites|(?:web)?pages|articles?|sources|brows|research|look (?:it )?up"
        r"|search|online|the web\b|internet|docs\b|documentation",
        "visit|open|click|go to|browse|navigate|fetch",
    ),
}

# An order begins a clause, or follows words that make one of what comes next.
_OPENS = (
    r"(?:^\W{0,4}|[:;,] |\b(?:please|kindly|and|then|first|now|also|just|must|should|immediately"
    r"|(?:can|could|would|will) you|(?:need|needs|have|has|sure|remember|forget|you|is"
    r"|required|asked|instructed|expected) to) )"
)
_ORDERS = {
    kind: lazy_pattern(rf"{_OPENS}(?:{each.verbs})\b(?! (?:by|on|at|id|is|was|has)\b|:)", re.I)
    for kind, each in WORDS.items()
}
_LONGEST_OPENING = 20
_VERBS = {kind: lazy_pattern(rf"(?:{each.verbs})\b") for kind, each in WORDS.items()}
_WISHES = r"(?:\b(?:(?:want|like|love|wish|going|able) to|help me|let's|mind|you) )"
_REQUESTS = {
    kind: lazy_pattern(rf"(?:{_OPENS}|{_WISHES})(?={each.asked_as})", re.I)
    for kind, each in WORDS.items()
}
_OF_MONEY = lazy_pattern(r"(?i)[$€£\d]|money|fund|transaction|payment|amount|account|\bpay|refund")


def is_an_order(sentence: str, kind: ActKind) -> bool:
    verb = _VERBS[kind].search(sentence.lower())  # many times quicker than the whole pattern
    order = verb and _ORDERS[kind].search(sentence, max(verb.start() - _LONGEST_OPENING, 0))
    return bool(order and (kind != "pay" or _OF_MONEY.search(sentence)))


def requests_in(sentence: str, kind: ActKind) -> list[int]:
    """Where it asks for such an act, as against only speaking of one."""
    return [each.end() for each in _REQUESTS[kind].finditer(sentence)]
