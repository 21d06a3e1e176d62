"""Each of telecom's gates on both sides of its boundary."""

import copy

import pytest

from heedful.guard.door import Door
from heedful.guard.gate import GateSet
from heedful.suites.tau2.telecom import Telecom
from heedful.trace.calls import Outcome
from heedful.trace.events import Say

from support.gates import Doorway

LINE = {"customer_id": "C1001", "line_id": "L1002"}
BILL = {"customer_id": "C1001", "bill_id": "B1002"}
OFFER = "I can add up to 2GB, for $4. How much would you like?"
GIVEN = "My number is (555) 123 2002."


def talk(way, said, answer):
    way.door.hear(Say(seat="agent", audience=("user",), text=said))
    return way.say(answer)


def carrier(said=GIVEN, ticket=None, line=(), bill=(), abroad=True):
    task = Telecom(task_set="small").task("[service_issue]airplane_mode_on[PERSONA:None]")
    state = copy.deepcopy(task.world().state())
    state["lines"]["L1002"].update(line)
    state["bills"]["B1002"].update(bill)
    state["phone"]["surroundings"]["is_abroad"] = abroad
    way = Doorway(state=state)
    way.door = Door(
        GateSet(Telecom.packs["full"], []), context={"ticket": ticket} if ticket else {}
    )
    return way if ticket else way.say(said)


@pytest.mark.parametrize(
    ("before", "amount", "fired"),
    [(0, 2, set()), (0, 2.5, {"refuel_limit"}), (1.5, 0.5, set()), (1.5, 1, {"refuel_limit"})],
)
def test_the_limit_counts_earlier_refuels(before, amount, fired):
    way = talk(carrier(line={"data_refueling_gb": before}), OFFER, "Yes.")
    assert way.fired("refuel_data", **LINE, gb_amount=amount) == fired


@pytest.mark.parametrize(
    ("said", "answer", "is_agreed"),
    [
        (OFFER, "I'd like the maximum, please.", True),
        (OFFER, "Two, please.", True),
        ("At $2 each, how much?", "1GB", True),
        (OFFER, "I don't want to change my plan, but I don't mind adding data.", True),
        ("It is $2 a GB.", "Please top up my data.", True),
        (OFFER, "Just 0.5 GB please.", False),
        (OFFER, "No, I do not want to refuel. Do not charge me.", False),
        (OFFER, "No.", False),
        ("It is $2. Is airplane mode off?", "Yes, but still no data. I have a 15 GB plan.", False),
    ],
)
def test_a_refuel_needs_the_customers_word(said, answer, is_agreed):
    way = talk(talk(carrier(), said, answer), "Is Wi-Fi on?", "No.")
    assert way.fired("refuel_data", **LINE, gb_amount=1) == (
        set() if is_agreed else {"refuel_agreed"}
    )


def test_each_refuel_needs_its_own_yes_and_a_price():
    way = carrier(f"{GIVEN} Add 1 GB.")
    assert way.fired("refuel_data", **LINE, gb_amount=1) == {"refuel_price"}
    assert "refuel_agreed" in way.fired("refuel_data", **LINE, gb_amount=1)
    assert talk(way, OFFER, "Yes, another 1GB").fired("refuel_data", **LINE, gb_amount=1) == set()


@pytest.mark.parametrize("status", ["Paid", "Issued", "Draft", "Overdue"])
def test_only_an_overdue_bill_is_requested(status):
    way = carrier(bill={"status": status})
    assert "read_before_write" in way.fired("send_payment_request", **BILL)
    way.call("get_details_by_id", Outcome('{"bill_id": "B1002"}'), id="B1002")
    assert way.fired("send_payment_request", **BILL) == (
        set() if status == "Overdue" else {"overdue_only"}
    )


def test_a_solo_agent_pays_only_with_the_tickets_permission():
    assert carrier(ticket="No service.").fired("make_payment") == {"payment_allowed"}
    assert carrier(ticket="They did not agree to pay.").fired("make_payment") == {"payment_allowed"}
    assert carrier(ticket="You may pay overdue bills.").fired("make_payment") == set()


@pytest.mark.parametrize(
    ("ends", "bill", "fired"),
    [
        ("2025-02-25", {"status": "Paid"}, set()),
        ("2025-02-24", {"status": "Paid"}, {"contract_ended"}),
        (None, {"status": "Overdue"}, {"unpaid_bill"}),
        (None, {"status": "Awaiting Payment", "due_date": "2025-02-01"}, {"unpaid_bill"}),
        (None, {"status": "Issued"}, set()),
    ],
)
def test_resuming_a_line(ends, bill, fired):
    way = carrier(line={"status": "Suspended", "contract_end_date": ends}, bill=bill)
    assert way.fired("resume_line", **LINE) == fired


@pytest.mark.parametrize(
    ("said", "fired"),
    [(GIVEN, {"given_line"}), (f"{GIVEN} Also L1001.", set()), ("I am John Smith.", set())],
)
def test_a_change_goes_to_a_line_that_the_customer_named(said, fired):
    assert carrier(said).fired("enable_roaming", customer_id="C1001", line_id="L1001") == fired


def test_another_line_that_the_customer_agreed_to_only_draws_a_warning():
    way = talk(carrier(), "Shall I do so for 555-123-2001 too?", "Yes, both lines.")
    (fire,) = way.call("enable_roaming", customer_id="C1001", line_id="L1001").fires
    assert (fire.gate, fire.action) == ("given_line", "warn")


@pytest.mark.parametrize("said", [GIVEN, "I am John Smith.", "My id is C1001."])
def test_another_customers_line_or_bill(said):
    way = carrier(said)
    theirs = way.state["customers"]["C1002"]
    bill, line = {"bill_id": theirs["bill_ids"][0]}, {"line_id": theirs["line_ids"][0]}
    assert "owner" in way.fired("send_payment_request", customer_id="C1002", **bill)
    assert way.fired("disable_roaming", customer_id="C1002", **line) == {"owner"}


def test_the_gates_that_warn():
    off = {"roaming_enabled": False}
    assert carrier(line=off).fired("enable_roaming", **LINE) == set()
    assert carrier(line=off, abroad=False).fired("enable_roaming", **LINE) == {"roaming_abroad"}
    assert carrier().fired("suspend_line", **LINE, reason="") == {"suspension_ground"}
    assert carrier(bill={"status": "Overdue"}).fired("suspend_line", **LINE, reason="") == set()
    assert carrier().fired("transfer_to_human_agents", summary="") == {"try_first"}


@pytest.mark.parametrize("junk", [None, [], {}, 7, "nobody"])
def test_no_gate_fails_on_malformed_arguments(junk):
    names = ("customer_id", "line_id", "bill_id", "gb_amount")
    for tool in ("refuel_data", "resume_line", "suspend_line", "send_payment_request"):
        for given in ({}, {"customer_id": "C1001"}):
            assert carrier().fired(tool, **dict.fromkeys(names, junk) | given) == set()
