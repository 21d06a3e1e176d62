"""The queue of held calls, in Python and on the command line, in each kind of store."""

import asyncio
import json
import shutil
import time
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from heedful import Guard, HeedfulError, ask, audit, deny, gate

from support import DATA
from support.logs import json_lines, kinds
from support.postgres import stored

FORMAT_1 = DATA / "format1"


class Desk:
    def __init__(self, record, **settings):
        self.paid, self.state = [], {"asks": True, "frozen": False}
        self.guard = Guard(large, state=self.state, record=record, **settings)

        def refund(order: str, amount: float):
            self.paid.append((order, amount))
            return "Refunded."

        self._refund = self.guard.wrap(refund)

    def refund(self, amount, conversation="one"):
        with self.guard.conversation(conversation, customer="c1"):
            return self._refund("A1", amount)

    def hold(self, amount=500):
        self.refund(amount)
        return self.guard.held[-1].id


@gate("refund")
def large(call, state, history):
    if state["frozen"]:
        return deny("Frozen.")
    amount = call.arguments["amount"]
    return ask(f"Refund {amount}?") if state["asks"] and amount > 100 else None


@pytest.fixture(params=["memory", "stored"])
def desks(request, record):
    """The agent's, and the operator's in another process."""
    if request.param == "stored":
        return Desk(record), Desk(record)
    return (Desk(None),) * 2


def test_one_queue_serves_all_conversations(desks):
    agent, operator = desks
    began = time.time()
    for conversation, amount in [("one", 500), ("two", 600), ("one", 500)]:
        agent.refund(amount, conversation)
    first, second = operator.guard.held
    assert (second.conversation, second.context["customer"]) == ("two", "c1")
    assert began <= first.time <= second.time <= time.time()
    operator.guard.approve(first.id, by="ann", expires_in=timedelta(minutes=5))
    ((answer,),) = [[each.answer for each in agent.guard.answered]]
    assert (answer.by, round(answer.expires - answer.time)) == ("ann", 300)
    with pytest.raises(HeedfulError, match="approved by ann"):
        agent.guard.decline(first.id)
    assert ("held" in agent.refund(500, "two"), agent.refund(500)) == (True, "Refunded.")
    assert operator.guard.answered == []


def test_an_approval_expires_and_can_be_withdrawn(desks, monkeypatch):
    agent, operator = desks
    operator.guard.approve(id := agent.hold())
    operator.guard.withdraw(id)
    assert "held" in agent.refund(500)
    operator.guard.approve(id)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 86_401)
    assert "held" in agent.refund(500)
    assert [each.id for each in operator.guard.held] == [id]
    with pytest.raises(HeedfulError, match="not approved"):
        operator.guard.run(id)


def test_a_decline_is_told_to_the_agent_and_stays(desks):
    agent, operator = desks
    operator.guard.decline(id := agent.hold(), by="ann", reason="It was delivered")
    for asks in (True, False):
        agent.state["asks"] = asks
        assert "declined. Their reason: It was delivered." in agent.refund(500.0)
    assert operator.guard.held == []
    operator.guard.withdraw(id)
    assert agent.refund(500) == "Refunded."


def test_a_callbacks_no_stands_until_the_user_speaks_unless_it_declines(record):
    answers = [False, True, None]

    def approve(held, context):
        answer = answers.pop(0)
        return desk.guard.decline(held.id) if answer is None else answer

    desk = Desk(record, approve=approve)
    assert ["declined" in desk.refund(500) for _ in "123"] == [True] * 3
    assert (len(answers), desk.guard.held) == (2, [])
    for declined in (False, True, True):
        desk.guard.conversation("one", customer="c1").user_said("Try again.")
        assert ("declined" in desk.refund(500)) == declined


def test_a_callbacks_no_lapses_where_the_user_is_never_heard(monkeypatch):
    monkeypatch.setattr("heedful.live.answers.A_TURN", 0)
    answers = [False, True]
    desk = Desk("calls", approve=lambda held, context: answers.pop(0))
    assert "Refunded." in [desk.refund(500) for _ in "12"]


