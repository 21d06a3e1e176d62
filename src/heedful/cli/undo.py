"""`heedful undo`"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path

from heedful.cli.exit_status import DONE, INCOMPLETE
from heedful.errors import HeedfulError
from heedful.redaction.detector import redacted
from heedful.redaction.sources import is_a_file_of_secrets
from heedful.shell.disk import Disk
from heedful.shell.losses import relative
from heedful.shell.values import TooMuchError, ancestors, is_under
from heedful.trace.phrases import first_few, printable
from heedful.undo.commits import main_of
from heedful.undo.restoring import Restoration
from heedful.undo.saving import look, unsaved_in
from heedful.undo.store import Entry, Gone, Snapshot, Store, stores, title_of

_MOST_LISTED = 20


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="what to put back, or `last`; without it, list")
    add("paths", nargs="*", metavar="PATH", help="only these files or folders")
    add("--diff", action="store_true", help="show what would change, and change nothing")
    add("--all", dest="edits", action="store_true", help="ordinary edits too, and every entry")


def main(
    id: str | None = None, paths: Sequence[str] = (), diff: bool = False, edits: bool = False
) -> int:
    if (store := _store_here()) is not None:
        with store.locked():  # a call may never have reported its end
            look(store, Disk(store.read("project")))
    entries = [e for e in store.entries() if edits or e.losses] if store else []
    if id is None and not diff:
        _say(_listing(store, entries, len(entries) if edits else _MOST_LISTED))
        return DONE
    store, entry = _found(id or "last", store, entries)
    chosen = entry.gone if edits or paths else entry.losses or entry.gone
    if any(each.kind == "commits" for each in chosen):  # a new repository has lost its remotes
        chosen = [each for each in entry.gone if each in chosen or "/.git/" in each.path]
    if paths:
        wanted = [Disk(".").resolved(os.path.abspath(each), follow=False) for each in paths]  # noqa: PTH100
        chosen = [
            e for e in chosen if e.kind != "commits" and any(is_under(e.path, w) for w in wanted)
        ]
        if not chosen:
            raise HeedfulError(f"{entry.id} has nothing at {', '.join(paths)}.")
    if diff:
        _say([line for each in chosen for line in _difference(store, each)])
        return DONE
    try:
        done = list((restoration := Restoration(store, entry)).of(chosen))
    except (OSError, TooMuchError) as error:
        raise HeedfulError(f"Could not finish: {error}.") from None
    more = [f"And {len(done) - _MOST_LISTED:,} more."] if done[_MOST_LISTED:] else []
    if restoration.replaced.gone:
        more.append(f"What that replaced is saved: heedful undo {restoration.replaced.id}")
    _say([*done[:_MOST_LISTED], *more])
    for each in restoration.failures:
        print(printable(each), file=sys.stderr)
    return INCOMPLETE if restoration.failures else DONE


def _say(lines: Sequence[str]) -> None:
    if lines:
        print(printable(redacted("\n".join(lines))))


def _store_here() -> Store | None:
    """The nearest, since a repository may lie in a project, or have been removed."""
    known = {each.read("project"): each for each in stores()}
    here = os.path.realpath(Path.cwd())
    places = (each for folder in ancestors(here) for each in (folder, main_of(folder)))
    return next((known[each] for each in places if each in known), None)


def _found(id: str, store: Store | None, entries: Sequence[Entry]) -> tuple[Store, Entry]:
    if id == "last":
        calls = (e for e in entries if e.command and not e.command.startswith("heedful undo "))
        if store and (entry := next(calls, None)):
            return store, entry
        raise HeedfulError("No call has lost anything in this project. --all lists edits too.")
    for each in stores():  # its project may be gone
        if id in each.names_in("entries") and (entry := each.entry(id)):
            return each, entry
    raise HeedfulError(f"Nothing is saved as {id}. `heedful undo` lists what is.")


def _listing(store: Store | None, entries: Sequence[Entry], most: int) -> list[str]:
    if store is None:
        gone = [(e.read("project"), e.entries()) for e in stores()]
        return [
            "Nothing is saved for this folder. `heedful hook --status` says what is guarded.",
            *(
                f"{project} is gone. To put it back: heedful undo {own[0].id}"
                for project, own in gone
                if project and own and not Path(project).exists()
            ),
        ]
    project, snapshot, lines = store.read("project"), store.snapshot(), []
    for entry in entries[:most]:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
        lines.append(f"{entry.id}  {when}  {entry.command or '(no call was running)'}")
        for how in ("removed", "replaced", *(["edited"] if not entry.losses else [])):
            if names := [_marked(e, project, snapshot) for e in entry.gone if e.how == how]:
                lines.append(f"  {how} {first_few(list(dict.fromkeys(names)), 4)}")
    if entries[most:]:
        lines.append(f"And {len(entries) - most:,} earlier ones, which --all lists.")
    lines.append("To put one back: heedful undo ID" if entries else "Nothing has been lost here.")
    if unsaved := [relative(each, project) for each in unsaved_in(snapshot)]:
        lines.append(f"Too large to save: {first_few(unsaved, 4)}.")
    return lines


def _marked(gone: Gone, project: str, now: Snapshot) -> str:
    mark = " (back)" if now.has(gone) else " (the agent's)" if gone.version.owner else ""
    return title_of(gone, project) + (mark if gone.version.id else " (not saved)")


def _difference(store: Store, gone: Gone) -> list[str]:
    name, disk = title_of(gone, store.read("project")), Disk(".")
    if gone.kind == "commits" or not gone.version.id:
        return [f"{name}: {gone.version.id or 'too large to save'}"]
    saved = disk.text(store.path_of(gone.version.id))
    if saved is None or is_a_file_of_secrets(gone.path):
        return [f"{name}: {gone.version.size:,} bytes, not shown"]
    now = (disk.text(gone.path) or "").splitlines()
    return list(
        unified_diff(now, saved.splitlines(), f"{name} (now)", f"{name} (saved)", lineterm="")
    )
