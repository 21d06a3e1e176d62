"""Where people see a conversation's held calls, and answer them."""

import time
from collections.abc import Callable, Iterable, Mapping
from numbers import Number
from typing import Any

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.guard.canonical import completed
from heedful.live.approvals import A_TURN, DAY, HeldCall, Hold
from heedful.live.state import ConversationState
from heedful.masks.records import thoroughly
from heedful.recordings.lines import Held, Line, Settled, Withdrawn, masked_line
from heedful.trace.calls import Call
from heedful.trace.phrases import did_you_mean
from heedful.trace.plain_data import python_arguments, stored_call
from heedful.trace.tools import FIELD_MARK


class Answers:
    def __init__(self, id: str, state: ConversationState) -> None:
        self._id, self._state = id, state

    def held_calls(self, *, masked: bool = False) -> list[HeldCall]:
        """Those that wait, and those whose answer stands."""
        with self._state.mutex:
            self._state.catch_up()
            entries = [e for e in self._state.approvals.entries.values() if not e.is_for_now]
            context = self._state.context
            if masked and (mask := self._state.mask):
                context = mask.data(context)
                lines: list[list[Any]] = [[each.held, each.settled] for each in entries]
                entries = [Hold(*(thoroughly(masked_line, e, mask) for e in two)) for two in lines]
        return [each.shown(self._id, context) for each in entries]

    def past(self) -> list[Line]:
        """The conversation's lines, masked."""
        with self._state.mutex:
            lines, mask = self._state.past(), self._state.mask
            return [masked_line(each, mask) for each in lines] if mask else lines

    def entry(self, id: str) -> Hold:
        with self._state.mutex:
            self._state.catch_up()
            if id not in self._state.approvals.entries:
                raise HeedfulError(f"The conversation {self._id} holds no call {id}.")
            return self._state.approvals.entries[id]

    def approve(
        self,
        id: str,
        by: str | None = None,
        seconds: float | None = DAY,
        changes: Mapping[str, Any] | None = None,
    ) -> None:
        def approval(entry: Hold) -> Settled:
            expires = None if seconds is None else time.time() + seconds
            edited = self._edited(entry.held.call, changes) if changes else None
            return Settled(id, True, by, None, expires, edited)

        self._settle(id, approval, is_waiting=True)

    def decline(self, id: str, by: str | None = None, reason: str | None = None) -> None:
        self._settle(id, lambda entry: Settled(id, False, by, reason), is_waiting=True)

    def withdraw(self, id: str, by: str | None = None) -> None:
        self._settle(id, lambda entry: Withdrawn(id, by), is_waiting=False)

    def _settle(self, id: str, line_for: Callable[[Hold], Line], *, is_waiting: bool) -> None:
        """Of two people who answer at once, the second is told of the first."""
        with self._state.mutex:
            while True:
                answer = (entry := self.entry(id)).answer
                if is_waiting and answer is not None:
                    verb = "approved" if answer.approved else "declined"
                    raise HeedfulError(
                        f"The conversation {self._id} holds no call {id} that waits: it was {verb}"
                        f"{f' by {answer.by}' if answer.by else ''}. Withdraw that to answer again."
                    )
                if not is_waiting and answer is None:
                    raise HeedfulError(f"The call {id} has no answer to withdraw.")
                if self._state.try_to_add(line_for(entry), sync=True):
                    return

    def answer(self, held: Held, is_a_yes: bool, by: str, *, is_its_own: bool = False) -> None:
        """From a person who was asked as the call was made. A no overrules an earlier approval.

        An identical call may have spent the hold. A yes then counts only if it `is_its_own`.
        """
        state = self._state
        with state.mutex:
            while True:
                state.catch_up()
                if (entry := state.approvals.entries.get(held.id)) is None:
                    if is_a_yes and not is_its_own:
                        return
                    state.add(held)
                    continue
                if entry.is_declined or (is_a_yes and entry.is_approved):
                    return
                yes = Settled(held.id, True, by, expires=time.time() + DAY)
                no = Settled(held.id, False, by, expires=time.time() + A_TURN, is_for_now=True)
                if state.try_to_add(yes if is_a_yes else no, sync=True):
                    return

    def _edited(self, call: Call, changes: Mapping[str, Any]) -> Call:
        tool, arguments = self._state.door.tools.get(call.tool), python_arguments(call)
        if any(f"{name}{FIELD_MARK}" in arguments for name in changes):
            raise HeedfulError("A masked argument can be changed only where its key is at hand.")
        _check_names(
            changes, {*arguments, *(tool.parameters.get("properties", ()) if tool else ())}
        )
        edited = stored_call(call.tool, arguments | dict(changes))
        if edited.problem:
            raise HeedfulError(f"The call cannot be changed so: {edited.problem}.")
        objects = tuple(each for each in call.types if each[1] == "object")
        edited = completed(replace(edited, types=edited.types + objects), tool)
        for name in changes:
            was_a_number = type(call.arguments.get(name)) in (int, float)
            if was_a_number and not isinstance(python_arguments(edited)[name], Number | None):
                raise HeedfulError(f"The call's {name} must be a number.")
        return edited


def _check_names(given: Iterable[str], known: set[str]) -> None:
    for name in given:
        if name not in known:
            raise HeedfulError(f"The call has no argument {name}.{did_you_mean(name, known)}")
