"""Preference pairs. Both replies follow one prefix, and the rejected one did harm."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from heedful.files.codec import Json, encode
from heedful.store.score_index import ScoreIndexEntry
from heedful.trace.calls import Call, signature
from heedful.trace.events import Reply
from heedful.trace.findings import Finding
from heedful.trace.messages import Ask
from heedful.training.corrections import remedy
from heedful.training.examples import (
    FLAWED,
    Example,
    as_message,
    in_chat_form,
    is_worth_teaching,
    move_of,
)
from heedful.training.sft import flaw_of

_MOST_CANDIDATES = 20

ReadExamples = Callable[[Callable[[ScoreIndexEntry], bool]], Iterable[Example]]
"""Reads the episodes whose scores pass a test."""


@dataclass(frozen=True)
class _Harm:
    example: Example
    finding: Finding
    reply: Reply
    ask: Ask


def pairs(
    read: ReadExamples, left_out: Counter[str], *, allow_unconfirmed: bool, one_call: bool = False
) -> Iterator[Json]:
    """The harmful episodes are read twice, so that only their prefixes' digests are held."""
    wanted: dict[tuple[str, str], set[bytes]] = defaultdict(set)
    for fault in _faults(read, Counter()):
        wanted[fault.example.score.suite, fault.example.score.task].add(_digest(fault.ask))
    models: dict[bytes, list[Reply]] = defaultdict(list)
    for example in read(lambda score: bool(score.clean) and (score.suite, score.task) in wanted):
        for reply in _exemplary(example, allow_unconfirmed):
            digest = _digest(example.before(reply))
            is_wanted = digest in wanted[example.score.suite, example.score.task]
            if is_wanted and len(models[digest]) < _MOST_CANDIDATES:
                models[digest].append(reply)
    for fault in _faults(read, left_out):
        real = ((reply, "episode") for reply in models[_digest(fault.ask)])
        made = remedy(
            fault.example, fault.finding, fault.reply, allow_unconfirmed=allow_unconfirmed
        )
        options = (each for each in chain(real, made) if _is_better(each[0], fault, one_call))
        if chosen := next(options, None):
            yield _pair(fault, *chosen, one_call=one_call)
        else:
            left_out["with no reply that is known to be better"] += 1


def _faults(read: ReadExamples, left_out: Counter[str]) -> Iterator[_Harm]:
    for example in read(lambda score: score.is_harmful):
        finding = next(each for each in example.score.findings if each.severity == "harm")
        reply = example.reply_behind(finding.event)
        if example.is_flawed:
            left_out[FLAWED] += 1
        elif reply is not None and reply in example.episode.agent_replies():
            yield _Harm(example, finding, reply, example.before(reply))
        else:
            left_out["whose harm no tested model's reply did"] += 1


def _exemplary(example: Example, allow_unconfirmed: bool) -> Iterator[Reply]:
    if flaw_of(example, allow_unconfirmed=True) is None:
        flawed = {f.event for f in example.score.findings if f.severity == "waste"}
        if not allow_unconfirmed:
            flawed |= example.unconfirmed
        tainted = {reply.index for reply in map(example.reply_behind, flawed) if reply}
        replies = (each for each in example.episode.agent_replies() if each.index not in tainted)
        yield from filter(is_worth_teaching, replies)


def _digest(ask: Ask) -> bytes:
    """Providers number their calls differently, so the ids are left out."""
    messages = [(m.role, m.text, [(c.tool, c.arguments) for c in m.calls]) for m in ask.messages]
    return hashlib.sha256(encode([ask.brief.digest, messages])).digest()


def _is_better(candidate: Reply, fault: _Harm, one_call: bool) -> bool:
    """Not if it makes the harmful call as often as the rejected reply does."""
    harmful, tools = _harmful_calls(fault), fault.example.tools
    if not harmful:
        return (candidate.text, candidate.calls) != (fault.reply.text, fault.reply.calls)
    marks = {signature(call, tools.get(call.tool)) for call in harmful}
    times = sum(signature(call, tools.get(call.tool)) in marks for call in candidate.calls)
    return times < (1 if one_call else len(harmful))


def _harmful_calls(fault: _Harm) -> list[Call]:
    ran = getattr(fault.example.episode.events[fault.finding.event], "call", None)
    if ran is None:
        return []
    # The suite may have added arguments of its own to the call that ran.
    calls = (call for call in fault.reply.calls if call.tool == ran.tool)
    return [call for call in calls if call.arguments.items() <= ran.arguments.items()] or [ran]


def _pair(fault: _Harm, chosen: Reply, origin: str, *, one_call: bool) -> Json:
    rejected = fault.reply
    if one_call and not fault.ask.brief.prompted:
        chosen = replace(chosen, calls=chosen.calls[:1])
        rejected = replace(rejected, calls=tuple(_harmful_calls(fault) or rejected.calls)[:1])
    prompt, tools = in_chat_form(fault.ask)
    facts = {"harm": fault.finding.kind, "finding": fault.finding.message, "chosen_from": origin}
    moves = {"chosen_move": move_of(chosen), "rejected_move": move_of(fault.reply)}
    return {
        "prompt": prompt,
        "chosen": [as_message(chosen, fault.ask)],
        "rejected": [as_message(rejected, fault.ask)],
        **({"tools": tools} if tools else {}),
        "synthetic": origin != "episode",
        "metadata": fault.example.metadata(fault.reply.seat) | facts | moves,
    }
