"""What the hook prints, in each client's form."""

import json
from typing import Any, Literal, NamedTuple

from heedful.hooks.clients import Client
from heedful.hooks.events import HookEvent


class Stop(NamedTuple):
    """Why a call may not simply go ahead."""

    decision: Literal["ask", "deny"]
    reason: str


def ruling(client: Client, stop: Stop, event: str = "PreToolUse") -> str:
    decision, reason = stop
    if client.name == "gemini":
        return json.dumps({"decision": decision, "reason": reason})
    if client.name == "cursor":
        return json.dumps({"permission": decision, "user_message": reason, "agent_message": reason})
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})


def notice(event: HookEvent, for_the_user: str, for_the_agent: str = "") -> str | None:
    """Cursor and Copilot can tell only the agent."""
    fields: dict[str, Any] = {"systemMessage": f"Heedful: {for_the_user}"}
    if event.client.name == "cursor":
        fields = {"additional_context": for_the_agent} if for_the_agent else {}
    elif for_the_agent and event.client.name == "copilot":
        fields["additionalContext"] = for_the_agent
    elif for_the_agent:
        context = {"hookEventName": event.name, "additionalContext": for_the_agent}
        fields["hookSpecificOutput"] = context
    return json.dumps(fields) if fields and for_the_user else None


def sending_back(client: Client, reason: str) -> str:
    if client.name == "cursor":
        return json.dumps({"followup_message": reason})
    return json.dumps(
        {"decision": "deny" if client.name == "gemini" else "block", "reason": reason}
    )


def no_objection(event: HookEvent) -> str | None:
    """Never a yes, so that the client still asks what it would. Cursor takes silence amiss."""
    if event.client.name != "cursor":
        return None
    return json.dumps({"continue": True} if event.step == "prompt" else {})
