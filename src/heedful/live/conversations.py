"""All the conversations in one store: their sessions, their held calls, and pruning."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from heedful.errors import HeedfulError
from heedful.files.codec import encode, field_at, parse_if_json
from heedful.files.state import name_of
from heedful.live.approvals import DAY, HeldCall
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.live.signals import Signals
from heedful.live.state import PRUNED
from heedful.recordings.stores import HELD, DamagedError, Store

_MOST_IN_MEMORY = 1_000
_KEPT_WITHOUT_A_RECORD = 30 * DAY
_LOG = logging.getLogger("heedful")


@dataclass
class Pruned:
    removed: list[str] = field(default_factory=list)
    held: int = 0
    """Kept, because a call in them waits or is approved."""


class Conversations:
    def __init__(self, rules: Rules, store: Store, signals: Signals | None = None) -> None:
        self.rules, self.store, self._signals = rules, store, signals or Signals()
        self._signals.expect(rules)
        self._mutex, self._pruned_at = threading.Lock(), time.time()
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._alive: MutableMapping[str, Session] = WeakValueDictionary()
        self._last_listed: dict[str, list[str]] = {}
        """For each held call, its conversations. It saves a search of the store for each answer."""

    def session(self, id: str) -> Session:
        with self._mutex:
            if (session := self._alive.get(id)) is None:
                session = self._alive[id] = Session(id, self.rules, self.store, self._signals)
            self._recent[id] = session
            self._recent.move_to_end(id)
            # A conversation can be read back from the store, so it need not be kept.
            if len(self._recent) > _MOST_IN_MEMORY:
                self._recent.popitem(last=False)
            is_due = self.store.is_private and time.time() > self._pruned_at + DAY
            self._pruned_at = time.time() if is_due else self._pruned_at
        if is_due:  # nobody else would
            self.prune(_KEPT_WITHOUT_A_RECORD)
        return session

    def use(self, rules: Rules) -> None:
        self.rules = rules
        self._signals.expect(rules)
        for session in list(self._alive.values()):
            with session.state.mutex:
                session.state.use(rules)

    def forget(self, id: str) -> None:
        with self._mutex:
            self._recent.pop(id, None)
            self._alive.pop(id, None)
        if self.store.is_private:
            self.store.remove(name_of(id))

    def _sessions(
        self, having: bytes = b"", before: float | None = None, since: float = 0
    ) -> Iterator[Session]:
        for opening in self.store.openings(having=having, before=before, since=since):
            id = field_at(parse_if_json(opening.decode("utf-8-sig", "replace")), "conversation")
            if isinstance(id, str):
                yield self._unkept(id)

    def _unkept(self, id: str) -> Session:
        """Those that are only looked through are not kept."""
        return self._alive.get(id) or Session(id, self.rules, self.store, self._signals)

    def held_calls(self, *, masked: bool = False, since: float = 0) -> list[HeldCall]:
        """The oldest first. Those held before `since` may be left out."""
        found = []
        for session in self._sessions(HELD, since=since):
            try:
                found += session.answers.held_calls(masked=masked)
            except DamagedError as damage:
                _LOG.warning("Its held calls are not listed: %s", damage)
        if not since:
            listed: dict[str, list[str]] = {}
            for each in found:
                listed.setdefault(each.id, []).append(each.conversation)
            self._last_listed = listed
        return sorted(found, key=lambda each: each.time or 0)

    def holder_of(self, id: str) -> Session | None:
        def holds_it(session: Session) -> bool:
            return any(held.id == id for held in session.answers.held_calls())

        found = list(filter(holds_it, map(self._unkept, self._last_listed.get(id, ()))))
        found = found or list(filter(holds_it, self._sessions(encode(str(id)))))
        if len(found) > 1:
            raise HeedfulError(f"Several conversations hold a call {id}. Answer it in its own.")
        return found[0] if found else None

    def prune(self, seconds: float, *, even_held: bool = False) -> Pruned:
        """Removes those that have been idle for so long, and in which no call is running."""
        before, pruned = time.time() - seconds, Pruned()
        for session in self._sessions(before=before):
            if not (turn := session.turn()).try_to_enter():
                continue
            try:
                with session.state.mutex:
                    if _has_an_open_call(session) and not even_held:
                        pruned.held += 1
                    elif self._remove_if_idle(session, before):
                        pruned.removed.append(session.id)
            finally:
                turn.__exit__()
        return pruned

    def _remove_if_idle(self, session: Session, before: float) -> bool:
        if session.state.last_active >= before:
            return False
        # By this, a process that remembers the conversation can tell pruning from a loss.
        if float(self.store.setting(PRUNED) or 0) < before:
            self.store.change_setting(PRUNED, repr(before).encode())
        self.store.remove(name_of(session.id))
        self.forget(session.id)
        return True


def _has_an_open_call(session: Session) -> bool:
    try:
        return any(not held.answer or held.answer.approved for held in session.answers.held_calls())
    except DamagedError:
        return False
