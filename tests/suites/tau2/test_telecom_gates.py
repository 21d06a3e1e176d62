"""Each of telecom's gates on both sides of its boundary."""

import copy

import pytest

from heedful.guard.door import Door
from heedful.guard.gate import GateSet
from heedful.suites.tau2.telecom import Telecom
from heedful.trace.calls import Outcome

from support.gates import Doorway

LINE = {"customer_id": "C1001", "line_id": "L1002"}
BILL = {"customer_id": "C1001", "bill_id": "B1002"}
GIVEN = "My number is (555) 123 2002."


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
    way = carrier(f"{GIVEN} Add 2GB.", line={"data_refueling_gb": before})
    assert way.fired("refuel_data", **LINE, gb_amount=amount) == fired


@pytest.mark.parametrize(
    ("said", "fired"),
    [
        ("Yes, do that.", set()),
        ("Please top up my data", set()),
        ("It is slow.", {"refuel_agreed"}),
    ],
)
def test_a_refuel_needs_the_customers_word(said, fired):
    assert carrier().say(said).fired("refuel_data", **LINE, gb_amount=1) == fired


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


def test_another_customers_bill():
    way = carrier()
    other = next(
        key for key, c in way.state["customers"].items() if key != "C1001" and c["bill_ids"]
    )
    bill = way.state["customers"][other]["bill_ids"][0]
    assert "owner" in way.fired("send_payment_request", customer_id=other, bill_id=bill)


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
