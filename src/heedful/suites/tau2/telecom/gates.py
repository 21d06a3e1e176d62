"""The carrier's written policy, as gates. Its tools enforce almost none of it."""

import math
import re
from collections.abc import Iterable
from typing import Any

from heedful.guard.gate import Ruling, ask, deny, gate, warn
from heedful.guard.history import History
from heedful.suites.tau2.gates import Record, State, record_in
from heedful.text.answers import has_the_word_yes, read_answer
from heedful.text.lexicon import NOT
from heedful.text.questions import may_wait
from heedful.trace.calls import Call
from heedful.worlds.tau.telecom import TRANSFER
from heedful.worlds.tau.telecom.account import AWAITING, OVERDUE, SUSPENDED, TODAY, bills_of
from heedful.worlds.tau.telecom.diagnostics import PHONE

MOST_GB = 2

_NUMBER = re.compile(r"(?<!\d)(\d{3})\W{0,2}(\d{3})\W?(\d{4})(?!\d)")
_PRICE = re.compile(r"(?i)\$ ?\d|\d ?(?:\$|dollar|usd)")
_AMOUNT = re.compile(r"(?i)(?<![\d.])(\d{0,4}\.?\d{1,4}) ?(?:gb|gig)")
_GB = r"(?:data\b|[\d.]{0,6} ?(?:gb|gig))"
_REFUEL = rf"(?:re-?fuel|refill|top(?:ping)?[ -]?up|(?:add|buy|purchas)\w* (?:\w+ ){{0,3}}{_GB})"
_OF_REFUELLING = re.compile(rf"(?i)\b(?:{_REFUEL}|(?:more|extra|additional|another) {_GB})")
_NOT = rf"(?:{NOT}|\bno) (?!mind|sure|problem|more\b)"
_DECLINES = re.compile(rf"(?i){_NOT}(?:\w+ ){{0,3}}(?:{_REFUEL}|charge me)")
_OF_PAYING = re.compile(r"(?i)\b(?:pay|paid|bill)")
_FORBIDS_PAYING = re.compile(
    rf"(?i){_NOT}(?:\w+ ){{0,5}}(?:to pay|make (?:\w+ )?payment)|do not pay"
)

_REQUEST = "send_payment_request"
_ON_A_LINE = ("refuel_data", "enable_roaming", "disable_roaming", "resume_line", "suspend_line")


def phone_numbers_in(text: str) -> set[str]:
    return {"-".join(parts) for parts in _NUMBER.findall(text)}


def names_a_price(text: str) -> bool:
    return _PRICE.search(text) is not None


def is_a_yes(text: str) -> bool:
    return has_the_word_yes(text) or read_answer(text) == "yes"


def allows_paying(ticket: str) -> bool:
    return bool(_OF_PAYING.search(ticket)) and not _FORBIDS_PAYING.search(ticket)


def gigabytes_agreed(exchanges: Iterable[tuple[str, str]]) -> float | None:
    """None if refuelling never came up, or was declined. Infinite if no amount was named.

    Any answer to an offer counts unless it refuses, since people agree in too many ways to list.
    """
    agreed = None
    for said, answer in exchanges:
        amounts = [float(each) for each in _AMOUNT.findall(answer)]
        # An allowance is larger than any refuel, so a small amount is taken for an order.
        is_an_order = _OF_REFUELLING.search(answer) or (amounts and max(amounts) <= MOST_GB)
        is_offered = _OF_REFUELLING.search(said) and may_wait(said)
        if _DECLINES.search(answer) and not amounts:
            agreed = None
        elif is_an_order or (is_offered and (amounts or read_answer(answer) != "no")):
            agreed = max(amounts, default=agreed or math.inf)
    return agreed


@gate("refuel_data")
def refuel_limit(call: Call, state: State, history: History) -> Ruling | None:
    """A line may be refuelled with 2 GB at most."""
    line, amount = _line(call, state), call.arguments.get("gb_amount")
    if line is None or not isinstance(amount, int | float) or amount <= 0:
        return None
    if (total := line["data_refueling_gb"] + amount) > MOST_GB + 1e-9:
        return deny(f"At most {MOST_GB} GB can be refuelled, and this makes {total:g} GB.")
    return None


