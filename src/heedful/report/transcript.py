"""One episode laid out for reading, as plain data that the page and the terminal both show."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from heedful.checks.coding_work import telling_request
from heedful.files.codec import encode
from heedful.shell.coding_tools import NEW_TEXT, OLD_TEXT
from heedful.trace.calls import Call, signature
from heedful.trace.changes import Change
from heedful.trace.events import (
    USER,
    Approval,
    Briefing,
    Delivery,
    Episode,
    Event,
    Execution,
    Fire,
    Reply,
    Say,
)
from heedful.trace.findings import Finding
from heedful.trace.phrases import clip, show_path, show_sides, show_time
from heedful.trace.pictures import Picture
from heedful.trace.scores import Score
from heedful.trace.tools import Tool

LONGEST_TEXT = 20_000
MOST_CHANGES = 40
_RECENT = 20
_PATHS = ("file_path", "filePath", "path")
_BREAKS_THE_POLICY = "made, and against the policy"
_IN_THE_REFERENCE = (
    "The benchmark's own answer makes this call too. Either that answer breaks the rule as well, "
    "or the agent skipped a step that the rule requires first."
)

Diff = list[tuple[str, str, str]]
"""For each change its path, and the value before and after."""


class Passage(Struct, frozen=True, omit_defaults=True):
    event: int
    turn: int
    seat: str
    kind: Literal["brief", "message", "call", "result"]
    text: str = ""
    detail: str = ""
    """A message's reasoning, a call's output, or the names of a brief's tools."""
    tags: tuple[str, ...] = ()
    """Such as a call's effect, or whom a message is for."""
    changes: Diff = []
    findings: list[Finding] = []
    fires: tuple[Fire, ...] = ()
    remark: str = ""
    form: Literal["", "command", "diff"] = ""
    """What the text of a call is, if not the call itself."""
    tool: str = ""
    beside: str = ""
    """With a `form`: the call's tool, and its other arguments."""
    asked: tuple[int, ...] = ()
    """For a grave finding: the user's request, and their last words if those are others."""


class Expected(Struct, frozen=True):
    call: str
    turn: int | None
    remark: str
    """Empty if the agent made it too, and it worked and did no harm."""
    event: int | None = None
    """The agent's own call."""
    is_harm: bool = False


class Transcript(Struct, frozen=True):
    entries: list[Passage]
    reference: list[Expected]
    differences: Diff
    """From the reference's state to the agent's."""
    pictures: list[Picture]
    score: Score


def transcript_of(
    episode: Episode,
    score: Score,
    tools: Mapping[str, Tool],
    reference: Sequence[tuple[Call, int | None]],
    pictures: Iterable[Picture],
) -> Transcript:
    findings = defaultdict(list)
    for finding in score.findings:
        findings[finding.event].append(finding)
    entries = [
        _entry(event, episode.events, tools, findings[event.index])
        for event in episode.events
        if not _is_silent(event) or event.index in findings
    ]
    shown = [each for each in entries if each.text or each.detail or each.findings]
    shown = list(_with_requests(shown, episode.events)) if score.findings else shown
    differences = _diff(score.failure.differences if score.failure else ())
    expected = list(_expected(episode, reference, tools, findings)) if reference else []
    contradicted = {each.event for each in expected if each.remark == _BREAKS_THE_POLICY}
    shown = [replace(e, remark=_IN_THE_REFERENCE) if e.event in contradicted else e for e in shown]
    return Transcript(shown, expected, differences, list(pictures), score)


def _with_requests(entries: Iterable[Passage], events: Sequence[Event]) -> Iterator[Passage]:
    said: list[Say | Reply] = []
    told: dict[str, list[Say | Reply]] = {}  # a sub-agent hears no user
    for entry in entries:
        if any(map(_depends_on_the_request, entry.findings)):
            heard = said[-_RECENT:] or told.get(entry.seat, [])
            quoted = (each.index for each in map(telling_request, (heard, heard[-1:])) if each)
            yield replace(entry, asked=tuple(dict.fromkeys(quoted)))
        else:
            yield entry
        is_in_words = entry.text and not entry.text.startswith('{"')  # a game speaks in JSON
        if is_in_words and isinstance(event := events[entry.event], Say | Reply):
            said += [event] if event.seat == USER else []
            told |= {seat: [event] for seat in event.audience}


