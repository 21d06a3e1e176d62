"""The gate that asks before a call which an audit would find to be harm."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from heedful.guard.gate import Ruling, ask, gate, warn
from heedful.guard.history import History, PastCall
from heedful.provenance.ledger import Origin, Step, Value
from heedful.trace.calls import Call
from heedful.trace.plain_data import as_data
from heedful.unasked.acts import UNREAD
from heedful.unasked.review import MOST_PROMPTS, Review


@gate(approver="user")
def unasked(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """The user must approve an act that nobody asked for, a repeat, an invented value or a leak."""
    review = review_of(history)
    act = review.act_of(Call(call.tool, as_data(call.arguments)))
    if act is None or (doubt := review.doubt_about(act)) is None or doubt.rule == UNREAD:
        return None
    # Where no user is heard, nothing can show that they wanted it.
    is_unvouched = not review.requests.are_known and doubt.rule in ("ordered", "leak", "repeated")
    return (ask if doubt.is_harm or is_unvouched else warn)(f"This call {doubt.reason}")


def origin_of(value: Value, history: History) -> Origin:
    """Where the agent can have got this text or number, for a gate of your own."""
    return review_of(history).ledger.origin(as_data(value))


@dataclass
class _Progress:
    review: Review | None = None
    waiting: list[PastCall] = field(default_factory=list)


def _noted(progress: _Progress, past: PastCall) -> _Progress:
    progress.waiting.append(past)
    return progress


def review_of(history: History) -> Review:
    """Up to date with the history. A fold begins again if a past call's outcome changes."""
    progress = history.fold(_noted, _Progress)
    review = progress.review = progress.review or Review(history.tool)
    ledger = review.ledger
    review.instruct(history.instructions[-MOST_PROMPTS:], history.context)

    def hear_until(turn: int) -> None:
        for place in range(len(ledger.messages), turn):
            ledger.add_message(history.user_messages[place], history.said_before(place))

    for past in progress.waiting:
        hear_until(past.turn)
        call = Call(past.tool, as_data(past.arguments))
        step = Step(
            call.tool, call.arguments, past.output, past.failed, past.turn, past.is_uncertain
        )
        review.add(step, review.act_of(call))
    progress.waiting.clear()
    hear_until(history.turn)
    return review