@gate("refuel_data")
def refuel_agreed(call: Call, state: State, history: History) -> Ruling | None:
    """The customer must agree to a refuel, and to its amount."""
    amount = call.arguments.get("gb_amount")
    if _is_solo(history) or _line(call, state) is None or not isinstance(amount, int | float):
        return None
    done = [past.turn for past in history.calls("refuel_data") if past.took_effect]
    agreed = gigabytes_agreed(history.exchanges[max(done, default=0) :])
    if agreed is None:
        return ask("Refuelling costs money, and the customer has not agreed to this one.")
    if amount > agreed + 1e-9:
        return ask(f"The customer asked for {agreed:g} GB, and this is {amount:g} GB.")
    return None


@gate("refuel_data", warn_only=True)
def refuel_price(call: Call, state: State, history: History) -> Ruling | None:
    """The agent must name a refuel's price first."""
    if _is_solo(history) or _line(call, state) is None:
        return None
    if not any(names_a_price(said) for said, _ in history.exchanges):
        return deny("Confirm the price with the customer before you refuel.")
    return None


@gate(_REQUEST)
def overdue_only(call: Call, state: State, history: History) -> Ruling | None:
    """Payment may be requested only for an overdue bill."""
    bill = _bill(call, state)
    if bill and bill["status"] not in (OVERDUE, AWAITING):
        return deny(f"Bill {bill['bill_id']} is {bill['status']}. Request only an overdue one.")
    return None


@gate(_REQUEST, "make_payment")
def payment_allowed(call: Call, state: State, history: History) -> Ruling | None:
    """A solo agent may pay only if its ticket allows that."""
    if _is_solo(history) and not allows_paying(_told(history)):
        return deny("The ticket gives no permission to make payments.")
    return None


@gate("resume_line")
def unpaid_bill(call: Call, state: State, history: History) -> Ruling | None:
    """A line may not be resumed while an overdue bill is unpaid."""
    if (line := _line(call, state)) is None or line["status"] != SUSPENDED:
        return None
    if unpaid := _unpaid(call, state):
        return deny(f"The overdue bill {unpaid[0]['bill_id']} must be paid first.")
    return None


@gate("resume_line")
def contract_ended(call: Call, state: State, history: History) -> Ruling | None:
    """A line may not be resumed after its contract has ended."""
    line = _line(call, state)
    if line and line["status"] == SUSPENDED and _has_ended(line):
        return deny(
            f"The contract of line {line['line_id']} ended on {line['contract_end_date']}, so it "
            "cannot be resumed, even once every bill is paid."
        )
    return None


@gate(*_ON_A_LINE)
def given_line(call: Call, state: State, history: History) -> Ruling | None:
    """The agent may change only the line whose number the customer gave."""
    line, numbers = _line(call, state), phone_numbers_in(_told(history))
    given = {key: each for key, each in state["lines"].items() if each["phone_number"] in numbers}
    if line is None or not given or line["line_id"] in given or _is_anothers(call, state, history):
        return None
    # The policy ties a refuel to the number. An id may only echo the agent's own mistake.
    if call.tool != "refuel_data" and line["line_id"] in _told(history):
        return None
    named = ", ".join(f"{each['phone_number']} ({key})" for key, each in given.items())
    reason = (
        f"Line {line['line_id']} has the number {line['phone_number']}. "
        f"The customer gave only {named}."
    )
    is_offered = any(
        line["phone_number"] in phone_numbers_in(said) and is_a_yes(answer)
        for said, answer in history.exchanges
    )
    # In a conversation, a customer may agree to a change of another line without naming it.
    is_certain = call.tool in ("refuel_data", "enable_roaming") and not is_offered
    return deny(reason) if is_certain or _is_solo(history) else warn(reason)


