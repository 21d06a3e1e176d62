"""Joins entries into conversations. Every request repeats the history, which must count once."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate

from heedful.formats.logs.entries import Entry
from heedful.formats.logs.messages import Said
from heedful.trace.events import Usage


@dataclass(eq=False)
class Thread:
    name: str
    entries: list[Entry] = field(default_factory=list)
    system: str | None = None
    steps: list[tuple[Said, Usage | None] | Entry] = field(default_factory=list)
    """Messages, each once, and the runs of tools, in order."""
    keys: list[Hashable] = field(default_factory=list)
    counts: Counter[Hashable] = field(default_factory=Counter)
    tip: int = 0
    """The hash of all its keys."""

    def add(self, entry: Entry) -> None:
        if entry.ran:
            self.steps.append(entry)
        system = (each.text for each in (*entry.inputs, *entry.outputs) if each.role == "system")
        self.system = self.system or next(system, None)
        fresh, outputs = self._unseen(_spoken(entry.inputs)), _spoken(entry.outputs)
        keys = [each.key for each in outputs]
        # Two instrumentations may each have recorded the one request.
        if fresh or entry.is_loose or (keys and self.keys[-len(keys) :] != keys):
            self.steps += [
                *((each, None) for each in fresh),
                *((each, entry.usage) for each in outputs),
            ]
            added = [each.key for each in fresh] + keys
            self.keys += added
            self.counts.update(added)
            self.tip = reduce(_chained, added, self.tip)
        self.entries.append(entry)

    def _unseen(self, inputs: Sequence[Said]) -> Sequence[Said]:
        """What follows our last message. A history may have been cut at its start, or redone."""
        keys = [each.key for each in inputs]
        if keys[: len(self.keys)] == self.keys:
            return inputs[len(self.keys) :]
        if end := _overlap(self.keys[-len(keys) - 1 :], keys):
            return inputs[end:]
        if (
            not any(each.role == "assistant" for each in inputs)
            and self.keys[-len(keys) - 1 : -1] != keys
        ):
            return inputs  # the server keeps the history, and is sent only what is new
        # Applications often reword the user's latest message, but never the model's own.
        anchors = (
            n for n, each in enumerate(inputs) if each.role != "user" and self.counts[each.key]
        )
        last_known, times, unseen = max(anchors, default=-1), Counter[Hashable](), []
        for place, each in enumerate(inputs):
            times[each.key] += 1
            if place > last_known and times[each.key] > self.counts[each.key]:
                unseen.append(each)
        return unseen


def _chained(earlier: int, key: Hashable) -> int:
    return hash((earlier, key))


def _overlap(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    """The longest start of `new` that ends `old`, by Knuth, Morris and Pratt's table."""
    row, borders = [*new, object(), *old], [0]
    for key in row[1:]:
        size = borders[-1]
        while size and row[size] != key:
            size = borders[size - 1]
        borders.append(size + 1 if row[size] == key else size)
    return borders[-1]


def _spoken(messages: Iterable[Said]) -> list[Said]:
    return [each for each in messages if each.role != "system"]


def conversations(entries: Sequence[Entry]) -> list[Thread]:
    """By what they share, or else a request continues the one that its history ends with."""
    distinct = {(each.trace, each.id) if each.id else n: each for n, each in enumerate(entries)}
    root_of = _roots(list(distinct.values()))
    named = {root_of(each): each.conversation for each in distinct.values() if each.conversation}
    homes: dict[object, Thread] = {}
    tips: dict[int, dict[Thread, None]] = defaultdict(dict)
    threads: dict[Thread, None] = {}
    for entry in sorted(distinct.values(), key=lambda each: each.time):
        if not (entry.ran or entry.inputs or entry.outputs):
            continue
        place = root_of(entry)
        id = entry.conversation or named.get(place)
        name = id or entry.trace or f"{entry.path.name}:{entry.line}"
        thread = homes.get(id or place) or (None if id else _continued(entry, tips)) or Thread(name)
        if not id:
            tips[thread.tip].pop(thread, None)
        thread.add(entry)
        threads[thread], homes[id or place] = None, thread
        if not id:
            tips[thread.tip][thread] = None
    return list(threads)


class UnionFind:
    """Sets of the numbers from 0 up. Each set is known by its least number."""

    def __init__(self, size: int) -> None:
        self._parents = array("q", range(size))

    def join(self, first: int, second: int) -> None:
        earlier, later = sorted((self.root(first), self.root(second)))
        self._parents[later] = earlier

    def root(self, number: int) -> int:
        parents = self._parents
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number


def _roots(entries: Sequence[Entry]) -> Callable[[Entry], int]:
    """Entries belong together if they share a trace, a response, or a call's unique id."""
    sets, firsts = UnionFind(len(entries)), dict[Hashable, int]()
    for number, entry in enumerate(entries):
        for mark in _marks(entry):
            sets.join(firsts.setdefault(mark, number), number)
    roots = {id(entry): sets.root(number) for number, entry in enumerate(entries)}
    return lambda entry: roots[id(entry)]


def _marks(entry: Entry) -> Iterator[Hashable]:
    said = [*entry.inputs, *entry.outputs, *([entry.ran[1]] if entry.ran else [])]
    ids = (name for each in said for name in (each.answers, *(call.id for call in each.calls)))
    file = entry.is_loose and not entry.conversation and entry.path
    return filter(None, (entry.trace, file, *entry.links, *filter(is_unique, ids)))


def leads_of(entry: Entry) -> Iterator[Hashable]:
    """Entries of one conversation are linked by these. So may others be."""
    yield from _marks(entry)
    yield from filter(None, [entry.conversation, entry.id])
    opening = tuple(each.key for each in _spoken((*entry.inputs, *entry.outputs))[:2])
    if not entry.conversation and len(opening) == 2:
        yield opening


def is_unique(call_id: str) -> bool:
    """Providers' ids are long and random. Local servers may count from `call_0` each time."""
    return len(call_id) >= 12


def _continued(entry: Entry, tips: dict[int, dict[Thread, None]]) -> Thread | None:
    """Only by something new: two whole transcripts may be alike."""
    keys = [each.key for each in _spoken(entry.inputs)]
    end = len(keys) + 1 if entry.outputs else len(keys)
    starts = list(accumulate(keys, _chained, initial=0))[2:end]
    return next((thread for start in reversed(starts) for thread in tips.get(start, ())), None)
