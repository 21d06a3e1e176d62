"""`heedful approve`"""

import argparse
import getpass
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from heedful.cli.exit_status import DONE
from heedful.cli.flags import add_record, duration, pair
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.live.approvals import DAY, HeldCall
from heedful.live.conversations import Conversations
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.recordings.opening import open_store
from heedful.recordings.places import default_folder
from heedful.redaction.detector import redacted
from heedful.trace.phrases import printable

_SAME_RECORD = " If your Guard, proxy or hook records elsewhere, give that place as --record."


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="the held call; without one, all that wait are listed")
    add_record(parser)
    add("--all", dest="answered", action="store_true", help="list the answered ones too")
    add("--json", dest="as_json", action="store_true", help="print a line of JSON for each call")
    add("--by", metavar="NAME", help="who answers (default: your user name)")
    add("--expires", type=duration, metavar="TIME", help="such as 15m or 7d (default: 1d)")
    add(
        "--set",
        dest="changes",
        type=pair,
        action="append",
        metavar="NAME=VALUE",
        help="approve it with this argument changed",
    )
    add("--decline", action="store_true", help="refuse the call from now on")
    add("--reason", metavar="TEXT", help="for --decline; the agent is told")
    add("--withdraw", action="store_true", help="take back an approval or a decline")


def main(
    id: str | None = None,
    record: str | None = None,
    answered: bool = False,
    as_json: bool = False,
    **answer: Any,
) -> int:
    store = open_store(record or default_folder())
    conversations = Conversations(Rules(), store)
    if id is None and answer:
        raise HeedfulError("Name the held call to answer. `heedful approve` lists them.")
    if id is None:
        found = [e for e in conversations.held_calls(masked=True) if answered or not e.answer]
    elif session := conversations.holder_of(id):
        _answer(session, id, **answer)
        found = [each for each in session.answers.held_calls(masked=True) if each.id == id]
    else:
        raise HeedfulError(f"{store.address} holds no call {id}.{'' if record else _SAME_RECORD}")
    if found and not (record or as_json or id):
        print(f"These calls are held in {store.address}.{_SAME_RECORD}", file=sys.stderr)
    for held in found:
        text = redacted(encode(held).decode()) if as_json else _described(held, is_new=bool(id))
        print(text if as_json else printable(text))
    if not (found or as_json or id):
        print(f"No call is held in {store.address}.{'' if record else _SAME_RECORD}")
    return DONE


def _answer(
    session: Session,
    id: str,
    by: str | None = None,
    expires: float | None = None,
    changes: Sequence[tuple[str, str]] = (),
    decline: bool = False,
    reason: str | None = None,
    withdraw: bool = False,
) -> None:
    if sum([decline, withdraw, bool(changes or expires is not None)]) > 1:
        raise HeedfulError("Give only one of --decline, --withdraw, and --set or --expires.")
    if reason is not None and not decline:
        raise HeedfulError("--reason is for --decline.")
    if by is None:
        with suppress(OSError, KeyError):  # a container's user may have no name
            by = getpass.getuser()
    if withdraw:
        session.answers.withdraw(id, by)
    elif decline:
        session.answers.decline(id, by, reason)
    else:
        before = session.answers.entry(id).held.call.arguments
        values = {name: _value(text, before.get(name)) for name, text in changes}
        session.answers.approve(id, by, DAY if expires is None else expires, values)


def _value(text: str, before: Any) -> Any:
    """JSON, unless the argument was text."""
    try:
        return text if isinstance(before, str) else json.loads(text)
    except ValueError:
        return text


def _described(held: HeldCall, *, is_new: bool) -> str:
    answer, lead = held.answer, held.id
    arguments = held.call.arguments if not answer or answer.arguments is None else answer.arguments
    if is_new:
        lead = (
            "Waiting again:"
            if not answer
            else "Approved, once:"
            if answer.approved
            else "Declined:"
        )
    since = f", held {when(held.time)}" if held.time else ""
    lines = [
        f"{lead} {on_one_line(held.call.tool)} {encode(arguments).decode()}",
        f"  in {on_one_line(held.conversation)}{since}: {on_one_line(' '.join(held.reasons))}",
    ]
    if answer:
        parts = (
            "approved" if answer.approved else "declined",
            answer.arguments is not None and "with changes",
            answer.by and f"by {answer.by}",
            answer.time and when(answer.time),
            answer.expires and f"until {when(answer.expires)}",
            answer.reason and f"({answer.reason})",
        )
        lines.append("  " + on_one_line(" ".join(each for each in parts if isinstance(each, str))))
    return "\n".join(lines)


def on_one_line(text: str) -> str:
    """A reason may repeat the model's words, which must not pass for another entry."""
    return " ".join(text.split())


def when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M %Z}"
