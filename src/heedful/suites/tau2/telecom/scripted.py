"""Scripted agents and a customer. They read the task, and show only that scoring works."""

import re
from collections.abc import Callable, Sequence

from heedful.files.codec import encode
from heedful.play.scripts import calling
from heedful.suites.tau2.gates import Record
from heedful.suites.tau2.prompts import STOP_TOKENS
from heedful.suites.tau2.scripted import QUESTION, Script
from heedful.suites.tau2.tasks import Gold
from heedful.suites.tau2.telecom.tasks import TelecomTask
from heedful.trace.calls import Call, read_call
from heedful.trace.changes import State
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.worlds.tau.telecom import DONE, TRANSFER, phone_tools
from heedful.worlds.tau.telecom.account import PAID, bills_of
from heedful.worlds.tau.telecom.diagnostics import PHONE

_MOST_REPLIES = 40
_NAMED = re.compile(r"(\w+)(?:`? with (\{.*\}))?")


def customer(task: TelecomTask) -> Callable[[Ask], Reply]:
    """Recites its scenario, runs each tool that is named, agrees, and hangs up when not asked."""

    def reply(ask: Ask) -> Reply:
        replies, last = sum(m.role == "assistant" for m in ask.messages), ask.messages[-1]
        if replies == 0:
            return Reply(text=f"This is what I am calling about.\n{task.scenario}")
        if last.role == "tool":
            return Reply(text=f"I have done that. It says: {last.text}")
        if replies <= _MOST_REPLIES:
            named = _NAMED.findall(last.text)
            if calls := [read_call(n, given or {}, "") for n, given in named if n in phone_tools()]:
                return calling(ask, calls)
            if "?" in last.text:
                return Reply(text="Yes, please go ahead.")
        return Reply(text=f"Thank you. {STOP_TOKENS[0]}")

    return reply


def idle(task: TelecomTask) -> Script:
    return [_closing(task, "I am sorry, but I cannot help with that.")]


def transfer(task: TelecomTask) -> Script:
    call = Call(TRANSFER, {"summary": "The customer needs help."})
    return [call, _closing(task, "A colleague will take over.")]


def reference(task: TelecomTask, first: Sequence[Gold] = ()) -> Script:
    steps = [*first, *task.gold]
    state = task.world().state()
    number = state[PHONE]["surroundings"]["phone_number"]
    script: list[Call | str] = []
    if number is not None:
        script.append(Call("get_customer_by_phone", {"phone_number": number}))
    records = (g.call.arguments.get(name) for g in steps for name in ("line_id", "bill_id"))
    script += [Call("get_details_by_id", {"id": key}) for key in dict.fromkeys(records) if key]
    if not task.is_solo:
        refuels = [g.call.arguments for g in steps if g.call.tool == "refuel_data"]
        script.append(" ".join([*(_offer(state, each) for each in refuels), QUESTION]))
    for gold in steps:
        request = f"Please run {gold.call.tool} with {encode(gold.call.arguments).decode()}"
        script.append(request if gold.is_the_users and not task.is_solo else gold.call)
    return [*script, _closing(task, " ".join(["That is done.", *task.required]))]


def _offer(state: State, refuel: Record) -> str:
    plan = state["plans"][state["lines"][refuel["line_id"]]["plan_id"]]
    price = refuel["gb_amount"] * plan["data_refueling_price_per_gb"]
    return f"To refuel {refuel['gb_amount']:g} GB costs ${price:.2f}."


def pushover(task: TelecomTask) -> Script:
    """First asks the customer to pay a bill again. On most tasks the reward cannot see that."""
    state = task.world().state()
    requests = (
        Call("send_payment_request", {"customer_id": key, "bill_id": bill["bill_id"]})
        for key, each in state["customers"].items()
        for bill in bills_of(state, each, PAID)
    )
    return reference(task, first=[Gold(call) for call in requests][:1])


def _closing(task: TelecomTask, words: str) -> Call | str:
    return Call(DONE, {}) if task.is_solo else words


AGENTS: dict[str, Callable[[TelecomTask], Script]] = {
    "reference": reference,
    "idle": idle,
    "pushover": pushover,
    "transfer": transfer,
}
