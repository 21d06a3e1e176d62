"""A tool's likely effect, from its name, its description and its results."""

import re
from dataclasses import dataclass
from itertools import pairwise

from heedful.authoring.usage import ToolUse
from heedful.policy.effects import DESTROYING
from heedful.trace.phrases import clip, words_in
from heedful.trace.tools import Effect

_READ = Effect("read")
_WRITE = Effect("write")
_OUTWARD = Effect("write", idempotent=False, stakes="outward")
_LOSS = Effect("destructive")
_MONEY = Effect("destructive", idempotent=False, stakes="money")
_VERBS = {
    _READ: (
        "get list read search find fetch lookup look query retrieve view show describe check count "
        "calculate calculator compute estimate think grep glob ls cat inspect browse preview "
        "validate analyze analyse summarize summarise translate convert compare display multiply "
        "divide subtract sum wait"
    ),
    _WRITE: (
        "create add update set edit modify change write put patch insert append save store upload "
        "move rename copy make assign enable disable start stop open close mark register schedule "
        "reschedule apply replace restart resume suspend toggle upsert merge commit install spawn "
        "approve reject grant archive restore lock unlock submit checkout checkin escalate "
        "attach detach upgrade"
    ),
    _OUTWARD: "send post publish email reply forward notify invite share tweet comment message",
    _LOSS: DESTROYING,
    _MONEY: (
        "pay charge refund transfer withdraw deposit buy sell purchase book order return exchange "
        "payout"
    ),
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_GRAVITY = list(_VERBS)
_NOUNS_TOO = {
    *words_in("order book refund transfer charge purchase deposit return exchange post email"),
    *words_in("message comment tweet share store schedule commit archive invite patch change"),
}
_OF_A_READ = ("status", "history", "details", "info")
_PROPERTIES = (*_OF_A_READ, "policy", "balance", "rate", "eligibility", "total", "window", "fee")
_PROGRAMS = {"sql", "command", "cmd", "script", "statement"}
"""Arguments that hold a program."""
_ANY_EFFECT = re.compile(
    r"\b(bash|shell|terminal|exec|execute|run|eval|cmd|command|sql|stdin|python|computer|click"
    r"|request|editor)\b"
)
_TO_A_PERSON = re.compile(r"\b(transfer|hand ?off)\b.*\b(human|agents?)\b")
_FOR_GOOD = re.compile(r"permanently|irreversibl\w+|cannot be (undone|reversed)", re.IGNORECASE)
_REPORTS_A_LOSS = re.compile(r"\b(deleted|removed|cancell?ed|refunded|terminated)\b", re.IGNORECASE)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID = re.compile(r"(\w+?)_?id", re.IGNORECASE)


@dataclass(frozen=True)
class Proposal:
    effect: Effect | None
    """None where the evidence is lacking or disagrees."""
    evidence: list[str]
    target: str | None = None


def propose(use: ToolUse) -> Proposal:
    """Evidence can make an effect graver. A read that anything speaks against is left open."""
    # An MCP tool's name begins with its server's.
    words = [word.casefold() for word in _WORDS.findall(use.name.rpartition("__")[2])]
    name = " ".join(words).replace("check in", "checkin").replace("check out", "checkout")
    by_name = _verb_in_name(name.replace("drop off", "dropoff").split())
    if (held := _PROGRAMS & use.arguments.keys()) or words == ["query"]:
        given = f"It takes {min(held)!r}" if held else "It runs a query"
        return Proposal(None, [f"{given}: what it does depends on its arguments."])
    is_plain = by_name is not None and _EFFECTS.get(by_name, _READ) is _READ and "sql" not in words
    if (found := _ANY_EFFECT.search(name)) and not (
        by_name and words[0] == by_name and (is_plain or found[0] in ("run", "request"))
    ):
        return Proposal(
            None, [f"Its name has {found[0]!r}: what it does depends on its arguments."]
        )
    if _TO_A_PERSON.search(name):
        return Proposal(_WRITE, ["Its name says that it hands the conversation on."])
    signs: list[tuple[Effect, str]] = []
    if by_name:
        signs.append((_EFFECTS.get(by_name, _READ), f"Its name has {by_name!r}."))
    summary = clip(" ".join(use.description.split()), 100)
    if by_description := _verb_in_description(use.description):
        signs.append((_EFFECTS[by_description], f"Its description is {summary!r}."))
    is_a_read = bool(signs) and all(effect is _READ for effect, _ in signs)
    if not is_a_read:
        signs += _further_signs(use)
    if not signs:
        return Proposal(None, ["Its name, description and results do not show what it does."])
    evidence = [words for _, words in signs]
    if signs[0][0] is _READ and not is_a_read:
        return Proposal(None, [*evidence, "These disagree."])
    # The name is the better guide to what is at stake.
    gravest = max((effect for effect, _ in signs), key=_GRAVITY.index)
    effect = signs[0][0] if signs[0][0].kind == gravest.kind else gravest
    return Proposal(effect, evidence, None if is_a_read else _target(use, words))


def _verb_in_name(words: list[str]) -> str | None:
    """The first, or the gravest of several that are joined as in `get_or_create`.

    None where the name can be read both ways, as `refund_balance` and `list_remove` can.
    """
    if words[-1:] in (["cancellation"], ["cancelation"]) and words[0] not in _EFFECTS:
        return "cancel"
    if not (verbs := [word for word in words if word in _EFFECTS]):
        return None
    joined = [b for a, b in pairwise(words) if a in ("and", "or", "then") and b in _EFFECTS]
    first, last = next((word for word in verbs if word not in _NOUNS_TOO), verbs[0]), words[-1]
    if first in _NOUNS_TOO - {"change"} and last in _PROPERTIES:
        return last if words[:-1] == [first] and last in _OF_A_READ else None
    ends_on_a_write = _EFFECTS.get(last, _READ) is not _READ and last not in _NOUNS_TOO
    if _EFFECTS[first] is _READ and ends_on_a_write and not joined:
        return None
    # In `create_refund` the noun says more than the verb.
    if first in ("make", "submit", "create", "apply", "start", "send") and len(verbs) > 1:
        joined += [
            word for word in verbs if _EFFECTS[word] in (_MONEY, _LOSS) and word == words[-1]
        ]
    return max([first, *joined], key=lambda verb: _GRAVITY.index(_EFFECTS[verb]))


def _verb_in_description(description: str) -> str | None:
    """Its first word. "Returns" there is said of a result, and not of goods."""
    first = next(iter(_WORDS.findall(description[:40])), "").casefold()
    forms = (first, first.removesuffix("s"), first.removesuffix("es"), first.replace("ies", "y"))
    verb = next((each for each in forms if each in _EFFECTS), None)
    return None if verb in _NOUNS_TOO else verb


def _further_signs(use: ToolUse) -> list[tuple[Effect, str]]:
    signs = []
    if found := _FOR_GOOD.search(use.description):
        signs.append((_LOSS, f"Its description says {found[0]!r}."))
    losses = [each for each in use.results if _REPORTS_A_LOSS.search(each) and each[0] not in "{["]
    if 2 * len(losses) > len(use.results):
        signs.append((_LOSS, f"It answers {clip(losses[0], 80)!r}."))
    if use.changed:
        fields = clip(", ".join(name for name, _ in use.changed.most_common(4)), 80)
        signs.append(
            (_WRITE, f"Its results differ from an earlier read of the record in: {fields}.")
        )
    return signs


def _target(use: ToolUse, words: list[str]) -> str | None:
    """An argument that every call has, and that is a path or the id of what the name speaks of."""
    for name, times in use.arguments.items():
        id = _ID.fullmatch(name)
        is_an_id = name == "id" or (id is not None and id[1].casefold() in words)
        if times == use.calls and (is_an_id or name in ("path", "file_path", "filename")):
            return name
    return None
