"""Rules on an event and records it without a session, which takes longer to import than the rest.

It serves where only the hook's own gates apply, and no earlier answer of a person bears on a call.
"""

import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.files.state import digest_of_text, make_private_folder, name_of, state_folder
from heedful.hooks.answers import Stop
from heedful.hooks.events import HookEvent
from heedful.hooks.file_notes import secrets_mark
from heedful.hooks.settings import NO_GATES, HookSettings, context_of
from heedful.recordings.appending import append
from heedful.recordings.places import default_folder
from heedful.redaction.detector import find_secrets
from heedful.shell.coding_tools import READS
from heedful.version import __version__

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

OWN_GATES = ("lost_work", "secrets", "git_care")
_LATEST = 5
_SETTLED = 2
"""Seconds. Where times are coarse, a file that has just changed may change again unseen."""


class NeedsASession(Exception):  # noqa: N818 - it is no error
    pass


class Plan(NamedTuple):
    """What the hook's flags come to for one tool."""

    gates: list[str]
    programs: dict[str, Any]
    files: dict[str, str]
    """The policies that it rests on, each with its stamp."""
    keeps_whole_results: bool = False


def plan_for(settings: HookSettings, tool: str) -> Plan | None:
    """None if it takes a session. With a policy, that is so until a session has said otherwise."""
    if "://" in (settings.record or ""):
        return None
    named, without = {"lost_work", "secrets", *settings.guard}, {*settings.without_gate}
    if named <= {*OWN_GATES} and without <= {*named, *NO_GATES}:
        return Plan([each for each in OWN_GATES if each in named - without], {}, {})
    with suppress(OSError, ValueError), open(_file_for(settings, tool), "rb") as file:
        plan = Plan(*json.loads(file.read()))
        return plan if plan.files == stamps_of(plan.files) else None
    return None


def remember(settings: HookSettings, tool: str, plan: Plan) -> None:
    with suppress(OSError):
        make_private_folder(os.path.dirname(path := _file_for(settings, tool)))
        with open(path, "w") as file:
            json.dump(plan, file)


def stamps_of(paths: Iterable[str]) -> dict[str, str]:
    facts = {path: os.stat(path) for path in paths}
    now = time.time()
    return {
        path: f"{each.st_ctime_ns} {each.st_size}" if now - each.st_ctime > _SETTLED else str(now)
        for path, each in facts.items()
    }


def _file_for(settings: HookSettings, tool: str) -> str:
    folder = "" if all(map(os.path.isabs, settings.guard)) else os.getcwd()
    name = digest_of_text(json.dumps([__version__, settings, folder, tool]))
    return os.path.join(state_folder(), "plans", name)


def take(
    event: HookEvent,
    settings: HookSettings,
    plan: Plan,
    inspection: "Inspection | None",
    lost: dict[str, Any] | None,
) -> Stop | None:
    line: dict[str, Any]
    if event.step == "before":
        return _rule_on(event, settings, plan, inspection)
    if event.step == "prompt":
        seat = "user" if event.is_from_the_user else "client"
        line = {"type": "say", "seat": seat, "audience": ["agent"], "text": event.prompt}
    elif event.step == "after":
        outcome = event.outcome(is_whole=plan.keeps_whole_results) | (
            {"lost": lost} if lost else {}
        )
        line = {"type": "ended", "id": event.id, "outcome": outcome}
    else:
        line = {"type": "reply", "audience": ["user"], "text": event.reply}
    _record(event, settings, line)
    return None


def _rule_on(
    event: HookEvent, settings: HookSettings, plan: Plan, inspection: "Inspection | None"
) -> Stop | None:
    arguments = event.without_incidentals() if inspection else event.arguments
    call = {"tool": event.tool, "arguments": arguments, "id": event.id}
    line: dict[str, Any] = {"type": "execution", "call": call, "folder": event.folder}
    kind = inspection.analysis.kind if inspection else "read" if event.tool in READS else "unknown"
    if kind != "unknown":
        line["effect"] = {"kind": kind}
    if question := inspection and _question_about(event, settings, plan, inspection):
        line["fires"] = [{"gate": "lost_work", "action": "ask", "reason": question}]
        line["is_left_to_the_client"] = True
    try:
        _record(event, settings, line | ({"at_risk": inspection.at_risk} if inspection else {}))
    except OSError as error:  # the call may be what frees the disk
        if question or (inspection and inspection.at_risk and inspection.at_risk.losses):
            raise NeedsASession from None
        print(f"Heedful could not record this: {error}.", file=sys.stderr)
    if inspection:
        inspection.goes_ahead(event.id)
    return Stop("ask", question) if question else None


def _question_about(
    event: HookEvent, settings: HookSettings, plan: Plan, inspection: "Inspection"
) -> str | None:
    from heedful.hooks.protection import objection_to

    seen, analysis = inspection.at_risk, inspection.analysis
    own_files = [*plan.files, *filter(None, [settings.record])]
    may_publish = analysis.kind != "read" and any(each[0] == "git" for each in analysis.commands)
    if (
        seen is None
        or any(each.gate in plan.gates for each in seen.hazards)
        or (may_publish and "git_care" in plan.gates)
        or objection_to(analysis, event.folder, own_files)
    ):
        raise NeedsASession
    if not seen.losses or "lost_work" not in plan.gates:
        return None
    recording = _recording_of(event, settings)
    if settings.observe or not event.can_ask or b'"type":"held"' in recording:
        raise NeedsASession
    from heedful.coding.judgement import question_about

    command = str(event.arguments.get("command") or "")
    return question_about(command, seen, _exchanges_in(recording))


def exchanges_of(event: HookEvent, settings: HookSettings) -> list[tuple[str, str]]:
    return _exchanges_in(_recording_of(event, settings))


def _recording_of(event: HookEvent, settings: HookSettings) -> bytes:
    path = os.path.join(settings.record or default_folder(), f"{name_of(event.conversation)}.jsonl")
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _exchanges_in(recording: bytes) -> list[tuple[str, str]]:
    """The user's latest messages, each after the agent's last words before it."""
    found: list[tuple[str, str]] = []
    for raw in reversed(recording.split(b"\n")):
        if not raw.startswith((b'{"type":"say"', b'{"type":"reply"')):
            continue
        try:
            line = json.loads(raw)
        except ValueError:  # it may have taken a request back
            break
        if line.get("seat") == "user" and len(found) == _LATEST:
            break
        if line.get("seat") == "user":
            found.append(("", line.get("text", "")))
        elif line["type"] == "reply" and found and not found[-1][0]:
            found[-1] = (line.get("text", ""), found[-1][1])
    return found[::-1]


def _record(event: HookEvent, settings: HookSettings, line: dict[str, Any]) -> None:
    """Only a session can hide secrets, and mend a recording."""
    text = json.dumps(line, ensure_ascii=False).encode(errors="replace")
    if find_secrets(text) or os.path.exists(secrets_mark(event.conversation)):
        raise NeedsASession
    if not append(settings.record or default_folder(), context_of(event), [line]):
        raise NeedsASession
