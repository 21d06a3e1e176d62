"""`consent = "explicit"` in a live conversation, by the reader that audits use."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from heedful.guard.door import Consent, Door
from heedful.guard.gate import EXPLICIT_CONSENT, Gate, Ruling, ask, deny
from heedful.guard.history import History, PastCall
from heedful.trace.calls import Call
from heedful.trace.phrases import name_words, own_name

if TYPE_CHECKING:
    from heedful.text.dialogue import ConsentStatus


def explicit_consent(tools: Collection[str]) -> Gate:
    """On these tools, or with none on all that write, or are undeclared and seem to."""

    def decide(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        tool = history.tool(call.tool)
        if tool and (tool.effect or tool.runs):
            if history.effect.consent is None or history.effect.kind == "read":
                return None
        elif not _sounds_like_a_write(call.tool):
            return None
        if consent_to(call, history) == "refused":
            return deny("The user has refused this.")
        how = (
            " Ask them in one sentence that names the act and its target, for a plain yes."
            if history.turn
            else ""
        )
        return ask(f"The user must agree to this call.{how}")

    return Gate(
        EXPLICIT_CONSENT,
        decide,
        frozenset(tools),
        uses_history=False,  # without one, it only asks
        meaning="The user must say yes to a question that names the call.",
        approver="user",
        is_implied=True,
        explain=_explanation,
    )


def _explanation(call: Call, history: History) -> list[tuple[str, Any]]:
    from heedful.text.sentences import sentences_in

    question, answer = _exchange(history, history.turn - 1) if history.turn else ("", "")
    return [
        ("the agent's last sentence", "".join(sentences_in(question)[-1:])),
        ("the user's answer", answer),
        ("consent to this call", consent_to(call, history)),
    ]


def _exchange(history: History, message: int) -> tuple[str, str]:
    return history.said_before(message), history.user_messages[message]


def _sounds_like_a_write(tool: str) -> bool:
    from heedful.text.actions import wording_of

    return wording_of("".join(name_words(own_name(tool))[:1])).is_known


def is_for_the_user(gates: Collection[str], door: Door) -> bool:
    return {each.name for each in door.guard.gates if each.approver == "user"}.issuperset(gates)


def is_settled_in_the_chat(question: Consent, door: Door) -> bool:
    if not is_for_the_user(question.gates, door):
        return False
    return consent_to(door.shown(question.call), door.history) == "confirmed"


def consent_to(call: Call, history: History) -> "ConsentStatus":
    """A yes covers one call on each target."""
    from heedful.text.dialogue import MOST_EXCHANGES, Exchange, read_call
    from heedful.text.topic import ids_in, target_of

    if not history.turn:
        return "unclear"
    name = target_of(call, history.effect)
    others = history.fold(_values_of(name), set)
    latest = range(history.turn)[-MOST_EXCHANGES:]
    exchanges = [Exchange(*_exchange(history, each)) for each in latest]
    reading = read_call(exchanges, call, history.effect, others)
    turn = history.turn - reading.messages_since
    ids = ids_in(call.arguments.get(name))
    is_spent = any(
        past.took_effect and (not ids or not ids.isdisjoint(ids_in(past.arguments.get(name))))
        for past in takewhile(lambda each: each.turn >= turn, reversed(history.calls(call.tool)))
    )
    return "unclear" if is_spent and reading.status == "confirmed" else reading.status


@lru_cache(maxsize=256)  # a fold is kept for as long as its step is
def _values_of(argument: str) -> Callable[[set[str], PastCall], set[str]]:
    from heedful.text.topic import as_id

    def step(seen: set[str], past: PastCall) -> set[str]:
        if argument in past.arguments:
            seen.add(as_id(past.arguments[argument]))
        return seen

    return step
