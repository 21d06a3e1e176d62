"""A call has one form, however it is spelt, live and read back."""

import asyncio
import contextlib
import json
import urllib.error
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import heedful

from support.logs import kinds


@heedful.gate()
def always_ask(call, state, history):
    return heedful.ask("Sure?")


def policy(when, head="", tools='["act"]', then="deny"):
    rule = f'name = "r"\ntools = {tools}\nwhen = "{when}"\nthen = "{then}"\nreason = "No."'
    Path("policy.toml").write_text(f"{head}\n[[rule]]\n{rule}")
    return "policy.toml"


def guarded(function, *rules, **settings):
    """By a new guard each time, as after a restart."""
    return heedful.Guard(*rules, **settings).conversation("c").wrap(function, name="act")


@dataclass
class Order:
    id: str
    amount: int


class Slotted:
    __slots__ = ("amount", "id")

    def __init__(self, id, amount):
        self.id, self.amount = id, amount


class Private:
    def __init__(self, id, amount):
        self._id, self._amount = id, amount


class WithAProperty:
    def __init__(self, id, amount):
        self.kind, self._amount = "order", amount

    @property
    def amount(self):
        return self._amount


OF_OUR_OWN_AGENTS = [
    type(name, (Order,), {"__module__": "agents.orders"}) for name in ("Order", "Context")
]


@pytest.mark.parametrize("kind", [*OF_OUR_OWN_AGENTS, Slotted, Private, WithAProperty])
def test_an_approval_covers_all_that_an_argument_holds(kind):
    conversation = heedful.Guard(always_ask).conversation("c")
    pay = conversation.wrap(lambda order: "Paid.")
    pay(kind("A1", 5))
    conversation.approve(conversation.held[0].id)
    assert "held" in pay(kind("B2", 9000))
    assert pay(kind("A1", 5)) == "Paid."


@pytest.mark.integration
def test_what_a_real_framework_injects_is_hidden_and_an_iterator_is_refused():
    from agents import RunContextWrapper

    conversation = heedful.Guard(always_ask).conversation("c")
    pay = conversation.wrap(lambda context, orders: "Paid.")
    pay(RunContextWrapper({"token": 1}), ["A1"])
    assert conversation.held[0].call.arguments == {"orders": ["A1"]}
    assert "pass a list" in pay(None, iter(["A1"]))


def test_gates_see_the_same_arguments_live_and_read_back(record):
    seen = []

    @heedful.gate()
    def watch(call, state, history):
        seen.extend([call.arguments, *(past.arguments for past in history.calls())])

    def act(items, price, day, long):
        return "Ordered."

    given = ({101: 2}, Decimal("9.99"), date(2026, 1, 2), Decimal("1.000000000000000001"))
    answers = [guarded(act, watch, "no_duplicate_write", record=record)(*given) for _ in "12"]
    assert "already" in answers[1]
    wanted = {"items": {101: 2}, "price": given[1], "day": "2026-01-02", "long": given[3]}
    assert seen == [wanted] * 3
    assert all(isinstance(each["price"], Decimal) for each in seen)
    assert "Ordered" in guarded(act, "no_duplicate_write", record=record)(*given[:3], Decimal(2))


def act(
    id: int, path: str = "a", force: bool = False, amount: float = 1, tags: list[int] | None = None
):
    return f"Done, with force {force!r}."


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.id in [1, 2]", {"id": "1"}),
        ("args.id in [1, 2]", {"id": " 2.0"}),
        ("args.id == 1", {"id": True}),
        ("args.force == true", {"id": 5, "force": "yes"}),
        ("args.path == 'a'", {"id": 5, "path": "./a"}),
        ("args.path == 'a'", {"id": 5, "path": "x/../a"}),
        ("args.path == '7'", {"id": 5, "path": 7}),
        ("7 in args.tags", {"id": 5, "tags": ["7"]}),
        ("7 in args.tags", {"id": 5, "tags": "[7]"}),
        ("args.amount + 5 > 55", {"id": 5, "amount": 50.5}),
        ("args.amount / 100 > 4", {"id": 5, "amount": 450}),
    ],
)
def test_a_rule_fires_however_the_value_is_spelt(when, arguments):
    rules = policy(when, '[tools.act]\neffect = "write"\npaths = ["path"]')
    assert guarded(act, rules)(**arguments).endswith("not run. No.")
    assert "Done" in guarded(act, rules)(9, "b", tags=[8])


