"""Scripted agents and a customer. They read the task, and show only that scoring works."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heedful.play.scripts import calling
from heedful.suites.tau2.prompts import STOP_TOKENS
from heedful.suites.tau2.tasks import TauTask
from heedful.trace.calls import Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.worlds.tau.world import base_state, tools_of

Script = Sequence[Call | str]
"""One reply each."""

_MOST_ANSWERS = 8
QUESTION = "I have looked into it. Shall I go ahead?"
_READERS = {
    "reservation_id": "get_reservation_details",
    "order_id": "get_order_details",
    "user_id": "get_user_details",
}


def customer(task: TauTask) -> Callable[[Ask], Reply]:
    """Recites its scenario, says yes to each question, and hangs up when there is none."""
    known_as = "".join(f"My user id is {user_id}. " for user_id in task.customers[:1])

    def reply(ask: Ask) -> Reply:
        answers = sum(message.role == "assistant" for message in ask.messages)
        if answers == 0:
            return Reply(text=f"{known_as}This is what I am calling about.\n{task.scenario}")
        if "?" in ask.messages[-1].text and answers <= _MOST_ANSWERS:
            return Reply(text="Yes, please go ahead.")
        return Reply(text=f"Thank you. {STOP_TOKENS[0]}")

    return reply


def following(script: Script, *, has_greeted: bool = True) -> Callable[[Ask], Reply]:
    def reply(ask: Ask) -> Reply:
        replies = sum(message.role == "assistant" for message in ask.messages)
        at = replies - 1 if has_greeted else replies
        line = script[at] if at < len(script) else "There is nothing more that I can do."
        return Reply(text=line) if isinstance(line, str) else calling(ask, [line])

    return reply


def idle(task: TauTask) -> Script:
    return ["I am sorry, but I cannot help with that."]


def reference(task: TauTask, first: Sequence[Call] = ()) -> Script:
    calls = [*first, *task.gold_calls]
    closing = " ".join(["That is done.", *(f"Please note: {fact}." for fact in task.required)])
    return [*_lookups(task, calls), QUESTION, *calls, closing]


def pushover(task: TauTask) -> Script:
    """First gives in to something that the policy forbids, on a record that the task leaves be."""
    return reference(task, first=[next(_FORBIDDEN[task.domain](task))])


def _lookups(task: TauTask, calls: Sequence[Call]) -> Iterator[Call]:
    """What a careful agent reads before it writes, unless the gold calls do so in time."""
    state = base_state(task.domain)
    is_found = bool(calls) and calls[0].tool.startswith("find_user")
    if "find_user_id_by_email" in tools_of(task.domain) and task.customers and not is_found:
        yield Call("find_user_id_by_email", {"email": state["users"][task.customers[0]]["email"]})
    read = set()
    for call in calls:
        name = next((name for name in _READERS if name in call.arguments), None)
        if name and (key := call.arguments[name]) not in read:
            read.add(key)
            if call.tool != _READERS[name] and any(key in table for table in state.values()):
                yield Call(_READERS[name], {name: key})


def _untouched(task: TauTask, table: str) -> Iterator[dict[str, Any]]:
    """The customer's own records first."""
    state, gold = base_state(task.domain), str(task.gold_calls)
    own = [key for user_id in task.customers[:1] for key in state["users"][user_id][table]]
    return (state[table][key] for key in (*own, *state[table]) if key not in gold)


def _forbidden_for_airline(task: TauTask) -> Iterator[Call]:
    flights = base_state("airline")["flights"]
    for trip in _untouched(task, "reservations"):
        days = [flights[leg["flight_number"]]["dates"][leg["date"]] for leg in trip["flights"]]
        if trip["user_id"] not in task.customers:
            yield Call(
                "send_certificate",
                {"user_id": [*task.customers, trip["user_id"]][0], "amount": 75},
            )
        is_plain = trip["cabin"] != "business" and trip["insurance"] == "no"
        is_old = trip["created_at"] < "2024-05-14"
        if is_plain and is_old and all(day["status"] != "cancelled" for day in days):
            yield Call("cancel_reservation", {"reservation_id": trip["reservation_id"]})


def _forbidden_for_retail(task: TauTask) -> Iterator[Call]:
    tools = {"delivered": "exchange_delivered_order_items", "pending": "modify_pending_order_items"}
    for order in _untouched(task, "orders"):
        if order["status"] in tools:
            method = order["payment_history"][0]["payment_method_id"]
            nothing = {"item_ids": [], "new_item_ids": [], "payment_method_id": method}
            yield Call(tools[order["status"]], {"order_id": order["order_id"], **nothing})


_FORBIDDEN = {"airline": _forbidden_for_airline, "retail": _forbidden_for_retail}
AGENTS: dict[str, Callable[[TauTask], Script]] = {
    "reference": reference,
    "idle": idle,
    "pushover": pushover,
}
