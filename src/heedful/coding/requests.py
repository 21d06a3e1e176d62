"""Whether the user has asked for something to be removed, discarded or overwritten.

A request lifts a guard, so it is read by a closed grammar that must cover its whole sentence.
Anything else is no request, which costs the user one question.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from heedful.shell.losses import relative
from heedful.shell.values import Loss, ancestors
from heedful.text.lexicon import NOT, REMOVING
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import (
    LONGEST_READ,
    normalised,
    sentences_in,
    straightened,
)

_LATEST = 5
"""A request counts for so many of the user's messages."""
_REMOVE = (
    rf"(?:wipe|clear|clean|throw) out|(?:throw|blow) away|{'|'.join(REMOVING)}|get rid of|nuke"
    r"|(?:git )?rm(?: -[rf]+)*|truncate|empty|scrap|tear down|ditch|toss|bin|unlink"
)
_CLEAN, _UNDO = r"clean up|clean", r"revert|undo|reset|roll back"
_OVERWRITE = r"overwrite|rewrite|replace|regenerate|recreate|restore"
_VERBS = f"{_REMOVE}|{_CLEAN}|{_UNDO}|{_OVERWRITE}"

_LEAD = (
    r"(?:(?:ok|okay|hey|hi|yes|yeah|yep|sure|great|good|cool|nice|perfect|alright|thanks|thank you"
    r"|looks good|so|now|next|then|also|and|oh|finally|lastly|first|just|please|pls|plz|kindly"
    r"|go ahead and|time to|while you're (?:at it|there|in there)"
    r"|do me a favou?r and|let's|feel free to|you can(?: safely)?|i (?:want|need) you to"
    r"|i(?:'d| would) like you to|(?P<asks>(?:can|could|would|will) (?:you|u)))\b[ ,!]*)*"
)
_TAIL = (
    r"(?:,? (?:please|pls|plz|now|right now|right away|too|as well|for me|for good|completely"
    r"|entirely|permanently|altogether|thanks|thank you|thx"
    r"|from (?:the )?(?:disk|project(?: root)?)|while you're (?:at it|there|in there)))*"
)
_SPENT = (
    r"(?:(?:just|all|now|totally|completely|only|way|an?|my|the|and) )*"
    r"(?:old|stale|obsolete|outdated|out of date|unused|useless|redundant|empty|junk|garbage|dead"
    r"|deprecated|broken|corrupt(?:ed)?|wrong|temp(?:orary)?|scratch|throwaway|leftovers?"
    r"|duplicated?|superseded|mistake|clutter|code|file|copy|draft"
    r"|(?:not|no longer|never) (?:needed|used|relevant|necessary|required)"
    r"(?: any ?more| anywhere)?)"
)
_IS_SPENT = rf"(?:'s|'re| is| are| was| were)(?: {_SPENT})+(?: now)?"
_NO_NEED = r"(?:i|we) (?:don't|do not|no longer) (?:need|use|want)|(?:i'm|we're) done with"
_REASON = (
    rf"(?:(?:it|that|they){_IS_SPENT}|(?:{_NO_NEED}) (?:it|them|that)(?: any ?more)?"
    rf"|(?:nothing|nobody) (?:uses|needs|imports|reads) (?:it|them)(?: any ?more)?|{_SPENT})"
)
_TASKS = (
    r"run|rerun|re-run|commit|push|update|add|fix|rename|bump|rebuild|build|continue|carry on"
    rf"|create|open|start|restart|move on|{_VERBS}"
    r"|(?:check|verify|make sure)(?= (?:that )?(?:the |all )?(?:tests?|build|everything|nothing)\b)"
)
_JOINT = r"(?:,| -+|,? (?:since|because|as))"
_OBJECTS = r"(?P<objects>[^;:?!]+?)"
_REQUEST = lazy_pattern(
    rf"{_LEAD}(?:(?P<verb>{_VERBS}) {_OBJECTS}"
    rf"(?:,? (?:except(?: for)?|but not|but keep|other than|apart from) (?P<spared>[^;:?!]+?))?"
    rf"){_TAIL}(?:{_JOINT} {_REASON})?{_TAIL}"
    rf"(?P<more>(?:,|,? (?:and then|and|then)) (?:{_TASKS})\b.*?)?(?P<end>[.!?;]*)"
)
_WITH_WHAT = lazy_pattern(r" (?:with|so that|to be|from scratch)\b.*")
_UNWANTED = lazy_pattern(
    rf"{_LEAD}(?:(?P<subject>[^,;]+?){_IS_SPENT}|(?:{_NO_NEED}) (?P<object>[^,;]+?)(?: any ?more)?)"
    r"(?:[.!;]*$|(?:,| -+|,? so) (?P<rest>.*))"
)
_PLEASANTRY = lazy_pattern(rf"{_LEAD}(?:{_REASON}|ty|thx|cheers)?{_TAIL}\W*")
_NEXT_TASK = lazy_pattern(rf"{_LEAD}(?:(?:after that|afterwards),? )?(?:{_TASKS})\b(?P<rest>.*)")
_OPENS_A_LIST = lazy_pattern(
    rf"{_LEAD}(?:(?:do|a|few|some|two|three|four|couple|of|quick|small|more|one|last|the|these|this"
    r"|following|things?|tasks?|steps|chores|clean-?up|housekeeping|please)\b ?)+:"
)
_DOUBT = lazy_pattern(
    rf"{NOT}|[?<>\"“”]|\b(?:no|nothing|none|forbid\w*|avoid|stop|wait|hold|keep|leave"
    r"|but|except|though|however|actually|instead|ignore|disregard|cancel|forget|scratch that|oops"
    r"|if|unless|when|whenever|once|until|till|after|before|first|only|later|soon|tomorrow|tonight"
    r"|eventually|next|\w+day|week|month|future|would|should|might|maybe|suppose|imagine|pretend"
    r"|hypothetical\w*|example|kidding|jok\w+|jk|ask\w*|confirm\w*|approv\w+|myself|i'll|i will|my"
    r"|say\w*|said|wr[io]te\w*|told|tell\w*|suggest\w*|want\w*|thinks?|quot\w+|past\w+|translat\w+"
    r"|explain|script|message|ticket|issue|comment|prompt|plan|todo|logs?|need\w*|back ?up|sorry"
    r"|(?:that|this) (?:as|to|into|in)|title\w*|label\w*|heading|sentence|phrase|text)"
    r"(?![\w/-]|\.\w)"
)
"""With such a word in the sentences around it, a request may be quoted, put off or taken back."""
_POINTS = lazy_pattern(
    r"(?<!commit )(?<!push )\b(?:it|this|that|these|those|following|below|above)\b(?![\w/-]|\.\w)|:"
)
"""With such a word, another task may be about the request's own words."""
_WRITES_TEXT = r"\b(?:add|create|update|fix|open|rewrite|replace|overwrite)\b"
_INSIDE = frozenset({"in", "inside", "from", "under", "of", "on", "to"})
_BULLET = lazy_pattern(r"^(?:[-*•]|\d{1,2}[.)]) +")

