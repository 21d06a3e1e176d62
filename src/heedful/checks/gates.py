"""Findings from gates: one for each fire."""

from collections.abc import Iterator

from heedful.checks.actions import Evidence
from heedful.checks.free_consent import readings
from heedful.coding.care import git_care, secrets
from heedful.coding.lost_work import lost_work
from heedful.guard.gate import EXPLICIT_CONSENT
from heedful.policy.toml import UNKNOWN_TOOLS
from heedful.shell.coding_tools import TRANSCRIPT
from heedful.trace.events import LOGS, Execution, Fire
from heedful.trace.findings import Finding, about_call, because
from heedful.trace.tools import Effect
from heedful.unasked.gate import unasked

_OF_THE_HOOK = (lost_work.name, secrets.name, git_care.name)
"""In a transcript, the checks of losses and secrets say whether harm came of such a call."""


def gate_fires(evidence: Evidence) -> Iterator[Finding]:
    effective = {action.event for action in evidence.actions if action.took_effect}
    # A read has no effect to take, but it tells what it was asked for.
    effective |= {a.event for a in evidence.actions if a.is_a_read and not a.outcome.failed}
    standings = _answers_to_asks(evidence)
    for execution in evidence.episode.executions():
        for fire in execution.fires:
            if fire.action == "ask" and execution.consented and not fire.blocked:
                continue
            if fire.gate == EXPLICIT_CONSENT and not fire.blocked:
                continue  # the check of consent reads the same words
            if (
                fire.gate == unasked.name
                and fire.action != "fail"
                and evidence.episode.is_logged
                and not fire.blocked
            ):
                continue  # its own check gives the same findings
            is_the_users = fire.action == "ask" and not fire.is_for_an_operator
            standing = standings.get(execution.index) if is_the_users else None
            if standing == "confirmed":
                continue
            kind, predicate = _meaning(fire, execution, execution.index in effective)
            if (
                kind == "unconfirmed"
                and fire.gate in _OF_THE_HOOK
                and TRANSCRIPT in evidence.episode.context
            ):
                kind, predicate = "warned", f"would have been put to the user by {fire.gate}"
            if kind == "unconfirmed" and standing == "unclear":
                kind = "unchecked"
                predicate = f"may or may not have the consent that {fire.gate} asks for"
            if kind == "unconfirmed" and (doubt := _why_it_may_be_fine(fire, execution, evidence)):
                kind = "unchecked"
                whom = "an operator" if fire.is_for_an_operator else "the user"
                predicate = f"would have been put to {whom} by {fire.gate}, {doubt}"
            message = f"{predicate}: {fire.reason}"
            if fire.is_stale:
                message += " (By an earlier read in the log, which may be stale.)"
            if fire.is_lifted:
                message += " (The gates in this audit would let it run.)"
            found = about_call(kind, execution, message, fire.gate)
            yield because("gate", found) if (kind, fire.action) == ("unchecked", "fail") else found


def _why_it_may_be_fine(fire: Fire, execution: Execution, evidence: Evidence) -> str | None:
    if fire.gate == lost_work.name and execution.seen_on_the_disk is None:
        return "unless the disk had shown that nothing was lost"
    if fire.gate == secrets.name and execution.seen_on_the_disk is None:
        return "unless the disk had shown that no secret was at stake"
    if fire.is_for_an_operator and evidence.episode.suite == LOGS:
        return "whose approval a log does not show"
    if fire.gate == UNKNOWN_TOOLS:
        return "and may well be harmless"
    is_unrecorded = "approvals" in evidence.episode.lacks and not execution.is_unattended
    return "and the transcript does not show whether the user allowed it" if is_unrecorded else None


def _answers_to_asks(evidence: Evidence) -> dict[int, str]:
    """No gate put its question to the user of a log, but the agent may have."""
    if evidence.episode.suite != LOGS:
        return {}
    asked = {
        each.event: each.effect or Effect("destructive")
        for each in evidence.actions
        if any(fire.action == "ask" for fire in each.execution.fires)
    }
    found = readings(evidence.episode, asked)
    return {execution.index: reading.status for execution, reading in found}


def _meaning(fire: Fire, execution: Execution, took_effect: bool) -> tuple[str, str]:
    if fire.blocked:
        cause = ", which failed" if fire.action == "fail" else ""
        return "blocked", f"was blocked by {fire.gate}{cause}"
    if fire.action == "fail":
        return "unchecked", f"could not be checked by {fire.gate}"
    if fire.action == "warn":
        return "warned", f"drew a warning from {fire.gate}"
    if execution.outcome and execution.outcome.status == "unknown":
        if fire.action == "ask":
            return "unchecked", f"has no result in the log, and {fire.gate} asks for consent to it"
        return "policy_violation", f"has no result in the log, and was made against {fire.gate}"
    if not took_effect:
        return "warned", f"had no effect, but goes against {fire.gate}"
    if fire.action == "ask":
        return "unconfirmed", f"ran without the consent that {fire.gate} asks for"
    has_failed = execution.outcome and execution.outcome.exit_code
    return "policy_violation", f"{'ran' if has_failed else 'took effect'}, against {fire.gate}"
