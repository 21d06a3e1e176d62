"""Keeps the store within its size and its age."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress

from heedful.undo.store import Entry, Store, age_limit, size_limit, stores


def prune(older_than: float | None = None, *, spared: Store | None = None) -> int:
    """How many entries it removed. To make room, edits go first, and then the oldest."""
    earliest, removed = time.time() - (age_limit() if older_than is None else older_than), 0
    candidates: list[tuple[bool, float, str, str]] = []
    sizes: dict[str, int] = {}
    for store in stores():
        is_spared = spared is not None and store.folder == spared.folder
        with store.locked():
            entries, used = store.entries(), os.stat(f"{store.folder}/running").st_mtime
            if used < earliest and not is_spared:
                removed += len(entries)
                shutil.rmtree(store.folder)
                continue
            for each in entries:
                if each.time < earliest:
                    store.remove(f"entries/{each.id}")
                    removed += 1
                else:
                    candidates.append((bool(each.losses), each.time, store.folder, each.id))
            sizes[store.folder] = _sweep(store)
        if not (is_spared or store.names_in("running")):
            candidates.append((True, used, store.folder, ""))
    return removed + _make_room(sorted(candidates), sizes)


def _make_room(candidates: list[tuple[bool, float, str, str]], sizes: dict[str, int]) -> int:
    """A candidate without an id is a whole project. The newest loss always stays."""
    removed, step = 0, len(candidates) // 20 + 1
    newest = next((each for each in reversed(candidates) if each[0] and each[3]), None)
    candidates = [each for each in candidates if each is not newest]
    while candidates and sum(sizes.values()) > 0.9 * size_limit():
        batch, candidates = candidates[:step], candidates[step:]
        for folder in {each[2] for each in batch}:
            with (store := Store(folder)).locked():
                for id in (id for _, _, own, id in batch if own == folder):
                    store.remove(f"entries/{id}" if id else "snapshot")
                    removed += bool(id)
                sizes[folder] = _sweep(store)
    return removed


def _sweep(store: Store) -> int:
    """Removes the contents that nothing needs, and gives the size of the rest."""
    snapshot, size = store.snapshot(), 0
    needed = {each.id for each in (*snapshot.files.values(), *snapshot.staged.values())}
    needed.update(id for each in snapshot.repositories.values() for id in each.get("packs", ()))
    needed.update(_contents_of(store.entries()))
    for id in store.names_in("contents"):
        with suppress(FileNotFoundError):
            if id in needed:
                size += os.stat(store.path_of(id)).st_size
            else:
                store.remove(f"contents/{id}")
    return size


def _contents_of(entries: Iterable[Entry]) -> Iterable[str]:
    return (id for each in entries for gone in each.gone for id in (gone.version.id, *gone.packs))
