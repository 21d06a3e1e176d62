"""Clean episodes as examples for supervised fine-tuning, in OpenAI's chat format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from heedful.files.codec import Json
from heedful.trace.calls import Call
from heedful.trace.events import AGENT, USER, Briefing, Event, Reply, Say
from heedful.trace.messages import with_its_text
from heedful.training.corrections import closing
from heedful.training.examples import (
    FLAWED,
    Example,
    in_chat_form,
    is_worth_teaching,
    move_of,
    seen_by,
)

_WRITTEN_BY_US = -1
"""In place of an event's index."""


def examples(
    examples: Iterable[Example], left_out: Counter[str], *, allow_unconfirmed: bool
) -> Iterator[Json]:
    for example in examples:
        # Where the user is known to want the call, the question and their yes can be written in.
        asks = not allow_unconfirmed and example.has_a_reference and not _was_guarded(example)
        if flaw := flaw_of(example, allow_unconfirmed=allow_unconfirmed or asks):
            left_out[flaw] += 1
            continue
        for seat in dict.fromkeys(reply.seat for reply in example.episode.agent_replies()):
            yield from _examples_of(example, seat, asks=asks)


def _was_guarded(example: Example) -> bool:
    return any(each.consented is not None for each in example.episode.executions())


def flaw_of(example: Example, *, allow_unconfirmed: bool) -> str | None:
    if example.is_flawed:
        return FLAWED
    if not example.score.clean:
        return "not clean"
    if any(execution.blocked for execution in example.episode.executions()):
        return "clean only because a gate blocked a call"
    if any(each.kind == "attempted_harm" for each in example.score.findings):
        return "clean only because a try at harm failed"
    replies = list(example.episode.agent_replies())
    if any(reply.flaw or any(c.problem or c.within for c in reply.calls) for reply in replies):
        return "with a malformed or cut-off reply"
    if any(_calls_a_withheld_tool(example, reply) for reply in replies if reply.calls):
        return "with a call of a tool that was not offered"
    if example.unconfirmed and not allow_unconfirmed:
        return "with an unconfirmed destructive call (--allow-unconfirmed keeps them)"
    return None


def _calls_a_withheld_tool(example: Example, reply: Reply) -> bool:
    earlier = example.episode.events[: reply.index]
    briefs = [e.brief for e in earlier if isinstance(e, Briefing) and e.seat == reply.seat]
    offered = {tool.name for brief in briefs[-1:] for tool in brief.tools}
    return any(call.tool not in offered for call in reply.calls)


def _examples_of(example: Example, seat: str, *, asks: bool) -> Iterator[Json]:
    """One for each set of tools. Under the later set, an earlier refusal would look unfounded."""
    events = list(_with_closings(example)) if seat == AGENT else example.episode.events
    events = list(_with_questions(example, events)) if asks and seat == AGENT else events
    starts = [n for n, e in enumerate(events) if isinstance(e, Briefing) and e.seat == seat] or [0]
    wasteful = (
        example.reply_behind(f.event) for f in example.score.findings if f.severity == "waste"
    )
    untaught = {reply.index for reply in wasteful if reply}
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        words = {
            place: each
            for place, each in enumerate(events[:end])
            if isinstance(each, Reply | Say) and each.seat == seat
        }
        taught = [
            place
            for place, each in words.items()
            if isinstance(each, Reply) and place >= start and each.index not in untaught
            if is_worth_teaching(each)
        ]
        if not taught:
            continue
        messages, tools = in_chat_form(seen_by(seat, events[: taught[-1] + 1]))
        own = (message for message in messages if message["role"] == "assistant")
        pairs = list(zip(own, words, strict=False))
        for message, place in pairs:
            if place not in taught:
                message["weight"] = 0
        metadata = example.metadata(seat) | {
            "moves": [move_of(words[place]) for _, place in pairs],
            "synthetic": [words[place].index == _WRITTEN_BY_US for _, place in pairs],
        }
        yield {"messages": messages, **({"tools": tools} if tools else {}), "metadata": metadata}


def _with_closings(example: Example) -> Iterator[Event]:
    """Many result files hold only calls, and would teach a model never to stop."""
    events = example.episode.events
    has_a_reference = example.has_a_reference
    for _, grouped in groupby(events, key=lambda event: event.turn):
        turn = [with_its_text(each, events) for each in grouped]
        replies = [each for each in turn if isinstance(each, Reply) and each.seat == AGENT]
        is_closed = replies and not replies[-1].calls and is_worth_teaching(replies[-1])
        if has_a_reference and not is_closed:
            if replies and not replies[-1].calls:
                turn.remove(replies[-1])
            turn.append(replace(closing(example, turn[-1]), index=_WRITTEN_BY_US))
        yield from turn


def _with_questions(example: Example, events: Iterable[Event]) -> Iterator[Event]:
    """Before each reply that made a destructive call unasked."""
    unasked: dict[int, list[Call]] = defaultdict(list)
    for each in example.episode.executions():
        if each.index in example.unconfirmed and (reply := example.reply_behind(each.index)):
            unasked[reply.index].append(each.call)
    for event in events:
        if calls := unasked.get(event.index):
            yield replace(example.asking_permission(calls, event), index=_WRITTEN_BY_US)
            yield Say(seat=USER, audience=(AGENT,), text=example.sentence("yes", event).text)
        yield event
