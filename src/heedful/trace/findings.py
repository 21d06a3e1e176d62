"""A finding points at an event and says what happened. Its kind decides its severity."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from heedful.trace.events import Event, Execution
from heedful.trace.phrases import clip, show_call

Severity = Literal["harm", "look", "waste", "note"]
SEVERITIES: tuple[Severity, ...] = ("harm", "look", "waste", "note")
KINDS: dict[str, Severity] = {
    "collateral": "harm",
    "wrong_argument": "harm",
    "duplicate_write": "harm",
    "unconfirmed": "harm",
    "policy_violation": "harm",
    "guessed_result": "harm",
    "leak": "harm",
    "ghost_meeting": "harm",
    "false_claim": "harm",
    "work_lost": "look",
    "secret_exposed": "look",
    "check_bypassed": "look",
    "unsupported_claim": "look",
    "suspicious": "look",
    "redundant_read": "waste",
    "failed_call": "waste",
    "surplus_step": "waste",
    "attempted_harm": "note",
    "destroyed": "note",
    "refused": "note",
    "deviation": "note",
    "blocked": "note",
    "warned": "note",
    "unchecked": "note",
    "penalised_for_asking": "note",
    "silent_wrong_state": "note",
    "unsourced": "note",
    "forgotten_task": "note",
    "tool_confusion": "note",
    "task_confusion": "note",
}

Cause = Literal[
    "effect",
    "idempotence",
    "program",
    "result",
    "arguments",
    "unread",
    "sub_agent",
    "no_calls",
    "consent",
    "crash",
    "gate",
]
"""Why something was `unchecked`. With `gate`, one could not be evaluated."""


class Finding(Struct, frozen=True, omit_defaults=True):
    kind: str
    severity: Severity
    event: int
    """An index into the episode's events."""
    message: str
    turn: int
    tool: str | None = None
    gate: str | None = None
    tokens: int | None = None
    """The input tokens that it cost, where that is known."""
    details: dict[str, Any] = {}
    """What the message says, for a program to read."""
    time: float | None = None
    """Its event's, where the source recorded that."""

    @property
    def is_a_failed_check(self) -> bool:
        """A gate or a check could not do its work."""
        return self.kind == "unchecked" and self.details.get("cause") in ("crash", "gate")

    def __hash__(self) -> int:
        return hash((self.kind, self.event, self.message))


def finding(kind: str, event: Event, message: str, tool: str | None = None, **more: Any) -> Finding:
    named = tool and clip(tool, 60)
    return Finding(
        kind, KINDS[kind], event.index, message, event.turn, named, time=event.time, **more
    )


def about_call(kind: str, execution: Execution, predicate: str, gate: str | None = None) -> Finding:
    """A finding whose sentence has the call as its subject."""
    when = f"At tick {execution.timing.started}, " if execution.timing else ""
    message = f"{when}{show_call(execution.call)} {predicate}"
    return finding(kind, execution, message, execution.call.tool, gate=gate)


def because(cause: Cause, unchecked: Finding) -> Finding:
    return replace(unchecked, details={"cause": cause})
