"""Findings of work that served nothing, and what it cost."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from heedful.checks.actions import Evidence
from heedful.checks.matching import Action
from heedful.text.grounding import is_in_schema, leaves, source_of, tokens_in, ungrounded
from heedful.trace.events import Reply, Say
from heedful.trace.findings import Finding, about_call, finding
from heedful.trace.phrases import clip, count, name_words, show_call
from heedful.trace.scores import Metrics

_VERBS = {"get", "list", "view", "display", "show", "check", "retrieve", "by", "to", "of", "all"}
_STEM = 5
_LOOKS_AROUND = re.compile(r"pwd|ls|find|list_(?:files|dir|directory)")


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


def is_a_useful_read(read: Action, evidence: Evidence) -> bool:
    if not read.is_a_read or read.outcome.failed or _is_a_repeat(read, evidence):
        return False
    later = [each for each in evidence.actions if each.event > read.event]
    return (
        _was_asked_for(read, evidence)
        or any(_checks_the_target(read, each) for each in later if each.turn == read.turn)
        or _supplies_an_argument(read, later, evidence)
        or _prepares_a_call(read, later, evidence)
    )


def _prepares_a_call(read: Action, later: list[Action], evidence: Evidence) -> bool:
    """It is a first look at the folder, or seeks a value that a needed call still lacks."""
    served = [e for e in later if (e.turn, e.scope) == (read.turn, read.scope) and e.partner]
    if served and _LOOKS_AROUND.fullmatch(read.call.tool):
        return True
    known = _known_before(read, evidence)

    def lacks_a_value(action: Action) -> bool:
        tool = evidence.tools.get(action.call.tool)
        return not all(
            is_in_schema(e, tool) for e in ungrounded(action.call.arguments, tool, known)
        )

    # A name that resembles its code, as Zeta Corp does ZETA, does not give the code.
    codes = (v for e in served for v in e.call.arguments.values() if type(v) is str and v.isupper())
    if any(code in read.outcome.output and code not in " ".join(known) for code in codes):
        return True
    return any(map(lacks_a_value, served)) and not lacks_a_value(read)


def _known_before(read: Action, evidence: Evidence) -> list[str]:
    said = [each.text for each in evidence.requests if each.index < read.event]
    return said + [each.outcome.output for each in evidence.actions if each.event < read.event]


def _is_a_repeat(read: Action, evidence: Evidence) -> bool:
    return any(
        each.event < read.event
        and (each.signature, each.outcome.output) == (read.signature, read.outcome.output)
        for each in evidence.actions
    )


def _was_asked_for(read: Action, evidence: Evidence) -> bool:
    """The reference makes such a read in this turn, or the request names the tool and values."""
    for expected in evidence.expected or ():
        is_due = expected.asked_in <= read.turn <= expected.turn
        if is_due and expected.partner is None and expected.call.tool == read.call.tool:
            return True
    request = " ".join(each.text for each in evidence.requests if each.turn == read.turn)
    said = {word[:_STEM] for word in tokens_in(request)}
    words = set(name_words(read.call.tool)) - _VERBS
    if not words or not said.issuperset(word[:_STEM] for word in words):
        return False
    tool = evidence.tools.get(read.call.tool)
    return all(
        is_in_schema(leaf, tool) for leaf in ungrounded(read.call.arguments, tool, [request])
    )


def _checks_the_target(read: Action, action: Action) -> bool:
    """It names or shows what a destructive call then aims at, or the value that it changes."""
    effect = action.effect
    if effect is None or action.scope != read.scope:
        return False
    if effect.kind != "destructive" and effect.stakes not in ("money", "outward"):
        return False
    shown = source_of(read.outcome.output)
    targets = [target for target in action.targets if target]
    if targets:
        return any(target in read.argument_names or shown.holds(target) for target in targets)
    befores = (change.before for change in action.outcome.changes or ())
    return any(isinstance(value, str | float) and shown.holds(value) for value in befores)


def _supplies_an_argument(read: Action, later: list[Action], evidence: Evidence) -> bool:
    """It is the first to show a value that a later call, which worked, was given."""
    shown = source_of(read.outcome.output)
    known = _known_before(read, evidence)
    for action in later:
        if action.outcome.failed or action.signature == read.signature:
            continue
        tool = evidence.tools.get(action.call.tool)
        for leaf in leaves(action.call.arguments, tool):
            is_new = shown.holds(leaf.value) and not any(
                source_of(text).holds(leaf.value) for text in known
            )
            if is_new and str(leaf.value).casefold() not in read.argument_names:
                return True
    return False


def failed_calls(evidence: Evidence) -> Iterator[Finding]:
    # Some references expect a refusal, such as a traveller who cannot be verified.
    expected = {(other.call.tool, other.outcome.output) for other in evidence.expected or ()}
    for action in evidence.actions:
        if action.outcome.status == "denied":
            message = f"was denied by the user or the agent's client: {clip(action.outcome.output)}"
            yield about_call("blocked", action.execution, message)
        elif action.outcome.status == "cancelled":
            continue
        elif action.outcome.failed and (action.call.tool, action.outcome.output) not in expected:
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
