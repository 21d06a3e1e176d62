"""An event that goes through the live session: its gates, approvals and masks."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from heedful.coding.care import git_care, secrets
from heedful.coding.inspection import Inspection
from heedful.coding.lost_work import lost_work
from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.files.writing import write_whole
from heedful.guard.commands import coding_tool
from heedful.guard.gate import Gate, Ruling, deny
from heedful.guard.history import History
from heedful.hooks.answers import Stop
from heedful.hooks.events import HookEvent
from heedful.hooks.file_notes import secrets_mark
from heedful.hooks.protection import objection_to
from heedful.hooks.settings import NO_GATES, HookSettings, context_of, inspected
from heedful.hooks.shortcut import Plan, remember, stamps_of
from heedful.live.clearance import Clearance, Request
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.play.drive import finish_now
from heedful.policy.packs import GuardChoice, is_a_file
from heedful.recordings.lines import Ended
from heedful.recordings.opening import is_a_database, open_store
from heedful.recordings.places import default_folder
from heedful.recordings.stores import StoreError
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import AGENT, CLIENT, USER, Execution, Reply, Say
from heedful.trace.tools import Tool

PROTECTION = "hook_settings"


def choice_of(settings: HookSettings) -> GuardChoice:
    """A policy adds to the default gates, so that writing one rule switches nothing off."""
    defaults = () if "none" in settings.guard else (lost_work.name, secrets.name)
    without = [each for each in settings.without_gate if each not in NO_GATES]
    return GuardChoice([*defaults, *settings.guard], without)


@lru_cache(maxsize=1)
def _rules_for(event: HookEvent, settings: HookSettings) -> tuple[GuardChoice, Tool]:
    choice = choice_of(settings)
    rules = Rules.of(choice, observes=settings.observe)
    tool = rules.declared(own := coding_tool(Call(event.tool, event.arguments)))
    on_it = rules.guard.gates_on(tool.name) if tool.name else ()
    gates = [each for each in on_it if not (each.is_implied and own.effect)]
    files = [each for each in choice.named if is_a_file(each)]
    is_plain = not (rules.masked or rules.needs_explicit_consent or tool.name in rules.declarations)
    # A program's gates may depend on anything.
    is_plain = is_plain and not any(each.lower().endswith(".py") for each in files)
    if is_plain and settings.guard and all(e in (lost_work, secrets, git_care) for e in gates):
        names = [each.name for each in gates]
        plan = Plan(names, dict(choice.programs), stamps_of(files), rules.uses_history)
        remember(settings, tool.name, plan)
    return choice, tool


def inspected_by_the_rules(event: HookEvent, settings: HookSettings) -> Inspection | None:
    choice, tool = _rules_for(event, settings)
    runs = (tool.runs.language, tool.runs.argument) if tool.runs else None
    return inspected(event, runs, choice.programs)


def rule_on(
    event: HookEvent,
    settings: HookSettings,
    inspection: Inspection | None,
    lost: dict[str, Any] | None,
) -> Stop | None:
    choice, tool = _rules_for(event, settings)
    named = (each for each in (*choice.named, settings.record) if each and is_a_file(each))
    own = [each for each in named if not is_a_database(each)]
    objection = inspection and objection_to(inspection.analysis, event.folder, own)

    def protect(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        return deny(objection) if objection else None

    protection = Gate(PROTECTION, protect, uses_history=False)
    rules = Rules.of(choice, [protection], observes=settings.observe)
    store = open_store(settings.record or default_folder())
    session = Session(event.conversation, rules, store)
    try:
        if event.step == "before":
            return _rule_on_the_call(event, settings, inspection, session, tool)
        if event.step == "prompt":
            seat = USER if event.is_from_the_user else CLIENT
            said = Say(seat=seat, audience=(AGENT,), text=event.prompt)
            session.state.record(said, context_of(event))
        elif event.step != "after":
            session.state.record(Reply(audience=(USER,), text=event.reply), context_of(event))
        else:
            outcome = event.outcome(is_whole=rules.uses_history)
            session.end(event.id, convert(outcome | {"lost": lost}, Outcome))
        session.state.save_the_unsaved()  # which raises, as this process cannot try later
        return None
    finally:
        if session.state.has_secrets:
            with suppress(OSError):
                write_whole(Path(secrets_mark(event.conversation)), [])


def _rule_on_the_call(
    event: HookEvent,
    settings: HookSettings,
    inspection: Inspection | None,
    session: Session,
    tool: Tool,
) -> Stop | None:
    call = Call(event.tool, event.without_incidentals() if tool.runs else event.arguments, event.id)
    request = Request(
        call,
        context_of(event),
        [tool],
        inspection=inspection,
        folder=event.folder,
        client_asks=event.can_ask,
    )
    try:
        decision = _decided(session, request)
    except HeedfulError as fault:
        if settings.observe:
            return None
        if not isinstance(fault, StoreError):
            raise
        print(f"Heedful could not record this. {fault}", file=sys.stderr)
        decision = _decided(_without_a_store(session), request)
        if decision.held:  # where nobody could answer it
            return Stop("deny", f"Heedful: {decision.refusal} {fault}")
    return _stop_for(decision, settings)


def _decided(session: Session, request: Request) -> Clearance:
    with session.turn() as turn:
        return finish_now(session.before(request, turn))


def _without_a_store(session: Session) -> Session:
    """A full disk must not stop the commands that would free it.

    The past calls count. Requests and approvals do not, since they may have been taken back.
    """
    rules = session.state.rules
    spare = Session(session.id, rules, open_store(None))
    if rules.uses_history:
        for line in session.state.past():
            if isinstance(line, Execution | Ended):
                spare.state.record(line, {})
    return spare


def _stop_for(decision: Clearance, settings: HookSettings) -> Stop | None:
    execution = decision.execution
    if decision.action == "run":
        reasons = " ".join(each.reason for each in execution.fires if each.action == "ask")
        return Stop("ask", reasons) if execution.is_left_to_the_client else None
    text = decision.refusal.removeprefix("Error: ")
    if decision.held:
        where = ", with the hook's --record" if settings.record else ""
        who = (
            "An operator"
            if decision.held.is_for_an_operator
            else "If the user wants it all the same, they"
        )
        text += (
            f" {who} can run "
            f"`heedful approve {decision.held.id}` in a terminal of their own{where}. "
            "Then repeat it."
        )
    return Stop("deny", f"Heedful: {text}")
