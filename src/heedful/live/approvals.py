"""A conversation's held calls, and the answers that stand."""

import re
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.guard.canonical import identity
from heedful.guard.door import Consent, Door
from heedful.recordings.lines import Held, Line, Settled, Withdrawn
from heedful.trace.calls import Call, spelled_out
from heedful.trace.events import Execution, Say
from heedful.trace.plain_data import python_arguments
from heedful.trace.tools import FIELD_MARK, Tool

DAY = 86_400
A_TURN = 600
"""Seconds for which a no on the spot stands, unless the user is heard to speak before then."""
_NEEDLESS_ZEROS = re.compile(r"(?<=\d)(?:(\.\d*?[1-9])0+|\.0+)(?![\d.]\d|\d)")


class HoldAnswer(Struct, frozen=True):
    approved: bool
    by: str | None
    time: float | None
    """Seconds since 1970, like `expires`."""
    reason: str | None
    expires: float | None
    arguments: dict[str, Any] | None
    """All of them, if the person who approved the call changed any."""


class HeldCall(Struct, frozen=True):
    """A call that a gate put to a person."""

    id: str
    call: Call
    reasons: tuple[str, ...]
    conversation: str
    context: dict[str, Any]
    time: float | None
    """When it was held, in seconds since 1970."""
    answer: HoldAnswer | None = None
    """None while it waits."""
    is_for_an_operator: bool = False
    read: tuple[str, ...] = ()
    """The values that its gates read."""


@dataclass(frozen=True)
class Hold:
    held: Held
    settled: Settled | None = None
    identities: dict[int, tuple[Tool | None, Hashable, bool]] = field(default_factory=dict)
    """Of its calls, each with the tool that it was worked out by, and whether it is masked."""

    @property
    def answer(self) -> Settled | None:
        """An approval that has expired leaves the call waiting again."""
        expires = self.settled.expires if self.settled else None
        return None if expires is not None and expires <= time.time() else self.settled

    @property
    def is_approved(self) -> bool:
        return (answer := self.answer) is not None and answer.approved

    @property
    def is_declined(self) -> bool:
        return (answer := self.answer) is not None and not answer.approved

    @property
    def is_for_now(self) -> bool:
        return self.settled is not None and self.settled.is_for_now

    @property
    def edited(self) -> Call | None:
        return answer.call if (answer := self.answer) else None

    def covers(self, question: Consent, as_stored: Callable[[str], str]) -> bool:
        """A reason may name an argument. So after an edit, it is compared without the values."""
        plain: Callable[[str], str] = _plain
        if self.edited:
            pairs = [(v, self.held.call.arguments.get(n)) for n, v in self.edited.arguments.items()]
            values = [str(each) for pair in pairs if pair[0] != pair[1] for each in pair]
            words = map(re.escape, sorted(values, key=len, reverse=True))
            plain = partial(re.sub, "|".join([r"\d[\d.,]*", *words]), "")
        known = set(map(plain, self.held.reasons))
        return all(known & {plain(r), plain(as_stored(r))} for r in question.reasons)

    def shown(self, conversation: str, context: dict[str, Any]) -> HeldCall:
        """Numbers are floats, so that a host can send it on as JSON."""
        held, answer, edited = self.held, self.answer, self.edited
        call = replace(held.call, arguments=python_arguments(held.call, float), types=())
        arguments = None if edited is None else python_arguments(edited, float)
        given = None
        if answer is not None:
            given = HoldAnswer(
                answer.approved, answer.by, answer.time, answer.reason, answer.expires, arguments
            )
        about = (held.time, given, held.is_for_an_operator, held.read)
        return HeldCall(held.id, call, held.reasons, conversation, context, *about)


def _plain(reason: str) -> str:
    """A reason that names 500.0 is the one that names 500."""
    return _NEEDLESS_ZEROS.sub(lambda found: found[1] or "", reason)


class Approvals:
    def __init__(self) -> None:
        self.entries: dict[str, Hold] = {}

    def learn(self, line: Line) -> None:
        match line:
            case Held():
                self._drop(line.replaces)
                self.entries[line.id] = Hold(line)
            case Settled(id, False, time=None):  # in format 1, a decline only dropped the call
                self._drop([id])
            case Settled(id) if id in self.entries:
                self.entries[id] = Hold(self.entries[id].held, line)
            case Withdrawn(id) if id in self.entries:
                self.entries[id] = Hold(self.entries[id].held)
            case Execution(time=None, consented=True):  # format 1 did not say which it spent
                self._drop([id for id, e in self.entries.items() if _is_spent_by(e, line.call)][:1])
            case Execution():
                self._drop(line.settles)
            case Say(seat="user"):
                self._drop([id for id, each in self.entries.items() if each.is_for_now])

    def _drop(self, ids: Iterable[str]) -> None:
        for id in ids:
            self.entries.pop(id, None)

    def about(self, shown: Call, door: Door, mask: Callable[[Call], Call]) -> "EarlierHolds":
        """`shown` is the call as gates see it, and `mask` gives that as a recording has it."""
        tool, forms = door.tools.get(shown.tool), dict[bool, Hashable]()

        def is_that(call: Call, entry: Hold) -> bool:
            known = entry.identities.get(id(call))
            if known is None or known[0] is not tool:
                form = identity(call.tool, door.shown(call).arguments)
                is_masked = FIELD_MARK.encode() in encode(call.arguments)
                known = entry.identities[id(call)] = (tool, form, is_masked)
            _, form, is_masked = known
            if is_masked not in forms:
                forms[is_masked] = identity(
                    shown.tool, (mask(shown) if is_masked else shown).arguments
                )
            return form == forms[is_masked]

        found = EarlierHolds()
        for entry in self.entries.values():
            if entry.held.call.tool != shown.tool:
                continue
            if is_that(entry.edited or entry.held.call, entry):
                found.same.append(entry)
            elif entry.edited and is_that(entry.held.call, entry):
                found.changed.append(entry)
        return found


@dataclass(frozen=True)
class EarlierHolds:
    same: list[Hold] = field(default_factory=list)
    """The entries for one call."""
    changed: list[Hold] = field(default_factory=list)
    """Those in which a person changed that call to another."""


def _is_spent_by(entry: Hold, call: Call) -> bool:
    held = entry.held.call
    has_its_arguments = spelled_out(held.arguments) == spelled_out(call.arguments)
    return entry.is_approved and held.tool == call.tool and has_its_arguments


def seconds_in(span: float | timedelta, name: str) -> float:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not isinstance(seconds, int | float) or not 0 <= seconds < 1e12:
        raise HeedfulError(f"{name} must be a timedelta or a number of seconds, and not negative.")
    return seconds
