"""Joins entries into conversations, on evidence that cannot be chance. In doubt they stay apart.

Every request repeats the history, which must count once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from heedful.formats.logs.conversations import (
    LoggedConversation,
    LogMessage,
    ToolRun,
    call_key,
    is_long,
    sub_agent,
)
from heedful.formats.logs.entries import LogEntry
from heedful.formats.logs.grouping import UnionFind
from heedful.formats.logs.repeats import instant_of
from heedful.trace.calls import Call


@dataclass(eq=False)
class Thread:
    name: str
    entries: list[LogEntry] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)
    steps: list[LogMessage | ToolRun] = field(default_factory=list)
    """Messages, each once, and the runs of tools, in order."""
    keys: list[Hashable] = field(default_factory=list)
    tip: int = 0
    """The hash of all its keys."""
    last_long_call: Hashable | None = None
    _starts: set[int] = field(default_factory=set)
    """The hashes of its first key, its first two, and so on."""
    _counts: Counter[Hashable] = field(default_factory=Counter)
    _calls: Counter[Hashable] = field(default_factory=Counter)
    """Each call by its key, and by that key without the id."""
    _last_calls: tuple[Call, ...] = ()
    _asides: set[Hashable] = field(default_factory=set)

    def add(self, entry: LogEntry, *, is_the_last: bool) -> None:
        """Keys serve only to recognise a history again, so the last entry needs none."""
        self.entries.append(entry)
        self.paths.add(entry.path)
        if entry.ran:
            self.steps.append(entry.ran)
        for each in (*entry.inputs, *entry.outputs):
            if each.role in ("system", "unread") and (
                entry.is_loose or each.key not in self._asides
            ):
                self._asides.add(each.key)
                self.steps.append(each)
        inputs, outputs = spoken(entry.inputs), spoken(entry.outputs)
        fresh = self._unseen(inputs, is_a_transcript=entry.is_a_transcript) if self.keys else inputs
        if fresh or entry.is_loose or not self._has(inputs, outputs):
            for each in (*fresh, *outputs):
                self._append(each)
                if not is_the_last:
                    self._remember(each)

    def _append(self, said: LogMessage) -> None:
        is_a_brief = said.role == "user" and self._is_an_agents(said)
        self.steps.append(replace(said, role="client") if is_a_brief else said)
        if said.role == "assistant":
            self._last_calls = said.calls

    def _remember(self, said: LogMessage) -> None:
        self.keys.append(said.key)
        self._counts[said.key] += 1
        self.tip = chained(self.tip, said.key)
        self._starts.add(self.tip)
        for key in said.call_keys if said.calls else ():
            self._calls[key] += 1
            self._calls[key[1:]] += 1
            if is_long(key[0]):
                self.last_long_call = said.key

    def _is_an_agents(self, said: LogMessage) -> bool:
        """A sub-agent gets its request in the user's place, from the call that started it."""
        is_a_sentence = len(said.text.split(maxsplit=2)) > 2
        return is_a_sentence and any(said.text in c.arguments.values() for c in self._last_calls)

    def _has(self, inputs: Sequence[LogMessage], outputs: Sequence[LogMessage]) -> bool:
        """Two instrumentations may each have recorded the one request."""
        keys = [each.key for each in outputs]
        if self.keys[-len(keys) :] == keys:
            return True
        whole = [each.key for each in inputs] + keys
        is_next = bool(inputs) and overlap(self.keys, whole) == len(inputs)
        return bool(inputs) and not is_next and reduce(chained, whole, 0) in self._starts

    def _unseen(
        self, inputs: Sequence[LogMessage], *, is_a_transcript: bool
    ) -> Sequence[LogMessage]:
        """What follows our last message. A history may have been cut at its start, or redone."""
        keys = [each.key for each in inputs]
        if keys[: len(self.keys)] == self.keys:
            return inputs[len(self.keys) :]
        if end := overlap(self.keys, keys):
            return inputs[end:]
        calls = [call for each in inputs for call in each.calls]
        shares_a_call = any(is_long(each.id) and self._calls[call_key(each)] for each in calls)
        if is_a_transcript and keys[0] != self.keys[0] and not shares_a_call:
            return inputs
        if (
            not any(each.role == "assistant" for each in inputs)
            and self.keys[-len(keys) - 1 : -1] != keys
        ):
            return inputs  # the server keeps the history, and is sent only what is new
        return self._beyond_the_known(inputs)

    def _beyond_the_known(self, inputs: Sequence[LogMessage]) -> list[LogMessage]:
        """Applications often reword the user's words, but not the model's. No call is dropped."""
        anchors = (
            n for n, each in enumerate(inputs) if each.role != "user" and self._counts[each.key]
        )
        last_known, unseen = max(anchors, default=-1), []
        times, calls_so_far = Counter[Hashable](), Counter[Hashable]()
        answered = {each.answers for each in inputs if each.answers}

        def is_new(call: Call) -> bool:
            # The Responses API gives a call two ids, and a history may hold the other one.
            has_its_id = call.id in answered or not answered or self._calls[call_key(call)]
            return self._is_new(
                call if has_its_id else Call(call.tool, call.arguments), calls_so_far
            )

        for place, each in enumerate(inputs):
            times[each.key] += 1
            if each.calls:
                if calls := tuple(filter(is_new, each.calls)):
                    unseen.append(replace(each, calls=calls))
            elif times[each.key] > self._counts[each.key] and (
                place > last_known or each.role == "tool"
            ):
                unseen.append(each)
        return unseen

    def _is_new(self, call: Call, so_far: Counter[Hashable]) -> bool:
        """A framework may add an id to a call, or take it away, as it goes into the history."""
        key = call_key(call) if call.id else call_key(call)[1:]
        so_far[key] += 1
        without_id = self._calls[call_key(Call(call.tool, call.arguments))] if call.id else 0
        return so_far[key] > self._calls[key] + without_id

    def conversation(self) -> LoggedConversation:
        entries, first = self.entries, self.entries[0]
        models = Counter(entry.model for entry in entries if entry.model)
        return LoggedConversation(
            self.name,
            first.path,
            first.line,
            steps=self.steps,
            model=max(models, key=models.__getitem__, default=None),
            tools={
                name: tool
                for entry in sorted(entries, key=lambda each: each.ran is None)
                for name, tool in entry.tools.items()
            },
            context={n: v for entry in reversed(entries) for n, v in entry.context.items()},
            client=next((each.client for each in entries if each.client), ""),
            passed=next((e.passed for e in reversed(entries) if e.passed is not None), None),
        )


_DEEPEST = 50
"""How many spans up a tool's run is looked for."""


def chained(earlier: int, key: Hashable) -> int:
    return hash((earlier, key))


def overlap(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    """The longest start of `new` that ends `old`, by Knuth, Morris and Pratt's table."""
    row, borders = [*new, object(), *old[-len(new) - 1 :]], [0]
    for key in row[1:]:
        size = borders[-1]
        while size and row[size] != key:
            size = borders[size - 1]
        borders.append(size + 1 if row[size] == key else size)
    return borders[-1]


def spoken(messages: Iterable[LogMessage]) -> list[LogMessage]:
    return [each for each in messages if each.role not in ("system", "unread")]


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
