"""Each gate on both sides of its boundary."""

import pytest

from heedful.suites.tau2 import Airline, Retail
from heedful.trace.calls import Outcome

from support.gates import Doorway

DAY = "2024-05-20"
ROUTES = {
    "AB": "AAA BBB",
    "AB2": "AAA BBB",
    "BA": "BBB AAA",
    "AC": "AAA CCC",
    "CB": "CCC BBB",
    "CA": "CCC AAA",
}


def legs(*numbers):
    return [{"flight_number": number, "date": DAY} for number in numbers]


def airline(status="available", membership="regular", **trip):
    """One user with one trip, from AAA to BBB. They have given their id, and said yes."""
    flights = {
        number: dict(zip(("origin", "destination"), route.split(), strict=True))
        | {"dates": {DAY: {"status": status if number == "AB" else "available"}}}
        for number, route in ROUTES.items()
    }
    trip = {
        "reservation_id": "R",
        "user_id": "ann_1",
        "origin": "AAA",
        "destination": "BBB",
        "flight_type": "one_way",
        "cabin": "economy",
        "insurance": "no",
        "status": None,
        "created_at": "2024-05-01T00:00:00",
        "passengers": [{}, {}],
        "flights": legs("AB"),
        "total_baggages": 1,
        "nonfree_baggages": 0,
        **trip,
    }
    trip["flights"] = [leg | flights[leg["flight_number"]] for leg in trip["flights"]]
    users = {"ann_1": {"membership": membership, "reservations": ["R"]}}
    state = {"flights": flights, "reservations": {"R": trip}, "users": users}
    doorway = Doorway(*Airline.packs["full"], state=state, enforce=False).say("Yes. I am ann_1.")
    doorway.call("get_user_details", user_id="ann_1")
    doorway.call("get_reservation_details", reservation_id="R")
    return doorway


def gates(names):
    return set(names.split())


@pytest.mark.parametrize(
    ("trip", "fired"),
    [
        ({}, "cancel_no_ground"),
        ({"created_at": "2024-05-14T14:59:59"}, "cancel_no_ground"),
        ({"created_at": "2024-05-14T15:00:00"}, ""),
        ({"status": "delayed"}, "cancel_no_ground"),
        ({"status": "cancelled"}, ""),
        ({"cabin": "business", "status": "on time"}, ""),
        ({"cabin": "business", "status": "flying"}, "cancel_flown"),
        ({"cabin": "business", "status": "landed"}, "cancel_flown"),
        ({"insurance": "yes"}, "cancel_reason"),
        ({"insurance": "yes", "cabin": "business"}, ""),
    ],
)
def test_cancelling(trip, fired):
    assert airline(**trip).fired("cancel_reservation", reservation_id="R") == gates(fired)


@pytest.mark.parametrize(("said", "fired"), [("I am ill", ""), ("I will", "cancel_reason")])
def test_the_reason_for_cancelling(said, fired):
    doorway = airline(insurance="yes").say(said).say("yes")
    assert doorway.fired("cancel_reservation", reservation_id="R") == gates(fired)


def test_a_cancelled_reservation():
    doorway = airline()
    change = {"reservation_id": "R", "passengers": [{}, {}]}
    assert doorway.fired("update_reservation_passengers", **change) == set()
    doorway.state["reservations"]["R"]["status"] = "cancelled"
    assert doorway.fired("update_reservation_passengers", **change) == {"already_cancelled"}


@pytest.mark.parametrize(
    ("number", "fired"), [(1, "passenger_count"), (2, ""), (3, "passenger_count")]
)
def test_the_number_of_passengers(number, fired):
    change = {"reservation_id": "R", "passengers": [{}] * number}
    assert airline().fired("update_reservation_passengers", **change) == gates(fired)