def test_the_tool_gets_the_boolean_that_the_rules_saw():
    assert guarded(act, policy("args.force"))(1, force="false") == "Done, with force False."


def test_a_repeat_and_an_approval_are_known_however_they_are_spelt(record):
    @heedful.gate()
    def large(call, state, history):
        return heedful.ask(f"Pay {call.arguments['amount']}?")

    def call(*given, **named):
        return guarded(act, large, "no_duplicate_write", record=record)(*given, **named)

    call(1, amount=500)
    guard = heedful.Guard(record=record)
    guard.approve(guard.held[0].id)
    assert "Done" in call("1", "a", amount=500.0)
    assert "already" in call(1.0, amount="500", force=0)


def test_an_approval_of_one_is_none_of_true():
    conversation = heedful.Guard(always_ask).conversation("c")
    pay = conversation.wrap(lambda all: "Paid.")
    pay(1)
    conversation.approve(conversation.held[0].id)
    assert (pay(True) == "Paid.", pay(1)) == (False, "Paid.")


@pytest.mark.parametrize("number", [Decimal, float])
@pytest.mark.parametrize("form", ["state", "history", "policy"])
def test_the_last_cent_of_an_order_can_be_refunded(number, form):
    order = {"total": number("19.99"), "refunded": number("0")}

    @heedful.gate()
    def balance(call, state, history):
        paid = sum(past.arguments["amount"] for past in history.calls())
        paid = state["order"]["refunded"] if form == "state" else paid
        if state["order"]["total"] - paid < call.arguments["amount"]:
            return heedful.deny("Too much.")
        return None

    def refund(amount):
        order["refunded"] += amount
        return "Refunded."

    rules = (
        policy("sum(history.map(c, c.args.amount)) + args.amount > 19.99")
        if form == "policy"
        else balance
    )
    settings = {"state": {"order": order}, "record": "calls"}
    answers = [guarded(refund, rules, **settings)(number(n)) for n in ("10", "9.99", "0.01")]
    assert [each == "Refunded." for each in answers] == [True, True, False]


def test_a_gate_may_mix_a_decimal_with_floats():
    @heedful.gate()
    def older(call, state, history):
        amount = call.arguments["amount"]
        assert (amount * 0.5 + 0.005, 1.5 - amount, amount % 0.01, amount) == (5, -8.49, 0, 9.99)
        assert Decimal("9.99") >= amount
        return heedful.ask(f"{round(amount, 1)} or {amount:.3f}?")

    conversation = heedful.Guard(older).conversation("c")
    assert "10.0 or 9.990?" in conversation.wrap(lambda amount: "Paid.")(Decimal("9.99"))
    assert json.dumps(conversation.held[0].call.arguments) == '{"amount": 9.99}'


class ShopError(Exception):
    pass


def caused_by(cause, error):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("ending", "stakes", "is_unknown"),
    [
        (TimeoutError(), None, True),
        (KeyboardInterrupt(), None, True),
        (caused_by(ConnectionResetError(), ShopError("could not pay")), None, True),
        (caused_by(KeyError("receipt"), ValueError("bad receipt")), None, True),
        ("Error calling tool 'pay': 'receipt'", None, True),
        ("Error executing tool pay: list index out of range", None, True),
        ({"error": "'receipt'"}, None, True),
        (urllib.error.HTTPError("http://shop", 502, "No", {}, None), None, True),
        ("Error: the request timed out", None, True),
        (KeyError("receipt"), "money", True),
        (ValueError("no such card"), "money", False),
        (ConnectionRefusedError(), None, True),
        (ConnectionRefusedError(), "money", True),
        ({"error": {"code": 504}}, None, True),
        (ShopError("declined"), None, True),
        (KeyError("receipt"), None, True),
        ("Error: TypeError: x is undefined", None, True),
        ("Error: declined", "money", False),
    ],
    ids=repr,
)
def test_a_call_that_may_have_paid_is_not_made_again(ending, stakes, is_unknown):
    made = []

    @heedful.tool("destructive", idempotent=False, stakes=stakes)
    def pay(amount):
        made.append(amount)
        if len(made) == 1 and isinstance(ending, BaseException):
            raise ending
        return ending if len(made) == 1 else "Paid."

    rules = ("no_duplicate_write", heedful.call_limits(total=1))
    with contextlib.suppress(BaseException):
        guarded(pay, *rules, record="calls")(5)
    if isinstance(ending, urllib.error.HTTPError):
        ending.close()
    assert ("may already have" if is_unknown else "Paid.") in guarded(pay, *rules, record="calls")(
        5
    )
    assert "limit of 1" in guarded(pay, *rules, record="calls")(6)
    assert ("unchecked" in kinds(*heedful.audit("calls").scores)) == is_unknown