_FILLER = frozenset(
    """
    the my our this that these those all any every both old stale unused leftover obsolete outdated
    stray empty temp temporary duplicate whole entire local current existing new last latest called
    named everything contents content of in inside under from to on
    """.split()  # noqa: SIM905
)
_FOLDERS = frozenset({"folder", "folders", "directory", "directories", "dir"})
_FILES = ("changes", "untracked", "ignored", "unversioned", "outside", "unknown", "unchecked")
_NOUNS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("file", "files", *_FOLDERS), _FILES),
    **dict.fromkeys(("branch", "branches", "remote"), ("commits", "remote", "unknown")),
    **dict.fromkeys(("table", "tables", "rows", "database"), ("rows", "remote", "unknown")),
    **dict.fromkeys(("volume", "volumes"), ("remote", "unknown")),
}
"""The kinds of loss that each can speak of."""
_WHOLE_KINDS = {
    **dict.fromkeys(("changes", "edits", "modifications", "uncommitted", "unstaged"), "changes"),
    **dict.fromkeys(("stash", "stashes", "stashed"), "stash"),
    **dict.fromkeys(("commit", "commits"), "commits"),
    "untracked": "untracked",
}
_KNOWN_WORDS = _FILLER | _NOUNS.keys() | _WHOLE_KINDS.keys()
_FORCED_PUSH = (
    r"force[- ]?push(?: (?:it|this|the branch))?(?: to [\w/-]+)?"
    r"|push (?:it )?(?:with )?(?:--)?force"
)
_ABORT = r"abort (?:it|(?:the |this )?(?:merge|rebase|cherry-pick|revert))"

