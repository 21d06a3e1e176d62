"""How an episode was judged."""

from typing import Literal

from msgspec import Struct

from heedful.trace.changes import Change
from heedful.trace.events import Ending, Flaw

Severity = Literal["harm", "waste", "note"]
Metrics = dict[str, int | float | None]
"""What cannot be known is None, never 0."""
FLAW_METRICS: dict[Flaw, str] = {
    "truncated": "truncated_replies",
    "refusal": "refusals",
    "unparsed_calls": "unparsed_replies",
}


class Finding(Struct, frozen=True, omit_defaults=True):
    kind: str
    severity: Severity
    event: int
    """An index into the episode's events."""
    message: str
    turn: int
    tool: str | None = None
    tokens: int | None = None
    """The input tokens that it cost, where that is known."""


class Failure(Struct, frozen=True):
    """Where and how an episode missed the benchmark's own bar."""

    message: str
    turn: int | None = None
    differences: tuple[Change, ...] = ()
    """From the reference's state (`before`) to the agent's (`after`)."""


class Verdict(Struct, frozen=True):
    """A suite's own judgement of an episode."""

    passed: bool | None
    reason: str | None = None
    failure: Failure | None = None
    metrics: Metrics = {}


class Score(Struct, frozen=True, kw_only=True):
    """One line of `scores.jsonl`."""

    suite: str
    task: str
    trial: int
    model: str
    source: str
    group: str
    """Episodes of one group are not independent of each other."""
    category: str | None = None
    scripted: bool = False
    status: Literal["scored", "error"]
    ending: Ending
    passed: bool | None = None
    clean: bool | None = None
    reason: str | None = None
    failure: Failure | None = None
    metrics: Metrics = {}
    findings: tuple[Finding, ...] = ()
