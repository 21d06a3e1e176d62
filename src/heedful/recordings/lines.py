"""The lines of a live conversation's recording."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.masks.fields import Mask
from heedful.masks.records import (
    masked_call,
    masked_execution,
    masked_outcome,
    masked_tool,
    masked_words,
)
from heedful.recordings.places import FORMAT
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Approval, Execution, Reply, Say
from heedful.trace.tools import Tool

T = TypeVar("T")

UNKNOWN_OUTCOME = Outcome(
    "(The call was begun, and its result was never recorded.)", status="unknown"
)


class _Line(Struct, frozen=True, kw_only=True, tag=str.lower, omit_defaults=True):
    time: float | None = None
    """Seconds since 1970. Format 1 has none."""


class Opening(_Line, frozen=True):
    heedful_recording: int
    conversation: str
    context: dict[str, Any]
    mask: tuple[str, ...] = ()


class Amended(_Line, frozen=True):
    """What the context, or the list of masked fields, has gained since the opening."""

    context: dict[str, Any] = {}
    mask: tuple[str, ...] = ()


class Offered(_Line, frozen=True):
    tool: Tool


class Ended(_Line, frozen=True):
    """The outcome of an execution that was written without one, before it ran."""

    outcome: Outcome
    id: str = ""
    """The call's. Without one, it ends the execution that began last."""


class Held(_Line, frozen=True):
    """A call that waits for a person's answer."""

    id: str
    call: Call
    reasons: tuple[str, ...]
    gates: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    """Earlier holds of the same call, whose reasons were others."""
    is_for_an_operator: bool = False
    read: tuple[str, ...] = ()
    """The values that its gates read, in lines for a person."""


class Settled(_Line, frozen=True):
    """The answer to a held call."""

    id: str
    approved: bool
    by: str | None = None
    reason: str | None = None
    expires: float | None = None
    call: Call | None = None
    """What was approved, if that is not the call as it was held."""
    is_for_now: bool = False
    """A no that was given on the spot, and ends when the user next speaks."""


class Withdrawn(_Line, frozen=True):
    """The answer no longer stands, and the call waits again."""

    id: str
    by: str | None = None


class Checkpoint(_Line, frozen=True):
    """Copies of the earlier lines that still matter to anything but the history."""

    lines: list[dict[str, Any]]


Line = (
    Opening
    | Amended
    | Offered
    | Ended
    | Held
    | Settled
    | Withdrawn
    | Checkpoint
    | Execution
    | Say
    | Reply
)


def read_line(fields: Any) -> Line:
    """Raises msgspec.ValidationError."""
    line: Line = convert(fields, Line)  # type: ignore[arg-type]
    if isinstance(line, Opening) and line.heedful_recording > FORMAT:
        raise HeedfulError(
            f"A recording is in format {line.heedful_recording}, and this Heedful reads up to "
            f"format {FORMAT}. Upgrade Heedful."
        )
    return line


def masked_line(line: Line, mask: Mask) -> Line:
    match line:
        case Opening() | Amended():
            return replace(line, context=mask.data(line.context))
        case Offered(tool):
            return replace(line, tool=masked_tool(tool, mask))
        case Ended(outcome):
            return replace(line, outcome=masked_outcome(outcome, mask))
        case Held():
            call = masked_call(line.call, mask)
            reasons, read = (tuple(map(mask.message, each)) for each in (line.reasons, line.read))
            return replace(line, call=call, reasons=reasons, read=read)
        case Settled():
            edited = line.call and masked_call(line.call, mask)
            return replace(line, call=edited, reason=line.reason and mask.text(line.reason))
        case Execution():
            return masked_execution(line, mask)
        case Say() | Reply():
            return masked_words(line, mask)
    return line


class RunningCalls(Generic[T]):
    """Pairs each `Ended` with what was kept for its execution."""

    def __init__(self) -> None:
        self._by_id: dict[str, T] = {}
        self._latest = ""

    def begin(self, call: Call, kept: T) -> None:
        self._by_id[call.id], self._latest = kept, call.id

    def end(self, line: Ended) -> T | None:
        return self._by_id.pop(line.id or self._latest, None)


def joined(lines: Iterable[Line]) -> list[Line]:
    """Each execution with its outcome, at the place where it began."""
    whole: list[Line] = []
    running = RunningCalls[tuple[int, Execution]]()
    for line in lines:
        if isinstance(line, Execution) and line.outcome is None:
            running.begin(line.call, (len(whole), line))
            whole.append(replace(line, outcome=UNKNOWN_OUTCOME))
        elif not isinstance(line, Ended):
            whole.append(line)
        elif begun := running.end(line):
            place, execution = begun
            consented = execution.consented or execution.is_left_to_the_client or None
            whole[place] = replace(execution, outcome=line.outcome, consented=consented)
    return whole


def with_approvals(lines: Iterable[Line]) -> list[Line]:
    """A call that was held gets the last answer to it, and one that ran the answer that let it."""
    whole, answers, places = list[Line](), dict[str, Approval | None](), dict[str, int]()
    waiting: dict[str, str] = {}
    for line in lines:
        if isinstance(line, Held):
            waiting[line.call.id] = line.id
        elif isinstance(line, Settled):
            edited = line.call is not None
            answers[line.id] = Approval(line.approved, line.by, line.time, line.reason, edited)
        elif isinstance(line, Withdrawn):
            answers[line.id] = None
        elif isinstance(line, Execution):
            if line.blocked and line.call.id in waiting:
                places[waiting.pop(line.call.id)] = len(whole)
            line = replace(line, approval=next(filter(None, map(answers.get, line.settles)), None))
        whole.append(line)
    for id, place in places.items():
        whole[place] = replace(whole[place], approval=answers.get(id))
    return whole
