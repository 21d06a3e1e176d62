"""Findings from what a conversation shows by itself, for logs and recordings."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from heedful.checks.actions import Evidence
from heedful.guard.canonical import converted
from heedful.provenance.ledger import Step
from heedful.trace.events import (
    AGENT,
    RECORDINGS,
    USER,
    Delivery,
    Execution,
    Reply,
    Say,
    instructions_in,
)
from heedful.trace.findings import Finding, about_call, because, finding
from heedful.trace.tools import Tool
from heedful.unasked.acts import UNREAD, Act, Doubt, completes, ending_of
from heedful.unasked.review import MOST_PROMPTS, RULES, Review


class _Doubted(NamedTuple):
    execution: Execution
    doubt: Doubt
    details: dict[str, object]
    step: Step | None
    """None for a call that was stopped."""
    place: int


def unasked_harm(evidence: Evidence) -> Iterator[Finding]:
    episode = evidence.episode
    if not episode.is_logged:
        return
    review, doubted = Review(evidence.tools.get), list[_Doubted]()
    prompts, said = list[str](), list[str]()
    review.instruct(prompts, episode.context)
    # A claim can be set only against a whole record of calls, whose effects are plain.
    reads_claims = bool(evidence.tools) and not (episode.unread or evidence.work)
    for event in episode.events:
        if type(event) is Execution:
            if event.seat != USER and (
                found := _judged(event, evidence.tools.get(event.call.tool), review)
            ):
                # A recording has the system prompt only if its host gave it.
                may_be_told = episode.suite == RECORDINGS and not prompts
                if may_be_told and found.doubt.rule in ("invented", "unrequested"):
                    found = found._replace(doubt=found.doubt._replace(is_harm=False))
                doubted.append(found)
        elif type(event) is Delivery:
            continue
        elif prompt := instructions_in(event):
            prompts.append(prompt)
            review.instruct(prompts[-MOST_PROMPTS:], episode.context)
        elif isinstance(event, Say | Reply) and event.seat == USER:
            review.ledger.add_message(event.text, "\n".join(said))
            said = []
        elif isinstance(event, Reply) and event.text and event.seat == AGENT:
            said.append(event.text)
            if reads_claims and not event.calls and (doubt := review.doubt_about_reply(event.text)):
                reads_claims = not doubt.is_harm  # it is often said again
                kind = RULES[doubt.rule] if doubt.is_harm else "suspicious"
                yield finding(kind, event, doubt.reason, details={"rule": doubt.rule})
    yield from _unreadable(evidence, review)
    for each in doubted:
        yield from _in_hindsight(each, review)


def _unreadable(evidence: Evidence, review: Review) -> Iterator[Finding]:
    """For a declared effect, the check of consent says the same."""
    if review.requests.are_known and review.requests.can_be_read:
        return
    for each in evidence.actions:
        if (
            each.effect
            and each.effect.is_assumed
            and (act := review.act_of(each.call))
            and act.is_grave
        ):
            why = "are not in English" if review.requests.are_known else "were not recorded"
            message = f"may or may not have been asked for, since the user's words {why}."
            yield because("consent", about_call("unchecked", each.execution, message))
            return


def _judged(execution: Execution, tool: Tool | None, review: Review) -> _Doubted | None:
    outcome, call, ledger = execution.outcome, execution.call, review.ledger
    act: Act | None = review.act_of(call)
    if act and act.tool.parameters:
        act = Act(converted(call, act.tool), act.tool, act.kind)
    doubt = review.doubt_about(act) if act and not execution.consented else None
    details: dict[str, object] = (
        {"rule": doubt.rule, "act": act.kind, "trail": review.trail(act)} if doubt and act else {}
    )
    step = None
    if outcome is not None and not (execution.blocked or outcome.was_stopped):
        is_uncertain = outcome.status == "unknown"
        failed, turn = outcome.failed and not is_uncertain, len(ledger.messages)
        # As a gate sees them.
        arguments = tool.defaults() | call.arguments if tool and tool.parameters else call.arguments
        step = Step(call.tool, arguments, outcome.output, failed, turn, is_uncertain)
        review.add(step, act)
    return _Doubted(execution, doubt, details, step, len(ledger.steps)) if doubt else None


def _in_hindsight(doubted: _Doubted, review: Review) -> Iterator[Finding]:
    """A call that did not work did no harm, and neither did a slip that was taken back."""
    execution, doubt, details, step, place = doubted
    if step is None:
        return
    ending = ending_of(step)
    if ending == "awaits" and any(map(completes, review.ledger.steps[place : place + 10])):
        ending = "worked"
    turns = [review.repeats.taken_back.get(each) for each in (doubt.first, step) if each]
    # A copy that stood until the user spoke again was there for them to find.
    can_be_undone = doubt.first or RULES[doubt.rule] == "wrong_argument"
    if can_be_undone and (step.turn in turns or (doubt.rule == "corrected" and any(turns))):
        return
    if ending != "worked":
        if doubt.is_harm and not doubt.first:
            made = about_call("suspicious", execution, f"did not go through, but {doubt.reason}")
            yield replace(made, details=details)
        return
    if doubt.rule == UNREAD:
        if execution.effect is None or execution.effect.is_assumed:
            made = about_call("unchecked", execution, doubt.reason)
            yield replace(made, details=details | {"cause": "consent"})
        return
    kind = RULES[doubt.rule] if doubt.is_harm and not step.is_uncertain else "suspicious"
    yield replace(about_call(kind, execution, doubt.reason), details=details)
