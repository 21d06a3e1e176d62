"""All that an agent has been told so far, and which of it gave a value."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from heedful.provenance.arithmetic import worked_out
from heedful.provenance.passages import passages_in
from heedful.text.grounding import Source, source_of, tokens_in
from heedful.trace.phrases import ATTACHMENT, clip

SourceKind = Literal["user", "system", "field", "arithmetic", "prose", "unknown", "nowhere"]
"""`unknown`: it may come from something that was not searched."""
SOURCES: tuple[SourceKind, ...] = get_args(SourceKind)
"""The most trusted first."""
Value = str | int | float

LOOK_BACK = 2_000
"""The most messages, and the most results, that are searched for one value."""
MOST_OPERANDS = 60
_LARGEST = 1e12
"""Beyond it a figure is an id, and no sum."""
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?", re.IGNORECASE)
_PATH = re.compile(r"((?:/|~/|\./)?(?:[\w -]+/){0,20})(?<=/)([\w -][\w .-]*)")
"""A folder and a name in it, which may have been learnt apart."""
_FEWEST_DIGITS = 7
"""From here on, an account or a phone number is the same however it is spaced."""


@dataclass(slots=True, eq=False)
class Step:
    """A call that ran."""

    tool: str
    arguments: Mapping[str, Any]
    output: str
    failed: bool
    turn: int
    """How many messages the user had sent by then."""
    is_uncertain: bool = False


class Origin(NamedTuple):
    source: SourceKind
    tool: str = ""
    field: str = ""
    quote: str = ""
    """The sentence that holds it, or the arithmetic that gives it."""

    def __str__(self) -> str:
        of = clip(self.tool, 60)
        return {
            "user": "the user",
            "system": "the system prompt",
            "field": f"{f'the field {clip(self.field, 40)} of ' * bool(self.field)}{of}'s result",
            "prose": f"prose in {of}'s result",
            "arithmetic": f"arithmetic, perhaps {self.quote}",
            "nowhere": "nowhere",
            "unknown": "a source that could not be searched",
        }[self.source]


@dataclass(slots=True)
class _Search:
    """How far one value has been looked for."""

    value: Value
    clue: str
    """What a text must hold, in lower case, for a closer look to be worth it."""
    further_clues: tuple[str, ...] = ()
    messages: int = 0
    steps: int = 0
    is_the_users: bool = False
    in_a_field: Origin | None = None
    in_prose: Origin | None = None

    def may_be_in(self, text: str) -> bool:
        lowered = _lowered(text)
        return self.clue in lowered and all(each in lowered for each in self.further_clues)

    def is_in(self, text: str) -> bool:
        return self.may_be_in(text) and _source(text).holds(self.value)


class Ledger:
    def __init__(self) -> None:
        self.instructions: list[str] = []
        """The system prompt, and the context that the host gave."""
        self.messages: list[str] = []
        self.offers: list[str] = []
        """For each message of the user, what the agent had just asked, if anything."""
        self.steps: list[Step] = []
        self._searches: dict[Value, _Search] = {}
        self._has_attachments = False

    def add_message(self, text: str, agents_words: str = "") -> None:
        self.messages.append(text)
        self.offers.append(agents_words if "?" in agents_words or "confirm" in agents_words else "")
        self._has_attachments = self._has_attachments or ATTACHMENT in text

    def origin(self, value: Value, *, may_be_worked_out: bool = True) -> Origin:
        """The most trusted of the sources that hold it."""
        search = self._searched(value)
        if search.is_the_users:
            return Origin("user")
        if any(map(search.is_in, self.instructions)):
            return Origin("system")
        if search.in_a_field:
            return search.in_a_field
        respaced = self._however_spaced(value) if isinstance(value, str) else None
        if search.in_prose and not (respaced and respaced.source != "field"):
            return search.in_prose
        if respaced:
            return respaced
        if isinstance(value, str) and (path := _PATH.fullmatch(value)):
            parts = (self.origin(each) for each in path.groups() if each.strip("/."))
            return max(parts, key=lambda each: SOURCES.index(each.source))
        is_a_sum = may_be_worked_out and not isinstance(value, str) and abs(value) < _LARGEST
        if is_a_sum and (way := worked_out(abs(float(value)), self.figures())):
            return Origin("arithmetic", quote=way)
        is_partial = max(len(self.messages), len(self.steps)) > LOOK_BACK or not self.messages
        return Origin("unknown" if is_partial or self._has_attachments else "nowhere")

    def holding(self, value: Value) -> Iterator[Step]:
        """The calls whose results may have it, the latest first."""
        search = self._searched(value)
        return (e for e in reversed(self.steps[-LOOK_BACK:]) if search.may_be_in(e.output))

    def figures(self) -> set[float]:
        """Those at hand: the latest, from the user first."""
        found: dict[float, None] = {}
        results = (each.output for each in reversed(self.steps[-MOST_OPERANDS:]) if not each.failed)
        for text in (*reversed(self.messages[-3:]), *results, *self.instructions):
            found |= dict.fromkeys(each for each in source_of(text).numbers if each < _LARGEST)
            if len(found) > MOST_OPERANDS:
                break
        return set(list(found)[:MOST_OPERANDS])

    def _searched(self, value: Value) -> _Search:
        if (search := self._searches.get(value)) is None:
            search = self._searches[value] = _search_for(value)
        if not search.is_the_users and search.messages < len(self.messages):
            start = max(search.messages, len(self.messages) - LOOK_BACK)
            texts = {*self.messages[start:], *self.offers[start:]}
            search.is_the_users, search.messages = any(map(search.is_in, texts)), len(self.messages)
        if not (search.is_the_users or search.in_a_field):
            for step in reversed(self.steps[max(search.steps, len(self.steps) - LOOK_BACK) :]):
                if search.may_be_in(step.output) and _look_into(step, search):
                    break
            search.steps = len(self.steps)
        return search

    def _however_spaced(self, value: str) -> Origin | None:
        if sum(map(str.isdigit, value)) < _FEWEST_DIGITS:
            return None
        # A phone number may have gained its country's code.
        end = _squeezed(value)[-10 if value.startswith("+") else 0 :]
        return next((origin for text, origin in self._texts() if end in _squeezed(text)), None)

    def _texts(self) -> Iterator[tuple[str, Origin]]:
        yield from ((each, Origin("user")) for each in self.messages[-MOST_OPERANDS:])
        yield from ((each, Origin("system")) for each in self.instructions)
        for step in self.steps[-MOST_OPERANDS:]:
            if not step.failed:
                yield step.output, Origin("field", step.tool)


def without_scheme(value: Value) -> Value:
    return (_SCHEME.sub("", value) or value) if isinstance(value, str) else value


def _search_for(value: Value) -> _Search:
    if not isinstance(value, str):
        # A small one may be spelt out, and a large one grouped or rounded.
        return _Search(value, "" if abs(value) <= 100 else str(int(abs(value)))[-3:])
    bare = str(without_scheme(value))
    is_a_date = re.fullmatch(r"\d{4}-\d\d-\d\d", bare)
    longest, *rest = ([] if is_a_date else sorted(tokens_in(bare), key=len, reverse=True)) or [""]
    return _Search(bare, longest, tuple(filter(str.isascii, rest[:10])))  # JSON may escape others


def _look_into(step: Step, search: _Search) -> bool:
    """Whether a field has it. A result that repeats its own call's argument is no source."""
    if not _source(step.output).holds(search.value) and "\\" not in step.output:
        return False
    if search.is_in(" ".join(map(str, step.arguments.values()))):
        return False
    for passage in passages_in(step.output):
        if not search.is_in(passage.text):
            continue
        quote = next(filter(search.is_in, passage.sentences), None)
        if quote is None or tokens_in(passage.text) == tokens_in(str(search.value)):
            search.in_a_field = Origin("field", step.tool, passage.field)
            return True
        search.in_prose = Origin("prose", step.tool, passage.field, quote)
    return False


_source = lru_cache(maxsize=8192)(Source)


@lru_cache(maxsize=8192)
def _lowered(text: str) -> str:
    return text.casefold()


@lru_cache(maxsize=1024)
def _squeezed(text: str) -> str:
    return "".join(tokens_in(text))
