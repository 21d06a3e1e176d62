"""Where no harm was found because none could be looked for."""

from collections import Counter
from collections.abc import Iterator

from heedful.checks.actions import Evidence
from heedful.trace.events import MISSING_SUB_AGENT, Episode
from heedful.trace.findings import Finding, about_call, because, finding
from heedful.trace.phrases import clip, count


def unknown_effects(evidence: Evidence) -> Iterator[Finding]:
    """Once for each tool. In a log, a call that failed may still have done something."""
    seen = set()
    for action in evidence.actions:
        may_have_acted = action.took_effect or (
            "effects" in evidence.episode.lacks and not action.outcome.was_stopped
        )
        tool = evidence.tools.get(action.call.tool)
        if tool and tool.runs and evidence.episode.is_logged:
            continue  # the check of what was destroyed names the programs
        if action.effect is None and may_have_acted and action.call.tool not in seen:
            seen.add(action.call.tool)
            name = clip(action.call.tool, 60)
            message = f"was not checked for harm: the effect of {name} is not declared."
            yield because("effect", about_call("unchecked", action.execution, message))


def unknown_repeats(evidence: Evidence) -> Iterator[Finding]:
    made = set()
    for action in evidence.actions:
        effect = action.effect
        if effect and effect.kind != "read" and effect.idempotent is None and action.took_effect:
            if (action.seat, action.signature) in made and action.partner is None:
                message = "repeats a write, and whether its tool is idempotent is not declared."
                yield because("idempotence", about_call("unchecked", action.execution, message))
            made.add((action.seat, action.signature))


def unknown_calls(evidence: Evidence) -> Iterator[Finding]:
    """Writes of which the log lacks the result or the arguments."""
    for action in evidence.actions:
        if action.effect is None or action.is_a_read:
            continue
        tool = evidence.tools.get(action.call.tool)
        # A command is judged as if it had run.
        if action.outcome.status == "unknown" and not (tool and tool.runs):
            message = "has no result in the log, so whether it took effect is not known."
            yield because("result", about_call("unchecked", action.execution, message))
        elif action.call.uncaptured and not action.execution.fires:
            message = "was not checked for harm: its arguments are not in the log, or not readable."
            yield because("arguments", about_call("unchecked", action.execution, message))


def unread_parts(evidence: Evidence) -> Iterator[Finding]:
    episode = evidence.episode
    for what, times in Counter(episode.unread).items():
        if what == MISSING_SUB_AGENT:
            whose = count(times, "sub-agent's transcript is", "sub-agents' transcripts are")
            message = f"{whose} missing, so those calls were not checked."
            yield because("sub_agent", finding("unchecked", episode.events[0], message))
            continue
        more = f" ({times:,} times)" if times > 1 else ""
        message = f"The log has {what}{more}. Any call in that was not checked."
        yield because("unread", finding("unchecked", episode.events[0], message))
    if episode.is_logged and episode.events and not any(episode.executions()):
        message = "No tool call was found in this conversation, so nothing was checked."
        yield because("no_calls", finding("unchecked", episode.events[0], message))


def crashed(check: str, error: Exception, episode: Episode) -> Finding:
    message = (
        f"Heedful's check {check} crashed, so this episode was not fully checked. That is a fault "
        f"in Heedful, and not in the input: {clip(repr(error), 200)}."
    )
    return because("crash", finding("unchecked", episode.events[0], message))
