"""What is known of one live conversation, kept in step with its recording.

Anyone may add a line at any time. A line is written only by one who has read all before it.
"""

import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import decode, encode
from heedful.guard.door import Door
from heedful.guard.history import PastCall
from heedful.live.approvals import Approvals, EarlierHolds
from heedful.live.rules import Rules
from heedful.live.waiting import soon
from heedful.masks.fields import SHORT_BLANK, Mask
from heedful.masks.records import masked_call, thoroughly
from heedful.recordings.lines import (
    UNKNOWN_OUTCOME,
    Amended,
    Ended,
    Line,
    Offered,
    Opening,
    RunningCalls,
    masked_line,
)
from heedful.recordings.places import FORMAT
from heedful.recordings.recording import Recording
from heedful.recordings.stores import DamagedError, Store, StoreError
from heedful.redaction.vault import Vault
from heedful.trace.calls import Call
from heedful.trace.events import Execution, Reply, Say
from heedful.trace.plain_data import stored_call
from heedful.trace.tools import BLANK, FIELD_MARK, Tool

PRUNED = "pruned-before"
_MOST_UNSAVED = 10_000
_LOG = logging.getLogger("heedful")
L = TypeVar("L", bound=Line)


class ContextError(HeedfulError):
    def __init__(self, conversation: str) -> None:
        super().__init__(
            f"The conversation {conversation} was begun with another context. A context may gain "
            "keys, but it must keep those that it has, with their values."
        )