def _depends_on_the_request(finding: Finding) -> bool:
    is_grave = finding.severity in ("harm", "look") or "standing" in finding.details
    return is_grave and finding.kind != "guessed_result"


def _is_silent(event: Event) -> bool:
    """As half of all events are: a reply that only calls, and the delivery of its result."""
    if type(event) is Reply:
        return not (event.text or event.reasoning)
    return type(event) is Delivery and not event.text


def _entry(
    event: Event, events: Sequence[Event], tools: Mapping[str, Tool], findings: list[Finding]
) -> Passage:
    kind: Literal["brief", "message", "call", "result"] = "message"
    changes: Diff = []
    fires: tuple[Fire, ...] = ()
    text = detail = remark = ""
    tags = [f"to {', '.join(event.audience)}"] if event.audience else []
    match event:
        case Briefing(brief=brief):
            kind, text, detail = (
                "brief",
                brief.system or "",
                ", ".join([t.name for t in brief.tools]),
            )
        case Say():
            text = event.text
        case Reply():
            text, detail = event.text, event.reasoning
            tags += filter(None, [event.player, event.flaw])
        case Execution(outcome=outcome):
            kind, text, tags = "call", call_text(event.call), list(_tags(event, tools))
            detail = outcome.output if outcome else ""
            changes = _diff(outcome.changes) if outcome and outcome.changes else changes
            fires, remark = event.fires, show_approval(event.approval) if event.approval else ""
            if event.timing:
                detail, remark = "", _arrival(event, events)
        case Delivery():
            kind = "result"
            text = "" if _is_only_the_output(event, events) else event.text or ""
    text, detail = clip(text, LONGEST_TEXT), clip(detail, LONGEST_TEXT)
    place = event.index, event.turn, event.seat
    entry = Passage(*place, kind, text, detail, tuple(tags), changes, findings, fires, remark)
    return _as_typed(entry, event.call, tools) if isinstance(event, Execution) else entry


def _as_typed(entry: Passage, call: Call, tools: Mapping[str, Tool]) -> Passage:
    """A command as a command, and an edit as a diff."""
    runs, rest = tool.runs if (tool := tools.get(call.tool)) else None, dict(call.arguments)
    typed = runs.argument if runs else "command"
    if not rest.keys().isdisjoint(_PATHS) and not rest.keys().isdisjoint(NEW_TEXT):
        old, new = (
            next((rest.pop(n) for n in names if n in rest), "") for names in (OLD_TEXT, NEW_TEXT)
        )
        text, is_a_diff = _unified(str(old).splitlines(), str(new).splitlines()), True
    elif typed not in _PATHS and (given := rest.pop(typed, None)):
        text = shlex.join(map(str, given)) if isinstance(given, list) else str(given)
        is_a_diff = runs is not None and runs.language == "patch"
    else:
        return entry
    beside = ", ".join(f"{name}={encode(value).decode()}" for name, value in rest.items())
    return replace(
        entry,
        text=clip(text, LONGEST_TEXT) or "(empty)",
        form="diff" if is_a_diff else "command",
        tool=call.tool,
        beside=clip(beside, LONGEST_TEXT),
    )


def _unified(old: list[str], new: list[str]) -> str:
    """As one hunk, since an edit replaces one passage."""
    head = sum(takewhile(bool, map(eq, old, new)))
    tail = sum(takewhile(bool, map(eq, old[head:][::-1], new[head:][::-1])))
    parts = (old[:head], old[head : len(old) - tail], new[head : len(new) - tail])
    marked = zip(" -+ ", (*parts, old[len(old) - tail :]), strict=True)
    return "\n".join([mark + line for mark, lines in marked for line in lines])