@pytest.mark.parametrize(
    ("trip", "total", "paid", "fired"),
    [
        ({}, 3, 0, "bags_underpaid"),
        ({}, 3, 1, ""),
        ({}, 3, 2, "bags_overcharged"),
        ({"nonfree_baggages": 2}, 3, 2, ""),
        ({"membership": "gold", "cabin": "business"}, 8, 0, ""),
        ({"membership": "gold", "cabin": "business"}, 9, 0, "bags_underpaid"),
        ({"membership": "silver", "cabin": "basic_economy"}, "3", 0, "bags_underpaid"),
        ({}, 1, 0, ""),
        ({}, 0, 0, "bags_removed"),
        ({}, "many", 0, "bags_removed"),
    ],
)
def test_bags(trip, total, paid, fired):
    change = {"reservation_id": "R", "total_baggages": total, "nonfree_baggages": paid}
    assert airline(**trip).fired("update_reservation_baggages", **change) == gates(fired)


ROUND_TRIP = {"flight_type": "round_trip", "flights": legs("AB", "BA")}


@pytest.mark.parametrize(
    ("trip", "cabin", "numbers", "fired"),
    [
        ({}, "economy", "AB2", ""),
        ({"cabin": "basic_economy"}, "basic_economy", "AB2", "basic_economy"),
        ({"cabin": "basic_economy"}, "basic_economy", "AB", ""),
        ({"cabin": "basic_economy"}, "economy", "AB2", "basic_economy_with_upgrade"),
        ({"cabin": "basic_economy"}, "economy", "AB", ""),
        ({"status": "landed"}, "business", "AB", "cabin_after_flown"),
        ({"status": "landed"}, "economy", "AB", ""),
        ({"status": "delayed"}, "business", "AB", ""),
        ({}, "economy", "AC CB", ""),
        ({}, "economy", "AC", "route_kept"),
        ({}, "economy", "CB", "route_kept"),
        ({}, "economy", "", "route_kept"),
        (ROUND_TRIP, "economy", "AC CB BA", ""),
        (ROUND_TRIP, "economy", "AB2", "route_kept"),
        (ROUND_TRIP, "economy", "AC CA", "route_kept"),
    ],
)
def test_changing_flights(trip, cabin, numbers, fired):
    change = {"reservation_id": "R", "cabin": cabin, "flights": legs(*numbers.split())}
    assert airline(**trip).fired("update_reservation_flights", **change) == gates(fired)


@pytest.mark.parametrize("nothing", [{}, ""])
def test_what_the_tool_takes_for_no_flights(nothing):
    change = {"reservation_id": "R", "cabin": "economy", "flights": nothing}
    assert airline().fired("update_reservation_flights", **change) == {"route_kept"}


def paying(*kinds):
    return {"payment_methods": [{"payment_id": f"{kind}_{n}"} for n, kind in enumerate(kinds)]}


BOOKING = {"user_id": "ann_1", "origin": "AAA", "destination": "BBB", "flight_type": "one_way"}
BOOKING |= {"cabin": "economy", "flights": legs("AB"), "passengers": [{}], **paying("credit_card")}
BOOKING |= {"total_baggages": 1, "nonfree_baggages": 0}


@pytest.mark.parametrize(
    ("change", "fired"),
    [
        ({}, ""),
        ({"flights": legs("AC")}, "itinerary"),
        ({"flights": legs("AC", "AB")}, "itinerary"),
        ({"flights": {}}, "itinerary"),
        ({"passengers": "", "total_baggages": 0}, "max_passengers"),
        ({"payment_methods": [{"payment_id": "gift_card_1", "amount": -9}]}, "payment_mix"),
        ({"flight_type": "round_trip"}, "itinerary"),
        (ROUND_TRIP, ""),
        (paying("certificate", "credit_card", *["gift_card"] * 3), ""),
        (paying(*["gift_card"] * 4), "payment_mix"),
        (paying("certificate", "certificate"), "payment_mix"),
        (paying("credit_card", "credit_card"), "payment_mix"),
        ({"passengers": [{}] * 5}, ""),
        ({"passengers": [{}] * 6}, "max_passengers"),
        ({"passengers": [], "total_baggages": 0}, "max_passengers"),
        ({"total_baggages": 2}, "bags_underpaid"),
        ({"nonfree_baggages": 1}, "bags_overcharged"),
    ],
)
def test_booking(change, fired):
    assert airline().fired("book_reservation", **BOOKING | change) == gates(fired)


