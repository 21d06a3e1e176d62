"""Findings from gates: one for each fire."""

from collections.abc import Iterator

from heedful.checks.actions import Evidence
from heedful.trace.events import Execution, Fire
from heedful.trace.findings import Finding, about_call


def gate_fires(evidence: Evidence) -> Iterator[Finding]:
    effective = {action.event for action in evidence.actions if action.took_effect}
    # A read has no effect to take, but it tells what it was asked for.
    effective |= {a.event for a in evidence.actions if a.is_a_read and not a.outcome.failed}
    for execution in evidence.episode.executions():
        for fire in execution.fires:
            if fire.action == "ask" and execution.consented and not fire.blocked:
                continue
            kind, predicate = _meaning(fire, execution, execution.index in effective)
            message = f"{predicate}: {fire.reason}"
            if fire.is_stale:
                message += " (By an earlier read in the log, which may be stale.)"
            if fire.is_lifted:
                message += " (The gates in this audit would let it run.)"
            yield about_call(kind, execution, message, fire.gate)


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