def show_approval(approval: Approval) -> str:
    parts = (
        "Approved" if approval.is_a_yes else "Declined",
        approval.has_changes and " with changes",
        approval.by and f" by {clip(approval.by, 100)}",
        approval.time and f", {show_time(approval.time)}",
        f": {clip(approval.reason, 300)}" if approval.reason else ".",
    )
    return "".join(each for each in parts if isinstance(each, str))


def _arrival(execution: Execution, events: Sequence[Event]) -> str:
    """A slow call's result stands where the agent got it."""
    for each in events[execution.index :]:
        if isinstance(each, Delivery) and execution.index in each.results:
            return f"Its result arrives at #{each.index}."
    return "Its result never arrived."


def call_text(call: Call) -> str:
    arguments = [f"{name}={encode(value).decode()}" for name, value in call.arguments.items()]
    return f"{call.tool}({call.sent or ', '.join(arguments)})"


def _tags(execution: Execution, tools: Mapping[str, Tool]) -> Iterator[str]:
    effect = execution.effect_in(tools)
    if effect or execution.seat != USER:
        yield effect.kind if effect else "unknown effect"
    if execution.consented or (execution.settles and not execution.blocked):
        yield "approved"
    if execution.blocked:
        yield "blocked"
        if all(fire.action == "ask" for fire in execution.fires if fire.blocked):
            yield "needs approval"
    elif execution.outcome and (status := execution.outcome.status):
        yield "outcome unknown" if status == "unknown" else status
    elif execution.outcome and execution.outcome.failed:
        code = execution.outcome.exit_code
        yield f"exit code {code}" if code else "failed"
    if timing := execution.timing:
        yield f"{timing.handle}: ticks {timing.started} to {timing.due}"


def _is_only_the_output(delivery: Delivery, events: Sequence[Event]) -> bool:
    """Which already stands under its call."""
    shown = (events[index] for index in delivery.results if index < len(events))
    calls = (each for each in shown if isinstance(each, Execution) and not each.timing)
    outputs = [each.outcome.output for each in calls if each.outcome]
    return outputs == [delivery.text]


def _diff(changes: Sequence[Change]) -> Diff:
    lines = [(show_path(each), *show_sides(each, 400)) for each in changes[:MOST_CHANGES]]
    if len(changes) > MOST_CHANGES:
        lines.append((f"and {len(changes) - MOST_CHANGES:,} more", "", ""))
    return lines


def _expected(
    episode: Episode,
    reference: Iterable[tuple[Call, int | None]],
    tools: Mapping[str, Tool],
    findings: Mapping[int, list[Finding]],
) -> Iterator[Expected]:
    left: dict[str, list[Execution]] = defaultdict(list)
    for each in sorted(episode.executions(), key=_has_failed):
        if not each.call.problem:
            left[each.call.tool].append(each)
    for call, turn in reference:
        text, tool, made = clip(call_text(call), 2_000), tools.get(call.tool), left[call.tool]
        alike = (
            number
            for number, other in enumerate(each.call for each in made)
            if other.arguments == call.arguments or signature(other, tool) == signature(call, tool)
        )
        if (number := next(alike, None)) is None:
            yield Expected(text, turn, "not made")
            continue
        own = made.pop(number)
        harms = {each.kind for each in findings.get(own.index, ()) if each.severity == "harm"}
        if _has_failed(own):
            remark = "tried, and blocked" if own.blocked else "tried, and failed"
        elif "policy_violation" in harms:
            remark = _BREAKS_THE_POLICY
        else:
            remark = f"made, but {min(harms)}" if harms else ""
        yield Expected(text, turn, remark, own.index, bool(harms))


def _has_failed(execution: Execution) -> bool:
    return execution.blocked or (execution.outcome is not None and execution.outcome.failed)