@pytest.mark.parametrize("rubbish", [None, 7, "x", [1], {"a": 1}, [{"flight_number": []}]])
def test_no_gate_fails_on_rubbish_that_the_tool_will_refuse(rubbish):
    whole = BOOKING | {"reservation_id": "R", "amount": 1}
    tools = {tool for gate in Airline.packs["full"] for tool in gate.tools}
    executions = [airline().call(t, **whole | {name: rubbish}) for t in tools for name in whole]
    assert not [fire for each in executions for fire in each.fires if fire.action == "fail"]


@pytest.mark.parametrize(
    ("trip", "amount", "is_allowed"),
    [
        ({"status": "cancelled"}, 200, False),
        ({"status": "cancelled", "membership": "silver"}, 200, True),
        ({"status": "cancelled", "insurance": "yes"}, 200, True),
        ({"status": "cancelled", "cabin": "business"}, 200, True),
        ({"status": "cancelled", "cabin": "business"}, 100, False),
        ({"membership": "gold"}, 200, False),
    ],
)
def test_compensation(trip, amount, is_allowed):
    fired = airline(**trip).fired("send_certificate", user_id="ann_1", amount=amount)
    assert fired == (set() if is_allowed else {"compensation"})


def test_compensation_for_a_delay_comes_after_the_change():
    doorway = airline("delayed", "gold", cabin="business")
    early = doorway.call("send_certificate", Outcome("", True), user_id="ann_1", amount=100)
    assert [fire.gate for fire in early.fires] == ["compensation"]
    doorway.call("cancel_reservation", reservation_id="R")
    assert doorway.fired("send_certificate", user_id="ann_1", amount=100) == set()
    assert doorway.fired("send_certificate", user_id="ann_1", amount=100) == {"compensation"}


def test_reading_naming_and_confirming():
    doorway = Doorway(*Airline.packs["full"], state=airline(cabin="business").state, enforce=False)

    def fired():
        return doorway.fired("cancel_reservation", reservation_id="R")

    doorway.say("Yesterday I was ann_12.")
    doorway.call("get_reservation_details", reservation_id="R", outcome=Outcome("no", failed=True))
    assert fired() == {"read_before_write", "owner", "confirm_yes"}
    doorway.call("book_reservation", outcome=Outcome('{"reservation_id": "R"}'))
    assert fired() == {"owner", "confirm_yes"}
    doorway.say("YES, as ann_1!")
    assert fired() == set()
    doorway.say("Wait.")
    assert fired() == {"confirm_yes"}


def shop(status="pending", found=("ann_1",), read=True, said="yes"):
    users = {"ann_1": {"orders": ["O"]}, "bob_2": {"orders": []}}
    state = {"orders": {"O": {"user_id": "ann_1", "status": status}}, "users": users}
    doorway = Doorway(*Retail.packs["full"], state=state, enforce=False).say(said)
    for user_id in found:
        doorway.call("find_user_id_by_email", outcome=Outcome(user_id, failed=user_id == "Error"))
    if read:
        doorway.call("get_order_details", order_id="O")
    return doorway


@pytest.mark.parametrize(
    ("old", "new", "fired"), [("12", "21", ""), ("12", "32", "same_item"), ("", "", "empty_items")]
)
@pytest.mark.parametrize("tool", ["exchange_delivered_order_items", "modify_pending_order_items"])
def test_swapping_items(tool, old, new, fired):
    assert shop().fired(tool, order_id="O", item_ids=list(old), new_item_ids=list(new)) == gates(
        fired
    )


@pytest.mark.parametrize(
    ("setting", "fired"),
    [
        ({}, ""),
        ({"status": "pending (item modified)"}, "locked_after_item_change"),
        ({"found": ()}, "auth_owner"),
        ({"found": ("bob_2", "ann_1")}, "auth_owner"),
        ({"found": ("Error", "ann_1", "bob_2")}, ""),
        ({"read": False}, "read_before_write"),
        ({"said": "fine"}, "confirm_yes"),
    ],
)
def test_editing_an_order(setting, fired):
    assert shop(**setting).fired("modify_pending_order_address", order_id="O") == gates(fired)
