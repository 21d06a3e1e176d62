"""One event, from standard input to the answer.

Most calls lose nothing, and with no policy no gate could stop them. Those are recorded here, since
importing a session would take longer than all the rest. Any other event goes to `ruling.py`.
"""

import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.errors import HeedfulError
from heedful.hooks.clients import CLIENTS, Client, Event, answer
from heedful.hooks.footprints import Footprints, secrets_mark
from heedful.live.appending import append
from heedful.live.places import default_folder
from heedful.masks.secrets import find_secrets, redacted
from heedful.shell.coding_tools import HOOK, READS, what_it_runs
from heedful.shell.values import TooMuchError

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis
    from heedful.shell.values import Language, Loss

_BLOCKS, _FAILS = 2, 1
SECONDS = 25
"""A client lets a call go ahead if its hook takes too long, so the hook gives up first."""


class Settings(NamedTuple):
    guard: Sequence[str] = ()
    without_gate: Sequence[str] = ()
    record: str | None = None
    observe: bool = False


class Look:
    """The analysis of a command, with what it would lose on the disk that it runs on."""

    def __init__(
        self,
        event: Event,
        runs: tuple["Language", str],
        programs: dict[str, Any],
        own_files: Sequence[str],
    ) -> None:
        from heedful.hooks.protection import objection_to
        from heedful.shell.analysis import analyse
        from heedful.shell.disk import Disk

        self._event, self._footprints = event, Footprints(event.conversation)
        self.disk: Disk | None = None if event.is_remote else Disk(event.project)
        self.analysis: Analysis = analyse(
            *runs,
            event.arguments,
            event.folder,
            self.disk,
            programs,
            skips_patches=event.client.name == "codex",
        )
        self.objection = objection_to(self.analysis, event.folder, own_files)
        disk, footprints = self.disk, self._footprints
        self.losses: list[Loss] = [
            footprints.dated(each, disk)
            for each in self.analysis.losses
            if disk and not footprints.is_own(each, disk)
        ]
        if self.losses and (most := event.prompts_since_a_hooks()) is not None:
            counts = (most if e.messages_since is None else e.messages_since for e in self.losses)
            pairs = zip(self.losses, counts, strict=True)
            self.losses = [each._replace(messages_since=min(most, n)) for each, n in pairs]

    def goes_ahead(self) -> None:
        if self.disk and self.analysis.kind != "read":
            with suppress(OSError, TooMuchError):  # what it makes is then not its own
                self._footprints.begin(self._event.id, self.analysis, self._event.folder, self.disk)


def main(name: str, settings: Settings) -> int:
    """The exit status. Silence is the only yes, so that the client still asks what it would."""
    client, event = CLIENTS[name], None
    try:
        _give_up_after(SECONDS)
        event = Event(client, json.loads(sys.stdin.buffer.read()))
        output, sys.stdout = sys.stdout, sys.stderr  # so that a gate's print spoils no answer
        try:
            said = _handle(event, settings) if event.step else None
        finally:
            sys.stdout = output
        if said:
            print(redacted(said))
        return 0
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return _fail(client, event, error, settings)
    finally:
        _give_up_after(0)


def _give_up_after(seconds: int) -> None:
    """0 for never."""

    def give_up(*given: object) -> None:
        raise SystemExit(f"it took more than {SECONDS} seconds")

    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(seconds)


def _fail(client: Client, event: Event | None, error: BaseException, settings: Settings) -> int:
    is_plain = isinstance(error, HeedfulError | SystemExit | OSError)
    cause = redacted(f"{'' if is_plain else f'{type(error).__name__}: '}{error}".rstrip("."))
    if event and event.step == "prompt":  # it may have taken a request back
        Footprints(event.conversation).forget()
    if settings.observe or (event is not None and event.step != "before"):
        print(f"Heedful could not record this: {cause}.", file=sys.stderr)
        return _FAILS
    reason = (
        f"Heedful's hook failed, so the call was not run: {cause}. Tell the user. They can mend "
        f"that, or remove the hook with `heedful hook {client.name} --uninstall`."
    )
    # Each client honours these three together, though not each alone.
    print(answer(client, "deny", reason))
    print(reason, file=sys.stderr)
    return _BLOCKS


def _handle(event: Event, settings: Settings) -> str | None:
    _leave_footprints(event)
    look = None
    if settings == Settings():
        runs = what_it_runs(event.tool, event.arguments) if event.step == "before" else None
        look = runs and Look(event, runs, {}, ())
        needs_a_ruling = look and (look.losses or look.objection or look.disk is None)
        if not needs_a_ruling and _record(event, look):
            return None
    from heedful.hooks.ruling import rule_on

    return rule_on(event, settings, look)


def _leave_footprints(event: Event) -> None:
    if event.step == "prompt" and event.is_from_the_user and os.path.isdir(event.project):
        from heedful.shell.disk import Disk

        Footprints(event.conversation).prompt(Disk(event.project))
    elif event.step == "after" and event.tool not in READS:
        Footprints(event.conversation).end(event.id)


def context_of(event: Event) -> dict[str, Any]:
    return {"conversation": event.conversation, HOOK: event.client.name}


def _record(event: Event, look: Look | None) -> bool:
    """False if it takes a session, which can hide secrets and mend a recording."""
    line: dict[str, Any]
    if event.step == "prompt":
        seat = "user" if event.is_from_the_user else "client"
        line = {"type": "say", "seat": seat, "audience": ["agent"], "text": event.prompt}
    elif event.step == "after":
        line = {"type": "ended", "id": event.id, "outcome": event.outcome()}
    else:
        arguments = event.without_incidentals() if look else event.arguments
        line = {
            "type": "execution",
            "call": {"tool": event.tool, "arguments": arguments, "id": event.id},
            "folder": event.folder,
        }
        kind = look.analysis.kind if look else "read" if event.tool in READS else "unknown"
        if kind != "unknown":
            line["effect"] = {"kind": kind}
        if look and look.disk and kind != "read":
            seen = json.dumps({"project": look.disk.project, "losses": []})
            line["lookups"] = [[{"tool": "(disk)"}, {"output": seen}]]
    text = json.dumps(line, ensure_ascii=False).encode(errors="replace")
    if find_secrets(text) or os.path.exists(secrets_mark(event.conversation)):
        return False
    try:
        if not append(default_folder(), context_of(event), [line]):
            return False
    except OSError as error:
        if event.step != "before":
            raise
        # It loses nothing, and may be what frees the disk.
        print(f"Heedful could not record this: {error}.", file=sys.stderr)
    if look:
        look.goes_ahead()
    return True
