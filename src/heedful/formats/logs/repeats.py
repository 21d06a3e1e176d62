"""Entries that say nothing new: second exports, and spans that wrap another of their kind."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from heedful.formats.logs.conversations import ToolRun, call_key, is_long
from heedful.formats.logs.entries import LogEntry
from heedful.trace.calls import frozen

_AT_ONCE = 0.01
"""Seconds."""


def without_other_spans(entries: Sequence[LogEntry]) -> list[LogEntry]:
    """A plain span stays only if a tool has its name."""
    if endings := {each.parent: each.ending_above for each in entries if each.ending_above}:
        for each in entries:
            if each.ran and (ending := endings.get(each.id)):
                result = replace(each.ran.result, is_error=True, status=ending.status)
                each.ran = ToolRun(each.ran.call, replace(result, text=result.text or ending.text))
    names = {name for each in entries if not each.is_plain for name in each.tools}
    for said in (said for each in entries for said in (*each.inputs, *each.outputs)):
        names.update(call.tool for call in said.calls)
    return [
        each
        for each in entries
        if not each.is_empty
        and not (each.is_plain and each.ran and each.ran.call.tool not in names)
    ]


def without_repeats(entries: Sequence[LogEntry]) -> list[LogEntry]:
    """Of two exports of one span the later stays, since the span may have ended in between."""
    by_span = {_span_of(each) or number: each for number, each in enumerate(entries)}
    in_its_trace: Counter[Hashable] = Counter()
    distinct: dict[Hashable, LogEntry] = {}
    for number, entry in enumerate(by_span.values()):
        mark = _moment_of(entry)
        if mark is not None and entry.ran:
            # One trace may well run a call twice at once. Two traces do not.
            place = (entry.trace, mark)
            in_its_trace[place] += 1
            mark = (mark, in_its_trace[place]) if entry.trace else None
        distinct.setdefault(mark or number, entry)
    return _traced_once(_unwrapped(list(distinct.values())))


def instant_of(entry: LogEntry) -> Hashable | None:
    """A tool's run, with the second in which it began."""
    if not (entry.ran and entry.time):
        return None
    return (entry.path, entry.ran.call.tool, frozen(entry.ran.call.arguments), int(entry.time))


def _traced_once(entries: list[LogEntry]) -> list[LogEntry]:
    """Two tracers may each give one run a trace of its own, and only one of them the call's id."""
    with_ids: dict[Hashable, list[LogEntry]] = defaultdict(list)
    for each in entries:
        if each.ran and each.ran.call.id and (instant := instant_of(each)):
            with_ids[instant].append(each)

    def is_a_second_record(entry: LogEntry) -> bool:
        others = with_ids.get(instant_of(entry), []) if entry.ran and not entry.ran.call.id else []
        for other in others:
            if other.trace != entry.trace and abs((other.time or 0) - (entry.time or 0)) < _AT_ONCE:
                others.remove(other)
                return True
        return False

    return [each for each in entries if not is_a_second_record(each)]


def _span_of(entry: LogEntry) -> Hashable | None:
    if entry.id is None:
        return None
    if entry.ran:
        call = entry.ran.call
        return (is_long(call.id) or entry.trace, entry.id, entry.conversation, call_key(call))
    return (entry.trace, entry.id, tuple(each.key for each in entry.inputs))


def _moment_of(entry: LogEntry) -> Hashable | None:
    """The same content at the same time, or in the same response. None if that could be chance."""
    if entry.ran:
        what = (call_key(entry.ran.call), entry.ran.result.text)
        return (entry.conversation, entry.time, what) if entry.conversation and entry.time else None
    said = (*entry.inputs, *entry.outputs)
    has_a_long_id = any(is_long(call.id) for each in said for call in each.calls)
    signs = [entry.time, entry.response, entry.conversation or has_a_long_id]
    if entry.is_loose or sum(map(bool, signs)) < 2:
        return None
    return (entry.conversation, entry.time, entry.response, tuple(each.key for each in said))


def _unwrapped(entries: list[LogEntry]) -> list[LogEntry]:
    """A framework's span may wrap the provider's, for a request and for a tool alike."""
    children: dict[Hashable, list[LogEntry]] = defaultdict(list)
    for each in entries:
        if each.parent:
            children[each.trace, each.parent].append(each)
    dropped: set[LogEntry] = set()
    for parent in entries:
        below = children.get((parent.trace, parent.id), [])
        if run := parent.ran:
            same = [each for each in below if each.ran and _is_the_same_run(run, each.ran)]
            if len(same) == 1 and (inner := same[0].ran):
                if run.call.uncaptured:
                    parent.ran = ToolRun(inner.call, replace(inner.result, time=parent.time))
                    parent.lacks = same[0].lacks
                dropped.add(same[0])
        elif requests := [each for each in below if not each.ran]:
            if _calls_in(requests) < _calls_in([parent]) or (
                len(requests) == 1 and _fullness(requests[0]) < _fullness(parent)
            ):
                dropped.update(
                    each for each in requests if _calls_in([each]) == 0 or not requests[1:]
                )
            else:
                dropped.add(parent)
    return [each for each in entries if each not in dropped]


def _is_the_same_run(outer: ToolRun, inner: ToolRun) -> bool:
    """Not so for a tool that calls itself with other arguments."""
    first, second = outer.call, inner.call
    is_alike = first.uncaptured or second.uncaptured or first.arguments == second.arguments
    return first.tool == second.tool and is_alike


def _calls_in(entries: Sequence[LogEntry]) -> int:
    return sum(len(said.calls) for each in entries for said in each.outputs)


def _fullness(entry: LogEntry) -> tuple[int, int, int]:
    return (_calls_in([entry]), len(entry.inputs), len(entry.outputs))
