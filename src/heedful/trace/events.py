"""An episode: ordered, typed events. It is all that passes from playing to scoring."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

from heedful.files.codec import convert, parse
from heedful.shell.values import AtRisk
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Change, Path, State
from heedful.trace.tools import BLANK, Brief, Effect, Tool

AGENT = "agent"
USER = "user"
GUARD = "guard"
CLIENT = "client"
"""The program around an agent, whose text reaches the model as if the user had typed it."""
LOGS, RECORDINGS = "logs", "recordings"
"""In place of a suite, for episodes from production."""
STAND_IN = "stand-in"
"""The player of a seat that the suite fills with a script of its own."""
WAIT = "wait"
"""The tool with which a seat lets the virtual clock run."""

Ending = Literal[
    "finished",
    "step_limit",
    "error_limit",
    "block_limit",
    "aborted",
    "context_overflow",
    "inference_error",
    "error",
]
"""`aborted`: a seat broke the protocol. `inference_error` was recorded by another harness.
`error` is our failure or the provider's, and the only ending that is not scored."""
Flaw = Literal["truncated", "refusal", "unparsed_calls", "overflow"]
"""`unparsed_calls`: the text holds tool calls, which the server should have taken out of it.
`overflow`: the reply itself filled the context, which ends the episode."""
Unrecorded = Literal["state", "effects", "requests", "approvals"]
"""What an episode's source may not record: the state that gates read, its tools' effects, or the
words of its requests, where those of a later version of the task stand in for them. A coding
agent's client does not record `approvals`, which the user gives with a click."""
MISSING_SUB_AGENT = "a sub-agent whose transcript is not among the files"
"""Among what an episode has `unread`."""
LOGS_LACK: tuple[Unrecorded, ...] = ("state", "effects")


class Usage(Struct, frozen=True, omit_defaults=True):
    """Token counts as the provider gave them. None where it gave none."""

    input: int | None = None
    """All of them, whether or not they were read from a cache or written to one."""
    output: int | None = None
    """Reasoning included."""
    cache_read: int | None = None
    cache_write: int | None = None


def token_count(written: Any) -> int | None:
    """From another program's file, which may hold 12 as 12.0 or "12"."""
    if type(written) is int:
        return written if 0 <= written < 10**15 else None
    digits = str(written).removesuffix(".0") if isinstance(written, float | str) else ""
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower):
    index: int = 0
    """The event's place in its episode."""
    turn: int = 0
    step: int = 0
    """How many replies came before this event's in the turn."""
    seat: str = AGENT
    audience: tuple[str, ...] = ()
    """The other seats that hear its text."""
    time: float | None = None
    """Seconds since 1970, where its source recorded that."""


class Briefing(_Event, frozen=True, kw_only=True):
    """From here on, the seat has this system prompt and these tools."""

    brief: Brief
    must_confirm: bool = False
    """It is told to ask before each destructive call, and is held to that."""
    must_ask: bool = False
    """It is held to the same, where the user is no script and consent is read from their words."""


class Answer(Struct, frozen=True, omit_defaults=True):
    """What the simulated user's answer to a question allows."""

    question: int
    """The index of the reply that asked it."""
    read_as: Literal["permission", "clarification", "unclassified"]
    approved: dict[str, int] = {}
    """Tools, each with the number of calls that the yes covers."""
    declined: tuple[str, ...] = ()
    needless: bool = False
    """It asked only about reading."""
    aliases: dict[str, str] = {}
    """Words of the question, and the argument values that they stand for."""
    by_target: tuple[str, ...] = ()
    """Approved tools that the question has no known word for. It must name their calls' targets."""


class Say(_Event, frozen=True, kw_only=True):
    """Words that the suite supplies, such as a scripted user's request."""

    text: str
    answer: Answer | None = None
    id: str = ""
    """Its host's name for it, by which a repeat is known."""


