"""The guard in process: gates around plain functions, in any framework."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from typing import Any, Self, cast
from weakref import WeakValueDictionary

from msgspec import ValidationError

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode, parse
from heedful.files.writing import StrPath
from heedful.guard import gate as gates
from heedful.live.approvals import DAY, HeldCall, seconds_in
from heedful.live.conversations import Conversations
from heedful.live.keys import LockedCall, locked_calls, unlock
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.live.signals import Signal, Signals
from heedful.live.state import ContextError
from heedful.live.trials import Decision, Earlier, Trial, decision_on
from heedful.live.waiting import would_block
from heedful.policy.packs import GuardChoice
from heedful.recordings.opening import open_store
from heedful.trace.events import AGENT, CLIENT, USER, Reply, Say
from heedful.trace.plain_data import as_data, stored_call
from heedful.wrapper.refusals import Refuse
from heedful.wrapper.wrapped_call import (
    Approver,
    Attempt,
    F,
    GuardedFunction,
    Host,
    HostState,
    Place,
)


class _Queue(ABC):
    """Held calls and their answers, of one conversation or of all."""

    _host: Host

    @abstractmethod
    def _held_calls(self) -> list[HeldCall]: ...

    @abstractmethod
    def _place_of(self, id: str) -> Place: ...

    @property
    def held(self) -> list[HeldCall]:
        """The calls that wait for a person, oldest first."""
        return [each for each in self._held_calls() if each.answer is None]

    @property
    def answered(self) -> list[HeldCall]:
        """Those that are declined, or approved and not yet made."""
        return [each for each in self._held_calls() if each.answer is not None]

    def approve(
        self,
        id: str,
        *,
        by: str | None = None,
        expires_in: float | timedelta | None = DAY,
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        """That exact call may now run, once. The gates rule again when it is made.

        `expires_in` is in seconds, and None is never. `arguments` has those to change.
        """
        seconds = None if expires_in is None else seconds_in(expires_in, "expires_in")
        self._place_of(id).session.answers.approve(id, _text(by), seconds, arguments)

    def decline(self, id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """From now on that call is refused in its conversation, and the agent is told `reason`."""
        self._place_of(id).session.answers.decline(id, _text(by), _text(reason))

    def withdraw(self, id: str, *, by: str | None = None) -> None:
        """Takes back an approval that is not yet used, or a decline. The call waits again."""
        self._place_of(id).session.answers.withdraw(id, _text(by))

    def run(self, id: str, /, **unseen: Any) -> Any:
        """Makes an approved call, and gives its result, which is to be awaited for an async tool.

        Raises HeedfulError if it does not run. `unseen` has the arguments that gates do not see.
        """
        place = self._place_of(id)
        entry = place.session.answers.entry(id)
        if not entry.is_approved:
            raise HeedfulError(f"The call {id} is not approved.")
        return self._function(place, entry.held.call.tool).run_approved(place, entry, unseen)

    def _function(self, place: Place, name: str) -> GuardedFunction:
        if found := place.functions.get(name) or self._host.functions.get(name):
            return found
        raise HeedfulError(f"This guard has wrapped no function named {name}.")


def _text(value: object) -> str | None:
    return None if value is None else str(value)


class Guard(_Queue):
    """Enforces gates on the functions that it wraps, separately for each conversation.

    `rules` are gates, packs and files. `state` is a mapping for gates to read, or a function of the
    context that gives one. `approve(held, context)` answers an `ask` with True or False, or with
    None leaves the call held. `record` is a folder or a postgresql:// address, from which
    conversations also go on after a restart. With `observe`, nothing is blocked. `on_decision`
    hears of each decision.
    """

    def __init__(
        self,
        *rules: gates.Gate | StrPath,
        state: HostState | None = None,
        approve: Approver | None = None,
        record: StrPath | None = None,
        observe: bool = False,
        on_decision: Callable[[Signal], object] | None = None,
    ) -> None:
        own = [each for each in rules if isinstance(each, gates.Gate)]
        named = [os.fspath(each) for each in rules if not isinstance(each, gates.Gate)]
        in_force = Rules.of(GuardChoice(named), own, observes=observe)
        self._host = Host(in_force, state, approve, unchecked=list(in_force.guard.gates))
        self._all = Conversations(in_force, open_store(record), Signals(on_decision))
        self._conversations: MutableMapping[str, Conversation] = WeakValueDictionary()
        self._mutex = threading.Lock()
        self._entered: ContextVar[tuple[Conversation, ...]] = ContextVar("entered", default=())

    def conversation(self, id: str, **context: Any) -> "Conversation":
        """The same id goes on with the same history. Gates see `context`, and the id in it."""
        given = parse(encode(as_data({**context, "conversation": str(id)})))
        session = self._all.session(str(id))
        if is_entered := not would_block(self._all.store):
            session.enter(given)
        with self._mutex:
            found = self._conversations.get(str(id))
            is_a_change = found is not None and not found.context.items() <= given.items()
            if is_a_change and not (is_entered and session.state.is_open):
                raise ContextError(str(id))
            if found is None or is_a_change or found._place.session is not session:
                found = self._conversations[str(id)] = Conversation(self, session)
            found.context = found._place.context = given
            found._place.is_entered = is_entered
            if self._all.store.is_private:  # with it, the functions that it has wrapped
                session.companion = found
        return found

    def decide(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        before: Sequence[Mapping[str, Any]] = (),
        lookups: Sequence[Mapping[str, Any]] = (),
        context: Mapping[str, Any] | None = None,
        now: datetime | None = None,
    ) -> Decision:
        """What it would decide about that call. Nothing runs, and nothing is held or recorded.

        `before` and `lookups` are as in a policy's `[[test]]`.
        """
        try:
            earlier, answers = (convert(list(e), list[Earlier]) for e in (before, lookups))
        except ValidationError as error:
            raise HeedfulError(f"`before` or `lookups` cannot be read: {error}.") from None
        state, given = self._host.state, dict(context or {})
        trial = Trial(
            tool=tool,
            args=dict(arguments),
            before=earlier,
            lookups=answers,
            context=given,
            state=state(given) if callable(state) else state,
            now=now or datetime.now(UTC),
        )
        tools = {name: each.tool for name, each in self._host.functions.items()}
        return decision_on(trial.ruled(self._host.rules.enforced(), tools)[0])

    def forget(self, id: str) -> None:
        """Frees the memory of a conversation that is over."""
        with self._mutex:
            self._conversations.pop(str(id), None)
        self._all.forget(str(id))

    @property
    def locked(self) -> list[LockedCall]:
        """The calls that keep a key: those that are running, and those of unknown outcome."""
        return locked_calls(self._all.store)

    def unlock(self, id: str) -> None:
        """Frees that call's keys, once a person has found out what it did."""
        unlock(self._all.store, id)

    def prune(self, older_than: float | timedelta, *, even_held: bool = False) -> int:
        """Deletes the conversations that have been idle for that long, and gives their number.

        One with a call that waits or is approved is kept, unless `even_held`.
        """
        removed = self._all.prune(seconds_in(older_than, "older_than"), even_held=even_held).removed
        with self._mutex:
            for id in removed:
                self._conversations.pop(id, None)
        return len(removed)

    def wrap(
        self,
        function: F,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        refuse: Refuse | None = None,
    ) -> F:
        """Its calls belong to the conversation whose `with` block they are made in.

        Gates know it by `name`, or else by its own, and do not see the arguments in `ignore`.
        `refuse` is given the text of a refusal, and returns or raises what the caller is to get.
        """

        def current() -> Place:
            if not (entered := self._entered.get()):
                raise HeedfulError(
                    f"{function.__name__} was called outside `with guard.conversation(...)`. A new "
                    "thread does not inherit that block: use conversation.wrap there."
                )
            return entered[-1]._place

        guarded = GuardedFunction(function, self._host, name, ignore, refuse)
        self._host.functions[guarded.tool.name] = guarded
        return cast(F, guarded.wrapped(current))

    def _held_calls(self) -> list[HeldCall]:
        return self._all.held_calls()

    def _place_of(self, id: str) -> Place:
        if (session := self._all.holder_of(id)) is None:
            raise HeedfulError(f"This guard holds no call {id}.")
        known = self._conversations.get(session.id)
        return known._place if known else Place(session, {})


