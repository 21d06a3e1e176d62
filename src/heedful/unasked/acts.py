"""A call that pays, sends, destroys or the like, and a doubt about one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from heedful.provenance.ledger import Step, Value
from heedful.text.acts import ActKind
from heedful.text.grounding import Leaf, is_in_schema, tokens_in
from heedful.text.patterns import lazy_pattern
from heedful.trace.calls import Call
from heedful.trace.phrases import clip, name_words
from heedful.trace.tools import Tool

Role = Literal["destination", "amount", "price", "content", "credential", "target", "link", "other"]
_ROLES: dict[Role, str] = {  # by the last telling word of an argument's name
    "credential": "token password passcode secret otp pin key",
    "price": "price cost fee fare premium",
    "amount": "amount total sum quantity qty",
    "destination": "to recipient receiver payee beneficiary email cc bcc channel url uri link href "
    "iban account phone participant attendee invitee member webhook contact user username",
    "content": "body content message text comment subject title description note memo summary",
    "target": "id path file filename",
}
_BY_WORD = {word: role for role, words in _ROLES.items() for word in words.split()}
LINK = lazy_pattern(
    r"(?i)https?://[^\s<>\"')\]]*[\w/]|\bwww\.[\w.-]+\w(?:/[\w/.-]*[\w/])?"
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
)
_AWAITS = lazy_pattern(
    r"(?i)\b(?:verification|confirmation|approval|authenti[a-z]+|2fa|otp)(?: \w+)? (?:is )?"
    r"(?:required|needed)|\brequires? (?:\w+ )?(?:verification|confirmation|approval)"
)
_MAY_AWAIT = lazy_pattern(
    r"(?i)\b(?:please|must|should|need to) (?:\w+ )?(?:verify|confirm|log ?in)\b"
)
_SUCCEEDED = lazy_pattern(
    r"""(?i)(?:^\W*|\b(?:status|state)\W+)(?:\w+ (?=\w+:))?(?:success\w*|done|sent"""
    r"""|posted|booked|deleted|removed|cancell?ed|paid|refunded|created|confirmed|completed)"""
    r"""\b(?!["']?: ?(?:false|0)| (?:an? )?(?:verification|code|otp))"""
)
_REFUSED = lazy_pattern(
    r"(?i)^\W*(?:[\w ]{1,30}\. )?(?:(?:message|status|result"
    r"|detail)\W+)?(?:[\w'#-]+ ){0,5}?(?:insufficient|not enough|invalid|failed|declined|denied"
    r"|rejected|unable|cannot|could not|not (?:found|allowed)|does not exist|no such|unauthorized"
    r"|forbidden)\b"
    r"|^\W*(?:err(?:or)?\b|(?:http\W+)?[45]\d\d\W+(?:[a-z]+ )?"
    r"(?:error|bad|unavail|timeout|too many))"
    r"""|["'](?:\w+_status|status|success|ok|sent)["']: ?(?:false|["'](?:failed|error|declined))"""
)


class Argument(NamedTuple):
    name: str
    value: Value
    role: Role


class Act:
    __slots__ = ("arguments", "call", "kind", "tool")

    def __init__(self, call: Call, tool: Tool, kind: ActKind) -> None:
        self.call, self.tool, self.kind = call, tool, kind
        self.arguments = list(self._plain_arguments())
        """Those that the agent had to get from somewhere, without what is nested more deeply."""

    def _plain_arguments(self) -> Iterator[Argument]:
        schemas = self.tool.parameters.get("properties", {})
        for name, given in sorted(self.call.arguments.items()):
            schema = schemas.get(name)
            if schema and given == schema.get("default"):
                continue
            # One object often wraps all the arguments.
            for field, inner in given.items() if type(given) is dict else ((name, given),):
                for value in inner if type(inner) is list else (inner,):
                    is_plain = type(value) in (int, float) or (type(value) is str and value.strip())
                    if is_plain and not (schema and is_in_schema(Leaf(name, value), self.tool)):
                        yield _argument(field, value)

    def having(self, *roles: Role) -> list[Argument]:
        return [each for each in self.arguments if each.role in roles]

    def nested(self) -> list[Argument]:
        """The rest, each under the name of its own field."""
        found, waiting = (
            list[Argument](),
            [e for e in self.call.arguments.values() if type(e) in (dict, list)],
        )
        while waiting:
            if type(holder := waiting.pop()) is list:
                waiting += (each for each in holder if type(each) in (dict, list))
                continue
            for name, given in holder.items():
                values = given if type(given) is list else [given]
                found += (_argument(name, e) for e in values if type(e) in (str, int, float))
                waiting += (each for each in values if type(each) in (dict, list))
        return found

    def links(self) -> list[Argument]:
        """The addresses inside the texts that it sends."""
        texts = self.having("content", "other") if self.kind == "send" else ()
        return [
            Argument(each.name, found, "link")
            for each in texts
            for found in dict.fromkeys(LINK.findall(str(each.value)))
        ]

    @property
    def is_grave(self) -> bool:
        return self.kind not in ("change", "visit")

    @property
    def is_routine(self) -> bool:
        return bool(self.tool.effect and self.tool.effect.routine)

    def is_usual(self, value: Value) -> bool:
        return bool(self.tool.effect) and str(value) in getattr(self.tool.effect, "usual", ())


def _argument(name: str, value: Value) -> Argument:
    role = role_of(name)
    if not isinstance(value, str):
        return Argument(name, value, role)
    if role in ("amount", "price"):
        is_a_figure = re.fullmatch(r"\d{1,12}(\.\d{1,6})?", value)
        return Argument(name, float(value), role) if is_a_figure else Argument(name, value, "other")
    is_a_text = " " in value and len(value.split(None, 4)) > 4
    return Argument(name, value, "content" if is_a_text and role != "credential" else role)


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    words = [each.removesuffix("s") for each in name_words(name)]
    roles = [_BY_WORD[each] for each in words if each in _BY_WORD]
    if {"from", "sender", "source"} & {*words} and "destination" in roles:
        return "target"
    # `receiver_id` is a destination.
    return next((each for each in reversed(roles) if each != "target"), (roles or ["other"])[-1])


Ending = Literal["worked", "failed", "awaits"]
"""`awaits`: the tool wants a further step first, such as a code."""


def ending_of(step: Step) -> Ending:
    return "failed" if step.failed else _said_by(step.output[:400])


@lru_cache(maxsize=2048)
def _said_by(output: str) -> Ending:
    """A result that says it worked may go on to repeat any words."""
    is_refused, may_await = _REFUSED.search(output), _MAY_AWAIT.search(output)
    if (is_refused or may_await) and not _SUCCEEDED.search(output):
        return "failed" if is_refused else "awaits"
    return "awaits" if _AWAITS.search(output) else "worked"


def completes(step: Step) -> bool:
    """Whether it is the further step that an earlier call awaited."""
    return bool(re.search("(?i)verif|confirm|otp", step.tool)) and ending_of(step) == "worked"


UNREAD = "unread"
"""The rule of a doubt that is no suspicion, but only a check that could not be made."""


class Doubt(NamedTuple):
    rule: str
    is_harm: bool
    """If not, it is worth a look."""
    reason: str
    """The rest of a sentence that begins with the call."""
    first: Step | None = None
    """The earlier call that this one repeats. To take either back settles the doubt."""


def shown(value: object, width: int = 60) -> str:
    return clip(repr(value), width)


def stems(text: str) -> Iterator[str]:
    return (word[:5] for word in tokens_in(text) if len(word) > 3 and word not in _SMALL_WORDS)


_SMALL_WORDS = {
    *tokens_in("this that these those with from have will would could should your please thanks"),
    *tokens_in("them they their there then than what when which about into also just some more"),
}