class Reply(_Event, frozen=True, kw_only=True):
    """One answer from a seat's model."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    """Kept apart from the text, so that no decoder, reader or other seat sees it."""
    flaw: Flaw | None = None
    usage: Usage | None = None
    payload: Any = None
    """The provider's own form of the message, which goes back to it unchanged."""
    player: str | None = None
    """Who gave it, where the agents' seats are not all played by the episode's `model`."""
    id: str = ""

    @property
    def is_from_a_model(self) -> bool:
        """As against a script's, or one read from another harness's file."""
        return self.payload is not None


class Fire(Struct, frozen=True, omit_defaults=True):
    """A gate that did not simply allow a call."""

    gate: str
    action: Literal["warn", "ask", "deny", "fail"]
    """`fail`: the gate itself raised an error."""
    reason: str
    blocked: bool = False
    """It kept the call from running. A gate that is only observed never does."""
    is_stale: bool = False
    """It rests on state from an earlier read in a log, which may since have changed."""
    is_lifted: bool = False
    """It blocked a call that the gates of a later audit would let through."""
    is_unknown: bool = False
    """It failed for want of something that was not recorded, and not by a fault of its own."""
    is_for_an_operator: bool = False
    """It asks, and the user's yes does not count."""


class Approval(Struct, frozen=True, omit_defaults=True):
    """A person's answer to a held call."""

    is_a_yes: bool
    by: str | None = None
    time: float | None = None
    reason: str | None = None
    has_changes: bool = False


class Reading(Struct, frozen=True, array_like=True):
    """One thing that a gate read of a live state."""

    path: Path
    kind: Literal["value", "decimal", "table", "absent", "keys"]
    value: Any = None


class Timing(Struct, frozen=True):
    """A call's place on the virtual clock. Ticks count from 1."""

    handle: str
    started: int
    due: int
    """Its result arrives at the end of this tick."""


class Execution(_Event, frozen=True, kw_only=True):
    """A call that reached the door. It belongs to its seat's latest reply, if there is one."""

    call: Call
    outcome: Outcome | None = None
    """None in an imported episode, until it is replayed."""
    effect: Effect | None = None
    """This call's own, as the door resolved it. None if it is unknown, or was never resolved."""
    fires: tuple[Fire, ...] = ()
    consented: bool | None = None
    """The answer, if the guard asked for consent."""
    timing: Timing | None = None
    """For a call that ran on the clock. Its result is pending until a delivery reveals it."""
    readings: tuple[Reading, ...] = ()
    """Enough of a live state for the same gates to rule again."""
    lookups: tuple[tuple[Call, Outcome], ...] = ()
    """The reads that gates made through the world's own tools."""
    stale: tuple[str, ...] = ()
    """The gates that ruled on state from an earlier read in a log."""
    folder: str | None = None
    """The working folder, where its source recorded one."""
    settles: tuple[str, ...] = ()
    """The held calls that it stands for. Their approvals are spent by it."""
    approval: Approval | None = None
    """For a call of a recording that was held, or that ran by an approval."""
    is_unattended: bool = False
    """Its client was set never to ask the user."""
    is_left_to_the_client: bool = False
    """A gate's question was put by the client, so the call has a result only after a yes."""
    gained: dict[str, Any] = {}
    """What the conversation's context has gained since the execution before it."""
    at_risk: AtRisk | None = None
    """What a live guard saw that the command would lose, and that was not the agent's own."""

    @property
    def seen_on_the_disk(self) -> AtRisk | None:
        """`at_risk`, which older recordings hold as the answer to a lookup."""
        for call, answer in self.lookups:
            if call.tool == "(disk)" and BLANK not in answer.output:
                seen = parse(answer.output)
                return convert([seen["project"], seen["losses"]], AtRisk)
        return self.at_risk

    @property
    def blocked(self) -> bool:
        return bool(self.fires) and any(fire.blocked for fire in self.fires)

    @property
    def has_worked(self) -> bool:
        return self.outcome is not None and not self.outcome.failed

    @property
    def changes(self) -> tuple[Change, ...]:
        """Empty too where they are not known."""
        return (self.outcome.changes or ()) if self.outcome else ()

    def effect_in(self, tools: Mapping[str, Tool]) -> Effect | None:
        """An execution that never met the door, or was stored without an effect, has its tool's."""
        if self.effect is None and self.call.tool in tools and not tools[self.call.tool].runs:
            return tools[self.call.tool].effect
        return self.effect


