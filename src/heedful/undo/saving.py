"""Saving before a call, and comparing after it.

A project has one line of snapshots, whichever conversations work in it. What is in one and not in
the next is put down to a call that was running.
"""

import os
import time
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from heedful.shell.disk import Disk
from heedful.shell.values import is_under
from heedful.undo.commits import main_of
from heedful.undo.scan import Scan
from heedful.undo.store import Entry, Gone, Snapshot, Store, size_limit, stores

_LONGEST_CALL = 6 * 3_600


class Running(NamedTuple):
    conversation: str
    command: str
    """Without its secrets."""
    checkout: str
    """The project, or the worktree of it, where it runs."""
    others: Sequence[str] = ()
    """What it is known to destroy outside the project."""
    edits: Sequence[str] = ()
    foreseen: Sequence[str] = ()
    """The paths and kinds of loss that a gate has ruled on."""
    moves: Mapping[str, str] = {}
    """The new place of each file that it is known to move."""
    time: float = 0


class Ending(NamedTuple):
    call: Running
    entry_id: str
    lost: list[Gone]
    """Of the user's work, and not foreseen."""
    is_sure: bool
    """The call was short and alone, so that hardly anyone else can have done it."""
    unsaved: list[str]
    """What is too large, and has not been said to be so."""


def key_of(conversation: str, call: str) -> str:
    return "-".join(f"{zlib.crc32(os.fsencode(ascii(each))):08x}" for each in (conversation, call))


def unsaved_in(snapshot: Snapshot) -> list[str]:
    return [*snapshot.too_large, *(path for path, each in snapshot.files.items() if not each.id)]


def begin(key: str, call: Running, disk: Disk) -> list[str] | None:
    """What was too large to save. None if saving is switched off."""
    if not size_limit():
        return None
    store = Store.of(main_of(call.checkout))
    with store.locked():
        store.remove(f"running/{key}")
        if not os.path.exists(f"{store.folder}/project"):
            store.write("project", main_of(call.checkout))
        snapshot = look(store, disk, others=call.others)
        store.write(f"running/{key}", call._replace(time=time.time()))
    _prune_now_and_then(store)
    return unsaved_in(snapshot)


def end(key: str, *, goes_on: bool = False) -> Ending | None:
    """None for a call that was not begun. One that `goes_on` runs in the background."""
    store = next((e for e in stores() if os.path.exists(f"{e.folder}/running/{key}")), None)
    if store is None:
        return None
    with store.locked():
        if (call := (running := _running_in(store)).get(key)) is None:
            return None
        snapshot = look(store, Disk(call.checkout), ending=key)
        entry = store.entry(_id_of(key, call))
        told = store.read("told") or {}
        gone = entry.gone[told.get(entry.id, 0) :] if entry else []
        unsaved = [each for each in unsaved_in(snapshot) if each not in told]
        if unsaved or (goes_on and entry):
            counts = {entry.id: len(entry.gone)} if entry and goes_on else {}
            store.write("told", dict.fromkeys(unsaved_in(snapshot), 0) | counts)
        if not goes_on:
            store.remove(f"running/{key}")
    _prune_now_and_then(store)
    lost = [each for each in gone if _is_news(each, call)]
    is_sure = len(running) == 1 and time.time() - call.time < 10
    return Ending(call, _id_of(key, call), lost, is_sure, unsaved)


def call_off(key: str) -> None:
    for each in stores():
        each.remove(f"running/{key}")


def end_all(conversation: str) -> list[Ending]:
    """For the calls whose end the client has not reported."""
    start = key_of(conversation, "").partition("-")[0]
    keys = [key for each in stores() for key in each.names_in("running") if key.startswith(start)]
    return [ending._replace(is_sure=False) for key in keys if (ending := end(key))]


def look(
    store: Store, disk: Disk, *, others: Sequence[str] = (), ending: str = "", notes: bool = True
) -> Snapshot:
    """For the holder of the lock. Unless it `notes` what has gone, the caller has."""
    running, before = _running_in(store), store.snapshot()
    scan = Scan(store, disk, before)
    watched = [*others, *(path for each in running.values() for path in each.others)]
    after = scan.of(store.read("project") or disk.project, dict.fromkeys(watched))
    if after == before:
        return after
    from heedful.undo.comparing import Comparison

    comparison = Comparison(store, disk, before, after, scan.committed)
    by_call: dict[str, list[Gone]] = {}
    edits = {path for each in running.values() for path in each.edits}
    moves = {old: new for each in running.values() for old, new in each.moves.items()}
    for each in comparison.gone(edits, moves) if notes else ():
        if (key := _culprit(each, running, ending)) or each.how == "removed":
            by_call.setdefault(key, []).append(each)
    for key, gone in by_call.items():
        call = running.get(key) or Running("", "", "", time=time.time())
        store.add(Entry(_id_of(key, call), time.time(), call.command, gone))
    # At any other look, the user may have been at work for long.
    after = comparison.with_owners(running[ending].conversation if ending else "")
    store.set_snapshot(after)
    return after


def _running_in(store: Store) -> dict[str, Running]:
    found = {}
    for key in store.names_in("running"):
        fields = store.read(f"running/{key}")
        if fields and time.time() - (call := Running(*fields)).time < _LONGEST_CALL:
            found[key] = call
        else:
            store.remove(f"running/{key}")
    return found


def _culprit(gone: Gone, running: dict[str, Running], ending: str) -> str:
    def likelihood(key: str) -> tuple[bool, int, bool, float]:
        call = running[key]
        # Not by what a gate foresaw: the user may have said no, and that call then never ends.
        is_named = any(is_under(gone.path, each) for each in call.edits)
        nearness = len(call.checkout) if is_under(gone.path, call.checkout) else 0
        return is_named, nearness, key == ending, call.time

    return max(running, key=likelihood, default="")


def _id_of(key: str, call: Running) -> str:
    return f"{zlib.crc32(f'{key} {call.time}'.encode()):08x}"


def _is_news(gone: Gone, call: Running) -> bool:
    is_foreseen = gone.kind in call.foreseen or any(is_under(gone.path, e) for e in call.foreseen)
    return gone.how != "edited" and gone.version.owner != call.conversation and not is_foreseen


def _prune_now_and_then(store: Store) -> None:
    """Once a day, and each time that a twentieth of the limit has been added."""
    if not store.added:
        return
    with store.locked():
        pruned, added = store.read("pruned") or (0, 0)
        is_due = time.time() - pruned > 86_400 or added + store.added > size_limit() // 20
        store.write("pruned", (time.time(), 0) if is_due else (pruned, added + store.added))
    if is_due:
        from heedful.undo.pruning import prune

        prune(spared=store)
