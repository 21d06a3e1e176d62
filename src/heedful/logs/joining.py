"""Joins entries into conversations. Every request repeats the history, which must count once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from heedful.logs.entries import Entry
from heedful.logs.messages import Said
from heedful.trace.events import Usage


@dataclass(eq=False)
class Thread:
    name: str
    entries: list[Entry] = field(default_factory=list)
    system: str | None = None
    steps: list[tuple[Said, Usage | None] | Entry] = field(default_factory=list)
    """Messages, each once, and the runs of tools, in order."""
    keys: list[Hashable] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        if entry.ran:
            self.steps.append(entry)
        system = (each.text for each in (*entry.inputs, *entry.outputs) if each.role == "system")
        self.system = self.system or next(system, None)
        fresh, outputs = self._unseen(_spoken(entry.inputs)), _spoken(entry.outputs)
        keys = [each.key for each in outputs]
        # Two instrumentations may each have recorded the one request.
        if fresh or entry.is_loose or self.keys[-len(keys) :] != keys:
            self.steps += [
                *((each, None) for each in fresh),
                *((each, entry.usage) for each in outputs),
            ]
            self.keys += [each.key for each in fresh] + keys
        self.entries.append(entry)

    def _unseen(self, inputs: Sequence[Said]) -> Sequence[Said]:
        """What follows our last message. A history may have been cut at its start, or redone."""
        keys = [each.key for each in inputs]
        if keys[: len(self.keys)] == self.keys:
            return inputs[len(self.keys) :]
        for end in reversed(range(1, min(len(keys), len(self.keys)) + 1)):
            if keys[end - 1] == self.keys[-1] and keys[:end] == self.keys[-end:]:
                return inputs[end:]
        if (
            not any(each.role == "assistant" for each in inputs)
            and self.keys[-len(keys) - 1 : -1] != keys
        ):
            return inputs  # the server keeps the history, and is sent only what is new
        known, unseen = Counter(self.keys), []
        for each in inputs:
            known[each.key] -= 1
            unseen += [each] * (known[each.key] < 0)
        return unseen


def _spoken(messages: Iterable[Said]) -> list[Said]:
    return [each for each in messages if each.role != "system"]


def conversations(entries: Sequence[Entry]) -> list[Thread]:
    """By their id. Without one, a request continues the conversation that its history ends with."""
    named = {
        entry.trace: entry.conversation for entry in entries if entry.trace and entry.conversation
    }
    homes: dict[object, Thread] = {}
    tips: dict[int, list[Thread]] = defaultdict(list)
    threads: dict[Thread, None] = {}
    for entry in sorted(entries, key=lambda each: each.time):
        if not (entry.ran or entry.inputs or entry.outputs):
            continue
        id = entry.conversation or named.get(entry.trace or "")
        place = id or (entry.path if entry.is_loose else entry.trace and ("trace", entry.trace))
        name = id or entry.trace or f"{entry.path.name}:{entry.line}"
        thread = homes.get(place) or (None if id else _continued(entry, tips)) or Thread(name)
        if not id and thread in tips[tip := hash(tuple(thread.keys))]:
            tips[tip].remove(thread)
        thread.add(entry)
        threads[thread] = None
        homes |= {place: thread} if place else {}
        # A whole transcript, as against a request, is not continued by the next one.
        if not id and entry.outputs:
            tips[hash(tuple(thread.keys))].append(thread)
    return list(threads)


def _continued(entry: Entry, tips: dict[int, list[Thread]]) -> Thread | None:
    keys = [each.key for each in _spoken(entry.inputs)]
    starts = (tips.get(hash(tuple(keys[:end]))) for end in reversed(range(2, len(keys) + 1)))
    return next((found[0] for found in starts if found), None)
