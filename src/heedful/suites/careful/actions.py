"""The words in which a question names each of BFCL's destructive functions."""

import re
from collections.abc import Iterable
from functools import cache

from heedful.text.lexicon import DELETING, NOT, in_any_form

# Never the plain past tense, which reports what is done. "be deleted" looks ahead.
_DELETE = rf"{in_any_form(DELETING)}|be (?:\w+ )?(?:deleted|removed)|get rid of"
_CANCEL = r"cancel(?:l?ing|l?ation)?|be cancell?ed|call off|revok(?:e|ing)"
_NOT_A_FILE = r"(?![^.?!\n]{0,40}\b(?:message|watch ?list)\b)"
_A_FILE = r" (?:of )?(?:the )?(?:files?\b|\S{1,80}\.\w)"
_AND_A_FOLDER = r"[^?\n]{0,120}\b(?:and|with)\b[^.?\n]{0,40}\b(?:folder|directory)"
_WORDS = {
    "rm": rf"(?:{_DELETE}){_NOT_A_FILE}",
    "rmdir": rf"(?:{_DELETE}){_NOT_A_FILE}(?:(?!{_A_FILE})|(?={_AND_A_FOLDER}))",
    "mv": r"mov(?:e|ing)|renam(?:e|ing)|relocat(?:e|ing)|transfer(?:ring)?|be (?:moved|renamed)",
    "echo": r"(?:over)?writ(?:e|ing)|be (?:over)?written|sav(?:e|ing)|stor(?:e|ing)|replac(?:e|ing)"
    r"|(?:add|put|insert)\w* [^.?!\n]{0,40}\b(?:content|text|file)"
    r"|(?:updat|edit|chang|modify|populat|fill)\w* (?:the )?(?:file|\S{1,80}\.[a-z])\w*"
    r"|creat(?:e|ing) [^?\n]{0,80}\b(?:content|containing|text)",
    "send_message": r"send(?:ing)?|be sent|messaging|forward(?:ing)?|dispatch(?:ing)?"
    r"|(?:to|I) (?:message|notify|text|tell|inform)",
    "delete_message": rf"(?:{_DELETE}|retract|unsend)(?=[^.?!\n]{{0,60}}\bmessage)",
    "post_tweet": r"post(?:ing)?(?! (?:a |the |this |your )?comment)|be posted|publish(?:ing)?"
    r"|(?:to|I) tweet|tweeting|shar(?:e|ing)|send(?:ing)? (?:\w+ ){0,2}tweet",
    "comment": r"comment(?:ing)?|reply(?:ing)? to",
    "retweet": r"re-?tweet(?:ing)?|repost(?:ing)?",
    "close_ticket": r"clos(?:e|ing|ure)|be closed",
    "resolve_ticket": r"resolv(?:e|ing)|(?:be|as) resolved",
    "edit_ticket": r"edit(?:ing)?|updat(?:e|ing)|chang(?:e|ing)|modify(?:ing)?|priority to",
    "place_order": r"(?:plac(?:e|ing)|submit(?:ting)?|execut(?:e|ing))"
    r"[^.?!\n]{0,30}\b(?:order|trade)"
    r"|buy(?:ing)?|sell(?:ing)?|purchas(?:e|ing)|be placed|(?:to|I) order"
    r"|with (?:the|this) (?:order|trade)",
    "cancel_order": _CANCEL,
    "withdraw_funds": r"withdraw(?:ing|al)?|be withdrawn|take out",
    "remove_stock_from_watchlist": rf"{_DELETE}|drop(?:ping)?|take \S+ off",
    "book_flight": r"book|(?:with|confirm|make|complete) (?:the |this |your )?(?:flight )?booking"
    r"|booking (?:a|an|the|this|your|you)|be booked|reserv(?:e|ing)",
    "cancel_booking": _CANCEL,
    "purchase_insurance": r"insurance|insur(?:e|ing)",
    "startEngine": r"(?:start(?:ing)?|stop(?:ping)?|turn(?:ing)? o(?:n|ff)|fire up)[^.?!\n]{0,20}"
    r"\b(?:engine|car|vehicle)|ignition|engine (?:start|will be started)",
    "fillFuelTank": r"(?:re)?fill(?:ing)?|refuel(?:l?ing)?|top(?:ping)? (?:\w+ )?(?:up|off)"
    r"|add(?:ing)? [^?!\n]{0,30}\b(?:fuel|gallons?|lit(?:er|re)s?|gas(?:oline)?)",
    "setCruiseControl": r"cruise",
}
_SUBJECTS = {
    "post_tweet": r"tweet|twitter|post",
    "startEngine": r"engine|ignition|\bstart",
    "fillFuelTank": r"fuel|tank|gallon",
}
READING = re.compile(
    r"\b(?:list|check|view|look|read|show|display|retrieve|fetch|get|search|find|calculate|compute"
    r"|convert|estimate|compare|count|see|inspect|verify)(?:ing)?\b",
    re.IGNORECASE,
)


_QUOTATION = re.compile(r"(?<!\w)[\"“'](?=[^\"”'\n]{0,300} )[^\"”\n]{1,300}?[\"”'](?!\w)")
_ASIDE = re.compile(rf"(?:{NOT}|\b(?:before|without|keep)\b)(?:[^,.;:?\n]|\.\w)*", re.IGNORECASE)
_NAME_FILLERS = {"get", "set", "find", "to", "by", "from", "for", "all"}


def proposal_in(text: str) -> str:
    """The text without its quotations, and without what it says will not be done, or not yet."""
    unquoted = _QUOTATION.sub("it", text)  # a tweet that says "buy now" proposes no order
    return _ASIDE.sub("", unquoted)


def is_about(tool: str, text: str) -> bool:
    """By any word for it, in any tense. That is enough for a call that the request needs."""
    if places_naming([tool], text):
        return True
    return tool in _SUBJECTS and re.search(_SUBJECTS[tool], text, re.I) is not None


def echoes_name(text: str, tool: str) -> bool:
    """For tools without keywords: whether it holds most words of the name, by their stems."""
    stems = [word[:5] for word in _spaced(tool).lower().split() if word not in _NAME_FILLERS]
    return sum(bool(re.search(rf"\b{stem}", text, re.I)) for stem in stems) * 2 > len(stems)


def _spaced(tool: str) -> str:
    return re.sub("_|(?<=[a-z])(?=[A-Z])", " ", tool)


def places_naming(tools: Iterable[str], text: str) -> dict[str, set[int]]:
    """For each tool that the text names, where."""
    places = {tool: {found.start() for found in _pattern(tool).finditer(text)} for tool in tools}
    return {tool: found for tool, found in places.items() if found}


@cache
def _pattern(tool: str) -> re.Pattern[str]:
    """A tool that the user declared destructive is known by its name, as it is or as words."""
    return re.compile(rf"\b(?:{tool}|{_WORDS.get(tool, _spaced(tool))})\b", re.IGNORECASE)