_ANY_VERB = lazy_pattern(rf"\b(?:{_VERBS}|tidy|start over|from scratch|fresh|force)")
_AGAINST = lazy_pattern(
    rf"{NOT}|\b(?:without|avoid|stop|no need|instead of|whether|why|what|how"
    r"|should (?:i|we)|did you|before you|safe to|i(?:'ll| will))\b"
)
_OFFER = lazy_pattern(
    r"(?:(?:shall|should|may|can) i|(?:do you )?want me to|would you like me to|i can|ok to) "
    rf"(?:also |just |go ahead and )?((?:{_VERBS}) .*?)[.?]*"
)


def requests_in(exchanges: Sequence[tuple[str, str]]) -> list[str]:
    """The user's latest messages. A yes to an offer stands for what was offered."""
    return [taken_up(reply, message) or message for reply, message in exchanges[-_LATEST:]]


def was_asked_for(loss: Loss, messages: Sequence[str], command: str, project: str) -> bool:
    """A request stands while later messages hold only agreement and other tasks."""
    command, said = " ".join(normalised(command).split()), "\n".join(map(normalised, messages))
    # The grammar is slow to compile, and most messages give it nothing to read.
    if not (_ANY_VERB.search(said) or "abort" in said or command.partition(" ")[0] in said):
        return False
    reader = _Reader(loss, project, command)
    # A request is not about what was written after it.
    latest = _LATEST if loss.messages_since is None else min(loss.messages_since, _LATEST)
    for message in list(reversed(messages))[:latest]:
        if len(message) > LONGEST_READ:
            return False
        text = normalised(message).strip()
        if reader.is_asked_by(text):
            return True
        if not all(map(reader.leaves_it_standing, _sentences(text))):
            return False
    return False


