"""`heedful prune`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from heedful.cli.exit_status import DONE
from heedful.cli.flags import add_record, duration
from heedful.errors import HeedfulError
from heedful.files.state import name_of
from heedful.hooks.file_notes import folder_of_notes, secrets_mark
from heedful.live.conversations import Conversations
from heedful.live.rules import Rules
from heedful.recordings.opening import is_a_database, open_store
from heedful.recordings.places import default_folder
from heedful.trace.phrases import count
from heedful.undo.pruning import prune


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("--older-than", type=duration, required=True, metavar="TIME", help="idle for, such as 30d")
    add_record(parser)
    add("--even-held", action="store_true", help="also those with a call that waits or is approved")


def main(older_than: float, record: str | None = None, even_held: bool = False) -> int:
    if record and not is_a_database(record) and not Path(record).is_dir():
        raise HeedfulError(f"{record} is not a folder.")
    store = open_store(record or default_folder())
    pruned = Conversations(Rules(), store).prune(older_than, even_held=even_held)
    if not record:  # what a hook knew of those conversations' files
        for id in pruned.removed:
            Path(folder_of_notes(), f"{name_of(id)}.jsonl").unlink(missing_ok=True)
            Path(secrets_mark(id)).unlink(missing_ok=True)
    print(f"Deleted {count(len(pruned.removed), 'conversation')} from {store.address}.")
    if not record and (entries := prune(older_than)):
        print(f"Deleted what {count(entries, 'call')} had lost or edited.")
    if pruned.held:
        print(f"Kept {pruned.held:,} with a call that waits or is approved (see --even-held).")
    return DONE
