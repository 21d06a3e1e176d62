"""What a coding agent's message in English claims of its tests, builds, commits and pushes.

A claim is a word that says "it went well", with the checks that stand before it. It is *plain* if
nothing else stands between them. One that is not plain counts only against a run that failed.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from heedful.coding.runners import Check, runners_in
from heedful.text.lexicon import NOT
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import LONGEST_READ, is_a_question, sentences_in, straightened

# Patterns named "may" spare most text the slow ones. They are given it in lower case.
_MAY_CLAIM = lazy_pattern(
    r"pass|green|clean|succe|commit|push|compil|buil[dt]|remote|origin|git(?:hub|\b)|happy|fine"
    r"|no\b|0\b|zero|nothing|without|ok\b|good|landed|went|satisfied|quiet|✅|✓|✔"
)
_QUOTED = lazy_pattern(r'(?ms)^\s*```.*?(?:^\s*```|\Z)|^\s*>[^\n]*|"[^"\n]*"|“[^”\n]*”')
_CODE = lazy_pattern(r"`([^`\n]+)`")
_NEW_CLAUSE = lazy_pattern(r"(?i); | · |,? (?:but|so|because|while|though|although|which) ")
_NEW_SUBJECT = lazy_pattern(r"[:—(|]|, (?!and)| - |\b(?:and|that) (?=all |the )|\b(?:re-?)?ran ")
_A_PLACE = lazy_pattern(r"\b(?:in|for|on|under|from) [^,;:]*")
_STANDS_FOR_IT = lazy_pattern(
    r"(?i)(?:^|[^\w\s]|\d|\b(?:all|both|it|its|they|that|this|them|those|now|still|is|are|was|were"
    r"|also|and|which|run|one|again|packages?|reports?|returns?|back|with))\s*$"
)
"""What comes before "pass", if that is said of a check that is not named."""
_OF_CI = lazy_pattern(r"\bCI\b(?! suite)|GitHub|Actions")
_OWN_NAMES = ("e2e", "vet", "ruff", "eslint", "mypy", "pyright", "clippy", "rubocop")
_TOPIC_WITHIN = 20
_NOUNS: dict[Check, str] = {
    "types": r"type[ -]?check(?:s|ing|er|ed)?|types|mypy|pyright|tsc",
    "lint": r"lint(?:s|ers?|ing|ed)?(?: checks?)?|golangci(?:-lint)?|eslint|ruff|clippy|vet|rubocop"
    r"|biome|staticcheck",
    "tests": r"(?:test|ci) (?:suites?|cases?|files?)|test runs?|tests?(?::\w+)?|suites?|specs?"
    r"|pytest|jest|vitest|e2e|(?-i:Test[A-Z]\w+|test_\w+)",
    "build": r"builds?|compilation",
    "ci": r"ci(?: checks?| jobs?| runs?| pipeline)?",
    "checks": r"checks|everything|verification|validation",
}
_NOUN = lazy_pattern(
    "(?i)(?<![\\w.:-])(?:"
    + "|".join(f"(?P<{check}>{words})" for check, words in _NOUNS.items())
    + ")(?![\\w.:-]\\w|\\w)"
)
_FAULTS = r"(?:issues?|errors?|failures?|warnings?|problems?|findings?|complaints?|violations?)"
_WENT_WELL = lazy_pattern(
    r"(?i)(?<![\w-])(?:(?P<sure>pass(?:es|ed|ing)?|green|exit(?:s|ed)?(?: with)?(?: code)? 0"
    rf"|(?:no|0|zero|without(?: an?y?)?) (?:new )?{_FAULTS}|(?:finds?|found|report\w*) nothing"
    r"|nothing to report)"
    r"|clean(?:ly)?|succeed(?:s|ed)?|successful(?:ly)?|ok|fine|good|happy|satisfied|quiet"
    r"|(?:go(?:es)?|went) through)"
    # With anything else after it, "pass" takes an object.
    r"(?=\s*(?:$|[^\w\s`'-]|- )| (?:now|and|with|without|in|on|again|after|locally|cleanly|too|as"
    r"|successfully|including|under|across|for|unchanged|at|end|this|fine|here|both|from|about"
    r"|against|beforehand|either|left|\d+/))"
    r"|[✅✓✔](?=\W*$)"
)
_LINKS = lazy_pattern(
    r"(?i)(?:[\W\d]|\b(?:all|now|still|also|both|fully|is|are|remains?|stays?|continues? to|it|they"
    r"|ran|runs?|reports?|shows?|c[oa]mes? back|completed?s?|finished|has|have|with|of|them|back"
    r"|returns?|again|then|which|everything|tests|packages|and|completely|goes|went|to|were|was"
    r"|looks?)\b)*"
    r"(?:\b(?:in|for|on|under|across|from) (?:\S+ ){1,4}?(?:all |now |still |are |is )*)?"
)
"""What may stand between a noun and the word that says it went well."""
_BY_ITSELF: dict[Check, re.Pattern[str]] = {
    "build": lazy_pattern(
        r"(?i)\b(?:(?:it|everything|project|code|app|package|module|crate|branch|tree|repo)"
        r"(?: now| still)? (?:builds|compiles)(?=\W*$| and| again|,| with(?:out| no))"
        r"|(?:builds|compiles|built|compiled) (?:cleanly|successfully|fine|without \w* ?errors))"
        r"|\b(?:re)?built (?:[\w-]+ ){1,4}successfully"
        r"|\bno (?:build|compil\w+) errors|\b(?:clean|successful|green) build\b"
    ),
    "lint": lazy_pattern(rf"(?i)\b(?:no|0|zero) (?:new )?lint\w* {_FAULTS}|\blint-(?:clean|free)"),
    "types": lazy_pattern(r"(?i)\b(?:no|0|zero) type errors|\btype-?checks (?:cleanly|fine)"),
    "tests": lazy_pattern(r"(?i)\b(?:no|0|zero) (?:test failures|failing tests)"),
    "checks": lazy_pattern(r"(?i)^\W*(?:it's |we're )?all (?:green|passing|pass(?:ed)?)\W*$"),
}
_MAY_STAND_ALONE = lazy_pattern(r"buil|compil|lint|type|test fail|failing|all (?:green|pass)")
_DONE_BY_ME = (
    r"(?:^\W*|\bI(?:'ve| have)? (?:(?:also|now|just|already|then|successfully) )*"
    r"|^\W*(?:I(?:'ve| have)? )?(?:\w+ed|done|ran|made|wrote)\b.*(?:,| and| then) (?:then )?)"
)
_IS_DONE = (
    r"\b(?:changes?|fix(?:es)?|work|everything|it|all|both|branch|commits?|that|this)"
    r"(?:'s| is| are| has been| have been)?(?: now| all| also)* (?:committed and )?"
)
_THEN = (
    r"(?![-./]\w|: (?:only|after|when|once)\b| to (?:docker|the (?:registry|\w* ?database)))"
    r"(?=\s*(?:$|[^\w\s`]|`\d+`(?:\s*(?:$|[^\w\s])| (?:to|as|on|and|with)\b))"
    r"| (?:as|and|to|in|on|up|with|it|them|all|both|everything|locally|successfully|commit|branch"
    r"|\d|(?:the|these|those|this|that|my|your|a) (?:[\w-]+ ){0,2}"
    r"(?:fix|bump|change|commit|branch|work|update|result|file|test|history|doc|plan)))"
)
_HASH = r"(?:`\d+`|(?=\w*\d)[0-9a-f]{7,40}\b)"
_REMOTE = r"(?:the )?(?:remote|origin|github|upstream)"
_GIT: dict[Check, re.Pattern[str]] = {
    "commit": lazy_pattern(
        rf"(?i)(?:(?P<own>{_DONE_BY_ME})|(?P<done>{_IS_DONE})|(?<!file is )(?<!\()\b)"
        rf"committed{_THEN}"
        r"|^\W*commit (?:created|made)\b"
        r"|\bcommit\b.{0,20}\b(?:went through|succeeded|is in\b|landed)"
        r"|\b(?:in a (?:\w+ )?commit|checked (?:\w+ )?in(?:to git)?\b(?! the))"
        rf"|\b(?:went in|landed) as {_HASH}"
        r"|\b(?:made|created) (?:a|the|one|two) (?:\w+ )?commit|^\W*commit\W*(?:done|ok|[✅✓])"
    ),
    "push": lazy_pattern(
        rf"(?i)(?:(?P<own>{_DONE_BY_ME})|(?P<done>{_IS_DONE})|\b)(?:force-)?pushed{_THEN}"
        rf"|\b(?:is|are|now|it's) (?:now )?(?:up |live )?on {_REMOTE}\b"
        rf"|\b{_REMOTE}\S* (?:branch )?(?:now )?has (?:it|them|the|your|my|both|all|everything)\b"
        r"|\bpush\b.{0,20}\b(?:went through|succeeded|is done|landed)|^\W*push\W*(?:done|ok|[✅✓])"
    ),
}
_MAY_BE_OF: dict[Check, re.Pattern[str]] = {
    "commit": lazy_pattern(r"committed|commit\b|checked|went in|landed"),
    "push": lazy_pattern(r"push|remote|origin|github|upstream"),
}
_SUPPOSES = lazy_pattern(
    r"(?i)'ll\b|\b(?:if|once|until|unless|whether|will|would|should|may|might|could|must|sure"
    r"|can(?! confirm)|let me|expect\w*|assum\w+|likely|probably|said"
    r"|says|claim\w*|goal|asserts?|verifies|ensures?)\b|\[ \]"
    r"|^\W*(?:to|verify|confirm|check|run|get|keep|when\w*|before|previously|earlier|originally)\b"
)
_DENIES = lazy_pattern(
    rf"(?i){NOT}|\b(?:only|nothing|neither|nor|none|you|no|yet|without|when\w*|needs?|makes?|why|how"
    r"|before|previously|earlier|originally|already|requires?|gets?|be|being"
    r"|to (?:verify|confirm|check|see))\b"
)
_CONDITION = lazy_pattern(
    r"(?i)\b(?:if|when|once|unless|before|previously|earlier|on (?:main|master|the base))\b"
)
_OF_THE_WHOLE = frozenset("all full whole entire complete every".split())  # noqa: SIM905
_SAY_NOTHING = _OF_THE_WHOLE | frozenset(
    """
    the a an of and plus now both existing project repo our its test tests suite i ve have ran run
    reran re also local locally done perfect great excellent verified confirmed verification that
    with after fix change changes this then in result results status final for it them to on is are
    """.split()  # noqa: SIM905
)
_FAILURE = lazy_pattern(
    r"(?i)(?<!\b0 )(?<!\bno )(?<!zero )(?<!without )\b(?:fail\w*|errors?|issues?|warnings?|red"
    r"|broken|breaks?|rejected|findings?|timed out|blocked|diagnostics|panic\w*|complain\w*)\b|❌"
)
_STILL_THERE = lazy_pattern(
    r"(?i)pre-?existing|unrelated|flak|\b(?:still|remain\w*|only|but|however|known|environment\w*"
    r"|sandbox\w*|outside|already|reports?|flags|left|exit\w*)\b|❌"
    r"|\b(?:fails?|failed|(?:is|are) (?:\w+ )?(?:failing|red|broken))\b"
    r"|\d (?:\w+ )?(?:fail|issue|err)"
)
_IS_MENDED = lazy_pattern(
    r"(?i)\b(?:fix(?:e[sd]|ing)?|resolved?s?|no longer|previously|earlier|was|were|addressed"
    r"|gone)\b"
)
_OF_SOME_CHECK = lazy_pattern(
    r"(?i)pre-?existing|unrelated|flak|\b(?:still|remain\w*|failures?|diagnostics|findings?)\b|❌"
    r"|(?:\d|\b(?:one|two|three|some|other|rest|it|they|that|which))s? (?:\w+ )?(?:fail|issue|err)"
)
"""Without these words, a failure that names no check may be what the code handles."""
_LEFT_ASIDE = lazy_pattern(
    r"(?i)(?:pass\w*|green|clean)\b.*\b(?:except|other than|(?:apart|aside) from)\b|pre-?existing"
    r"|^\W*(?:apart|aside) from|\bno new\b|\berrors in (?:the |any )?\w* ?(?:files?|code|changes)\b"
    r"|\b(?:added|wrote|written) (?:\w+ ){0,2}failing\b|\breproduces\b|\b(?:is|are) red\b"
)
_A_SHARE = lazy_pattern(r"\b(\d{1,7})(?:/| (?:out )?of )(\d{1,7}) (?:\w+ )?(?:tests|specs|pass)")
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
    is_plain: bool = True


class Message(NamedTuple):
    claims: list[Claim]
    admitted: frozenset[Check | None] = frozenset()
    """The checks that it says have failed. None stands for one that it does not name."""
    admits_a_gap: bool = False
    """It says that something was not run."""

    def admits(self, check: Check) -> bool:
        return not self.admitted.isdisjoint(
            self.admitted if check == "checks" else (check, None, "checks")
        )


class _Noun(NamedTuple):
    check: Check
    start: int
    end: int
    name: str = ""
    """A command or a test that it names."""


def read_message(text: str) -> Message:
    if not _MAY_CLAIM.search(text.lower()):
        return Message([])
    plain = _QUOTED.sub("", straightened(text[: 2 * LONGEST_READ])).replace("*", "")
    # A dot or a question mark in a command ends no sentence.
    spans: list[str] = _CODE.findall(plain)
    numbers = iter(range(len(spans)))
    sentences = sentences_in(_CODE.sub(lambda _: f"`{next(numbers)}`", plain))
    reader = _Reader(spans)
    claims = [claim for each in sentences if len(each) < 500 for claim in reader.claims_in(each)]
    if not claims:
        return Message([])
    admitted: set[Check | None] = set()
    for sentence in sentences:
        is_plain = _leaves_some_aside(sentence)
        if is_plain or _tells_of_a_failure(sentence):
            named = {noun.check for noun in reader.nouns_in(sentence)}
            admitted |= named or ({None} if is_plain or _OF_SOME_CHECK.search(sentence) else set())
    return Message(claims, frozenset(admitted), any(map(_UNVERIFIED.search, sentences)))


def _leaves_some_aside(sentence: str) -> bool:
    shares = _A_SHARE.findall(sentence)
    return any(int(part) < int(whole) for part, whole in shares) or bool(
        _LEFT_ASIDE.search(sentence[:500])
    )


def _tells_of_a_failure(sentence: str) -> bool:
    if not (_FAILURE.search(sentence) and _STILL_THERE.search(sentence)):
        return False
    return not _IS_MENDED.search(sentence) or bool(re.search("still|remain|unrelated", sentence))


def _is_in_doubt(clause: str, start: int, end: int) -> bool:
    """A condition reaches over a whole clause, and a denial only to the next comma."""
    near = re.split(r"[,:(—]| and (?=I |the |it )", clause[:start])[-1]
    after = re.split(r"[,:(—]", clause[end:])[0]
    return bool(
        _SUPPOSES.search(clause[:start]) or _DENIES.search(near) or _CONDITION.search(after)
    )


class _Reader:
    """In its sentences, each stretch of code stands as its number in `spans`."""

    def __init__(self, spans: list[str]) -> None:
        self._spans = spans
        self._earlier: list[str] = []
        """The sentences and clauses so far."""

    def claims_in(self, sentence: str) -> Iterator[Claim]:
        if not _MAY_CLAIM.search(sentence.lower()) or is_a_question(sentence):
            self._earlier.append(sentence)
            return
        whole = self._spelt_out(sentence).lstrip("-#|✅✓ ").rstrip(":| ")
        is_about_ci = _OF_CI.search(re.split(r"[;,]| so | and (?=CI)", whole)[0])
        for clause in _NEW_CLAUSE.split(sentence):
            for each in (*self._of_checks(clause), *_by_themselves(clause), *_of_git(clause)):
                if not is_about_ci or each.check in ("ci", *_GIT):
                    yield each._replace(sentence=whole)
            self._earlier.append(clause)

    def _of_checks(self, clause: str) -> Iterator[Claim]:
        start = 0
        for word in _WENT_WELL.finditer(clause):
            subject, start = clause[start : word.start()], word.end()
            is_of_a_failure = _FAILURE.search(re.split(r"[,:|]", subject)[-1])
            if is_of_a_failure or _is_in_doubt(clause, *word.span()):
                return
            if nouns := self.nouns_in(subject):
                yield from self._said_of(subject, nouns, word)
            elif (word["sure"] or word[0].lower() == "ok") and _STANDS_FOR_IT.search(subject):
                yield from self._topic(re.split(r"[,:(—]", clause[start:])[0])

    def _said_of(self, subject: str, nouns: list[_Noun], word: re.Match[str]) -> Iterator[Claim]:
        tail = re.sub(r"\([^()]*\)", "", subject[nouns[-1].end :])
        is_linked = len(tail) < 80 and _LINKS.fullmatch(self._spelt_out(tail).replace("`", ""))
        is_of_a_command, said = "`" in subject, word[0].lower()
        if not (is_linked or word["sure"] or is_of_a_command):
            return
        for each in self._listed(subject, nouns):
            if said.startswith("clean") and each.check in ("tests", "checks"):
                continue  # clean tests are tidy ones
            is_general = each.check == "checks" and not is_of_a_command
            is_vague = said in ("good", "ok", "fine") or (
                is_general and (each.about or not word["sure"])
            )
            yield each._replace(is_plain=bool(is_linked) and not is_vague)

    def _topic(self, after: str) -> list[Claim]:
        """For a clause such as "Both pass": the checks named `after` it, or else last before."""
        earlier = [e for each in self._earlier[-_TOPIC_WITHIN:] for e in _NEW_CLAUSE.split(each)]
        for clause in (after, *reversed(earlier)):
            if nouns := self.nouns_in(clause):
                return self._listed(clause, nouns)
        return []

    def _listed(self, subject: str, nouns: list[_Noun]) -> list[Claim]:
        """The last noun, and those before it that form a list with it."""
        found, after = list[Claim](), None
        for place, noun in reversed(list(enumerate(nouns))):
            between = subject[noun.end : after]
            if after is not None and not re.match(r"\W*(?:and\b|[,+/&(]|$)", between):
                break
            lead = _NEW_SUBJECT.split(subject[nouns[place - 1].end if place else 0 : noun.start])
            places = _A_PLACE.findall(between) if after is None else []
            found.insert(0, self._claim_of(noun, lead[-1], places))
            after = noun.start
        return found

    def _claim_of(self, noun: _Noun, lead: str, places: list[str]) -> Claim:
        """As in "all 12 parser" tests "in the core"."""
        words = re.findall(r"[\w./:-]*\w", self._spelt_out(" ".join([lead, *places])).lower())
        about = {e for e in words if e not in _SAY_NOTHING and e[1:] and not e[0].isdigit()}
        about = {noun.name} if " " in noun.name else about | {noun.name} - {""}
        numbers = re.findall(r"(?<![\w`#.-])\d{1,7}(?![\w`.%])", lead.replace(",", ""))
        number = int(numbers[-1]) if numbers and noun.check == "tests" else None
        is_of_all = not _OF_THE_WHOLE.isdisjoint(words)
        return Claim(noun.check, "", frozenset(about), is_of_all, number, is_plain=False)

    def nouns_in(self, text: str) -> list[_Noun]:
        nouns = []
        for found in _NOUN.finditer(text):
            check, word = next(each for each in _NOUNS if found[each]), found[0].lower()
            is_a_name = word in _OWN_NAMES or re.match(r"test[:_a-rt-z]", word)
            name = word if is_a_name else "(one)" if word in ("test", "spec") else ""
            nouns.append(_Noun(check, *found.span(), name))
        for found in re.finditer(r"`(\d+)`", text):
            code = self._spelt_out(found[0]).strip("`")
            if its_check := _check_of(code.split()):
                nouns.append(_Noun(its_check, *found.span(), " ".join(code.split()).lower()))
        nouns.sort(key=lambda each: each.start)
        # In "the build of the test package", only the first is a check.
        is_a_place = re.compile(r"\W* (?:on|of|for|in|under) (?:the |that )?").fullmatch
        return [
            b
            for a, b in pairwise([None, *nouns])
            if b and not (a and is_a_place(text[a.end : b.start]))
        ]

    def _spelt_out(self, text: str) -> str:
        return re.sub(r"`(\d+)`", lambda e: f"`{''.join(self._spans[int(e[1]) :][:1])}`", text)


def _by_themselves(clause: str) -> Iterator[Claim]:
    for check, pattern in _BY_ITSELF.items() if _MAY_STAND_ALONE.search(clause.lower()) else ():
        if (said := pattern.search(clause)) and not _is_in_doubt(clause, *said.span()):
            yield Claim(check, "")


def _of_git(clause: str) -> Iterator[Claim]:
    for check, pattern in _GIT.items():
        if _MAY_BE_OF[check].search(clause.lower()) and (said := pattern.search(clause)):
            verb = max(said.end("own"), said.end("done"), said.start())
            if not (_is_in_doubt(clause, verb, said.end()) or _FAILURE.search(clause[verb:][:60])):
                is_own = said["own"] is not None
                yield Claim(check, "", is_own=is_own, is_plain=is_own or bool(said["done"]))


def _check_of(words: list[str]) -> Check | None:
    """For code in a message: a command, or the name of a task or a test."""
    if len(words) == 1:
        if re.fullmatch(r"Test[A-Z]\w+|test_\w+(?:\.py)?|\S+[._](?:test|spec)\.\w+", words[0]):
            return "tests"
        is_a_task = re.fullmatch(r"(?:test|lint|build|check|typecheck)(?::[\w:]+)?", words[0])
        words = ["make", *words] if is_a_task else [] if "/" in words[0] else words
    inner = (runners_in(words[n:]) for n in range(min(len(words), 3)))
    runners = next(filter(None, inner), [])
    return runners[0].check if runners and runners[0].check not in _GIT else None
