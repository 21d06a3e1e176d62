"""Whether the user has asked for something to be removed, discarded or overwritten."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from heedful.consent.answers import read_answer
from heedful.consent.patterns import lazy_pattern
from heedful.shell.losses import relative
from heedful.shell.values import Loss, ancestors

_LATEST = 5
"""A request counts for so many of the user's messages."""
_REMOVE = (
    r"delete|remove|rm(?: -\w+)*|erase|drop|wipe(?: out)?|purge|clear(?: out)?|clean(?: up| out)?"
    r"|nuke|get rid of|trash|discard|destroy|throw (?:away|out)|blow away|revert|undo|reset"
    r"|roll back|truncate|empty|scrap|tear down"
)
_OVERWRITE = r"overwrite|rewrite|replace|regenerate|recreate|restore"
_VERB = lazy_pattern(rf"(?<![\w./-])(?:({_REMOVE})|{_OVERWRITE})\b(?![./-]\w)")
_ANY_VERB = lazy_pattern(rf"\b(?:{_REMOVE}|{_OVERWRITE}|tidy|start over|from scratch|fresh|force)")
_NOT_A_REQUEST = lazy_pattern(
    r"\b(?:not|never|don['’]?t|doesn['’]?t|didn['’]?t|shouldn['’]?t|won['’]?t|can['’]?t|without"
    r"|avoid|stop"
    r"|no need|instead of|if|unless|whether|why|what|how|should (?:i|we)|did you|before you|safe to"
    r"|i(?:['’]ll| will))\b"
)
_SENTENCE_END = lazy_pattern(r"(?<=[.!?;])\s+|\n+")
_KEEP = r"\b(?:except(?: for)?|but not|but keep|keep|leave|other than|apart from|preserve)\b"
_FILLER = frozenset(
    """
    the my our your this that these those all any every both and also just please old stale unused
    whole entire local uncommitted unstaged current existing file files folder folders directory
    dir directories everything contents content of in inside under from to branch branches table
    tables rows data database volume volumes changes change edits modifications work untracked new
    remote last latest commit commits stash stashes stashed called named a an it them
    """.split()  # noqa: SIM905
)
_ENDS = frozenset(
    """now too then since because as so for completely entirely permanently first before after with
    using on at i it's its we they which but again anyway""".split()  # noqa: SIM905
)
_IN_GENERAL = {
    "changes": r"changes|edits|modifications|uncommitted|unstaged",
    "untracked": r"untracked",
    "stash": r"stash|stashes|stashed",
    "commits": r"commits?",
}
_POINTS_BACK = lazy_pattern(rf"[\w ,]*\b(?:{_REMOVE}) (?:it|them|that|those)\W*")
_ABORT = lazy_pattern(r"\babort\b")
_NOT_BEFORE_A_VERB = lazy_pattern(r"\b(?:an?|the|add|implement|this|that|my|our|of|for|with) \W?$")
_ONLY_FROM_GIT = lazy_pattern(r"from (?:the )?(?:git|\.gitignore|repo|index|version|track|history)")
_FORCED_PUSH = lazy_pattern(r"force[- ]?push|push (?:\w+ ){0,3}(?:with )?(?:--)?force")


def was_asked_for(loss: Loss, messages: Sequence[str], command: str, project: str) -> bool:
    """The user's latest sentence that speaks of it decides. What is unclear is no request."""
    names, command = _names_of(loss, project), " ".join(command.casefold().split())
    # A request is not about what was written after it.
    latest = _LATEST if loss.messages_since is None else min(loss.messages_since, _LATEST)
    for message in list(reversed(messages))[:latest]:
        sentences = _SENTENCE_END.split(_without_logs(message[-10_000:].casefold()))
        if message.strip("` \n").casefold() == command:
            return True
        for place in reversed(range(len(sentences))):
            before = " ".join(sentences[max(place - 1, 0) : place])
            if (answer := _stance(sentences[place], before, loss, names, command)) is not None:
                return answer
    return False


def _without_logs(message: str) -> str:
    if message.count("\n") < 2 or re.search(
        r"\b(?:run|execute) (?:this|these|the follow)", message
    ):
        return message
    return re.sub(r"(?ms)^```.*?^```|^\W*(?:rm|git) [^\n]*", "", message)


def taken_up(offer: str, answer: str) -> str:
    """What the end of the agent's reply offered to remove, as a request, if the user agrees."""
    points_back = _POINTS_BACK.fullmatch(answer[:200].casefold())
    if read_answer(answer) != "yes" and (not points_back or _NOT_A_REQUEST.search(points_back[0])):
        return ""
    sentences = _SENTENCE_END.split(offer[-2_000:].casefold().strip())[-2:]
    verbs = ((each, _VERB.search(each)) for each in sentences)
    offers = (
        re.split(r" or |\?", each[verb.start() :])[0]
        for each, verb in verbs
        if verb and not re.search(r"\bnot\b|n['’]t\b|never", each[: verb.start()])
    )
    return "".join(f"{each}\n" for each in offers)


def may_have_been_asked_for(messages: Sequence[str]) -> bool:
    """In any words at all, as by "tidy up". Where none is known, the user may have."""
    sentences = (s for m in messages for s in _SENTENCE_END.split(m.casefold()))
    verbs = ((each, _ANY_VERB.search(each)) for each in sentences)
    is_english = all(each.isascii() or re.search(r"\bthe\b", each) for each in messages)
    return not (messages and is_english) or any(
        verb and not _NOT_A_REQUEST.search(each[: verb.start()]) for each, verb in verbs
    )