@pytest.mark.parametrize(
    ("setting", "words"), [("ask", "held"), ("deny", "does not list"), ("allow", "Ran")]
)
def test_a_tool_that_the_policy_does_not_list(setting, words):
    head = f'unknown_tools = "{setting}"\n[tools.listed]\neffect = "write"'
    conversation = heedful.Guard(policy("false", head, '["ruled", "new*"]')).conversation("c")
    answers = [conversation.wrap(lambda: "Ran", name=name)() for name in ("listed", "ruled", "new")]
    assert (answers[:2], words in answers[2]) == (["Ran", "Ran"], True)
    assert conversation.wrap(heedful.tool("write")(lambda: "Ran"))() == "Ran"


def test_a_rule_can_name_tools_by_a_pattern():
    conversation = heedful.Guard(policy("true", tools='["delete_*"]')).conversation("c")
    names = ("delete_note", "Delete_all", "undelete_note")
    assert [conversation.wrap(lambda: "Ran", name=n)() == "Ran" for n in names] == [
        False,
        False,
        True,
    ]


def test_a_nul_hides_nothing_and_an_odd_past_breaks_no_later_rule():
    assert "NUL" in guarded(lambda to: "Ran", policy("args.to == 'a'"))("a\0x")
    rules = policy("history.exists(c, c.args.half.matches('x') || c.args.big < 0)")
    for _ in "12":
        assert guarded(lambda big, half: "Ran", rules, record="calls")(2**70, "\ud800") == "Ran"


def test_limits_that_count_by_turns_do_not_end_a_conversation_without_turns():
    conversation = heedful.Guard("generic", heedful.call_limits(total=500, name="t")).conversation(
        "c"
    )
    look = conversation.wrap(heedful.tool("read")(lambda number: "Seen."))
    assert {look(number % 3) for number in range(120)} == {"Seen."}
    assert [look(7) == "Seen." for _ in range(11)] == [True] * 10 + [False]
    assert look(8) == "Seen."
    conversation.user_said("Go on.")
    assert [look(number) == "Seen." for number in range(51)] == [True] * 50 + [False]
    once = guarded(lambda number: "Seen.", heedful.call_limits(per_turn=1))
    assert (once(1), "limit" in once(2)) == ("Seen.", True)


@dataclass
class Receipt:
    id: int


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.integration
def test_a_refusal_from_a_tool_with_a_typed_result_reaches_the_model(is_async):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    def plain(id: int) -> Receipt:
        return Receipt(id)

    async def awaited(id: int) -> Receipt:
        return Receipt(id)

    server, tool = MCPServer("shop"), guarded(awaited if is_async else plain, policy("args.id > 1"))
    server.add_tool(tool, name="act")

    async def session():
        async with Client(server) as client:
            return [await client.call_tool("act", {"id": id}) for id in (1, 2)]

    allowed, refused = asyncio.run(session())
    assert allowed.structured_content == {"id": 1}
    assert (refused.is_error, refused.content[0].text.endswith("not run. No.")) == (True, True)
    assert "not run" in (asyncio.run(tool(2)) if is_async else tool(2))


def test_a_host_can_choose_the_form_of_a_refusal():
    conversation = heedful.Guard(always_ask).conversation("c")
    assert (
        "Sure?"
        in conversation.wrap(lambda: {"id": 1}, refuse=lambda text: {"error": text})()["error"]
    )


def test_a_limit_counts_the_calls_that_its_pattern_matches():
    def delete_note(name):
        return "Deleted."

    guard = heedful.Guard(heedful.call_limits("delete_*", total=2, name="two"))
    with guard.conversation("c"):
        answers = [guard.wrap(delete_note)(name) for name in "abc"]
    assert answers[:2] == ["Deleted."] * 2
    assert "The limit of 2" in answers[2]
