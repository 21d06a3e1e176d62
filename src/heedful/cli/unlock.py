"""`heedful unlock`"""

import argparse
from collections.abc import Sequence

from heedful.cli.approve import on_one_line, when
from heedful.cli.exit_status import DONE
from heedful.cli.flags import add_record
from heedful.live.keys import locked_calls, unlock
from heedful.recordings.opening import open_store
from heedful.recordings.places import default_folder
from heedful.trace.phrases import printable


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the call; without one, all are listed")
    add_record(parser)


def main(id: str | None = None, record: str | None = None) -> int:
    store = open_store(record or default_folder())
    calls = locked_calls(store) if id is None else [unlock(store, id)]
    for each in calls:
        lead = each.id if id is None else "Freed the keys of"
        place = f"in {on_one_line(each.conversation)}, begun {when(each.time)}"
        print(printable(f"{lead} {on_one_line(each.call)}\n  {place}"))
    if not calls:
        print(f"No call has a key in {store.address}.")
    return DONE