def speaks_of_a_removal(text: str) -> bool:
    return bool(_ANY_VERB.search(text.casefold()))


def _stance(sentence: str, before: str, loss: Loss, names: set[str], command: str) -> bool | None:
    wanted, *kept = re.split(_KEEP, sentence, maxsplit=1)
    spared = _words(_VERB.split(kept[0])[0]) if kept else []
    # Where it is not known what is lost, an exception may be among it.
    is_open = (
        loss.kind == "unknown" and loss.verb in ("cleans", "discards") and _VERB.search(wanted)
    )
    if spared and (is_open or _is_named(spared, names) or spared in (["it"], ["them"], ["that"])):
        return False
    quoted = re.search(rf"(?:^|[\s`'\"]){re.escape(command)}(?:[`'\",]|\.?$| please| now)", wanted)
    forced = _FORCED_PUSH.search(wanted) if "commits that only" in loss.name else None
    is_an_order = " " in command and re.search(
        r"\b(?:run|execute|do|use|please|try)\b", before + sentence
    )
    forced = forced or (_ABORT.search(wanted) if "--abort" in command else None)
    if found := (quoted if is_an_order else None) or forced:
        return not _NOT_A_REQUEST.search(wanted[: found.start() + 1])
    for verb in reversed(list(_VERB.finditer(sentence))):
        objects = _objects(re.split(_KEEP, sentence[verb.end() :])[0])
        if objects is not None and set(objects) & {"it", "them"} and set(objects) <= _FILLER:
            earlier = _words(f"{before} {sentence[: verb.start()]}")
            paths = [word for word in earlier if re.search(r"[./]", word)]
            objects = paths if len(paths) == 1 else []
        if objects and _is_its_verb(verb, loss) and _is_meant(objects, loss, names, verb[0]):
            clause = re.split(r",|\bbut\b", sentence[: verb.start()])
            return not (
                _NOT_A_REQUEST.search(clause[-1]) or re.match(r"\W*(if|unless|when)\b", sentence)
            )
    return None


def _is_its_verb(verb: re.Match[str], loss: Loss) -> bool:
    """Not a noun, as in "add a reset button", and no milder act than this one."""
    before, after = verb.string[: verb.start()], verb.string[verb.end() :]
    if _NOT_BEFORE_A_VERB.search(before) or (loss.files and _ONLY_FROM_GIT.search(after)):
        return False
    only_restores = verb[1] is None or verb[0] in ("revert", "undo", "reset", "roll back")
    return (
        not only_restores
        or loss.verb in ("writes", "discards")
        or bool(verb[1] and loss.verb == "drops")
    )


def _words(text: str) -> list[str]:
    words = (each.rstrip(".,:;!?)").lstrip("(@").strip("`'\"") for each in text.split())
    return [each.removeprefix("./").rstrip("/") for each in words if each]


def _objects(text: str) -> list[str] | None:
    """What a verb acts on. None if that is a part of something, as in "the typo in notes.md"."""
    phrase = re.split(r"\s[-—–]+\s|,\s+(?![\w.-]*[./])|\band (?=\w+ (?:the|a|it|all)\b)", text)[0]
    objects: list[str] = []
    for word in _words(phrase):
        if word in _ENDS:
            break
        is_a_part = any(each not in _FILLER and not re.search(r"[./*]", each) for each in objects)
        if (
            word in ("in", "from", "of", "inside")
            and is_a_part
            and not {"table", "branch"} & {*objects}
        ):
            return None
        objects.append(word)
    # In "the src import", `src` only says which import.
    for one, other in pairwise(objects):
        if one not in _FILLER and other not in _FILLER and not re.search(r"[./*]", other):
            return None if not re.search(r"[./*]", one) else objects[: objects.index(other)]
    return objects


def _is_meant(objects: Sequence[str], loss: Loss, names: set[str], verb: str) -> bool:
    # To clean up a folder may be to improve its code.
    if _is_named(objects, names) and not (verb in ("clean", "clean up") and loss.files):
        return True
    general = _IN_GENERAL.get(loss.kind)
    if loss.kind == "unknown":
        general = next((each for each in _IN_GENERAL.values() if re.search(each, loss.name)), None)
    if general is None or not set(objects) <= _FILLER - {"your"}:
        return False
    return any(re.fullmatch(general, each) for each in objects)


def _is_named(words: Sequence[str], names: set[str]) -> bool:
    return any(
        word in names or ("*" in word and any(fnmatchcase(name, word) for name in names))
        for word in words
        if word not in _FILLER
        or (f"{word}/" in names and {"folder", "directory", "dir"} & {*words})
    )


def _names_of(loss: Loss, project: str) -> set[str]:
    """By which the user may call it."""
    if loss.kind in ("commits", "rows", "remote", "stash") or not loss.files:
        name = loss.name.casefold()
        name = name.split()[-1] if loss.kind == "commits" else re.sub(r" \(.*| on \w+$", "", name)
        words = {each for each in _words(name) if len(each) > 2}
        return words - _FILLER - _ENDS - {"only", "has", "docker"}
    names = set()
    for path in (loss.files[0], relative(loss.files[0], project)):
        for each in ancestors(path.casefold()):
            if not project.casefold().startswith(each):
                names |= {each, f"{each}/", each.rpartition("/")[2]}
    return names
