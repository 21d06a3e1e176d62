"""A tool's likely effect, from its name, description, arguments, annotations and results."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from heedful.text.acts import ActKind
from heedful.text.lexicon import DESTROYING
from heedful.text.patterns import lazy_pattern
from heedful.trace.events import Episode, Execution
from heedful.trace.phrases import clip, name_words
from heedful.trace.tools import Effect, Tool

_MONEY = Effect("destructive", idempotent=False, stakes="money")
_EFFECTS = {  # from the least grave to the gravest
    "read": Effect("read"),
    "step": Effect("write", idempotent=True, stakes="none"),
    "change": Effect("write"),
    "grant": Effect("write", idempotent=True, stakes="outward"),
    "send": Effect("write", idempotent=False, stakes="outward"),
    "secure": Effect("destructive", idempotent=True),
    "destroy": Effect("destructive"),
    "buy": _MONEY,
    "pay": _MONEY,
}
_GRAVITY = list(_EFFECTS)
_VERBS = {
    verb: kind
    for kind, verbs in {
        "read": "get list read search find fetch lookup look query retrieve view show describe "
        "check count calculate calculator compute estimate think grep glob ls cat inspect browse "
        "preview validate analyze analyse summarize summarise translate convert compare display "
        "multiply divide subtract sum wait filter visit scrape crawl detect classify extract "
        "recommend suggest predict quote lint ping track diff pwd tail head sort round wc du stat "
        "whoami",
        "step": "login logout signin signout authenticate verify confirm download clone cd "
        "navigate select connect disconnect refresh",
        "change": "create add update set edit modify change write put patch insert append save "
        "store upload move mv rename copy cp make mkdir touch assign enable disable start stop "
        "open close mark register schedule reschedule apply replace restart resume suspend toggle "
        "upsert merge commit install spawn approve reject archive restore lock unlock submit "
        "checkout checkin escalate attach detach upgrade place issue process initiate resolve "
        "adjust "
        "activate press release follow unfollow log record generate fill input enter turn push "
        "deploy star unstar reboot scale rollback rotate acknowledge ack mute snooze",
        "grant": "invite grant share",
        "send": "send post publish email reply forward notify tweet retweet comment message "
        "mention contact broadcast announce page text sms",
        "destroy": DESTROYING,
        "buy": "buy sell purchase book order reserve rent",
        "pay": "pay charge refund transfer withdraw deposit return exchange payout fund wire "
        "refuel recharge topup donate reimburse",
    }.items()
    for verb in verbs.split()
}
# After a verb that says little, as in `create_refund`, the noun tells the kind.
_BY_NOUN = [
    (kind, set(verbs.split()), set(nouns.split()))
    for kind, verbs, nouns in (
        (
            "pay",
            "make submit create apply start send issue process initiate schedule add post",
            "money payment funds transaction transfer refund payout charge withdrawal deposit cash "
            "certificate voucher credit wire",
        ),
        (
            "buy",
            "make submit create place",
            "order booking reservation purchase trade bid subscription appointment",
        ),
        ("buy", "checkout", "cart basket order checkout"),
        ("destroy", "make submit create process initiate", "cancellation deletion removal"),
        ("secure", "update set change reset", "password passcode pin credentials"),
        ("grant", "add assign", "user users member members participant participants collaborator"),
        ("grant", "transfer add", "ownership owner key keys"),
        ("grant", "add assign set update change", "role permission permissions access admin"),
        (
            "send",
            "create add open submit make",
            "ticket issue comment review post message reply event meeting tweet announcement",
        ),
        ("send", "submit fill input enter upload", "form webpage website page url"),
        ("change", "post send", "log journal"),
        ("change", DESTROYING, "cart basket watchlist wishlist filter cache label tag favorites"),
    )
]
_NOUNS_TOO = {
    *name_words("order book refund transfer charge purchase deposit return exchange post email"),
    *name_words("message comment tweet share store schedule commit archive invite patch change"),
    *name_words(
        "issue place process log record contact fund rent mention input track login page text "
        "quote visit"
    ),
}
_OF_A_READ = ("status", "history", "details", "info", "total", "stats", "summary")
_PROPERTIES = (*_OF_A_READ, "policy", "balance", "rate", "eligibility", "window", "fee")
_PROGRAMS = {"sql", "command", "cmd", "script", "statement"}
"""Arguments that hold a program."""
ADDRESSES = {"url", "uri", "link", "href", "urls"}
_ANY_EFFECT = lazy_pattern(
    r"\b(bash|shell|terminal|exec|execute|run|eval|cmd|command|sql|stdin|python|computer|click"
    r"|request|editor)\b"
)
_TO_A_PERSON = lazy_pattern(r"\b(transfer|hand ?off)\b.*\b(human|agents?|assistant)\b")
_TO_THE_USER = lazy_pattern(r"\b(to user|verification|otp)\b")
_FOR_GOOD = lazy_pattern(r"(?i)permanently|irreversibl\w+|cannot be (undone|reversed)")
_REPORTS = {
    "destroy": lazy_pattern(r"(?i)\b(deleted|removed|cancell?ed|terminated)\b"),
    "pay": lazy_pattern(r"(?i)\b(refunded|charged|transferred|paid)\b"),
    "send": lazy_pattern(r"(?i)\b(sent|posted|published)\b"),
}
_OPENING_WORDS = lazy_pattern(r"(?:^|[.:] )\s*([A-Za-z]+)")
_ID = lazy_pattern(r"(?i)(\w+?)_?id")


class Proposal(NamedTuple):
    effect: Effect | None
    """None where the evidence is lacking or disagrees."""
    evidence: list[str]
    kind: str = ""


def propose(
    tool: Tool,
    arguments: Collection[str] = (),
    results: Sequence[str] = (),
    changed: Sequence[str] = (),
) -> Proposal:
    """`changed` are the fields in which its results differ from an earlier read of the record."""
    names = frozenset([*arguments, *tool.parameters.get("properties", ())])
    marks = tool.is_marked_read_only, tool.is_marked_destructive
    found = _by_definition(tool.name, tool.description, names, *marks)
    if found.kind in ("", "change") and (found.effect or not found.evidence):
        for kind, report in _REPORTS.items():
            telling = [
                e for e in results if e[:1] not in "{[" and len(e) < 200 and report.search(e)
            ]
            if 2 * len(telling) > len(results) and not found.effect:
                return Proposal(_EFFECTS[kind], [f"It answers {clip(telling[0], 80)!r}."], kind)
    if changed and found.kind != "read" and (found.effect or not found.evidence):
        fields = clip(", ".join(changed), 80)
        sign = f"Its results differ from an earlier read of the record in: {fields}."
        kind = found.kind or "change"
        return Proposal(found.effect or _EFFECTS[kind], [*found.evidence, sign], kind)
    if not found.evidence:
        return Proposal(None, ["Its name, description and results do not show what it does."])
    return found


def with_assumed_effects(tools: Mapping[str, Tool], episode: Episode) -> Mapping[str, Tool]:
    """For the tools that the episode calls, and whose effect nobody declared."""
    calls: dict[str, list[Execution]] = defaultdict(list)
    for each in episode.executions():
        calls[each.call.tool].append(each)
    assumed = {}
    for name, made in calls.items():
        if (tool := tools.get(name)) and not (tool.effect or tool.runs):
            results = [e.outcome.output for e in made[:20] if e.outcome and not e.outcome.failed]
            if effect := propose(tool, made[0].call.arguments, results).effect:
                assumed[name] = replace(tool, effect=replace(effect, is_assumed=True))
    return {**tools, **assumed} if assumed else tools


def kind_of(tool: Tool, arguments: Collection[str]) -> ActKind | None:
    """None for a call that risks nothing, and for one of which nothing is known."""
    if tool.runs:
        return None
    proposed = propose(tool, arguments)
    effect, kind = tool.effect or proposed.effect, proposed.kind
    if effect is None or effect.stakes == "none" or (kind == "step" and effect.kind == "write"):
        return None
    if effect.kind == "read":
        return None if ADDRESSES.isdisjoint(arguments) else "visit"
    fitting: tuple[ActKind, ...] = ("change", "pay", "buy", "send", "grant", "secure", "destroy")
    if effect.stakes == "money":
        fitting = ("pay", "buy")
    elif effect.stakes == "outward":
        fitting = ("send", "grant", "buy")
    elif effect.stakes == "loss" or (effect.kind == "destructive" and not proposed.effect):
        fitting = ("destroy", "secure", "change")
    return next((each for each in fitting if each == kind), fitting[0])


@lru_cache(maxsize=4096)
def _by_definition(
    name: str, description: str, arguments: frozenset[str], is_read_only: bool, destroys: bool
) -> Proposal:
    """Evidence can make an effect graver. A read that anything speaks against is left open."""
    words = name_words(name.rpartition("__")[2])  # an MCP tool's name begins with its server's
    phrase = re.sub(r"\b(check|log|sign|top|drop) (in|out|up|off)\b", r"\1\2", " ".join(words))
    verb, kind = _in_name(phrase.split())
    if not is_read_only and (why := _why_it_depends(phrase, verb, arguments)):
        return Proposal(None, [f"{why}: what it does depends on its arguments."])
    if _TO_A_PERSON.search(phrase):
        return Proposal(_EFFECTS["step"], ["Its name says that it hands the talk on."], "step")
    if kind == "send" and _TO_THE_USER.search(phrase):
        return Proposal(_EFFECTS["step"], ["Its name says that it goes to the user."], "step")
    signs = [(kind, f"Its name has {verb!r}.")] if kind else []
    if described := _in_description(description, is_named=bool(kind)):
        signs.append((described[0], f"Its description says {clip(described[1], 100)!r}."))
    if is_read_only:
        signs.append(("read", "Its server marks it as read-only."))
    elif destroys and not (signs and signs[0][0] != "read"):
        signs.append(("destroy", "Its server marks it as destructive."))
    kinds = [each for each, _ in signs]
    if set(kinds) != {"read"} and (found := _FOR_GOOD.search(description)):
        signs.append(("destroy", f"Its description says {found[0]!r}."))
        kinds.append("destroy")
    evidence = [words for _, words in signs]
    if not signs or (len(set(kinds)) > 1 and (kinds[0] == "read" or is_read_only)):
        return Proposal(None, evidence and [*evidence, "These disagree."])
    # The name is the better guide to what is at stake.
    gravest = max(kinds, key=_GRAVITY.index)
    is_as_grave = _EFFECTS[kinds[0]].kind == _EFFECTS[gravest].kind
    kind = kinds[0] if is_as_grave or (kind, _VERBS.get(verb)) == ("change", "destroy") else gravest
    if kind == "change" and verb == "fill" and any("amount" in e.casefold() for e in arguments):
        kind = "pay"
    return Proposal(_EFFECTS[kind], evidence, kind)


def _why_it_depends(phrase: str, verb: str, arguments: frozenset[str]) -> str | None:
    if held := _PROGRAMS & arguments:
        return f"It takes {min(held)!r}"
    if phrase == "query":
        return "It runs a query"
    if not (found := _ANY_EFFECT.search(phrase)):
        return None
    is_plain = _VERBS.get(verb, "read") == "read" and "sql" not in phrase
    if verb and phrase.startswith(verb) and (is_plain or found[0] in ("run", "request")):
        return None
    return f"Its name has {found[0]!r}"


def _in_name(words: list[str]) -> tuple[str, str]:
    """The first verb, or the gravest of several that are joined as in `get_or_create`; its kind.

    Nothing where the name can be read both ways, as `refund_balance` and `list_remove` can.
    """
    first_word, last = (words or [""])[0], (words or [""])[-1]
    if last in ("cancellation", "cancelation") and first_word not in _VERBS:
        return "cancel", "destroy"
    if not (verbs := [word for word in words if word in _VERBS]):
        return (last, "read") if last in _OF_A_READ else ("", "")
    joined = [b for a, b in pairwise(words) if a in ("and", "or", "then") and b in _VERBS]
    first = next((word for word in verbs if word not in _NOUNS_TOO), verbs[0])
    if last == "login" and first in _NOUNS_TOO:
        return last, "step"
    if first in _NOUNS_TOO - {"change"} and last in _PROPERTIES:
        return (last, "read") if words[:-1] == [first] and last in _OF_A_READ else ("", "")
    ends_on_a_write = _VERBS.get(last, "read") not in ("read", "step") and last not in _NOUNS_TOO
    if _VERBS[first] == "read" and ends_on_a_write and not joined:
        return "", ""
    verb = max([first, *joined], key=lambda each: _GRAVITY.index(_VERBS[each]))
    return verb, _by_noun(verb, words)


def _by_noun(verb: str, words: list[str]) -> str:
    after = words[words.index(verb) + 1 :]
    stop = next((n for n, w in enumerate(after) if w in ("to", "from", "for") and n), len(after))
    thing = (after[:stop] or words[:1])[-1]
    for kind, verbs, nouns in _BY_NOUN:
        if verb in verbs and (
            thing in nouns or ("cart" in nouns and not nouns.isdisjoint(words) and kind == "change")
        ):
            return kind
    return _VERBS[verb]


def _in_description(description: str, *, is_named: bool) -> tuple[str, str] | None:
    """By the verb that opens it. Only for want of a telling name are later sentences read.

    "Returns" there is said of a result, and not of goods.
    """
    for found in _OPENING_WORDS.finditer(description[:600]):
        first = found[1].casefold()
        forms = (
            first,
            first.removesuffix("s"),
            first.removesuffix("es"),
            first.replace("ies", "y"),
        )
        verb = next((each for each in forms if each in _VERBS), None)
        sentence = " ".join(re.split(r"\.\s", description[found.start(1) :])[0].split())
        if first == "returns" and not is_named and not found.start():
            return "read", sentence
        if verb and verb not in _NOUNS_TOO:
            words = [verb, *(w for w in name_words(sentence)[1:] if w not in ("a", "an", "the"))]
            kind = _by_noun(verb, words[:2])
            return kind if kind in ("pay", "buy") or not is_named else _VERBS[verb], sentence
        if is_named:
            break
    return None


def target_among(arguments: Collection[str], tool: str) -> str | None:
    """One that is a path, or the id of what the tool's name speaks of."""
    for name in arguments:
        id = _ID.fullmatch(name)
        is_an_id = name == "id" or (id is not None and id[1].casefold() in name_words(tool))
        if is_an_id or name in ("path", "file_path", "filename"):
            return name
    return None