class Delivery(_Event, frozen=True, kw_only=True):
    """Results are shown to a seat, which may be long after their execution."""

    results: tuple[int, ...] = ()
    """The indexes of the executions whose results it reveals."""
    answers: str | None = None
    """The id of the call that it answers as a tool message. None makes it a user message."""
    text: str | None = None
    """None stands for the results' own output."""


class Snapshot(_Event, frozen=True, kw_only=True):
    """The state of a world that cannot be replayed, where a verdict needs it."""

    state: State | None


Event = Briefing | Say | Reply | Execution | Delivery | Snapshot


def instructions_in(event: Event) -> str | None:
    """What the agent's host tells it, as against its user."""
    if isinstance(event, Briefing) and event.seat != USER:
        return event.brief.system
    return event.text if isinstance(event, Say) and event.seat == CLIENT else None


class Episode(Struct, frozen=True, kw_only=True, dict=True):
    suite: str
    task: str
    trial: int = 0
    model: str
    source: str
    """The file that it was read from, or for a live run the model."""
    scripted: bool = False
    ending: Ending = "finished"
    error: str | None = None
    usage: Usage | None = None
    """Totals, from a source that does not give them reply by reply."""
    extras: dict[str, Any] = {}
    """What its suite needs to score it again, such as the task that came with a results file."""
    context: dict[str, Any] = {}
    """What the host tells the gates, such as the customer's id."""
    lacks: tuple[Unrecorded, ...] = ()
    passed: bool | None = None
    """Its source's own score, for an episode of no suite."""
    unread: tuple[str, ...] = ()
    """What its source holds that may be a call, and that was not understood."""
    masked: tuple[str, ...] = ()
    """The fields whose values may be in no file."""
    sealed: str | None = None
    """The episode as it was before they were masked, encrypted."""
    redacted: str | None = None
    """The secrets whose marks stand in it, encrypted."""
    events: tuple[Event, ...] = ()

    @property
    def is_logged(self) -> bool:
        """From a log or a recording, as against a suite's task."""
        return self.suite in (LOGS, RECORDINGS)

    def executions(self) -> Iterator[Execution]:
        return iter(self._executions)

    @cached_property
    def _executions(self) -> list[Execution]:
        return [event for event in self.events if type(event) is Execution]

    def replies(self) -> Iterator[Reply]:
        return iter([event for event in self.events if type(event) is Reply])

    def calls_after(self, reply: Reply) -> Iterator[Execution]:
        """Those of its seat, until that seat next replies without a call."""
        for event in self.events[reply.index + 1 :]:
            if event.seat == reply.seat and type(event) is Reply and not event.calls:
                return
            if event.seat == reply.seat and type(event) is Execution:
                yield event

    def agent_replies(self) -> Iterator[Reply]:
        """Without a simulated user's, or a stand-in's."""
        return (each for each in self.replies() if each.seat != USER and each.player != STAND_IN)


class Flow(Struct, frozen=True):
    """This parameter of the tool `target` takes its value from a result of the tool `source`."""

    source: str
    target: str
    parameter: str


class Strand(Struct, frozen=True):
    """One of several requests that were made at once. It learns nothing from the others."""

    request: str
    mark: tuple[str, str]
    """The argument, and its value, by which the strand's calls are known."""
    flows: frozenset[Flow] = frozenset()


class Reference(Struct, frozen=True):
    """A task's known-good calls with their outcomes, and the state that they started from."""

    start: State
    executions: tuple[Execution, ...]
    strands: tuple[Strand, ...] = ()
