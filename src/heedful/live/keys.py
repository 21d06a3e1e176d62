"""Keys that stay taken until their call's outcome is known.

A lock ends with its holder's process or connection, though the call may still be at work. So a
call that takes keys also leaves a note in the store, which only its outcome or a person removes.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.files.codec import decode, encode
from heedful.recordings.stores import Store, StoreError

_PREFIX = "taken-"
_BETWEEN_TRIES = 0.5


class LockedCall(Struct, frozen=True):
    """A call that has taken keys, and whose outcome is not yet known."""

    id: str
    call: str
    conversation: str
    time: float
    """When it began, in seconds since 1970."""
    call_id: str = ""
    until: float | None = None
    """It has not begun, and keeps the keys only so long, while its lookups are made."""


def holder_of(store: Store, keys: Sequence[str]) -> LockedCall | None:
    for key in keys:
        if note := store.setting(_PREFIX + key):
            if ((call := decode(note, LockedCall)).until or math.inf) > time.time():
                return call
            store.drop_setting(_PREFIX + key, note)
    return None


def take(store: Store, keys: Sequence[str], call: LockedCall) -> None:
    for key in keys:
        if store.setting(_PREFIX + key, note := encode(call)) != note:
            raise StoreError("Another call took the same key meanwhile.")


def drop(store: Store, keys: Sequence[str], call: LockedCall) -> None:
    for key in keys:
        store.drop_setting(_PREFIX + key, encode(call))


def give_back(
    store: Store, keys: Sequence[str], call: LockedCall, first: Callable[[], None]
) -> None:
    """`first` saves the call's outcome. If the store is down, both are tried until it is back."""

    def succeeds() -> bool:
        try:
            first()
            drop(store, keys, call)
        except StoreError:
            return False
        return True

    def keep_trying() -> None:
        while not succeeds():
            time.sleep(_BETWEEN_TRIES)

    if not succeeds():
        threading.Thread(target=keep_trying, name="heedful-keys", daemon=True).start()


def locked_calls(store: Store) -> list[LockedCall]:
    """The oldest first."""
    calls = {decode(each, LockedCall) for each in store.settings(_PREFIX).values()}
    return sorted((each for each in calls if each.until is None), key=lambda each: each.time)


def unlock(store: Store, id: str) -> LockedCall:
    notes = store.settings(_PREFIX)
    if not (own := {name: e for name, e in notes.items() if decode(e, LockedCall).id == id}):
        raise HeedfulError(f"No call {id} has a key in {store.address}.")
    for name, note in own.items():
        store.drop_setting(name, note)
    return decode(note, LockedCall)
