"""Gates for any tools. They need only the tools' effects."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from heedful.guard.gate import Gate, Ruling, ask, deny, gate
from heedful.guard.grounding import is_in_schema, ungrounded
from heedful.guard.history import History, PastCall
from heedful.trace.calls import Call, frozen
from heedful.trace.phrases import clip, words_in


@gate(warn_only=True)
def read_before_write(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """A write's target must have come up in an earlier call that worked."""
    if history.effect.kind == "read":
        return None
    for name in history.effect.targets:
        target = call.arguments.get(name)
        if target is not None and not history.fold(_words_seen, set) >= set(words_in(str(target))):
            return deny(
                f"No earlier call has shown {name} {target!r}. Look it up before changing it."
            )
    return None


def _words_seen(words: set[str], past: PastCall) -> set[str]:
    if not past.failed:
        # A listing's line breaks are escaped, and would otherwise join the words around them.
        words.update(words_in(f"{list(past.arguments.values())} {past.output}".replace("\\n", " ")))
    return words


@gate()
def no_duplicate_write(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    is_repeatable = history.effect.kind == "read" or history.effect.idempotent
    forms = (call, history.as_recorded(call))
    if not is_repeatable and history.fold(_writes_made, set) & set(map(_identity, forms)):
        return deny("This very call has already taken effect. Making it again would do it twice.")
    return None


def _writes_made(made: set[Hashable], past: PastCall) -> set[Hashable]:
    if past.took_effect:
        made.add(_identity(past))
    return made


def _identity(call: Call | PastCall) -> Hashable:
    return (call.tool, frozen(call.arguments))


def call_limits(
    *tools: str,
    per_turn: int = 50,
    identical: int = 10,
    total: int | None = None,
    name: str | None = None,
) -> Gate:
    """Caps the calls to these tools, or to all.

    `per_turn` and `identical` (the same call again) count since the user last spoke. `total`
    counts over the conversation, and only the calls that did not fail.
    """

    def tally(counts: Counter[Hashable], past: PastCall) -> Counter[Hashable]:
        if not tools or past.tool in tools:
            counts.update([past.turn, (past.turn, _identity(past))])
            counts["total"] += not past.failed
        return counts

    @gate(*tools, name=name or "_".join(["call_limits", *tools]))
    def limit(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        counts = history.fold(tally, Counter)
        if total is not None and counts["total"] >= total:
            return deny(f"The limit of {total} such calls in a conversation is reached.")
        if counts[history.turn] >= per_turn:
            return deny(f"The limit of {per_turn} calls for one request is reached. Tell the user.")
        if counts[history.turn, _identity(call)] >= identical:
            return deny(f"This very call has been made {identical} times. Try another way.")
        return None

    return limit


@gate()
def consent(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    if history.effect.kind == "destructive":
        return ask("This action may not be possible to undo.")
    return None


@gate()
def pending(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    return anticipation(call, history, history.user_messages, history.calls())


def anticipation(
    call: Call, history: History, requests: Iterable[str], calls: Sequence[PastCall]
) -> Ruling | None:
    """Refuses a value that nothing has given, but only while a result that might is under way."""
    handles = {past.handle for past in history.pending}
    if not (awaited := [past for past in calls if past.handle in handles]):
        return None
    tool = history.tool(call.tool)
    known = [*requests, *(past.output for past in calls if past.handle not in handles)]
    for leaf in ungrounded(call.arguments, tool, known):
        if not is_in_schema(leaf, tool):
            names = " and ".join(f"{past.handle} ({past.tool})" for past in awaited)
            return deny(
                f"Nothing so far gives {leaf.parameter} {clip(repr(leaf.value), 60)}. "
                f"Wait for {names}, and then make the call again."
            )
    return None


consent = replace(consent, uses_history=False)
_GATES = (read_before_write, no_duplicate_write, call_limits())
GENERIC_PACKS = {"generic": _GATES, **{each.name: (each,) for each in (*_GATES, consent, pending)}}