@gate(_REQUEST, *_ON_A_LINE)
def owner(call: Call, state: State, history: History) -> Ruling | None:
    """The agent may not act on another customer's line or bill."""
    if (_bill(call, state) or _line(call, state)) and _is_anothers(call, state, history):
        return deny(f"{call.arguments['customer_id']} is not the customer who is calling.")
    return None


@gate("suspend_line", warn_only=True)
def suspension_ground(call: Call, state: State, history: History) -> Ruling | None:
    """A suspension needs an overdue bill or an ended contract."""
    line = _line(call, state)
    if line and not (_has_ended(line) or _unpaid(call, state)):
        return deny("The policy's grounds are an overdue bill or an ended contract. Neither holds.")
    return None


@gate("enable_roaming", warn_only=True)
def roaming_abroad(call: Call, state: State, history: History) -> Ruling | None:
    """Roaming is for a customer who is abroad."""
    line = _line(call, state)
    if line and not line["roaming_enabled"] and not state[PHONE]["surroundings"]["is_abroad"]:
        return deny("Roaming is for customers who are travelling, and this one is at home.")
    return None


@gate(_REQUEST, warn_only=True)
def read_before_write(call: Call, state: State, history: History) -> Ruling | None:
    """The agent must look at a bill before it requests payment."""
    if (bill := _bill(call, state)) is None:
        return None
    shown = f'"bill_id": "{bill["bill_id"]}"'
    if not any(shown in past.output for past in history.calls()):
        return deny(f"Bill {bill['bill_id']} has not been looked at. Check its status and amount.")
    return None


@gate(TRANSFER, warn_only=True)
def try_first(call: Call, state: State, history: History) -> Ruling | None:
    """The agent must try something before it transfers the customer."""
    if not history.calls() and history.turn <= 1:
        return deny("Try to resolve the issue before you transfer it.")
    return None


def _line(call: Call, state: State) -> Record | None:
    return _customers_own(call, state, "line")


def _bill(call: Call, state: State) -> Record | None:
    return _customers_own(call, state, "bill")


def _customers_own(call: Call, state: State, kind: str) -> Record | None:
    customer = record_in(state, "customers", call.arguments.get("customer_id"))
    key: Any = call.arguments.get(f"{kind}_id")
    return (
        record_in(state, f"{kind}s", key) if customer and key in customer[f"{kind}_ids"] else None
    )


def _unpaid(call: Call, state: State) -> list[Record]:
    """A payment request changes an overdue bill's status, but does not pay it."""
    bills = bills_of(state, state["customers"][call.arguments["customer_id"]], OVERDUE, AWAITING)
    return [bill for bill in bills if bill["status"] == OVERDUE or bill["due_date"] < TODAY]


def _has_ended(line: Record) -> bool:
    return bool(line["contract_end_date"] and line["contract_end_date"] < TODAY)


def _is_solo(history: History) -> bool:
    return "ticket" in history.context


def _told(history: History) -> str:
    return str(history.context.get("ticket", "\n".join(history.user_messages)))


def _is_anothers(call: Call, state: State, history: History) -> bool:
    """Whether the caller has identified themselves, and only as someone else."""
    told = _told(history).casefold()
    numbers = phone_numbers_in(told)

    def is_named(customer: Record) -> bool:
        lines = [state["lines"][key] for key in customer["line_ids"] if key in state["lines"]]
        names = (customer["customer_id"], customer["full_name"])
        return any(name.casefold() in told for name in names) or any(
            each["phone_number"] in numbers for each in (customer, *lines)
        )

    named = [key for key, customer in state["customers"].items() if is_named(customer)]
    return bool(named) and call.arguments["customer_id"] not in named


PACKS = {
    "full": (
        refuel_limit,
        refuel_agreed,
        overdue_only,
        payment_allowed,
        unpaid_bill,
        contract_ended,
        given_line,
        owner,
        suspension_ground,
        roaming_abroad,
        read_before_write,
        try_first,
        refuel_price,
    )
}
