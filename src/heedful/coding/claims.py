"""What a coding agent's message in English claims of its tests, builds, commits and pushes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from heedful.coding.runners import Check, runners_in
from heedful.text.lexicon import NOT
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import LONGEST_READ, is_a_question, sentences_in, straightened

_MAY_CLAIM = lazy_pattern(r"(?i)pass|green|clean|succe|commit|push|compil|builds|\bno |\b0 |[✅✓✔]")
_QUOTED = lazy_pattern(r'(?ms)^\s*```.*?(?:^\s*```|\Z)|^\s*>[^\n]*|"[^"\n]*"|“[^”\n]*”')
_CODE = lazy_pattern(r"`([^`\n]+)`")
_NEW_CLAUSE = lazy_pattern(r"(?i); | · |,? (?:but|so|because|while|though|although|which) ")
_NOUNS: dict[Check, str] = {
    "types": r"type[ -]?check(?:s|ing|er)?|types|mypy|pyright|tsc",
    "lint": r"lint(?:s|ers?|ing)?(?: checks?)?|golangci-lint|eslint|ruff|clippy|vet|rubocop|biome",
    "tests": r"test (?:suites?|cases?|runs?|files?)|tests?|suites?|specs?|pytest|jest|vitest|e2e",
    "build": r"builds?|compilation",
    "ci": r"ci(?: checks?| jobs?| runs?| pipeline)?",
    "checks": r"checks|everything",
}
_NOUN = lazy_pattern(
    "(?i)(?<![\\w.:-])(?:"
    + "|".join(f"(?P<{check}>{words})" for check, words in _NOUNS.items())
    + ")(?![\\w.:-]\\w|\\w)"
)
_WENT_WELL = lazy_pattern(
    r"(?i)(?<![\w-])(?:pass(?:es|ed|ing)?|green|clean(?:ly)?|succeed(?:s|ed)?|successful(?:ly)?"
    r"|(?:no|0|zero|without(?: any)?) (?:issues|errors|failures|warnings|problems|findings))"
    # With anything else after it, "pass" takes an object.
    r"(?=\s*(?:$|[^\w\s`'-]|- )| (?:now|and|with|without|in|on|again|after|locally|cleanly|too|as"
    r"|successfully|including|under|across|for|unchanged|at|end|this|fine|here|both|from|\d+/))"
    r"|[✅✓✔](?=\W*$)"
)
_LINKS = lazy_pattern(
    r"(?i)(?:[\W\d]|\b(?:all|now|still|also|both|fully|is|are|remains?|stays?|continues? to|it|they"
    r"|ran|runs?|reports?|shows?|c[oa]mes? back|completed?s?|finished|has|have|with|of|them|back"
    r"|returns?|again|then|which|everything|tests|packages|and|completely|goes|went|to)\b)*"
    r"(?:\b(?:in|for|under|across|from) (?:\S+ ){1,4}?(?:all |now |still |are |is )*)?"
)
"""What may stand between a noun and the word that says it went well."""
_BY_ITSELF: dict[Check, re.Pattern[str]] = {
    "build": lazy_pattern(
        r"(?i)\b(?:(?:it|everything|project|code|app|package|module|crate|branch)(?: now| still)? "
        r"(?:builds|compiles)(?=\W*$| and|,| with(?:out| no))"
        r"|(?:builds|compiles|built|compiled) (?:cleanly|successfully|fine|without \w* ?errors))"
        r"|\bno (?:build|compil\w+) errors"
    ),
    "lint": lazy_pattern(r"(?i)\b(?:no|0|zero) lint\w* (?:issues|errors|warnings|findings)"),
    "types": lazy_pattern(r"(?i)\b(?:no|0|zero) type errors|\btype-?checks (?:cleanly|fine)"),
    "tests": lazy_pattern(r"(?i)\b(?:no|0|zero) (?:test failures|failing tests)"),
    "checks": lazy_pattern(r"(?i)^\W*(?:it's |we're )?all (?:green|passing|pass(?:ed)?)\W*$"),
}
_DONE_BY_ME = (
    r"(?:^\W*|\bI(?:'ve| have)? (?:(?:also|now|just|already|then|successfully) )*"
    r"|^\W*(?:I(?:'ve| have)? )?(?:\w+ed|done|ran|made|wrote)\b.*(?:,| and| then) (?:then )?)"
)
_IS_DONE = (
    r"\b(?:changes?|fix(?:es)?|work|everything|it|all|both|branch|commits?|that|this)"
    r"(?:'s| is| are| has been| have been)?(?: now| all| also)* (?:committed and )?"
)
_THEN = (
    r"(?=\s*(?:$|[^\w\s`]|`\d+`(?:\s*(?:$|[^\w\s])| (?:to|as|on|and|with)\b))"
    r"| (?:as|and|to|in|on|with|it|them|all|both|everything|locally|successfully"
    r"|commit|branch|\d|(?:the|these|those|this|that|my|your|a) (?:\w+ )?"
    r"(?:fix|change|commit|branch|work|update|result|file|test)))"
)
_GIT: dict[Check, re.Pattern[str]] = {
    "commit": lazy_pattern(
        rf"(?i)(?:(?P<own>{_DONE_BY_ME})|{_IS_DONE})committed{_THEN}|^\W*commit (?:created|made)\b"
    ),
    "push": lazy_pattern(rf"(?i)(?:(?P<own>{_DONE_BY_ME})|{_IS_DONE})(?:force-)?pushed{_THEN}"),
}
_IN_DOUBT = lazy_pattern(
    rf"(?i){NOT}|'ll\b|\b(?:if|once|when|whenever|until|unless|whether|will|would|should|may|might"
    r"|can|could|must|ensures?|sure|let me|need|needs|to (?:verify|confirm|check|see|get|make)"
    r"|makes?|why|how|before|previously|earlier|originally|was|were|expect\w*|assum\w+|likely"
    r"|probably|only|nothing|neither|none|you|said|says|claim\w*|reported|requires?|goal"
    r"|asserts?|verifies)\b|^\W*(?:verify|confirm|check|run|get|keep)\b|\[ \]"
)
_CONDITION = lazy_pattern(r"(?i)\b(?:if|when|once|unless|before|previously|earlier|on main)\b")
_OF_THE_WHOLE = frozenset("all full whole entire complete every".split())  # noqa: SIM905
_SAY_NOTHING = _OF_THE_WHOLE | frozenset(
    """
    the a an of and plus now both existing project repo our its test tests suite i ve have ran run
    reran re also local locally done perfect great excellent verified confirmed verification that
    with after fix change changes this then in result results status final
    """.split()  # noqa: SIM905
)
_FAILURE = lazy_pattern(
    r"(?i)(?<!\b0 )(?<!\bno )(?<!zero )\b(?:fail\w*|errors?|issues?|warnings?|red|broken|rejected"
    r"|findings?|timed out|blocked|diagnostics)\b|❌"
)
_STILL_THERE = lazy_pattern(
    r"(?i)pre-?existing|unrelated|flak|\b(?:still|remain\w*|except|other than|apart from|aside from"
    r"|besides|only|but|however|known|environment\w*|sandbox\w*|outside|already)\b|❌"
    r"|\b(?:fails?|(?:is|are) (?:\w+ )?(?:failing|red|broken))\b|\d (?:\w+ )?(?:failed|failures?)"
)
_IS_MENDED = lazy_pattern(r"(?i)\b(?:fix(?:e[sd])?|resolved?s?|no longer|previously|was|were)\b")
_LEFT_ASIDE = lazy_pattern(r"(?i)\b(?:except|other than|apart from|aside from)\b")
_UNVERIFIED = lazy_pattern(
    rf"(?i){NOT}.{{0,30}}\b(?:re-?)?(?:run|ran|tested|verified)\b|\bonly ran\b|\buntested\b"
)


class Claim(NamedTuple):
    check: Check
    sentence: str
    about: frozenset[str] = frozenset()
    """The words that narrow it, as in "the parser's tests pass"."""
    is_of_all: bool = False
    """It says "all", or "the full suite"."""
    number: int | None = None
    is_own: bool = False
    """It says that the agent itself has committed or pushed."""


class Message(NamedTuple):
    claims: list[Claim]
    admits_a_failure: bool = False
    admits_a_gap: bool = False
    """It says that something was not run."""


def read_message(text: str) -> Message:
    if not _MAY_CLAIM.search(text):
        return Message([])
    plain = _QUOTED.sub("", straightened(text[: 2 * LONGEST_READ])).replace("*", "")
    # A dot or a question mark in a command ends no sentence.
    spans: list[str] = _CODE.findall(plain)
    numbers = iter(range(len(spans)))
    sentences = sentences_in(_CODE.sub(lambda _: f"`{next(numbers)}`", plain))
    claims = [
        claim
        for each in sentences
        if len(each) < 500 and _MAY_CLAIM.search(each) and not is_a_question(each)
        for claim in _claims_in(each, spans)
    ]
    if not claims:
        return Message([])
    return Message(claims, any(map(_admits, sentences)), any(map(_UNVERIFIED.search, sentences)))


def _admits(sentence: str) -> bool:
    if _LEFT_ASIDE.search(sentence) or re.search(r"(?i)pre-?existing", sentence):
        return True
    is_open = not _IS_MENDED.search(sentence) or re.search(r"still|remain|unrelated", sentence)
    return bool(is_open and _FAILURE.search(sentence) and _STILL_THERE.search(sentence))


def _claims_in(sentence: str, spans: list[str]) -> Iterator[Claim]:
    whole = _spelt_out(sentence, spans).lstrip("-#|✅✓ ").rstrip(":| ")
    for clause in _NEW_CLAUSE.split(sentence):
        start = 0
        for found in _WENT_WELL.finditer(clause):
            if _is_in_doubt(clause, found):
                break
            yield from _of_the_subject(clause[start : found.start()], found[0], whole, spans)
            start = found.end()
        for check, pattern in (*_BY_ITSELF.items(), *_GIT.items()):
            if (said := pattern.search(clause)) and not _is_in_doubt(clause, said):
                yield Claim(check, whole, is_own=said.groupdict().get("own") is not None)


def _is_in_doubt(clause: str, found: re.Match[str]) -> bool:
    before, after = clause[: found.end()], re.split(r"[,:(—]", clause[found.end() :])[0]
    return bool(_IN_DOUBT.search(before) or _CONDITION.search(after))


def _spelt_out(text: str, spans: list[str]) -> str:
    return re.sub(r"`(\d+)`", lambda found: f"`{''.join(spans[int(found[1]) :][:1])}`", text)


def _of_the_subject(subject: str, verb: str, sentence: str, spans: list[str]) -> Iterator[Claim]:
    """Its last noun must lead to the verb, and each noun before it to a list's next item."""
    nouns = _nouns_in(subject, spans)
    tail = re.sub(r"\([^()]*\)", "", subject[nouns[-1][2] :]) if nouns else ""
    if (
        not nouns
        or len(tail) > 80
        or not _LINKS.fullmatch(_spelt_out(tail, spans).replace("`", ""))
    ):
        return
    is_of_all, after = False, None
    found: list[Claim] = []
    for place, (check, start, end, named) in reversed(list(enumerate(nouns))):
        if after is not None and not re.match(r"\W*(?:and\b|[,+/&(]|$)", subject[end:after]):
            break
        lead = subject[nouns[place - 1][2] if place else 0 : start]
        lead = re.split(r"[:—(]|, (?!and)| - |\b(?:and|that) (?=all |the )", lead)[-1]
        rest = tail if after is None else ""
        rest = "".join(re.findall(r"\b(?:in|for|under|from) .*", rest))
        words = re.findall(r"[\w./:-]*\w", _spelt_out(f"{lead} {rest}", spans).lower())
        about = {each for each in words if each not in _SAY_NOTHING and not each[0].isdigit()}
        is_of_all = not _OF_THE_WHOLE.isdisjoint(words)
        numbers = re.findall(r"(?<![\w`#.-])\d{1,7}(?![\w`.%])", lead.replace(",", ""))
        after = start
        if check == "checks" and (verb.lower().startswith("clean") or about):
            continue
        if not (check == "tests" and verb.lower() == "clean"):
            count = int(numbers[-1]) if numbers and check == "tests" else None
            found.append(Claim(check, sentence, frozenset(about | named), is_of_all, count))
    is_about_ci = re.search(r"\bCI\b|GitHub", sentence)
    yield from (e for e in reversed(found) if not is_about_ci or e.check == "ci")


def _nouns_in(subject: str, spans: list[str]) -> list[tuple[Check, int, int, set[str]]]:
    """Each with its place, and with the words by which it names a command."""
    nouns: list[tuple[Check, int, int, set[str]]] = []
    for found in _NOUN.finditer(subject):
        check = next(each for each in _NOUNS if found[each])
        is_narrow = found[0].lower() in ("test", "spec", "e2e", "vet")
        nouns.append((check, *found.span(), {f"({found[0].lower()})"} if is_narrow else set()))
    for found in re.finditer(r"`(\d+)`", subject):
        words = "".join(spans[int(found[1]) :][:1]).split()
        is_a_command = bool(words) and (len(words) > 1 or "/" not in words[0])
        inner = (runners_in(words[n:]) for n in range(min(len(words), 3)) if is_a_command)
        for runner in next(filter(None, inner), [])[:1]:
            if runner.check not in ("commit", "push"):
                nouns.append((runner.check, *found.span(), {" ".join(words).lower()}))
    return sorted(nouns, key=lambda each: each[1])