class ConversationState:
    """Every method but those that record is to be called with `mutex` held, and not for long."""

    def __init__(self, id: str, rules: Rules, store: Store) -> None:
        self.id, self.rules, self._store = id, rules, store
        self.mutex = threading.RLock()
        self.version = 0
        """Goes up with each line that could change a ruling that is under way."""
        self._own_tools: dict[str, Tool] = {}
        self._unsaved: deque[tuple[Line, Mapping[str, Any]]] = deque(maxlen=_MOST_UNSAVED)
        self._is_behind = False
        self._begin_afresh()

    def _begin_afresh(self, vault: Vault | None = None) -> None:
        self._recording = Recording(self._store, self.id, vault)
        self.approvals, self.context = Approvals(), dict[str, Any]()
        self.is_open, self.last_active = False, 0.0
        self.recorded_tools: dict[str, Tool] = {}
        self._recorded_mask: list[str] = []
        self._tools = dict(self._own_tools)
        self._forget_the_history()

    def _forget_the_history(self) -> None:
        guard, load = self.rules.guard, self.load_the_history
        self.door = Door(guard, self._tools, self.context, self.as_recorded, load=load)
        self._running = RunningCalls[tuple[PastCall, Execution]]()
        self._has_history = False
        self.calls: dict[str, Execution] = {}
        """The latest with each id, once the history is loaded. One that runs has no outcome."""
        self.messages: dict[str, str] = {}
        self.version += 1

    def use(self, rules: Rules) -> None:
        self.rules, self.door.guard = rules, rules.guard
        self.version += 1

    @property
    def mask(self) -> Mask | None:
        return self._recording.mask

    @property
    def has_secrets(self) -> bool:
        """Such as could come up again with nothing to show what they are."""
        return self._recording.vault.has_echoes

    def hidden(self, call: Call) -> Call:
        """Without its secrets."""
        return decode(self._recording.vault.hide(encode(call)), Call)

    def without_masked_values(self, text: str) -> str:
        """For words that leave the process. A private store's own lines are never masked."""
        mask = self.mask
        if mask is None and self.rules.masked:
            mask = Mask(self.rules.masked, os.urandom(16))
            with self.mutex:
                for line in self.past():
                    masked_line(line, mask)
        return mask.message(text) if mask else text

    def recognise(self, *values: object) -> None:
        """Without the key, a secret is known only by its mark until it comes up again."""
        vault = self._recording.vault
        if vault.is_in_use and not vault.has_the_key:
            self.load_the_history()
            if vault.unknown.intersection(vault.learn(encode(values))):
                vault.unknown.clear()
                self._begin_afresh(vault)
                self.catch_up()

    def past(self) -> list[Line]:
        self.catch_up()
        return self._recording.past()

    def catch_up(self) -> None:
        if self._recording.is_unreadable:  # it may have been repaired
            self._begin_afresh()
        try:
            for line in self._recording.news():
                self._learn(line)
        except DamagedError as damage:
            if self._recording.is_unreadable or not self._was_pruned():
                raise DamagedError(
                    f"{damage}. The history of {self.id} is unknown, so its guarded calls are "
                    "refused. Restore the recording, or begin a new conversation."
                ) from None
            self._begin_afresh()
            self.catch_up()
        fields = tuple(dict.fromkeys([*self._recorded_mask, *self.rules.masked]))
        is_set = self.mask is not None and set(fields) <= set(self.mask.fields)
        if fields and not (is_set or self._store.is_private):
            self._recording.set_mask(fields)
            self._forget_the_history()

    def _was_pruned(self) -> bool:
        pruned_before = self._store.setting(PRUNED)
        return self.is_open and float(pruned_before or -1) >= self.last_active

    def check_context(self, given: Mapping[str, Any], *, is_whole: bool) -> dict[str, Any]:
        """What is new in it. Unless it `is_whole`, it may lack keys that were gained since."""
        self.recognise(given)
        names = {name.removesuffix(FIELD_MARK) for name in self.context}
        if is_whole and not names <= given.keys():
            raise ContextError(self.id)
        for name in names & given.keys():
            if not self._has_in_its_context({name: given[name]}):
                raise ContextError(self.id)
        return {name: value for name, value in given.items() if name not in names}

    def _has_in_its_context(self, part: dict[str, Any]) -> bool:
        """Without the key, the context is known only in its masked form."""
        if part.items() <= self.context.items():
            return True
        if self.mask is None:
            return False
        return self.mask.data(part).items() <= self.context.items() or all(
            _fits(self.context.get(name), value) for name, value in part.items()
        )

    def admit(self, context: Mapping[str, Any]) -> None:
        """Opens the conversation if need be, and records what its context or mask has gained."""
        while True:
            self._learn_the_secrets()
            gained = self.check_context(context, is_whole=False)
            masked = tuple(name for name in self.rules.masked if name not in self._recorded_mask)
            if self.is_open and not gained and not masked:
                return
            line = (
                Amended(gained, masked)
                if self.is_open
                else Opening(FORMAT, self.id, gained, masked)
            )
            if self.try_to_add(line):
                return

    def offer(self, tool: Tool) -> None:
        """A schema that the server did not give this time stays as it was recorded."""
        if self._own_tools.get(tool.name) is tool and tool.name in self.recorded_tools:
            return
        known = self._tools.get(tool.name, tool)
        whole = tool if tool.parameters else replace(tool, parameters=known.parameters)
        if self.recorded_tools.get(tool.name) != whole:
            self.add(Offered(whole))
        self._own_tools[tool.name], self._tools[tool.name] = tool, whole
        is_read_anew = whole.parameters != known.parameters
        if is_read_anew and self._has_history and self.door.history.calls(tool.name):
            self._forget_the_history()

    def record(self, line: Line, context: Mapping[str, Any]) -> None:
        """For what has happened already. If the store fails, the line waits until it works."""
        self._unsaved.append((_timed(line), context))
        self._try_to_save()

    def record_soon(self, line: Line, context: Mapping[str, Any]) -> None:
        """It does not block an event loop. The next ruling sees the line all the same."""
        self._unsaved.append((_timed(line), context))
        soon(self._store, self._try_to_save)

    def _try_to_save(self) -> None:
        with self.mutex:
            try:
                self.catch_up()
                self.save_the_unsaved()
            except (StoreError, DamagedError) as error:
                if not self._is_behind:
                    _LOG.warning(
                        "Lines of the conversation %s wait to be saved. %s", self.id, error
                    )
                self._is_behind = True

    def save_the_unsaved(self) -> None:
        while self._unsaved:
            line, context = self._unsaved[0]
            try:
                self.admit(context)
            except ContextError:
                self._unsaved.popleft()
                raise
            if isinstance(line, Offered):
                self.offer(line.tool)
            elif not self.try_to_add(line):
                continue
            self._unsaved.popleft()
        self._is_behind = False

    def add(self, line: Line) -> None:
        while not self.try_to_add(line):
            self.admit({"conversation": self.id})

    def try_to_add(self, line: Line, *, sync: bool = False) -> bool:
        """False if others had written first. Their lines have then been learnt."""
        line, recording = _timed(line), self._recording
        self._learn_the_secrets()
        if not recording.append(line, sync=sync):
            self.catch_up()
            return False
        self._learn(line)
        with suppress(StoreError):
            recording.checkpoint_if_due(self.approvals.entries)
        return True

    def _learn(self, line: Line) -> None:
        self.last_active = max(self.last_active, line.time or 0)
        self.approvals.learn(line)
        is_a_read = isinstance(line, Execution) and line.effect and line.effect.kind == "read"
        if not (is_a_read or isinstance(line, Offered | Say | Reply)):
            self.version += 1
        if isinstance(line, Opening | Amended):
            self.is_open, self.context = True, self.context | line.context
            self._recorded_mask += line.mask
        elif isinstance(line, Offered):
            self.recorded_tools[line.tool.name] = line.tool
            if line.tool.name not in self._own_tools:
                self._tools[line.tool.name] = line.tool
        elif self._has_history:
            self._hear(line)

    def _learn_the_secrets(self) -> None:
        """A line may repeat any value that was ever masked in the conversation."""
        if self.mask:
            self.load_the_history()

    def load_the_history(self) -> None:
        """Only once something asks for it, so that entering a conversation reads little."""
        if not self._has_history:
            with self.mutex:
                if not self._has_history:  # another thread may have loaded it meanwhile
                    for line in self._recording.past():
                        self._hear(line)
                    self._has_history = True

    def _hear(self, line: Line) -> None:
        if isinstance(line, Execution):
            self.calls[line.call.id] = line
        elif isinstance(line, Say | Reply):
            self.messages[line.id] = line.text
        match line:
            case Execution(outcome=None):
                if past := self.door.hear(replace(line, outcome=UNKNOWN_OUTCOME)):
                    self._running.begin(line.call, (past, line))
            case Ended(outcome) if begun := self._running.end(line):
                self.door.hear_outcome(*begun, outcome)
                self.calls[begun[1].call.id] = replace(begun[1], outcome=outcome)
            case Execution() | Say() | Reply():
                self.door.hear(line)

    def holds(self, call: Call) -> EarlierHolds:
        if not self.approvals.entries:
            return EarlierHolds()
        return self.approvals.about(self.door.shown(call), self.door, self.as_recorded)

    def as_recorded(self, shown: Call) -> Call:
        if self.mask is None:
            return shown
        with self.mutex:
            stored = stored_call(shown.tool, shown.arguments, shown.id)
            return self.door.shown(thoroughly(masked_call, stored, self.mask))


def _fits(stored: Any, given: Any) -> bool:
    """Whether `given` may be what was stored, before parts of it were blanked."""
    parts = re.split(f"{re.escape(BLANK)}|{re.escape(SHORT_BLANK)}", encode(stored).decode())
    pattern = ".+".join(map(re.escape, parts))
    return any(re.fullmatch(pattern, encode(each).decode()) for each in (given, str(given)))


def _timed(line: L) -> L:
    return line if line.time else replace(line, time=time.time())
