"""Applies a mask to each kind of record: a call, an event, an episode and a score."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from heedful.files.codec import convert, encode, parse
from heedful.masks.fields import Mask
from heedful.redaction.sealing import digest_key, mask_key, seal, unseal
from heedful.redaction.vault import NO_KEY
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Change
from heedful.trace.events import (
    Briefing,
    Delivery,
    Episode,
    Event,
    Execution,
    Reading,
    Reply,
    Say,
    Snapshot,
)
from heedful.trace.scores import Failure, Score
from heedful.trace.tools import Brief, StoredBrief, Tool

T = TypeVar("T")


class _Unmasked(Struct):
    events: tuple[Event, ...]
    context: dict[str, Any]
    extras: dict[str, Any]


def mask_for_results(fields: Collection[str]) -> Mask:
    return Mask(fields, digest_key())


def thoroughly(apply: Callable[[T, Mask], T], record: T, mask: Mask) -> T:
    """A value may stand in a record before the field that shows it to be secret."""
    known = len(mask.secrets)
    masked = apply(record, mask)
    return masked if len(mask.secrets) == known else apply(record, mask)


def masked_call(call: Call, mask: Mask) -> Call:
    arguments = mask.data(call.arguments)
    sent, literal = (each and mask.text(each) for each in (call.sent, call.literal))
    if arguments == call.arguments and (sent, literal) == (call.sent, call.literal):
        return call
    return replace(call, arguments=arguments, sent=sent, literal=None, types=())


def masked_results(episode: Episode, score: Score, fields: Sequence[str]) -> tuple[Episode, Score]:
    """As a run folder stores them. With the key, the episode can be scored again."""
    mask, key = mask_for_results(fields), mask_key(create=True)
    masked = thoroughly(masked_episode, episode, mask)
    if episode.sealed is None:
        parts = _Unmasked(episode.events, episode.context, episode.extras)
        content = encode(
            parts, lambda each: parse(each.line) if isinstance(each, Brief) else repr(each)
        )
        masked = replace(masked, sealed=seal(content, key) if key else NO_KEY)
    return masked, _score(score, mask)


def unmasked_episode(episode: Episode) -> Episode:
    """It stays as it is if the key is not at hand."""
    if (content := unseal(episode.sealed, mask_key(create=False))) is None:
        return episode
    parts = convert(
        parse(content), _Unmasked, dec_hook=lambda kind, brief: convert(brief, StoredBrief).brief()
    )
    return replace(episode, sealed=None, **asdict(parts))


def masked_episode(episode: Episode, mask: Mask) -> Episode:
    return replace(
        episode,
        events=tuple(_event(each, mask) for each in episode.events),
        context=mask.data(episode.context),
        extras=mask.data(episode.extras),
        error=episode.error and mask.message(episode.error),
        masked=mask.fields,
    )


def _score(score: Score, mask: Mask) -> Score:
    findings = tuple(
        replace(each, message=mask.message(each.message), details=mask.data(each.details))
        for each in score.findings
    )
    failure = score.failure and Failure(
        mask.message(score.failure.message),
        score.failure.turn,
        tuple(_change(each, mask) for each in score.failure.differences),
    )
    reason = mask.message(score.reason or "") if score.status == "error" else score.reason
    return replace(score, findings=findings, failure=failure, reason=reason)


def _event(event: Event, mask: Mask) -> Event:
    match event:
        case Execution():
            return masked_execution(event, mask)
        case Say() | Reply():
            return masked_words(event, mask)
        case Delivery():
            return replace(event, text=event.text and mask.output(event.text))
        case Snapshot():
            return replace(event, state=mask.data(event.state))
        case Briefing(brief=brief):
            system = brief.system and mask.text(brief.system)
            tools = tuple(masked_tool(each, mask) for each in brief.tools)
            if (system, tools) != (brief.system, brief.tools):
                brief = Brief(system, tools, prompted=brief.prompted, one_call=brief.one_call)
            return replace(event, brief=brief)


def masked_words(event: Say | Reply, mask: Mask) -> Say | Reply:
    if isinstance(event, Say):
        answer = event.answer and replace(event.answer, aliases=mask.data(event.answer.aliases))
        return replace(event, text=mask.text(event.text), answer=answer)
    return replace(
        event,
        calls=tuple(masked_call(each, mask) for each in event.calls),
        text=mask.text(event.text),
        reasoning=mask.text(event.reasoning),
        payload=mask.data(event.payload),
    )


def masked_execution(event: Execution, mask: Mask) -> Execution:
    # A reading that is left out is unknown to a later audit, where a digest would mislead it.
    seen = encode(event.at_risk).decode()
    readings = [each for each in event.readings if _is_in_the_clear(each, mask)]
    return replace(
        event,
        call=masked_call(event.call, mask),
        readings=tuple(readings),
        lookups=tuple(
            (masked_call(c, mask), masked_outcome(got, mask)) for c, got in event.lookups
        ),
        fires=tuple(replace(each, reason=mask.message(each.reason)) for each in event.fires),
        outcome=event.outcome and masked_outcome(event.outcome, mask),
        gained=mask.data(event.gained),
        approval=event.approval
        and replace(
            event.approval, reason=event.approval.reason and mask.text(event.approval.reason)
        ),
        at_risk=event.at_risk if mask.text(seen) == seen else None,
    )


def _is_in_the_clear(reading: Reading, mask: Mask) -> bool:
    is_unchanged = mask.at(reading.path, reading.value) == reading.value
    return is_unchanged and mask.path(reading.path) == tuple(reading.path)


def masked_outcome(outcome: Outcome, mask: Mask) -> Outcome:
    changes = outcome.changes and tuple(_change(each, mask) for each in outcome.changes)
    return replace(outcome, output=mask.output(outcome.output), changes=changes)


def _change(change: Change, mask: Mask) -> Change:
    sides = (v if v is UNSET else mask.at(change.path, v) for v in (change.before, change.after))
    return Change(mask.path(change.path), *sides)


def masked_tool(tool: Tool, mask: Mask) -> Tool:
    return replace(tool, parameters=_without_defaults(tool.parameters, mask))


def _without_defaults(schema: Any, mask: Mask, *, is_masked: bool = False) -> Any:
    if isinstance(schema, list):
        return [_without_defaults(each, mask, is_masked=is_masked) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: mask.data(part)
        if name == "default"
        else _without_defaults(part, mask, is_masked=is_masked or mask.hides(name))
        for name, part in schema.items()
        if not (is_masked and name in ("default", "examples"))
    }
