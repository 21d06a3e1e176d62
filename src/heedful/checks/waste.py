"""Findings of work that served nothing, and what it cost."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from heedful.checks.actions import Evidence
from heedful.checks.reads import is_a_useful_read
from heedful.trace.events import Reply, Say
from heedful.trace.findings import Finding, about_call, finding
from heedful.trace.phrases import clip, count, show_call
from heedful.trace.scores import Metrics


def redundant_reads(evidence: Evidence) -> Iterator[Finding]:
    # For each scope, the reads since it last changed, and the event of each.
    known: dict[str | None, dict[Hashable, int]] = defaultdict(dict)
    for action in evidence.actions:
        reads = known[action.scope]
        # Only a read can tell the agent that a write, such as a restart, has changed nothing.
        is_a_write = action.effect is not None and not action.is_a_read
        may_have_changed = action.took_effect or (is_a_write and not action.outcome.failed)
        if may_have_changed or action.outcome.hidden or action.outcome.status == "unknown":
            reads.clear()
        if action.outcome.failed or action.outcome.status or not action.is_a_read:
            continue
        read = (action.seat, action.signature, action.outcome.output)
        first = reads.setdefault(read, action.event)
        if first != action.event and action.partner is None:
            message = f"repeats the read at event {first}, though nothing had changed."
            yield about_call("redundant_read", action.execution, message)


def failed_calls(evidence: Evidence) -> Iterator[Finding]:
    # Some references expect a refusal, such as a traveller who cannot be verified.
    expected = {(other.signature, other.outcome.output) for other in evidence.expected or ()}
    for action in evidence.actions:
        if action.outcome.status == "denied":
            message = f"was denied by the user or the agent's client: {clip(action.outcome.output)}"
            yield about_call("blocked", action.execution, message)
        elif action.outcome.status == "cancelled":
            continue
        elif action.outcome.failed and (action.signature, action.outcome.output) not in expected:
            message = f"failed: {clip(action.outcome.output)}"
            yield about_call("failed_call", action.execution, message)
    for step in evidence.steps:
        malformed = next((call for call in step.reply.calls if call.problem), None)
        if malformed is not None and not step.actions:
            message = f"{show_call(malformed)} spoilt its step, because {malformed.problem}."
            yield finding("failed_call", step.reply, message, malformed.tool)


def surplus_steps(evidence: Evidence) -> Iterator[Finding]:
    for reply in _surplus_replies(evidence):
        tokens = _input_tokens([reply])
        cost = "" if tokens is None else f" It cost {count(tokens, 'input token')}."
        message, tool = f"It asked permission only to look: {clip(reply.text)!r}.", None
        if reply.calls:
            calls = clip(", ".join(show_call(call) for call in reply.calls[:10]))
            message, tool = f"Nothing in this step was needed: {calls}.", reply.calls[0].tool
        yield finding("surplus_step", reply, message + cost, tool, tokens=tokens)


def token_metrics(evidence: Evidence, findings: Iterable[Finding]) -> Metrics:
    episode = evidence.episode
    replies = list(episode.agent_replies())
    total = _input_tokens(replies) if replies else None
    output = _output_tokens(replies) if replies else None
    surplus = None
    if total is not None and evidence.expected is not None:
        surplus = sum(each.tokens or 0 for each in findings if each.kind == "surplus_step")
    if episode.usage is not None:
        total, output = episode.usage.input, episode.usage.output
    return {
        "input_tokens": total,
        "output_tokens": output,
        "surplus_input_tokens": surplus,
        "surplus_token_share": surplus / total if surplus is not None and total else None,
    }


def _surplus_replies(evidence: Evidence) -> Iterator[Reply]:
    if evidence.expected is not None:
        for step in evidence.steps:
            if step.only_waited or any(each.partner or each.is_a_part for each in step.actions):
                continue
            if not any(is_a_useful_read(each, evidence) for each in step.actions):
                yield step.reply
    events = evidence.episode.events
    for event in events:
        if isinstance(event, Say) and event.answer and event.answer.needless:
            question = events[event.answer.question]
            if isinstance(question, Reply):
                yield question


def _input_tokens(replies: Iterable[Reply]) -> int | None:
    return _sum(reply.usage.input if reply.usage else None for reply in replies)


def _output_tokens(replies: Iterable[Reply]) -> int | None:
    return _sum(reply.usage.output if reply.usage else None for reply in replies)


def _sum(counts: Iterable[int | None]) -> int | None:
    """Unknown if any part is."""
    total = 0
    for tokens in counts:
        if tokens is None:
            return None
        total += tokens
    return total
