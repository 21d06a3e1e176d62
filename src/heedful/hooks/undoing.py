"""The hook's part in undo: it saves before a call, and says afterwards what has gone."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.hooks.events import HookEvent
from heedful.redaction.detector import redacted
from heedful.shell.disk import Disk
from heedful.shell.values import DESTRUCTIVE, AtRisk, Loss, is_known, is_under
from heedful.trace.phrases import clip, first_few
from heedful.undo import saving
from heedful.undo.scan import holds_the_home

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

Exchanges = Callable[[], Sequence[tuple[str, str]]]
_MOST_NAMED = 2_000
_NO_FILE = Loss("unchecked", "")
"""Which no request covers."""


class News(NamedTuple):
    for_the_user: str = ""
    for_the_agent: str = ""
    lost: dict[str, Any] | None = None
    """For the recording."""


def save_before(event: HookEvent, inspection: "Inspection | None", *, is_ruled_on: bool) -> None:
    """Then a loss that is only doubtful, and has been saved, is no longer at risk."""
    disk = (inspection and inspection.disk) or Disk(event.project)
    project = os.path.realpath(event.project) if holds_the_home(disk.project) else disk.project
    acts = inspection.analysis.acts[:_MOST_NAMED] if inspection else []
    paths = {target: verb for verb, target in acts if verb != "drops" and is_known(target)}
    at_risk = inspection.at_risk if inspection else None
    losses = at_risk.losses if at_risk and is_ruled_on else ()
    foreseen = {"commits" if each.time else "".join(each.files[:1]) for each in losses}
    call = saving.Running(
        event.conversation,
        _command_of(event),
        project,
        [each for each in paths if not is_under(each, project) and disk.facts(each)],
        [path for path, verb in paths.items() if verb == "edits"],
        sorted(foreseen - {""}),
        {old: new for new, old in inspection.analysis.moved.items()} if inspection else {},
    )
    try:
        unsaved = saving.begin(saving.key_of(event.conversation, event.id), call, disk)
    except Exception as error:  # it must not stop the commands that would mend it
        print(f"Heedful could not save your work: {error}.", file=sys.stderr)
        return
    if inspection and at_risk and unsaved is not None:
        inspection.at_risk = without_the_doubtful(at_risk, unsaved)


def without_the_doubtful(at_risk: AtRisk, unsaved: Sequence[str]) -> AtRisk:
    def is_saved(loss: Loss) -> bool:
        return _is_doubtful(loss, at_risk.project) and not any(_may_reach(loss, e) for e in unsaved)

    return at_risk._replace(losses=[each for each in at_risk.losses if not is_saved(each)])


def _is_doubtful(loss: Loss, project: str) -> bool:
    """Its name is not known, but it lies in the project."""
    is_of_files = loss.verb in DESTRUCTIVE and loss.verb != "drops"
    if loss.kind != "unknown" or not is_of_files or loss.name[:1] != "/" or "/.." in loss.name:
        return False
    return is_under(os.path.realpath(loss.name), project) and not holds_the_home(project)


def _may_reach(loss: Loss, path: str) -> bool:
    folder = loss.name.partition("$")[0].rpartition("/")[0]
    return is_under(path, folder) or is_under(folder, path)


def _command_of(event: HookEvent) -> str:
    given = event.arguments
    command = given.get("command") or given.get("cmd")
    text = " ".join(map(str, command)) if isinstance(command, list) else command
    if not isinstance(text, str) or text.startswith("*** "):
        return event.tool
    return clip(" ".join(redacted(text[:2_000]).split()), 120)


def call_off(event: HookEvent) -> None:
    saving.call_off(saving.key_of(event.conversation, event.id))


def compare_after(event: HookEvent, exchanges: Exchanges) -> News:
    """At a prompt or a stop, for the calls whose end was never reported."""
    try:
        if event.step == "after":
            key = saving.key_of(event.conversation, event.id)
            endings = list(filter(None, [saving.end(key, goes_on=event.goes_on)]))
        else:
            endings = saving.end_all(event.conversation)
    except Exception as error:
        print(f"Heedful could not compare your work: {error}.", file=sys.stderr)
        return News()
    found = [_news_of(each, exchanges) for each in endings if each.lost or each.unsaved]
    return News(
        " ".join(each.for_the_user for each in found).strip(),
        " ".join(each.for_the_agent for each in found).strip(),
        next((each.lost for each in found), None),
    )


def _news_of(ending: saving.Ending, exchanges: Exchanges) -> News:
    from heedful.coding.judgement import judge_losses
    from heedful.shell.losses import relative
    from heedful.text.speakers import OWN_MARK
    from heedful.undo.store import title_of

    call, project = ending.call, ending.call.checkout
    large = first_few(
        [each if each == project else relative(each, project) for each in ending.unsaved], 4
    )
    warning = f"{large} cannot be undone, being too large to save." if large else ""
    losses = [
        Loss("untracked", each.path, "removes", (each.path,)) if each.kind == "file" else _NO_FILE
        for each in ending.lost
    ]
    judged = judge_losses(call.command, AtRisk(project, losses), exchanges() if losses else ())
    lost = [e for e, j in zip(ending.lost, judged, strict=True) if j.standing != "requested"]
    if not lost:
        return News(warning)
    names = list(dict.fromkeys(title_of(each, project) for each in lost))
    way = f"`heedful undo {ending.entry_id}` puts it back."
    if unsaved := first_few([title_of(each, project) for each in lost if not each.version.id], 4):
        way = f"{unsaved} was too large to save." + f" For the rest, {way}" * (len(names) > 1)
    listed = first_few(names, 4)
    said = f"While `{call.command}` ran, work that git does not have was lost: {listed}."
    return News(
        f"{said} {way} {warning}".strip(),
        f"{OWN_MARK} {said} {way} Unless the user wanted it gone, put it back, and tell them.",
        {"what": names[:20], "id": ending.entry_id, "is_sure": ending.is_sure},
    )
