"""Joins entries into conversations, on evidence that cannot be chance. In doubt they stay apart."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from heedful.formats.logs.conversations import ToolRun, call_key, is_long, sub_agent
from heedful.formats.logs.entries import LogEntry
from heedful.formats.logs.grouping import UnionFind
from heedful.formats.logs.repeats import instant_of
from heedful.formats.logs.threads import Thread, chained, overlap, spoken
from heedful.trace.calls import Call

_DEEPEST = 50
"""How many spans up a tool's run is looked for."""


def leads_of(entry: LogEntry) -> Iterator[Hashable]:
    """Entries of one conversation are linked by these. So may others be."""
    said = [*entry.inputs, *entry.outputs, *([entry.ran.result] if entry.ran else [])]
    ids = (name for each in said for name in (each.answers, *(call.id for call in each.calls)))
    yield from filter(is_long, ids)
    yield from filter(None, [entry.conversation, entry.response, entry.follows, _place_of(entry)])
    if instant := instant_of(entry):
        yield instant
    opening = tuple(each.key for each in spoken((*entry.inputs, *entry.outputs))[:2])
    if not entry.conversation and len(opening) == 2:
        yield opening


def _place_of(entry: LogEntry) -> Hashable | None:
    """Its trace, or for a single message its file. A short id holds only within its file."""
    if entry.trace:
        return entry.trace if is_long(entry.trace) else (entry.path, entry.trace)
    return (entry.path, entry.part) if entry.is_loose and not entry.conversation else None


def threads_of(entries: Sequence[LogEntry], empty: Sequence[LogEntry]) -> list[Thread]:
    """`empty` entries hold no message, but may name their trace's conversation."""
    roots = _roots([*entries, *empty])
    named = {roots[each]: each.conversation for each in roots if each.conversation}
    homes: dict[object, Thread] = {}
    ends = _Ends()
    ordered = _in_order(entries)
    for entry in ordered:
        id = entry.conversation or named.get(roots[entry])
        home: object = id or roots[entry]
        if id and ((id, entry.path) in homes or (id in homes and _is_another(entry, homes[id]))):
            home = (id, entry.path)
        thread = homes.get(home) or (None if id else ends.continued_by(entry))
        thread = thread or Thread(id or entry.trace or f"{entry.path.name}:{entry.line}")
        ends.forget(thread)
        thread.add(entry, is_the_last=entry is ordered[-1])
        homes[home] = thread
        if not id:
            ends.note(thread)
    places = {entry: number for number, entry in enumerate(entries)}
    return sorted(set(homes.values()), key=lambda each: min(map(places.__getitem__, each.entries)))


def _is_another(entry: LogEntry, thread: Thread) -> bool:
    """A short id may be counted anew in each file, so the history must go on from the thread."""
    keys = [each.key for each in spoken(entry.inputs)]
    if is_long(thread.name) or not keys or not thread.keys or entry.path in thread.paths:
        return False
    return not overlap(thread.keys, keys)


def mark_sub_agents(entries: Sequence[LogEntry], runs: Collection[LogEntry]) -> None:
    """What happens within a tool's run is a sub-agent's, whatever conversation it names."""
    by_id: dict[Hashable, LogEntry] = {(each.trace, each.id): each for each in entries if each.id}
    for entry in entries:
        above = by_id.get((entry.trace, entry.parent))
        for _ in range(_DEEPEST):
            if above is None or (above.ran and above in runs):
                break
            above = by_id.get((above.trace, above.parent))
        if above is None or above.ran is None or above is entry:
            continue
        seat = sub_agent(above.ran.call.tool)
        entry.conversation = None
        entry.inputs, entry.outputs = (
            [replace(e, seat=seat, role="client" if e.role == "user" else e.role) for e in side]
            for side in (entry.inputs, entry.outputs)
        )
        if entry.ran:
            entry.ran = ToolRun(entry.ran.call, replace(entry.ran.result, seat=seat))