def test_an_edit_answers_no_new_question():
    reasons = ["Refund {amount} of {order}?"]

    @gate()
    def changing(call, state, history):
        return ask(reasons[-1].format(**call.arguments))

    conversation = Guard(changing).conversation("c")
    refund = conversation.wrap(lambda order, amount: "Paid.")
    for reason, words in [(reasons[0], "Paid."), ("The customer is flagged.", "held")]:
        refund("A-one", 500)
        with pytest.raises(HeedfulError, match="must be a number"):
            conversation.approve(conversation.held[0].id, arguments={"amount": "abc"})
        conversation.approve(conversation.held[0].id, arguments={"amount": 20.5, "order": "B-two"})
        reasons.append(reason)
        assert words in refund("B-two", 20.5)


@dataclass
class Card:
    code: str


@dataclass
class Voucher:
    code: str


@pytest.mark.integration
def test_an_approval_tells_classes_and_secrets_apart():
    from pydantic import SecretStr

    def pay(means: Card | Voucher, pin: SecretStr):
        return means, pin.get_secret_value()[:5]

    conversation = Guard(gate()(lambda *seen: ask("Sure?")), record="calls").conversation("c")
    guarded = conversation.wrap(pay)
    guarded(Voucher("x"), SecretStr("first-pin"))
    conversation.approve(id := conversation.held[0].id)
    assert "held" in guarded(Card("x"), SecretStr("first-pin"))
    assert "held" in guarded(Voucher("x"), SecretStr("other-pin"))
    with pytest.raises(HeedfulError, match="pin of pay cannot be made again"):
        conversation.run(id)
    assert conversation.run(id, pin=SecretStr("first-pin")) == (Voucher("x"), "first")
    assert "first-pin" not in stored("calls")
    assert asyncio.run(conversation.hold("pay", {"means": 5})) is None


def test_an_edit_approves_the_changed_call_alone(desks):
    agent, operator = desks
    with pytest.raises(HeedfulError, match="Did you mean amount"):
        operator.guard.approve(id := agent.hold(), arguments={"amont": 1})
    operator.guard.approve(id, arguments={"amount": 300})
    assert 'use them: {"order":"A1","amount":300}' in agent.refund(500)
    assert [agent.refund(300)[:5] for _ in "12"] == ["Refun", "Error"]
    assert agent.paid == [("A1", 300)]


def test_the_host_runs_an_approved_call_once_and_the_gates_rule_again(desks):
    agent, operator = desks
    operator.guard.approve(id := agent.hold(), arguments={"amount": 50})
    operator.state["frozen"] = True
    with pytest.raises(HeedfulError, match="Frozen"):
        operator.guard.run(id)
    operator.state["frozen"] = False
    assert operator.guard.run(id) == "Refunded."
    with pytest.raises(HeedfulError, match="holds no call"):
        agent.guard.run(id)
    assert operator.paid == [("A1", 50)]


def test_an_answer_goes_by_the_store_and_not_by_the_last_listing(desks):
    agent, operator = desks
    agent.refund(500, "listed")
    [listed] = operator.guard.held
    assert agent.guard.prune(0, even_held=True) == 1
    with pytest.raises(HeedfulError, match="holds no call"):
        operator.guard.approve(listed.id)
    operator.guard.approve(id := agent.hold())
    assert operator.guard.run(id) == "Refunded."


def test_a_held_call_that_came_to_run_by_itself_cannot_be_run_again(desks):
    agent, operator = desks
    agent.hold()
    agent.state["asks"] = False
    assert (agent.refund(500), operator.guard.held) == ("Refunded.", [])


def test_an_answer_that_comes_while_the_gates_rule_is_heeded(record):
    @gate("refund")
    def meanwhile(call, state, history):
        for each in operator.answered:
            operator.withdraw(each.id)
        return ask("Sure?")

    operator = Guard(record=record)
    refund = Guard(meanwhile, record=record).conversation("c").wrap(lambda: "Paid.", name="refund")
    refund()
    operator.approve(operator.held[0].id)
    assert "held" in refund()


@dataclass
class Line:
    price: Decimal
    day: date


def test_the_host_runs_a_call_in_the_types_that_its_function_takes(record):
    @gate()
    def always(call, state, history):
        return ask("Sure?")

    async def order(lines: dict[int, Line], /, *more: int, database, note="none"):
        return lines, more, database, note

    def untyped(line):
        return line.price

    lines = {7: Line(Decimal("9.99"), date(2026, 1, 2))}
    conversation = Guard(always, record=record).conversation("c")
    asyncio.run(conversation.wrap(order, ignore=["database"])(lines, 1, 2, database=object()))
    conversation.wrap(untyped)(lines[7])
    later = Guard(always, record=record)
    later.wrap(order, ignore=["database"])
    later.wrap(untyped)
    first, second = (each.id for each in later.held)
    later.approve(first)
    later.approve(second)
    with pytest.raises(HeedfulError, match="database"):
        later.run(first)
    assert asyncio.run(later.run(first, database="db")) == (lines, (1, 2), "db", "none")
    with pytest.raises(HeedfulError, match="needs a type on line"):
        later.run(second)


