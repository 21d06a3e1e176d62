"""Looking before acting: reads that the reference does without, and that are no waste."""

from heedful.checks.actions import Evidence
from heedful.checks.matching import Action
from heedful.text.grounding import is_in_schema, leaves, source_of, tokens_in, ungrounded
from heedful.trace.phrases import name_parts

_VERBS = {"get", "list", "view", "display", "show", "check", "retrieve", "by", "to", "of", "all"}
_STEM = 5


def is_a_useful_read(read: Action, evidence: Evidence) -> bool:
    if not read.is_a_read or read.outcome.failed or _is_a_repeat(read, evidence):
        return False
    later = [each for each in evidence.actions if each.event > read.event]
    return (
        _was_asked_for(read, evidence)
        or any(_checks_the_target(read, each) for each in later if each.turn == read.turn)
        or _supplies_an_argument(read, later, evidence)
    )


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
    words = {word.casefold() for word in name_parts(read.call.tool)} - _VERBS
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
    known = [each.text for each in evidence.requests if each.index < read.event]
    known += [each.outcome.output for each in evidence.actions if each.event < read.event]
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
