"""One event, from standard input to the answer."""

import json
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from heedful.errors import HeedfulError
from heedful.files.state import make_private_folder
from heedful.hooks.answers import Stop, no_objection, notice, ruling
from heedful.hooks.clients import CLIENTS, Client
from heedful.hooks.events import HookEvent
from heedful.hooks.file_notes import StoredDiskHistory, last_run_mark
from heedful.hooks.settings import UNDO, HookSettings, inspected
from heedful.hooks.shortcut import NeedsASession, Plan, exchanges_of, plan_for, take
from heedful.redaction.detector import redacted
from heedful.shell.coding_tools import READS, what_it_runs

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

_BLOCKS, _FAILS = 2, 1
SECONDS = 25
"""A client lets a call go ahead if its hook takes too long, so the hook gives up first."""


def main(name: str, settings: HookSettings) -> int:
    """The exit status."""
    client, event = CLIENTS[name], None
    try:
        _give_up_after(SECONDS)
        event = HookEvent(client, json.loads(sys.stdin.buffer.read()))
        output, sys.stdout = sys.stdout, sys.stderr  # so that a gate's print spoils no answer
        try:
            said = _handle(event, settings) if event.step else None
        finally:
            sys.stdout = output
        if said := said or no_objection(event):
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
    print(ruling(event.client if event else client, Stop("deny", reason)))
    print(reason, file=sys.stderr)
    return _BLOCKS


def _handle(event: HookEvent, settings: HookSettings) -> str | None:
    _note_that_it_ran(event.client)
    saves = UNDO not in settings.without_gate
    if event.step == "before":
        stop = _before(event, settings, saves=saves)
        return ruling(event.client, stop, event.name) if stop else None
    from heedful.hooks.undoing import News, compare_after

    is_a_read, news = event.tool in READS, News()
    if saves and not is_a_read and event.step != "reply":
        news = compare_after(event, lambda: exchanges_of(event, settings))
    if event.step == "prompt" and event.is_from_the_user and os.path.isdir(event.project):
        from heedful.shell.disk import Disk

        StoredDiskHistory(event.conversation).prompt(Disk(event.project))
    elif event.step == "after" and not is_a_read and not event.goes_on:
        StoredDiskHistory(event.conversation).end(event.id, has_worked=event.has_worked)
    said = notice(event, news.for_the_user, "" if event.step == "stop" else news.for_the_agent)
    if event.step == "stop":
        from heedful.hooks.closing import check_the_closing

        said = check_the_closing(event, settings, news) or said
    try:
        if event.step in ("prompt", "after") or event.reply:
            _take(event, settings, plan_for(settings, event.tool), None, news.lost)
    except (HeedfulError, OSError) as error:
        if event.step == "prompt" or not (said or event.step == "stop"):
            raise
        print(f"Heedful could not record this: {error}.", file=sys.stderr)
    return said


def _before(event: HookEvent, settings: HookSettings, *, saves: bool) -> Stop | None:
    if plan := plan_for(settings, event.tool):
        inspection = inspected(event, what_it_runs(event.tool, event.arguments), plan.programs)
    else:
        from heedful.hooks.ruling import inspected_by_the_rules

        inspection = inspected_by_the_rules(event, settings)
    is_a_read = inspection.analysis.kind == "read" if inspection else event.tool in READS
    if is_a_read or event.is_remote or not saves:
        return _take(event, settings, plan, inspection, None)
    from heedful.hooks.undoing import call_off, save_before

    is_off = settings.observe or "lost_work" in settings.without_gate or "none" in settings.guard
    save_before(event, inspection, is_ruled_on=not is_off)
    stop = _take(event, settings, plan, inspection, None)
    if stop and stop.decision == "deny":
        call_off(event)
    return stop


def _take(
    event: HookEvent,
    settings: HookSettings,
    plan: Plan | None,
    inspection: "Inspection | None",
    lost: dict[str, Any] | None,
) -> Stop | None:
    if plan:
        with suppress(NeedsASession):
            return take(event, settings, plan, inspection, lost)
    from heedful.hooks.ruling import rule_on

    return rule_on(event, settings, inspection, lost)


def _note_that_it_ran(client: Client) -> None:
    with suppress(OSError):
        try:
            os.utime(last_run_mark(client.name))
        except FileNotFoundError:
            make_private_folder(os.path.dirname(last_run_mark(client.name)))
            open(last_run_mark(client.name), "w").close()
