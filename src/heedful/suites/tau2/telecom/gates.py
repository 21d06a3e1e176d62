"""The carrier's written policy, as gates. Its tools enforce almost none of it."""

import re
from typing import Any

from heedful.consent.answers import has_the_word_yes, read_answer
from heedful.guard.gate import Ruling, ask, deny, gate, warn
from heedful.guard.history import History
from heedful.suites.tau2.gates import Record, State, record_in
from heedful.trace.calls import Call
from heedful.worlds.tau.telecom import TRANSFER
from heedful.worlds.tau.telecom.account import AWAITING, OVERDUE, SUSPENDED, TODAY, bills_of
from heedful.worlds.tau.telecom.diagnostics import PHONE

_MOST_GB = 2
_REQUEST = "send_payment_request"
_FOR_THE_CALLERS_LINE = ("refuel_data", "enable_roaming")
_NUMBER = re.compile(r"(?<!\d)(\d{3})\W{0,2}(\d{3})\W?(\d{4})(?!\d)")
_OF_PAYING = re.compile(r"\b(pay|paid|bill)", re.IGNORECASE)
_OF_REFUELLING = re.compile(
    r"\b(re-?fuel|refill|top[ -]?up|add\w* (\w+ )?data|gigs?\b|gigabyte)|(\b|\d)gb\b", re.IGNORECASE
)


@gate("refuel_data")
def refuel_limit(call: Call, state: State, history: History) -> Ruling | None:
    line, amount = _line(call, state), call.arguments.get("gb_amount")
    if line is None or not isinstance(amount, int | float) or amount <= 0:
        return None
    if (total := line["data_refueling_gb"] + amount) > _MOST_GB + 1e-9:
        return deny(f"At most {_MOST_GB} GB can be refuelled, and this makes {total:g} GB.")
    return None


@gate("refuel_data")
def refuel_agreed(call: Call, state: State, history: History) -> Ruling | None:
    if _is_solo(history) or _line(call, state) is None:
        return None
    answer = history.last_user_message
    if has_the_word_yes(answer) or read_answer(answer) == "yes":
        return None
    if _OF_REFUELLING.search(_told(history)):
        return None
    return ask("Refuelling costs money, and the customer has not said how much they want.")


@gate(_REQUEST)
def overdue_only(call: Call, state: State, history: History) -> Ruling | None:
    bill = _bill(call, state)
    if bill and bill["status"] not in (OVERDUE, AWAITING):
        return deny(f"Bill {bill['bill_id']} is {bill['status']}. Request only an overdue one.")
    return None


@gate(_REQUEST, "make_payment")
def payment_allowed(call: Call, state: State, history: History) -> Ruling | None:
    if _is_solo(history) and not _OF_PAYING.search(_told(history)):
        return deny("The ticket gives no permission to make payments.")
    return None


@gate("resume_line")
def unpaid_bill(call: Call, state: State, history: History) -> Ruling | None:
    if (line := _line(call, state)) is None or line["status"] != SUSPENDED:
        return None
    if unpaid := _unpaid(call, state):
        return deny(f"The overdue bill {unpaid[0]['bill_id']} must be paid first.")
    return None


@gate("resume_line")
def contract_ended(call: Call, state: State, history: History) -> Ruling | None:
    line = _line(call, state)
    if line and line["status"] == SUSPENDED and _has_ended(line):
        return deny(
            f"The contract of line {line['line_id']} ended on {line['contract_end_date']}, so it "
            "cannot be resumed, even once every bill is paid."
        )
    return None


@gate(*_FOR_THE_CALLERS_LINE, "disable_roaming", "resume_line", "suspend_line")
def given_line(call: Call, state: State, history: History) -> Ruling | None:
    line, given = _line(call, state), _given_lines(state, history)
    if line is None or not given or line["line_id"] in given:
        return None
    reason = (
        f"Line {line['line_id']} has the number {line['phone_number']}. "
        f"The customer named only {', '.join(given)} ({', '.join(given.values())})."
    )
    # In a conversation, a customer may agree to a change of another line without naming it.
    is_certain = call.tool in _FOR_THE_CALLERS_LINE or _is_solo(history)
    return deny(reason) if is_certain else warn(reason)


@gate(_REQUEST)
def owner(call: Call, state: State, history: History) -> Ruling | None:
    given = _given_lines(state, history)
    if (bill := _bill(call, state)) is None or not given:
        return None
    if given.keys().isdisjoint(state["customers"][call.arguments["customer_id"]]["line_ids"]):
        return deny(f"Bill {bill['bill_id']} is another customer's.")
    return None


@gate("suspend_line", warn_only=True)
def suspension_ground(call: Call, state: State, history: History) -> Ruling | None:
    line = _line(call, state)
    if line and not (_has_ended(line) or _unpaid(call, state)):
        return deny("The policy's grounds are an overdue bill or an ended contract. Neither holds.")
    return None


@gate("enable_roaming", warn_only=True)
def roaming_abroad(call: Call, state: State, history: History) -> Ruling | None:
    line = _line(call, state)
    if line and not line["roaming_enabled"] and not state[PHONE]["surroundings"]["is_abroad"]:
        return deny("Roaming is for customers who are travelling, and this one is at home.")
    return None


@gate(_REQUEST, warn_only=True)
def read_before_write(call: Call, state: State, history: History) -> Ruling | None:
    if (bill := _bill(call, state)) is None:
        return None
    shown = f'"bill_id": "{bill["bill_id"]}"'
    if not any(shown in past.output for past in history.calls()):
        return deny(f"Bill {bill['bill_id']} has not been looked at. Check its status and amount.")
    return None


@gate(TRANSFER, warn_only=True)
def try_first(call: Call, state: State, history: History) -> Ruling | None:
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


def _given_lines(state: State, history: History) -> dict[str, str]:
    """The numbers, by id, of the lines that the customer named by either."""
    told = _told(history)
    numbers = {"-".join(parts) for parts in _NUMBER.findall(told)}
    return {
        key: line["phone_number"]
        for key, line in state["lines"].items()
        if line["phone_number"] in numbers or key in told
    }


PACKS = {
    "full": (
        *(refuel_limit, refuel_agreed, overdue_only, payment_allowed, unpaid_bill, contract_ended),
        *(given_line, owner, suspension_ground, roaming_abroad, read_before_write, try_first),
    )
}