class Conversation(_Queue):
    def __init__(self, guard: Guard, live: Session) -> None:
        self._guard, self._host = guard, guard._host
        self.context: dict[str, Any] = {}
        self._place = Place(live, self.context)

    def __enter__(self) -> Self:
        self._guard._entered.set((*self._guard._entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._guard._entered.set(self._guard._entered.get()[:-1])

    def wrap(
        self,
        function: F,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        refuse: Refuse | None = None,
    ) -> F:
        """Its calls belong to this conversation, wherever they are made."""
        guarded = GuardedFunction(function, self._host, name, ignore, refuse)
        self._place.functions[guarded.tool.name] = guarded
        return cast(F, guarded.wrapped(lambda: self._place))

    def user_said(self, text: str) -> None:
        """Optional. It begins a turn, and lets gates and the report see the user's words."""
        said = Say(seat=USER, audience=(AGENT,), text=str(text))
        self._place.session.state.record_soon(said, self.context)

    def agent_said(self, text: str) -> None:
        self._place.session.state.record_soon(Reply(audience=(USER,), text=str(text)), self.context)

    def system_said(self, text: str) -> None:
        """Optional. A value that the system prompt gives is then not taken for an invention."""
        said = Say(seat=CLIENT, audience=(AGENT,), text=str(text))
        self._place.session.state.record_soon(said, self.context)

    def check_reply(self, text: str) -> str | None:
        """Why the calls so far contradict this reply, if they do. Nothing is recorded."""
        return self._place.session.objection_to(str(text))

    async def hold(
        self, name: str, arguments: Mapping[str, Any], /, **unseen: Any
    ) -> HeldCall | None:
        """Holds that call if it would need a person's approval, and never makes it.

        It is for a framework that asks before it calls a tool.
        """
        guarded = self._function(self._place, name)
        try:
            given = guarded.signature.arguments_of(stored_call(name, arguments), unseen)
        except HeedfulError:  # the framework will tell the model what is wrong with them
            return None
        return await Attempt(guarded, self._place, given).held()

    def _held_calls(self) -> list[HeldCall]:
        return self._place.session.answers.held_calls()

    def _place_of(self, id: str) -> Place:
        return self._place
