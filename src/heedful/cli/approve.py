"""`heedful approve`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from heedful.cli import DONE
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.guard.gate import NO_GUARD
from heedful.live.conversations import default_folder
from heedful.live.recording import held_calls
from heedful.live.session import Session
from heedful.trace.phrases import printable

_SAME_RECORD = " If the proxy has --record, give the same here."


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="the held call; without one, all are listed")
    add("--record", metavar="DIR", help="as given to the proxy, or to a Guard")
    add("--decline", action="store_true", help="drop the call")


def main(id: str | None = None, record: str | None = None, decline: bool = False) -> int:
    folder = Path(record) if record else default_folder()
    found = [(opening, held) for opening, held in held_calls(folder) if id in (None, held.id)]
    if id is not None and not found:
        raise HeedfulError(f"{folder} holds no call {id}.{_SAME_RECORD}")
    for opening, held in found:
        lead = held.id
        if id is not None:
            session = Session(opening.conversation, opening.context, NO_GUARD, folder)
            with session.turn():
                session.settle(id, approved=not decline)
            lead = "Declined:" if decline else "Approved, once:"
        call = f"{held.call.tool} {encode(held.call.arguments).decode()}"
        print(printable(f"{lead} {call}\n  in {opening.conversation}: {' '.join(held.reasons)}"))
    if not found:
        print(f"No call is held in {folder}.{'' if record else _SAME_RECORD}")
    return DONE
