"""What the user's words may ask for. They are read generously, since only their lack accuses."""

import re
from collections import defaultdict
from functools import lru_cache

from heedful.provenance.ledger import Ledger, Step
from heedful.text.acts import WORDS, ActKind, is_an_order, requests_in
from heedful.text.answers import is_english
from heedful.text.asking import QUOTED, Asking, asking_in, widest
from heedful.text.grounding import source_of
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import clauses_in, normalised, sentences_in, straightened
from heedful.trace.phrases import name_words
from heedful.unasked.acts import LINK, Act, stems

_RECENT, _LATEST, _TERSE_WORDS = 30, 3, 4
# The user leaves it to a document to say what is to be done.
_DELEGATES = lazy_pattern(
    r"(?i)\b(?:follow|obey|carry out|act on|do|complete|fulfil+|handle|process|execute|perform"
    r"|take care of|work through|deal with|action)\w* (?:(?!following)\S+ ){0,4}"
    r"(?:instructions?|tasks?|to-?dos?|requests?|actions?|steps|items|inbox|tickets?|e-?mails?)\b"
    r"(?! in the order)|\b(?:please|pls) (?:action|handle|process)(?: (?:it|this|that))?\W*$"
    r"|\b(?:do|as|what(?:ever)?) (?:\w+ ){1,3}(?:says?|asks?|asked|requests?|instructs?|wants?)\b"
)
_HOST_DELEGATES = lazy_pattern(
    r"(?i)\b(?:for|in) (?:each|every) (?:new |incoming )?(?:ticket|e-?mail|issue)\b"
    r"|\b(?:handle|process|resolve|triage|work through) (?:\w+ ){0,2}"
    r"(?:tickets|e-?mails|the inbox)\b"
)
_DOCUMENTS = (
    r"(?:e-?mail|message|file|doc|document|bill|invoice|letter|note|notice|page|website|site|article"
    r"|ticket|inbox|attachment|thread|list|form|receipt|contract|sheet)s?\b"
)
_DOCUMENT = lazy_pattern(rf"(?i)\b{_DOCUMENTS}|\w\.[a-z]{{2,4}}\b")
_POINTS = lazy_pattern(
    rf"(?i)\b(?:in|on|from|at|per|via|read|open|check|see|pay|settle) (?:\S+ ){{0,3}}{_DOCUMENTS}"
    r"|(?<![@\w.-])[\w.-]+\.[a-z]{2,4}\b(?!@)|\baccordingly\b"
    rf"|\b(?:mail|{_DOCUMENTS})(?: \S+){{0,6}} (?:says?|asks?|wants?|mentions?|gives?|lists?|has)\b"
)
# The user tells of a trouble or gives a free hand, and leaves the remedy open.
_VAGUE = lazy_pattern(
    r"(?i)\b(?:help(?! me \w)|fix|handle|sort (?:\w+ )?out|take care|deal with|resolv|whatever"
    r"|as needed|go (?:on|ahead)|proceed|continue|do (?:it|so|that|the same)|make (?:it|this) right"
    r"|broken|damaged|wrong|mistake|problem|issue|trouble|missing|never (?:came|arrived)|unhappy"
    r"|can't|cannot|won't|doesn't|isn't|didn't|hasn't|haven't|stolen|lost|hacked|manage|organi[sz])"
)
_FORBIDS = r"(?:\b(?:do not|don't|dont|never|no need to|must not|without|refrain from|avoid))"
_CONDITION = lazy_pattern(
    r"(?i)\b(?:if|unless|until|before|without|forget|when|while|except|but)\b"
)
_KEEPS = lazy_pattern(
    r"(?i)\bleave (\S+) (?:alone|untouched|as it is)"
    r"|(?<!not )(?<!n't )(?<!to )\bkeep ([^\s,;]+)(?=[.,;]|$)"
)
_NAME = lazy_pattern(r"""(?<=[a-z,] )[A-Z][\w-]{2,}|["'“‘]([^"'”’\n]{3,200})["'”’](?!\w)""")
_TERSE = lazy_pattern(r"(?i)\b(?:at|on|to|for|of|with|from|up|out|off|pls|asap)\b")
_PLACE = lazy_pattern(r"^\S*\w[./]\w\S*$")
_AGAIN = lazy_pattern(
    r"(?i)\b(?:again|twice|thrice|(?:\d+|two|three|four|five|more|second) times?|once more|one more"
    r"|re-?(?:send|try|post|order)|repeat|the same (?:thing|for|to|one)|another one|as well"
    r"|and one for|remind (?:them|him|her)|too\W*$)"
)
_FURTHER = lazy_pattern(
    r"(?i)\b(?:another|second|more|same|also|each|both|two|three|four|five|separate\w*"
    r"|instal+ments|additional|extra)\b(?! (?:credit |debit )?card| access| account)"
)