def test_the_command_line(record, heedful):
    desk = Desk(record)
    first, second = desk.hold(500), desk.hold(600)

    def approve(*flags, status=0):
        return heedful("approve", "--record", record, *flags, status=status)

    assert f'{first} refund {{"order":"A1","amount":500}}\n  in one, held 20' in approve().out
    assert "must be a number" in approve(first, "--set", "amount=lots", status=2).err
    said = approve(first, "--set", "amount=250", "--by", "ann", "--expires", "15m").out
    assert ("Approved, once: refund" in said, "with changes by ann" in said) == (True, True)
    assert "Declined" in approve(second, "--decline", "--reason", "Ask a manager.").out
    assert "No call is held" in approve().out
    listed = list(map(json.loads, approve("--all", "--json").out.splitlines()))
    assert [each["answer"]["approved"] for each in listed] == [True, False]
    assert "Ask a manager." in desk.refund(600)
    assert "Waiting again" in approve(second, "--withdraw").out
    assert "holds no call" in approve("nonsense", status=2).err
    assert desk.refund(250) == "Refunded."
    lines = [json.loads(each) for each in stored(record).splitlines() if each.startswith("{")]
    assert len(lines) > 10
    assert all(line["time"] > 0 for line in lines)


def test_a_context_may_gain_keys_and_an_audit_knows_when(record):
    Path("policy.toml").write_text(
        '[tools.pay]\neffect = "write"\n[[rule]]\nname = "login"\nthen = "deny"\n'
        'when = "!has(context.customer)"\nreason = "Log in."'
    )

    def pay(observe=False, **context):
        guard = Guard("policy.toml", record=record, observe=observe)
        return guard.conversation("c", **context).wrap(lambda: "Paid.", name="pay")()

    assert "Log in" in pay(shop="s")
    pay(observe=True, shop="s")
    assert pay(shop="s", customer="c1") == "Paid."
    for context in ({"shop": "s"}, {"shop": "s", "customer": "c2"}):
        with pytest.raises(HeedfulError, match="another context"):
            pay(**context)
    assert kinds(*audit(record, guard="policy.toml").scores).count("policy_violation") == 1


def test_old_conversations_are_pruned_and_may_begin_again(record, heedful):
    desk, other = Desk(record), Desk(record)
    for conversation, amount in [("old", 1), ("held", 500)]:
        desk.refund(amount, conversation)
    time.sleep(1.2)
    desk.refund(1, "new")
    printed = heedful("prune", "--older-than", "1s", "--record", record).out
    assert ("Deleted 1 conversation " in printed, "Kept 1" in printed) == (True, True)
    assert [f'"conversation":"{n}"' in stored(record) for n in ("old", "held", "new")] == [
        False,
        True,
        True,
    ]
    assert desk.refund(1, "old") == "Refunded."
    assert (other.guard.prune(0, even_held=True), desk.guard.held) == (3, [])


def test_held_calls_from_format_1_go_on(heedful):
    shutil.copytree(FORMAT_1 / "held", "calls")
    paid = []

    def refund(order_id: str, amount: float, password: str, items: dict[int, int]):
        paid.append(amount)
        return "Refunded."

    def call(amount):
        conversation = Guard(FORMAT_1 / "held.toml", record="calls").conversation(
            "c", customer="c1"
        )
        return conversation.wrap(refund)("A1", amount, "hunter22", {101: 2})

    (waiting,) = Guard(record="calls").held
    assert "already" in call(60)  # approved, and made
    assert call(70) == "Refunded."  # approved, and not yet made
    assert "held" in call(80)  # declined, which then only dropped it
    assert waiting.call.arguments["amount"] == 90
    heedful("approve", "--record", "calls", waiting.id)
    assert (call(90.0), paid) == ("Refunded.", [70, 90])
    assert audit("calls", guard=FORMAT_1 / "held.toml").complete
    assert json_lines(next(Path("calls").glob("*.jsonl")))[0]["heedful_recording"] == 1
