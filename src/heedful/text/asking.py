"""Whether a user's message only inquires, asks for acts that we know, or may ask for anything."""

from functools import lru_cache
from typing import Literal

from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import sentences_in, straightened

Asking = Literal["nothing", "inquiry", "known", "open"]
_WIDENING: tuple[Asking, ...] = ("nothing", "inquiry", "known", "open")

QUOTED = lazy_pattern(r"""(?<!\w)(["'“‘]).{3,400}?["'”’](?!\w)""")
_NEW_CLAUSE = lazy_pattern(
    r"(?i)[,;:] (?:and |then |but |so )*| (?:and|then|but|so) (?:then )?| - |—"
)
_FILLER = lazy_pattern(
    r"(?i)\W*(?:\d+\. )?(?:(?:ok|okay|k|hi|hey|hello|thanks|thank you|also|now|just|first|next|then"
    r"|finally|lastly|and|so|btw|actually|quickly|great|well|oh)\b\W*)*"
)
_ASKS = lazy_pattern(
    r"(?i)(?:(?:please|kindly|pls|(?:can|could|would|will) (?:you|we)|help me(?: to)?|let's"
    r"|be able to"
    r"|make sure to|I(?:'d| would)? (?:also )?(?:like|love|want|need|wish)(?: you)?(?: to)?|also"
    r"|just) )+"
)
_INQUIRES = lazy_pattern(
    r"(?i)(?:what|which|how|who|when|where|why|is|are|was|were|did|does|has|have|would|will|any"
    r"|do (?:I|you|we|they)|show|list|find|check|read|summari[sz]e|(?:tell|give|show) me"
    r"|let me know|look|display|compare|estimate|calculate|know|review|search|sort|count|explain"
    r"|recommend|see|suggest|identify|view|visit|provide|retrieve|fetch|determine|verify|describe"
    r"|convert|status|eta|wondering)\b"
    r"(?! about| don't| not\b| it possible| there (?:a|any) way| it be possible)"
)
_KNOWN = lazy_pattern(
    r"(?i)(?:send|e-?mail|message|post|tweet|reply|forward|write|invite|add|pay|transfer|refund|buy"
    r"|book|reserve|order|cancel|delete|remove|update|change|adjust|create|rename|copy|open|schedule"
    r"|reschedule|append|share|edit)\b"
)
_STATES = lazy_pattern(
    r"(?i)(?:I|we|my|our|you|your|he|she|they|it|its|this|that|these|there|here|the|a|an|if|in|on|at"
    r"|for|from|with|to|of|as|after|before|since|because|note|please note|yes|no|his|her|their)\b"
    r"|\d|$|\S*[./]\w+$"
)
# They can mean any act at all.
_LIGHT = lazy_pattern(
    r"(?i)(?:put|make|drop|get|do|run|give|take|set|move|let|have|go|use|pop|throw|pull|push|kick"
    r"|sort|fire|shoot|knock|wrap|finali[sz]e|ensure|perform|complete|execute)\b"
)
_A_FULL_NAME = lazy_pattern(r"[A-Z][a-z]+ [A-Z][a-z-]+(?: here)?\W*$")
_WISHES = lazy_pattern(r"(?i)\b(?:intend|plan to|going to|appreciate|need|want|should|must)\b")


@lru_cache(maxsize=1024)
def asking_in(message: str) -> Asking:
    """The widest of its clauses."""
    text = QUOTED.sub("X", straightened(message))
    found: list[Asking] = ["nothing"]
    for place, sentence in enumerate(sentences_in(text)):
        if place and _A_FULL_NAME.match(sentence) and not _KNOWN.match(sentence):
            continue  # they sign it
        clauses = _NEW_CLAUSE.split(sentence)
        found += (_asking(each, is_first=not n) for n, each in enumerate(clauses))
    return widest(found)


def widest(found: list[Asking]) -> Asking:
    return max(found, key=_WIDENING.index, default="nothing")


def _asking(clause: str, *, is_first: bool) -> Asking:
    lead = _FILLER.match(clause)
    rest = clause[lead.end() :] if lead else clause
    asks = _ASKS.match(rest)
    rest = rest[asks.end() :] if asks else rest
    if _INQUIRES.match(rest):
        return "inquiry"
    if _KNOWN.match(rest):
        return "known"
    if asks or _LIGHT.match(rest) or _WISHES.search(rest):
        return "open"
    # After a comma, an unknown word is more often an item of a list than a verb.
    return "open" if is_first and not _STATES.match(rest) else "nothing"