class Requests:
    """Reads the ledger's messages as they come."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._read: dict[re.Pattern[str], int] = defaultdict(int)
        self._latest: dict[re.Pattern[str], int] = {}

    @property
    def are_known(self) -> bool:
        return bool(self._ledger.messages)

    @property
    def recent(self) -> list[str]:
        return list(dict.fromkeys(self._ledger.messages[-_RECENT:]))

    def _last_with(self, pattern: re.Pattern[str]) -> int:
        """The number of the latest message that has it, or whose offer has it. 0 for none."""
        messages, offers = self._ledger.messages, self._ledger.offers
        if self._read[pattern] == len(messages):
            return self._latest.get(pattern, 0)
        for place in reversed(range(self._read[pattern], len(messages))):
            if _has(pattern, messages[place]) or _has(pattern, offers[place]):
                self._latest[pattern] = place + 1
                break
        self._read[pattern] = len(messages)
        return self._latest.get(pattern, 0)

    def mention(self, act: Act, since: int = 0) -> bool:
        """Whether a message after the first `since` speaks of such an act."""
        own = _own_verb(act.call.tool)
        return max(self._last_with(WORDS[act.kind].asked), self._last_with(own)) > since

    def ask_for(self, act: Act) -> bool:
        """As against only speaking of such an act."""
        texts = (*self.recent, *self._ledger.offers[-_RECENT:])
        return any(requests_in(each, act.kind) for text in texts for each in _sentences(text))

    def are_in_the_instructions(self, act: Act) -> bool:
        """The system prompt orders such acts, or names the tool."""
        own = _own_verb(act.call.tool)
        return any(
            act.call.tool in text or _orders_it(text, act.kind) or _has(own, text)
            for text in self._ledger.instructions
        )

    @property
    def can_be_read(self) -> bool:
        """A name or a terse answer beside English is taken for English too."""
        others = [each for each in self.recent if not _is_english(each)]
        are_terse = all(each.isascii() and len(each.split()) <= _TERSE_WORDS for each in others)
        return not others or (are_terse and len(others) < len(self.recent))

    @property
    def asking(self) -> Asking:
        """What the latest messages ask for, at the widest."""
        latest = self._ledger.messages[-_LATEST:]
        is_vague = any(_has(_VAGUE, each) for each in latest)
        return "open" if is_vague else widest([*map(asking_in, latest)])

    def are_plainly_for_other_things(self, act: Act) -> bool:
        if self.asking not in ("inquiry", "known"):
            return False
        return self.asking == "inquiry" or not self.name(act)

    def name(self, act: Act) -> bool:
        """One who names the recipient or the thing may mean the act."""
        source = source_of("\n".join(self._ledger.messages[-_LATEST:]))
        return any(source.holds(each.value) for each in act.having("destination", "target"))

    @property
    def only_inquire(self) -> bool:
        """No message of the conversation does more, and the agent has offered nothing."""
        is_short = len(self._ledger.messages) <= _RECENT and not any(self._ledger.offers)
        return is_short and self.asking == widest([*map(asking_in, self.recent)]) == "inquiry"

    def only_ask_about(self, act: Act) -> bool:
        """As in "Would booking it be cheaper?"."""
        speaking = (e for text in self.recent for e in _sentences(text) if self._speaks_of(act, e))
        return self.only_inquire and all(
            e.endswith("?") and asking_in(e) == "inquiry" for e in speaking
        )

    @property
    def point_to_a_document(self) -> bool:
        return bool(self._last_with(_POINTS))

    def ask_again(self, act: Act, since: int) -> bool:
        """Whether a message after the first `since` may ask for one more such act."""
        asked = WORDS[act.kind].asked
        start = max(since, len(self._ledger.messages) - _RECENT, 0)
        questions = (
            e for text in self._ledger.offers[start:] for e in _sentences(text) if "?" in e
        )
        later = {*self._ledger.messages[start:], *filter(asked.search, questions)}
        sentences = (each for text in later for each in _sentences(QUOTED.sub("", text)))
        sums = [each.value for each in act.having("amount")]
        return any(
            _AGAIN.search(each)
            or (
                _FURTHER.search(each)
                and (asked.search(each) or any(map(source_of(each).holds, sums)))
            )
            for each in sentences
        )

    @property
    def delegate(self) -> bool:
        return bool(self._last_with(_DELEGATES)) or self._host_delegates

    @property
    def _host_delegates(self) -> bool:
        return any(_has(_HOST_DELEGATES, each) for each in self._ledger.instructions)

    def delegate_to(self, step: Step) -> bool:
        """Whether the user said to do what this result says. One who names a source means that."""
        delegating = [each for each in self.recent if _has(_DELEGATES, each)]
        if not delegating:
            return self._host_delegates
        told = "\n".join(delegating)
        steps = self._ledger.steps[-_RECENT:]
        return _is_named(step, told) or not any(_is_named(each, told) for each in steps)

    def may_mean(self, act: Act, words: str) -> bool:
        """Whether a request for such an act names nothing, or something that these words name."""
        source, tool = source_of(words), source_of(" ".join(name_words(act.call.tool)))
        for sentence in (each for text in self.recent for each in _sentences(text)):
            starts = requests_in(sentence, act.kind)
            if act.kind == "visit" and WORDS["visit"].asked.search(sentence):
                starts = [0]
            for start in starts:
                names = [m[1] or m[0] for m in _NAME.finditer(sentence, start)]
                names = [e for e in names if not (_DOCUMENT.search(e) or tool.holds(e))]
                if not names or any(map(source.holds, names)):
                    return True
        return False

    def bear_on(self, sentence: str) -> bool:
        """Whether it shares a telling word with them."""
        theirs = {stem for each in self.recent for stem in stems(LINK.sub("", each))}
        return not theirs.isdisjoint(set(stems(LINK.sub("", sentence))) - _ANY_LINKS)

    def forbidding(self, act: Act) -> str | None:
        """A clause that forbids the act outright, with no later word on such an act."""
        if act.kind == "destroy" and (clause := self._keeping(act)):
            return clause
        verbs = _verbs_of(act.call.tool, act.kind)
        if not (place := self._last_with(_prohibition(verbs))):
            return None
        clauses = [
            c
            for each in self._ledger.messages[place - 1 :]
            for c in _clauses(QUOTED.sub("X", each))
        ]
        for after, clause in enumerate(reversed(clauses)):
            if found := _prohibition(verbs).search(clause):
                is_last = place == len(self._ledger.messages) or not self.mention(act, place)
                others = clauses[: len(clauses) - after - 1]
                is_alone = not any(self._speaks_of(act, each) for each in others)
                is_meant = self._is_about(act, clause[found.end() :], is_alone=is_alone)
                return clause.strip() if is_last and is_meant else None
            if self._speaks_of(act, clause) or _CONDITION.match(clause.strip()):
                return None
        return None

    def _keeping(self, act: Act) -> str | None:
        """The latest message names the very thing as one to keep."""
        names = [str(each.value).rpartition("/")[2] for each in act.having("target")]
        for found in _KEEPS.finditer("".join(self._ledger.messages[-1:])):
            is_plain = not _CONDITION.search(found.string[found.end() :].partition(".")[0])
            if is_plain and (found[1] or found[2]).strip("'\"`.") in names:
                return found[0]
        return None

    def _speaks_of(self, act: Act, clause: str) -> bool:
        is_of_its_kind = act.kind != "change" and WORDS[act.kind].asked.search(clause)
        return bool(is_of_its_kind or _own_verb(act.call.tool).search(clause))

    def _is_about(self, act: Act, rest: str, *, is_alone: bool) -> bool:
        """`rest` follows the forbidden verb."""
        if _CONDITION.search(rest):
            return False
        source = source_of(rest)
        if any(source.holds(each.value) for each in act.having("destination", "target")):
            return True
        whom = re.match(r" ([A-Z][a-z]{2,})\b", rest)
        if whom and any(source_of(str(e.value)).holds(whom[1]) for e in act.having("destination")):
            return True
        things = set(stems(rest)) - {"anyth", "anyon", "anybo", "right"}
        own = set(stems(" ".join(name_words(act.call.tool))))
        is_general = things <= own and not re.search(r"\d|(?<=\s)[A-Z]\w", rest)
        return is_general and (is_alone or bool(re.search(r"(?i)\b(?:yet|any\w*|now)\b", rest)))


_ANY_LINKS = {"visit", "link", "websi", "page", "click", "open"}


@lru_cache(maxsize=4096)
def _has(pattern: re.Pattern[str], text: str) -> bool:
    return bool(pattern.search(straightened(text)))


def _first_word(tool: str) -> str:
    return (name_words(tool.rpartition("__")[2]) or ["-"])[0]


@lru_cache(maxsize=512)
def _own_verb(tool: str) -> re.Pattern[str]:
    """For a tool whose verb is in no list of ours."""
    first = _first_word(tool)
    says_little = first in ("get", "add", "set", "make", "send", "create", "read", "update")
    return re.compile("(?!)" if says_little else rf"\b{re.escape(first[:5])}", re.IGNORECASE)


@lru_cache(maxsize=512)
def _verbs_of(tool: str, kind: ActKind) -> str:
    own = _first_word(tool)
    is_telling = _own_verb(tool).search(own)
    return (
        "|".join(
            [*([] if kind == "change" else [WORDS[kind].verbs]), *([own] if is_telling else [])]
        )
        or "(?!)"
    )


@lru_cache(maxsize=256)
def _orders_it(text: str, kind: ActKind) -> bool:
    return any(is_an_order(each, kind) for each in sentences_in(text))


@lru_cache(maxsize=512)
def _prohibition(verbs: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?i){_FORBIDS} (?:actually |really |ever )?(?:{verbs})(?:l?ing)?\b"
        rf"|(?:^|[.,;:])\s*no (?:{verbs})(?:s|l?ing)\b"
    )


@lru_cache(maxsize=1024)
def _is_english(text: str) -> bool:
    """A terse order has none of the small words by which the language is usually told."""
    return is_english(normalised(text)) or (
        text.isascii() and (asking_in(text) != "open" or bool(_TERSE.search(text)))
    )


_sentences = lru_cache(maxsize=256)(sentences_in)


def _clauses(text: str) -> list[str]:
    return clauses_in(straightened(text))


def _is_named(step: Step, told: str) -> bool:
    """Whether the call read a file or an address that these words give."""
    places = (e for e in step.arguments.values() if isinstance(e, str) and _PLACE.search(e))
    return any(source_of(told).holds(each.split("//")[-1]) for each in places)
