"""The guard in process: gates around plain functions, in any framework."""

import os
import threading
from collections.abc import Collection
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from heedful.errors import HeedfulError
from heedful.files.codec import encode, parse
from heedful.files.writing import StrPath
from heedful.guard import gate as gates
from heedful.guard.packs import GuardChoice
from heedful.live.masking import Mask
from heedful.live.recording import Held
from heedful.live.session import Session
from heedful.live.wrapped_call import Approver, F, Host, HostState, Readers, wrapped
from heedful.trace.events import AGENT, USER, Reply, Say
from heedful.trace.plain_data import as_data


class Guard:
    """Enforces gates on the functions that it wraps, separately for each conversation.

    `rules` are gates, packs and files. `state` is a mapping for gates to read, or a function of the
    context that gives one. `approve(held, context)` answers an `ask` with True or False, or with
    None leaves the call held. `record` is a folder, from which conversations also go on after a
    restart. With `observe`, nothing is blocked.
    """

    def __init__(
        self,
        *rules: gates.Gate | StrPath,
        state: HostState | None = None,
        approve: Approver | None = None,
        record: StrPath | None = None,
        observe: bool = False,
    ) -> None:
        choice = GuardChoice(
            [os.fspath(each) for each in rules if not isinstance(each, gates.Gate)]
        )
        choice.check([{}], ())
        own = [*choice.for_audit({}, ()).gates, *(r for r in rules if isinstance(r, gates.Gate))]
        if len({each.name for each in own}) < len(own):
            raise HeedfulError("Two gates have one name. Give one of them a name=.")
        self._guard = gates.GateSet(own, () if observe else (each.name for each in own))
        gated = {name for each in own for name in each.tools}
        self._host, self._masked = Host(state, approve, choice.declarations, gated), choice.masked
        self._folder = None if record is None else Path(record).absolute()
        # A recorded conversation can be read back, so it need not be kept.
        self._conversations: Any = {} if record is None else WeakValueDictionary()
        self._mutex = threading.Lock()
        self._entered: ContextVar[tuple[Conversation, ...]] = ContextVar("entered", default=())

    def conversation(self, id: str, **context: Any) -> "Conversation":
        """The same id goes on with the same history. Gates see `context`, and the id in it."""
        given = parse(encode(as_data({**context, "conversation": str(id)})))
        with self._mutex:
            found: Conversation | None = self._conversations.get(str(id))
            if found is None:
                mask = Mask(self._masked, self._folder) if self._masked and self._folder else None
                session = Session(str(id), given, self._guard, self._folder, mask)
                found = self._conversations[str(id)] = Conversation(self, session)
        if found.context != given:
            raise HeedfulError(f"The conversation {id} was begun with another context.")
        return found

    def forget(self, id: str) -> None:
        """Frees the memory of a conversation that is over."""
        with self._mutex:
            self._conversations.pop(str(id), None)

    def wrap(self, function: F, *, name: str | None = None, ignore: Collection[str] = ()) -> F:
        """Its calls belong to the conversation whose `with` block they are made in.

        Gates know it by `name`, or else by its own, and do not see the arguments in `ignore`.
        """

        def current() -> tuple[Session, Readers]:
            if not (entered := self._entered.get()):
                raise HeedfulError(
                    f"{function.__name__} was called outside `with guard.conversation(...)`. A new "
                    "thread does not inherit that block: use conversation.wrap there."
                )
            return entered[-1]._place

        return wrapped(function, self._host, current, self._host.readers, name, ignore)


class Conversation:
    def __init__(self, guard: Guard, live: Session) -> None:
        self._guard, self._session, self.context = guard, live, live.context
        self._readers: Readers = {}
        self._place = (live, self._readers)

    def __enter__(self) -> Self:
        self._guard._entered.set((*self._guard._entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._guard._entered.set(self._guard._entered.get()[:-1])

    def wrap(self, function: F, *, name: str | None = None, ignore: Collection[str] = ()) -> F:
        """Its calls belong to this conversation, wherever they are made."""
        return wrapped(
            function, self._guard._host, lambda: self._place, self._readers, name, ignore
        )

    def user_said(self, text: str) -> None:
        """Optional. It begins a turn, and lets gates and the report see the user's words."""
        self._session.soon(lambda: self._session.add(Say(seat=USER, audience=(AGENT,), text=text)))

    def agent_said(self, text: str) -> None:
        self._session.soon(lambda: self._session.add(Reply(audience=(USER,), text=text)))

    @property
    def held(self) -> list[Held]:
        """The calls that wait for approval, each with its `id`, `call` and `reasons`."""
        self._session.soon()
        return list(self._session.held.values())

    def approve(self, id: str) -> None:
        """That exact call may now run, once. The gates rule again when it is made."""
        self._settle(id, approved=True)

    def decline(self, id: str) -> None:
        self._settle(id, approved=False)

    def _settle(self, id: str, *, approved: bool) -> None:
        session = self._session
        if all(each.id != id for each in self.held):
            raise HeedfulError(f"The conversation {session.id} holds no call {id}.")

        def settle() -> None:
            if id in session.held:  # another process may have been first
                session.settle(id, approved=approved)

        session.soon(settle)
