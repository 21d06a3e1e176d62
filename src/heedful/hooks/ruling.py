"""An event that goes through the live session: its gates, approvals and masks."""

from collections.abc import Mapping
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.guard.commands import coding_tool
from heedful.guard.gate import Gate, Ruling, deny
from heedful.guard.history import DISK, History
from heedful.guard.lost_work import as_an_answer, lost_work
from heedful.guard.packs import GuardChoice, is_a_file
from heedful.hooks.clients import Event, answer
from heedful.hooks.handling import Look, Settings, context_of
from heedful.live.places import default_folder
from heedful.live.rules import Rules
from heedful.live.session import Decision, Request, Session
from heedful.live.stores import is_a_database, open_store
from heedful.play.drive import finish_now
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import AGENT, USER, Say

PROTECTION = "hook_settings"


def choice_of(settings: Settings) -> GuardChoice:
    """A policy adds to `lost_work`, so that writing one rule switches nothing off."""
    named = settings.guard if "none" in settings.guard else [lost_work.name, *settings.guard]
    return GuardChoice(named, settings.without_gate)


def rule_on(event: Event, settings: Settings, look: Look | None) -> str | None:
    choice = choice_of(settings)

    def protect(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        return deny(look.objection) if look and look.objection else None

    rules = Rules.of(
        choice, [Gate(PROTECTION, protect, uses_history=False)], observes=settings.observe
    )
    session = Session(event.conversation, rules, open_store(settings.record or default_folder()))
    if event.step == "prompt":
        session.state.record(
            Say(seat=USER, audience=(AGENT,), text=event.prompt), context_of(event)
        )
        return None
    if event.step == "after":
        session.end(event.id, convert(event.outcome(), Outcome))
        return None
    tool = rules.declared(coding_tool(Call(event.tool, event.arguments)))
    if tool.runs and look is None:
        own = [each for each in (*choice.named, settings.record) if each and is_a_file(each)]
        own = [each for each in own if not is_a_database(each)]
        look = Look(event, (tool.runs.language, tool.runs.argument), choice.programs, own)

    async def look_up(asked: Call) -> Outcome | None:
        if asked.tool == DISK and look and look.disk:
            return as_an_answer(look.disk.project, look.losses)
        return None

    call = Call(event.tool, event.without_incidentals() if look else event.arguments, event.id)
    request = Request(
        call,
        context_of(event),
        [tool],
        look_up=look_up,
        folder=event.folder,
        client_asks=event.can_ask,
    )
    try:
        with session.turn() as turn:
            decision = finish_now(session.before(request, turn))
    except HeedfulError:
        if settings.observe:
            return None
        raise
    if decision.action == "run" and look:
        look.goes_ahead()
    return _said(event, decision, settings)


def _said(event: Event, decision: Decision, settings: Settings) -> str | None:
    execution = decision.execution
    if decision.action == "run":
        reasons = " ".join(each.reason for each in execution.fires if each.action == "ask")
        return answer(event.client, "ask", reasons) if execution.is_left_to_the_client else None
    text = decision.refusal.removeprefix("Error: ")
    if decision.held:
        where = ", with the hook's --record" if settings.record else ""
        text += (
            " If the user wants it all the same, they can run "
            f"`heedful approve {decision.held.id}` in a terminal of their own{where}. "
            "Then repeat it."
        )
    return answer(event.client, "deny", f"Heedful: {text}")
