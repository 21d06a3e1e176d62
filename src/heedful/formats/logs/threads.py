"""One conversation's entries. Every request repeats the history, which must count once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from heedful.formats.logs.conversations import (
    LoggedConversation,
    LogMessage,
    ToolRun,
    call_key,
    is_long,
)
from heedful.formats.logs.entries import LogEntry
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
            passed=next((e.passed for e in reversed(entries) if e.passed is not None), None),
        )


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