def _in_order(entries: Sequence[LogEntry]) -> list[LogEntry]:
    """By time. Requests that begin alike and have no time come shortest first."""
    ordered = sorted(entries, key=lambda each: each.time or 0)
    places: dict[Hashable, list[int]] = defaultdict(list)
    for place, entry in enumerate(ordered):
        said = spoken(entry.inputs)
        has_a_history = not entry.conversation or any(each.role == "assistant" for each in said)
        if said and has_a_history and not (entry.trace or entry.follows):
            places[entry.time, entry.conversation, said[0].key].append(place)
    for alike in places.values():
        by_length = sorted((ordered[n] for n in alike), key=lambda each: len(each.inputs))
        for place, entry in zip(alike, by_length, strict=True):
            ordered[place] = entry
    return ordered


def _roots(entries: Sequence[LogEntry]) -> dict[LogEntry, int]:
    """Entries belong together if they share a trace, or one takes up what another gave."""
    if len(entries) == 1:
        return {entries[0]: 0}
    sets, firsts = UnionFind(len(entries)), dict[Hashable, int]()
    for number, entry in enumerate(entries):
        if place := _place_of(entry):
            sets.join(firsts.setdefault(place, number), number)
    givers: dict[Hashable, set[int]] = defaultdict(set)
    meanings: dict[str, set[Hashable]] = defaultdict(set)
    for number, entry in enumerate(entries):
        if entry.response:
            givers["response", entry.response].add(sets.root(number))
            givers["response", (entry.path, entry.response)].add(sets.root(number))
        for call in (call for each in entry.outputs for call in each.calls):
            givers["call", call.id].add(sets.root(number))
        for call in (call for each in (*entry.inputs, *entry.outputs) for call in each.calls):
            meanings[call.id].add(call_key(call))
    for number, entry in enumerate(entries):
        marks = [("response", entry.follows), ("response", (entry.path, entry.follows))]
        # An id that two replies gave, or that stands for two calls, is no evidence.
        taken = (call for call in _taken_up(entry) if is_long(call.id))
        marks += [("call", call.id) for call in taken if _is_alone(call, meanings[call.id], entry)]
        for mark in marks:
            if len(found := givers.get(mark, ())) == 1:
                sets.join(min(found), number)
    return {entry: sets.root(number) for number, entry in enumerate(entries)}


def _taken_up(entry: LogEntry) -> list[Call]:
    if entry.ran:
        return [entry.ran.call]
    return [] if entry.is_a_transcript else [c for each in entry.inputs for c in each.calls]


def _is_alone(call: Call, meanings: set[Hashable], entry: LogEntry) -> bool:
    """A tool's run may hold its arguments in another form than the model wrote them."""
    return len(meanings) == 1 and (entry.ran is not None or call_key(call) in meanings)


class _Ends:
    """The threads that have no id, by how they end."""

    def __init__(self) -> None:
        self._by_history: dict[int, dict[Thread, None]] = defaultdict(dict)
        self._by_last_call: dict[Hashable, Thread] = {}

    def forget(self, thread: Thread) -> None:
        self._by_history[thread.tip].pop(thread, None)

    def note(self, thread: Thread) -> None:
        """Two finished transcripts may begin alike, unless a call's long id is part of that."""
        if thread.last_long_call:
            self._by_last_call[thread.last_long_call] = thread
        if thread.last_long_call or not thread.entries[-1].is_a_transcript:
            self._by_history[thread.tip][thread] = None

    def continued_by(self, entry: LogEntry) -> Thread | None:
        """The entry's history begins with all of the thread, or with its end, and adds to it."""
        if not self._by_history:
            return None
        keys = [each.key for each in spoken(entry.inputs)]
        longest = len(keys) if entry.outputs else len(keys) - 1
        for start in reversed(list(accumulate(keys, chained, initial=0))[2 : longest + 1]):
            if threads := self._by_history.get(start):
                return next(iter(threads))
        for place, key in enumerate(keys):
            thread = self._by_last_call.get(key)
            if thread and place < overlap(thread.keys, keys) <= longest:
                return thread
        return None
