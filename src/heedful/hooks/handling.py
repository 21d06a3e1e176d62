"""One event, from standard input to the answer.

Most calls lose nothing, and with no policy no gate could stop them. Those are recorded here, since
importing a session would take longer than all the rest. Any other event goes to `ruling.py`.
"""

import json
import os
import signal
import sys
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError
from heedful.hooks.clients import CLIENTS, Client, HookEvent, answer
from heedful.hooks.file_notes import StoredDiskHistory, secrets_mark
from heedful.hooks.settings import HookSettings, context_of, inspected
from heedful.recordings.appending import append
from heedful.recordings.places import default_folder
from heedful.redaction.detector import find_secrets, redacted
from heedful.shell.coding_tools import READS, what_it_runs

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

_BLOCKS, _FAILS = 2, 1
SECONDS = 25
"""A client lets a call go ahead if its hook takes too long, so the hook gives up first."""


def main(name: str, settings: HookSettings) -> int:
    """The exit status. Silence is the only yes, so that the client still asks what it would."""
    client, event = CLIENTS[name], None
    try:
        _give_up_after(SECONDS)
        event = HookEvent(client, json.loads(sys.stdin.buffer.read()))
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


def _fail(
    client: Client, event: HookEvent | None, error: BaseException, settings: HookSettings
) -> int:
    is_plain = isinstance(error, HeedfulError | SystemExit | OSError)
    cause = redacted(f"{'' if is_plain else f'{type(error).__name__}: '}{error}".rstrip("."))
    if event and event.step == "prompt":  # it may have taken a request back
        StoredDiskHistory(event.conversation).forget()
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


def _handle(event: HookEvent, settings: HookSettings) -> str | None:
    if event.step != "stop":
        return _take(event, settings)
    from heedful.hooks.closing import check_the_closing

    said = check_the_closing(event, settings)
    try:
        if event.reply:
            _take(event, settings)
    except (HeedfulError, OSError) as error:
        print(f"Heedful could not record this: {error}.", file=sys.stderr)
    return said


def _take(event: HookEvent, settings: HookSettings) -> str | None:
    _note_the_step(event)
    inspection = None
    if settings == HookSettings():
        if event.step == "before":
            inspection = inspected(event, what_it_runs(event.tool, event.arguments), {})
        if not (inspection and _needs_a_ruling(event, inspection)) and _record(event, inspection):
            return None
    from heedful.hooks.ruling import rule_on

    return rule_on(event, settings, inspection)


def _needs_a_ruling(event: HookEvent, inspection: "Inspection") -> bool:
    from heedful.hooks.protection import objection_to

    seen = inspection.at_risk
    if seen is None or seen.losses or any(each.gate == "secrets" for each in seen.hazards):
        return True
    return objection_to(inspection.analysis, event.folder, ()) is not None


def _note_the_step(event: HookEvent) -> None:
    if event.step == "prompt" and event.is_from_the_user and os.path.isdir(event.project):
        from heedful.shell.disk import Disk

        StoredDiskHistory(event.conversation).prompt(Disk(event.project))
    elif event.step == "after" and event.tool not in READS:
        StoredDiskHistory(event.conversation).end(event.id)


def _record(event: HookEvent, inspection: "Inspection | None") -> bool:
    """False if it takes a session, which can hide secrets and mend a recording."""
    line: dict[str, Any]
    if event.step == "prompt":
        seat = "user" if event.is_from_the_user else "client"
        line = {"type": "say", "seat": seat, "audience": ["agent"], "text": event.prompt}
    elif event.step == "stop":
        line = {"type": "reply", "audience": ["user"], "text": event.reply}
    elif event.step == "after":
        line = {"type": "ended", "id": event.id, "outcome": event.outcome()}
    else:
        arguments = event.without_incidentals() if inspection else event.arguments
        line = {
            "type": "execution",
            "call": {"tool": event.tool, "arguments": arguments, "id": event.id},
            "folder": event.folder,
        }
        kind = (
            inspection.analysis.kind if inspection else "read" if event.tool in READS else "unknown"
        )
        if kind != "unknown":
            line["effect"] = {"kind": kind}
        if inspection:
            line["at_risk"] = inspection.at_risk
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
    if inspection:
        inspection.goes_ahead(event.id)
    return True
