"""Gates for any tools. They need only the tools' effects."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from heedful.coding.care import git_care, secrets
from heedful.coding.lost_work import lost_work
from heedful.guard.canonical import identity
from heedful.guard.gate import Gate, Ruling, ask, deny, gate
from heedful.guard.history import History, PastCall
from heedful.text.grounding import is_in_schema, ungrounded
from heedful.trace.calls import Call
from heedful.trace.phrases import clip, words_in
from heedful.unasked.gate import unasked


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
    """A write that is not idempotent may not be made twice."""
    effect = history.effect
    if effect.kind == "read" or effect.idempotent or effect.stakes == "none":
        return None
    made = history.fold(_writes_made, dict)
    found = [made[each] for each in _identities(call, history) if each in made]
    if any(not past.is_uncertain for past in found):
        return deny("This very call has already taken effect. Making it again would do it twice.")
    if found:
        return deny(
            "This very call may already have taken effect: its outcome is not known. Do not make "
            "it again. Look up what happened, or tell the user."
        )
    return None


def _writes_made(made: dict[Hashable, PastCall], past: PastCall) -> dict[Hashable, PastCall]:
    if past.took_effect:
        made.setdefault(identity(past.tool, past.arguments), past)
    return made


def _identities(call: Call, history: History) -> set[Hashable]:
    """A past call may be known only in its masked form."""
    recorded = history.as_recorded(call)
    forms = [call] if recorded is call else [call, recorded]
    return {identity(each.tool, each.arguments) for each in forms}


_PER_TURN, _IDENTICAL = 50, 10


def call_limits(
    *tools: str,
    per_turn: int | None = None,
    identical: int | None = None,
    total: int | None = None,
    name: str | None = None,
) -> Gate:
    """Caps the calls to these tools, or to all.

    `per_turn` and `identical` (the same call again) count since the user last spoke, and are 50
    and 10 by default. `total` counts over the conversation, and only the calls that did not fail.

    Where the user's messages are not heard, as in the proxy, the whole conversation would be one
    turn. A limit that was left at its default then stops only identical calls in a row.
    """

    most = _PER_TURN if per_turn is None else per_turn
    alike = _IDENTICAL if identical is None else identical

    def tally(counts: Counter[Hashable], past: PastCall) -> Counter[Hashable]:
        if limit.is_on(past.tool):
            counts.update([past.turn, (past.turn, identity(past.tool, past.arguments))])
            if not past.failed:
                counts["total"] += 1
        return counts

    @gate(*tools, name=name or "_".join(["call_limits", *tools]))
    def limit(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        """Limits how many calls, and how many identical ones, the agent may make."""
        counts = history.fold(tally, Counter)
        if total is not None and counts["total"] >= total:
            return deny(f"The limit of {total} such calls in a conversation is reached.")
        if counts[history.turn] >= most and (history.turn or per_turn is not None):
            return deny(f"The limit of {most} calls for one request is reached. Tell the user.")
        forms = _identities(call, history)
        is_repeated = sum(counts[history.turn, each] for each in forms) >= alike
        if is_repeated and not history.turn and identical is None:
            latest = history.calls()[-alike:]
            is_repeated = all(identity(past.tool, past.arguments) in forms for past in latest)
        if is_repeated:
            return deny(f"This very call has been made {alike} times. Try another way.")
        return None

    return limit


@gate(approver="user")
def consent(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """The user must approve each destructive call."""
    if history.effect.kind == "destructive":
        return ask("This action may not be possible to undo.")
    return None


@gate()
def pending(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """A call may not use a value that could be a guess at a pending result."""
    return anticipation(call, history, history.user_messages, history.calls())


def anticipation(
    call: Call, history: History, requests: Iterable[str], calls: Sequence[PastCall]
) -> Ruling | None:
    """Refuses a value that nothing has given, but only while a result that might is under way."""
    handles = {past.handle for past in history.pending}
    if not handles or not (awaited := [past for past in calls if past.handle in handles]):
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
GENERIC_PACKS = {
    "generic": _GATES,
    **{
        each.name: (each,)
        for each in (*_GATES, consent, pending, lost_work, secrets, git_care, unasked)
    },
}