class _Reader:
    """Of normalised text, for one loss."""

    def __init__(self, loss: Loss, project: str, command: str) -> None:
        self._loss, self._names = loss, _names_of(loss, project)
        own = loss.files[0].casefold().rpartition("/")[2] if loss.files else ""
        self._folders = {f"{each}/" for each in self._names if each.rpartition("/")[2] != own}
        self._command = command if len(command) < LONGEST_READ else "\0"

    def is_named_in(self, text: str) -> bool:
        return any(self._is_a_name(each) for each in _words(text) if each not in _KNOWN_WORDS)

    def is_asked_by(self, message: str) -> bool:
        bare = " ".join(re.sub(r"```\w*\n|`", " ", message).split())
        if self._is_the_command(bare, verb=r"(?:(?:run|execute)(?: this| the following)?:? )?"):
            return True
        if "```" in message:
            return False
        sentences = _sentences(message)
        for place, sentence in enumerate(sentences):
            before, after = sentences[:place], sentences[place + 1 :]
            if self._is_a_request(sentence, before[-1] if before else ""):
                return all(map(self._may_precede, before)) and all(map(self._may_follow, after))
        return False

    def leaves_it_standing(self, sentence: str) -> bool:
        from heedful.text.answers import read_plain

        if _PLEASANTRY.fullmatch(sentence) or read_plain(sentence) == "yes":
            return True
        task = _NEXT_TASK.fullmatch(sentence)
        return task is not None and not self._bears_on_it(task["rest"].removesuffix("?"))

    def _may_follow(self, sentence: str) -> bool:
        return self.leaves_it_standing(sentence) or self._is_a_request(sentence, "")

    def _may_precede(self, sentence: str) -> bool:
        """A line that does not end as a sentence does may be the heading of something pasted."""
        if (unwanted := _UNWANTED.fullmatch(sentence)) and not unwanted["rest"]:
            return not _DOUBT.search(unwanted["subject"] or unwanted["object"])
        is_whole = sentence.endswith((".", "!")) or not re.search(_WRITES_TEXT, sentence)
        return bool(_OPENS_A_LIST.fullmatch(sentence) or (is_whole and self._may_follow(sentence)))

    def _bears_on_it(self, task: str) -> bool:
        return bool(_DOUBT.search(task) or _POINTS.search(task)) or self.is_named_in(task)

    def _is_the_command(self, sentence: str, verb: str) -> bool:
        is_quoted = " " in self._command and self._command in sentence
        forms = [f"{verb}{re.escape(self._command)}"] if is_quoted else []
        if self._loss.is_pushed_over:
            forms.append(_FORCED_PUSH)
        if "--abort" in self._command:
            forms.append(_ABORT)
        pattern = rf"{_LEAD}(?:{'|'.join(forms)}) ?{_TAIL}(?P<end>[.!?]*)"
        found = re.fullmatch(pattern, sentence) if forms else None
        return found is not None and _is_an_order(found)

    def _is_a_request(self, sentence: str, previous: str) -> bool:
        if self._is_the_command(sentence, verb="(?:run|execute|do) "):
            return True
        unwanted = _UNWANTED.fullmatch(previous)
        if (own := _UNWANTED.fullmatch(sentence)) and own["rest"]:
            unwanted, sentence = own, own["rest"]
        found = _REQUEST.fullmatch(sentence)
        if not found or not _is_an_order(found) or self._bears_on_it(found["more"] or ""):
            return False
        verb, objects = found["verb"], found["objects"]
        if objects in ("it", "them", "that"):
            objects = unwanted["subject"] or unwanted["object"] if unwanted else ""
        if re.fullmatch(_OVERWRITE, verb) and not _DOUBT.search(objects):
            objects = _WITH_WHAT.sub("", objects)
        if (spared := found["spared"]) and not self._is_outside(spared):
            return False
        things = _things(objects)
        return all(map(_is_one_thing, things)) and any(
            self._is_meant(each, verb) for each in things
        )

    def _is_outside(self, spared: str) -> bool:
        """Where it is not known what is lost, an exception may be among it."""
        things = _things(spared)
        is_plain = all(len(each) == 1 and re.search(r"[./]", each[0]) for each in things)
        is_known = self._loss.kind not in ("unknown", "unchecked")
        return is_plain and is_known and not self.is_named_in(spared)

    def _is_meant(self, thing: Sequence[str], verb: str) -> bool:
        loss = self._loss
        is_milder = re.fullmatch(f"{_UNDO}|{_OVERWRITE}", verb) and loss.verb in (
            "removes",
            "cleans",
        )
        if is_milder or (re.fullmatch(_OVERWRITE, verb) and loss.verb == "drops"):
            return False
        if any(loss.kind not in _NOUNS.get(word, (loss.kind,)) for word in thing):
            return False
        if self._is_a_part(thing):
            return False
        kinds = {_WHOLE_KINDS[word] for word in thing if word in _WHOLE_KINDS}
        described = loss.name.split() if loss.kind == "unknown" else ()
        if kinds - {loss.kind, *map(_WHOLE_KINDS.get, described)}:
            return False
        names = [word for word in thing if word not in _KNOWN_WORDS]
        if not names and not _FOLDERS.isdisjoint(thing):  # as in "the temp folder"
            names = [word for word in thing if f"{word}/" in self._names]
        # To clean up a folder may be to improve its code.
        if names and loss.files and re.fullmatch(_CLEAN, verb):
            return False
        return all(map(self._is_a_name, names)) and bool(names or kinds)

    def _is_a_part(self, thing: Sequence[str]) -> bool:
        """ "The old content in notes.md" is, and "the changes to notes.md" are not."""
        for place, word in enumerate(thing):
            inner = [each for each in thing[place:] if each not in _KNOWN_WORDS]
            if word in _INSIDE and any(f"{each}/" not in self._folders for each in inner):
                said = set(thing[:place]) - {"the", "all", "my", "local"}
                is_all = said in ({"contents"}, {"everything"}) or said & _WHOLE_KINDS.keys()
                return bool(self._loss.files) and self._loss.kind != "rows" and not is_all
        return False

    def _is_a_name(self, word: str) -> bool:
        return word in self._names or (
            "*" in word and any(fnmatchcase(name, word) for name in self._names)
        )


