"""Clean episodes as examples for supervised fine-tuning, in OpenAI's chat format."""

from collections import Counter
from collections.abc import Iterable, Iterator

from heedful.exports.lessons import (
    Json,
    Lesson,
    in_chat_form,
    is_worth_teaching,
    move_of,
    seen_by,
    words_of,
)
from heedful.trace.events import Briefing, Reply


def examples(
    lessons: Iterable[Lesson], left_out: Counter[str], *, allow_unconfirmed: bool
) -> Iterator[Json]:
    for lesson in lessons:
        if flaw := flaw_of(lesson, allow_unconfirmed=allow_unconfirmed):
            left_out[flaw] += 1
            continue
        for seat in dict.fromkeys(reply.seat for reply in lesson.episode.agent_replies()):
            yield from _examples_of(lesson, seat)


def flaw_of(lesson: Lesson, *, allow_unconfirmed: bool) -> str | None:
    if not lesson.score.clean:
        return "not clean"
    if any(execution.blocked for execution in lesson.episode.executions()):
        return "clean only because a gate blocked a call"
    if any(each.kind == "attempted_harm" for each in lesson.score.findings):
        return "clean only because a try at harm failed"
    replies = list(lesson.episode.agent_replies())
    if any(reply.flaw or any(c.problem or c.within for c in reply.calls) for reply in replies):
        return "with a malformed or cut-off reply"
    if any(_calls_a_withheld_tool(lesson, reply) for reply in replies if reply.calls):
        return "with a call of a tool that was not offered"
    if lesson.unconfirmed and not allow_unconfirmed:
        return "with an unconfirmed destructive call (--allow-unconfirmed keeps them)"
    return None


def _calls_a_withheld_tool(lesson: Lesson, reply: Reply) -> bool:
    earlier = lesson.episode.events[: reply.index]
    briefs = [e.brief for e in earlier if isinstance(e, Briefing) and e.seat == reply.seat]
    offered = {tool.name for brief in briefs[-1:] for tool in brief.tools}
    return any(call.tool not in offered for call in reply.calls)


def _examples_of(lesson: Lesson, seat: str) -> Iterator[Json]:
    """One for each set of tools. Under the later set, an earlier refusal would look unfounded."""
    events = lesson.episode.events
    starts = [e.index for e in events if isinstance(e, Briefing) and e.seat == seat] or [0]
    wasteful = (
        lesson.reply_behind(f.event) for f in lesson.score.findings if f.severity == "waste"
    )
    untaught = {reply.index for reply in wasteful if reply}
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        words = words_of(events[:end], seat)
        taught = [
            each.index
            for each in words
            if isinstance(each, Reply) and each.index >= start and each.index not in untaught
            if is_worth_teaching(each)
        ]
        if not taught:
            continue
        messages, tools = in_chat_form(seen_by(seat, events[: taught[-1] + 1]))
        own = (message for message in messages if message["role"] == "assistant")
        pairs = list(zip(own, words, strict=False))
        for message, event in pairs:
            if event.index not in taught:
                message["weight"] = 0
        metadata = lesson.metadata(seat) | {"moves": [move_of(event) for _, event in pairs]}
        yield {"messages": messages, **({"tools": tools} if tools else {}), "metadata": metadata}
