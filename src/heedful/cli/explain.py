"""`heedful explain`"""

import argparse
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from heedful.cli.exit_status import DONE, MISSED
from heedful.cli.hook import add_rules
from heedful.coding.disk_history import DiskHistory
from heedful.coding.inspection import Inspection
from heedful.errors import HeedfulError
from heedful.guard.commands import coding_tool
from heedful.hooks.protection import objection_to
from heedful.hooks.ruling import choice_of
from heedful.hooks.settings import UNDO, HookSettings
from heedful.hooks.undoing import without_the_doubtful
from heedful.live.clearance import Request
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.play.drive import finish_now
from heedful.recordings.opening import open_store
from heedful.shell.analysis import Analysis
from heedful.shell.losses import described, relative
from heedful.shell.values import shown
from heedful.trace.calls import Call
from heedful.trace.phrases import printable
from heedful.undo.commits import main_of
from heedful.undo.saving import unsaved_in
from heedful.undo.store import Store, size_limit

_MOST_LISTED = 15
_KINDS = {
    "changes": "uncommitted changes",
    "untracked": "untracked",
    "ignored": "ignored, and not build output",
    "unversioned": "in no repository",
    "outside": "outside the project",
    "unknown": "cannot be checked",
    "unchecked": "cannot be checked",
}


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.usage = "heedful explain [--guard FILE] [--json] -- COMMAND"
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one object")
    add_rules(parser)


def main(
    server: Sequence[str] = (),
    guard: Sequence[str] = (),
    without_gate: Sequence[str] = (),
    as_json: bool = False,
) -> int:
    """`server` is the words after `--`. The status is 1 if the hook would stop the command."""
    if not server:
        raise HeedfulError("Give the command after --, in quotes if it has a pipe or a redirect.")
    call = Call("Bash", {"command": server[0] if len(server) == 1 else shlex.join(server)})
    rules, folder = Rules.of(choice_of(HookSettings(guard, without_gate))), str(Path.cwd())
    inspection = Inspection(
        ("shell", "command"),
        call.arguments,
        rules.programs,
        DiskHistory([]),
        folder=folder,
        project=folder,
    )
    analysis, at_risk = inspection.analysis, inspection.at_risk
    assert at_risk is not None
    if UNDO not in without_gate and size_limit():
        unsaved = unsaved_in(Store.of(main_of(at_risk.project)).snapshot())
        inspection.at_risk = without_the_doubtful(at_risk, unsaved)
    session = Session("explain", rules, open_store(None))
    request = Request(
        call, {}, [rules.declared(coding_tool(call))], inspection=inspection, folder=folder
    )
    with session.turn() as turn:
        stops = [f for f in finish_now(session.before(request, turn)).execution.fires if f.blocked]
    objections = [*filter(None, [objection_to(analysis, folder, ())])]
    denials = objections + [each.reason for each in stops if each.action != "ask"]
    reasons = " ".join(denials or [each.reason for each in stops])
    decision = "deny" if denials else "ask" if reasons else "run"
    if as_json:
        print(json.dumps(_fields_of(analysis) | {"decision": decision, "reason": reasons}))
    else:
        last = f"Decision: {decision}. {reasons or 'The hook stays silent.'}"
        print(printable("\n".join([*_described(analysis, at_risk.project), last])))
    return MISSED if reasons else DONE


def _fields_of(analysis: Analysis) -> dict[str, object]:
    return {
        "effect": analysis.kind,
        "acts": [{"verb": each.verb, "target": shown(each.target)} for each in analysis.acts],
        "unknown_programs": analysis.unknown_programs,
        "losses": [{"kind": each.kind, "name": each.name} for each in analysis.losses],
    }


def _described(analysis: Analysis, project: str) -> list[str]:
    acts = [f"{each.verb} {described(each, project)}" for each in analysis.acts]
    acts += [f"runs {each}, whose effect is not known" for each in analysis.unknown_programs]
    losses = [
        relative(each.name, project) + (f" ({_KINDS[each.kind]})" if each.kind in _KINDS else "")
        for each in analysis.losses
    ]
    nothing = " nothing that can be seen" if analysis.unknown_programs else " nothing"
    return [
        f"Effect: {analysis.kind}",
        *_listed(acts),
        f"Lost here:{'' if losses else nothing}",
        *_listed(losses),
    ]


def _listed(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] if lines[_MOST_LISTED:] else []
    return [f"  {each}" for each in (*lines[:_MOST_LISTED], *more)]