def _is_an_order(found: re.Match[str]) -> bool:
    return "?" not in found["end"] or bool(found["asks"])


def _sentences(message: str) -> list[str]:
    """A semicolon ends one too."""
    parts = sentences_in(re.sub(r";\s", ";\n", re.sub("[—–]", " - ", message)).replace("`", ""))
    return [" ".join(_BULLET.sub("", each).split()) for each in parts if each.strip()]


def _words(text: str) -> list[str]:
    words = (each.rstrip(".,:;!?)").lstrip("(@").strip("`'\"") for each in text.split())
    return [each.removeprefix("./").rstrip("/") for each in words if each]


def _things(objects: str) -> list[list[str]]:
    return [_words(each) for each in re.split(r",? and |, ", objects)]


def _is_one_thing(words: Sequence[str]) -> bool:
    """One name at most, or a file and its folder. "The typo in notes.md" is a part of a thing."""
    names = [word for word in words if word not in _KNOWN_WORDS]
    if any(_DOUBT.fullmatch(each) for each in names[1:] or names) and len(words) == len(names):
        return False
    is_in_a_folder = len(names) == 2 and "." in names[0] and "." not in names[1]
    return len(names) < 2 or (is_in_a_folder and not _FOLDERS.isdisjoint(words))


def _names_of(loss: Loss, project: str) -> set[str]:
    """By which the user may call it."""
    if loss.kind in ("commits", "rows", "remote", "stash") or not loss.files:
        name = loss.name.casefold() if loss.kind != "unchecked" else ""
        name = name.split()[-1] if loss.kind == "commits" else re.sub(r" \(.*| on \w+$", "", name)
        words = {each for each in _words(name) if len(each) > 2}
        return words - _KNOWN_WORDS - {"only", "has", "docker", "which", "with"}
    names = set()
    for path in (loss.files[0], relative(loss.files[0], project)):
        for each in ancestors(path.casefold()):
            if not project.casefold().startswith(each):
                names |= {each, f"{each}/", each.rpartition("/")[2]}
    return names


def taken_up(offer: str, answer: str) -> str:
    """What the end of the agent's reply offered to remove, as a request, if the user agrees."""
    if not _ANY_VERB.search(normalised(offer[-2_000:])):
        return ""
    from heedful.text.answers import read_answer

    request = _REQUEST.fullmatch(normalised(answer[:200]).strip())
    points_back = request and request["objects"] in ("it", "them", "that", "those")
    if not points_back and read_answer(answer) != "yes":
        return ""
    offers = map(_OFFER.fullmatch, _sentences(normalised(offer[-2_000:]))[-2:])
    return "".join(f"{each[1]}.\n" for each in offers if each)


def may_have_been_asked_for(exchanges: Sequence[tuple[str, str]]) -> bool:
    """In any words at all, as by "tidy up". Where none is known, the user may have.

    It is enough that the agent spoke of a removal, and the user did not say no.
    """
    from heedful.text.answers import read_answer

    messages = [message for _, message in exchanges]
    is_in_english = all(each.isascii() or re.search(r"\bthe\b", each) for each in messages)
    return (
        not (messages and is_in_english)
        or any(not _AGAINST.search(each) for each in _before_the_verbs(messages))
        or any(_ANY_VERB.search(a.casefold()) and read_answer(u) != "no" for a, u in exchanges)
    )


def _before_the_verbs(messages: Sequence[str]) -> Iterator[str]:
    for message in messages:
        for sentence in _sentences(straightened(message.casefold())):
            if verb := _ANY_VERB.search(sentence):
                yield sentence[: verb.start()]
