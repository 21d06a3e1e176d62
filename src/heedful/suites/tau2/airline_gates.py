"""The airline's written policy, as gates. The README here lists them."""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from heedful.guard.gate import Ruling, deny, gate
from heedful.guard.history import History, PastCall
from heedful.suites.tau2.gates import (
    Record,
    State,
    confirm_yes,
    items_in,
    read_before_write,
    record_in,
)
from heedful.trace.calls import Call
from heedful.worlds.tau.airline import NOW

BOOK, CANCEL, CERTIFICATE = "book_reservation", "cancel_reservation", "send_certificate"
FLIGHTS, BAGS = "update_reservation_flights", "update_reservation_baggages"
PASSENGERS = "update_reservation_passengers"
_CHANGES = (CANCEL, FLIGHTS, BAGS, PASSENGERS)

_BOOKED_LATELY = (datetime.fromisoformat(NOW) - timedelta(hours=24)).isoformat()
_FREE_BAGS = {"regular": 0, "silver": 1, "gold": 2, "basic_economy": 0, "economy": 1, "business": 2}
_MOST_PAYMENTS = {"certificate": 1, "credit_card": 1, "gift_card": 3}
_COVERED_REASONS = (
    *("health", "sick", "sickness", "ill", "illness", "unwell", "medical", "hospital", "doctor"),
    *("hospitalized", "injury", "injured", "surgery", "flu", "fever", "covid", "feeling well"),
    *("weather", "storm", "storms", "hurricane", "snow", "snowstorm", "blizzard", "flood"),
)


def _reservation(call: Call, state: State, history: History) -> Record | None:
    """With the cabin that it was last changed to, which the first tau-bench's tool never saves."""
    reservation = record_in(state, "reservations", call.arguments.get("reservation_id"))
    cabin = reservation and history.fold(_cabins, dict).get(call.arguments["reservation_id"])
    if reservation and cabin and cabin != reservation["cabin"]:
        return {**reservation, "cabin": cabin}
    return reservation


def _cabins(cabins: dict[str, Any], past: PastCall) -> dict[str, Any]:
    if past.tool == FLIGHTS and not past.failed:
        cabins[str(past.arguments.get("reservation_id"))] = past.arguments.get("cabin")
    return cabins


def _statuses(reservation: Record, state: State) -> set[str]:
    flights = state["flights"]
    legs = reservation["flights"]
    return {flights[leg["flight_number"]]["dates"][leg["date"]]["status"] for leg in legs}


def _has_flown(reservation: Record, state: State) -> bool:
    return bool(_statuses(reservation, state) & {"landed", "flying"})


def _needs_insurance(reservation: Record, state: State) -> bool:
    """Whether it has none of the other three grounds for cancelling."""
    is_free = reservation["cabin"] == "business" or reservation["created_at"] >= _BOOKED_LATELY
    return not is_free and "cancelled" not in _statuses(reservation, state)


@gate(CANCEL, group="cancellation")
def cancel_flown(call: Call, state: State, history: History) -> Ruling | None:
    """A trip may not be cancelled once a leg has been flown."""
    if (reservation := _reservation(call, state, history)) and _has_flown(reservation, state):
        return deny("Part of this trip has been flown. Transfer the user to a human agent.")
    return None


@gate(CANCEL, group="cancellation")
def cancel_no_ground(call: Call, state: State, history: History) -> Ruling | None:
    """A cancellation needs a booking under a day old, business, insurance or a cancelled leg."""
    reservation = _reservation(call, state, history)
    if reservation and reservation["insurance"] != "yes" and _needs_insurance(reservation, state):
        return deny(
            "It was booked over 24 hours ago, is not business, has no flight cancelled by the "
            "airline and is not insured. Tell the user that it cannot be cancelled."
        )
    return None


@gate(CANCEL, warn_only=True)
def cancel_reason(call: Call, state: State, history: History) -> Ruling | None:
    """Insurance covers a cancellation only for health or weather."""
    reservation = _reservation(call, state, history)
    is_insured = reservation and reservation["insurance"] == "yes"
    rests_on_it = reservation and is_insured and _needs_insurance(reservation, state)
    if rests_on_it and not history.user_said(*_COVERED_REASONS):
        return deny("Insurance covers only health and weather, and the user has named neither.")
    return None


def _bags(call: Call, state: State, history: History) -> tuple[float, float, float] | None:
    """The paid bags that the call asks for, those that are due, and those paid for already."""
    trip = call.arguments if call.tool == BOOK else _reservation(call, state, history)
    user = trip and record_in(state, "users", trip.get("user_id"))
    total, paid = (_number(call.arguments.get(n)) for n in ("total_baggages", "nonfree_baggages"))
    if not trip or not user or not isinstance(trip.get("passengers"), Sized):
        return None
    if total is None or paid is None:
        return None
    each = _FREE_BAGS[user["membership"]] + _FREE_BAGS.get(str(trip.get("cabin")), 0)
    due = max(0, total - each * len(trip["passengers"]))
    return paid, due, 0 if call.tool == BOOK else trip["nonfree_baggages"]


def _number(value: Any) -> float | None:
    try:
        return value if isinstance(value, int | float) else float(value)
    except (TypeError, ValueError):
        return None


@gate(BOOK, BAGS, group="baggage")
def bags_underpaid(call: Call, state: State, history: History) -> Ruling | None:
    """Each bag beyond the free allowance must be paid for."""
    if (bags := _bags(call, state, history)) and bags[0] < bags[1]:
        return deny(f"After the free allowance, nonfree_baggages must be {bags[1]:g}.")
    return None


@gate(BOOK, BAGS, group="baggage")
def bags_overcharged(call: Call, state: State, history: History) -> Ruling | None:
    """The customer may not be charged for a free bag."""
    if (bags := _bags(call, state, history)) and bags[0] > max(bags[1:]):
        return deny(f"That charges for free bags. nonfree_baggages must be {max(bags[1:]):g}.")
    return None


@gate(BAGS, group="baggage")
def bags_removed(call: Call, state: State, history: History) -> Ruling | None:
    """Bags may be added, and not removed."""
    if (reservation := _reservation(call, state, history)) and "total_baggages" in call.arguments:
        # The tool stores any value at all as the total, so one that is no number is caught here.
        total = _number(call.arguments["total_baggages"])
        had = _number(reservation["total_baggages"])
        if total is None or not total >= (had or 0):
            return deny(
                f"Bags can be added but not removed: total_baggages must be {had or 0:g} or more."
            )
    return None


@gate(PASSENGERS)
def passenger_count(call: Call, state: State, history: History) -> Ruling | None:
    """The number of passengers may not change."""
    reservation, passengers = _reservation(call, state, history), items_in(call, "passengers")
    if reservation and passengers is not None and len(passengers) != len(reservation["passengers"]):
        return deny("The number of passengers cannot be changed, not even by a human agent.")
    return None


def _legs(flights: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(flights, Sequence) and all(isinstance(leg, Mapping) for leg in flights):
        return [(leg.get("flight_number"), leg.get("date")) for leg in flights]
    return None


def _changes_basic_economy_legs(call: Call, state: State, history: History) -> bool:
    reservation, legs = _reservation(call, state, history), _legs(items_in(call, "flights"))
    if not reservation or legs is None or reservation["cabin"] != "basic_economy":
        return False
    return legs != _legs(reservation["flights"])


@gate(FLIGHTS)
def basic_economy(call: Call, state: State, history: History) -> Ruling | None:
    """The flights of a basic economy trip may not change."""
    stays_basic = call.arguments.get("cabin") == "basic_economy"
    if stays_basic and _changes_basic_economy_legs(call, state, history):
        return deny("Basic economy flights cannot be changed. Only the cabin can.")
    return None


@gate(FLIGHTS, warn_only=True)
def basic_economy_with_upgrade(call: Call, state: State, history: History) -> Ruling | None:
    """One call should not both upgrade from basic economy and change the flights."""
    is_upgraded = call.arguments.get("cabin") != "basic_economy"
    if is_upgraded and _changes_basic_economy_legs(call, state, history):
        return deny("This changes basic economy flights. Upgrade first, with the same flights.")
    return None


@gate(FLIGHTS)
def cabin_after_flown(call: Call, state: State, history: History) -> Ruling | None:
    """The cabin may not change once a leg has been flown."""
    reservation = _reservation(call, state, history)
    is_changed = reservation and call.arguments.get("cabin") != reservation["cabin"]
    if reservation and is_changed and _has_flown(reservation, state):
        return deny("The cabin cannot be changed once a flight of the trip has been flown.")
    return None


def _hops(call: Call, state: State) -> list[tuple[str, str]] | None:
    """Each leg's two airports. None if a flight is unknown."""
    legs = _legs(items_in(call, "flights"))
    flights = [record_in(state, "flights", number) for number, _ in legs or ()]
    hops = [(flight["origin"], flight["destination"]) for flight in flights if flight]
    return hops if legs is not None and len(hops) == len(legs) else None


def _serves(hops: list[tuple[str, str]], trip: Record) -> bool:
    origin, destination = trip.get("origin"), trip.get("destination")
    if not hops or hops[0][0] != origin:
        return False
    if any(arrival != departure for (_, arrival), (departure, _) in pairwise(hops)):
        return False
    if trip.get("flight_type") == "round_trip":
        return hops[-1][1] == origin and any(stop == destination for _, stop in hops)
    return hops[-1][1] == destination


@gate(FLIGHTS)
def route_kept(call: Call, state: State, history: History) -> Ruling | None:
    """New flights must connect, and keep the trip's origin, destination and type."""
    reservation, hops = _reservation(call, state, history), _hops(call, state)
    if not reservation or hops is None:
        return None
    old = [(leg["origin"], leg["destination"]) for leg in reservation["flights"]]
    if hops != old and not _serves(hops, reservation):
        kind, origin, destination = (
            reservation[n] for n in ("flight_type", "origin", "destination")
        )
        return deny(
            f"The trip must stay a {kind} from {origin} to {destination}. "
            "List all of its flights, the unchanged ones too."
        )
    return None


@gate(BOOK)
def itinerary(call: Call, state: State, history: History) -> Ruling | None:
    """A booking's flights must connect, and serve its route."""
    if (hops := _hops(call, state)) is not None and not _serves(hops, call.arguments):
        route = ", ".join(f"{origin}-{destination}" for origin, destination in hops) or "none"
        return deny(
            f"The flights ({route}) must connect, and match origin, destination and flight_type."
        )
    return None


@gate(BOOK)
def payment_mix(call: Call, state: State, history: History) -> Ruling | None:
    """A booking takes at most one certificate, one credit card and three gift cards."""
    entries = [each for each in items_in(call, "payment_methods") or () if isinstance(each, dict)]
    if any((_number(each.get("amount")) or 0) < 0 for each in entries):
        return deny("A payment cannot be negative.")
    # An id begins with its kind, as in gift_card_1234567.
    used = Counter(str(each.get("payment_id")).rpartition("_")[0] for each in entries)
    if any(used[source] > most for source, most in _MOST_PAYMENTS.items()):
        return deny(
            "A booking may use at most one certificate, one credit card and three gift cards."
        )
    return None


@gate(BOOK)
def max_passengers(call: Call, state: State, history: History) -> Ruling | None:
    """A booking has one to five passengers."""
    passengers = items_in(call, "passengers")
    if passengers is not None and not 1 <= len(passengers) <= 5:
        return deny("A reservation must have from one to five passengers.")
    return None


@gate(*_CHANGES)
def already_cancelled(call: Call, state: State, history: History) -> Ruling | None:
    """A cancelled reservation may not be changed."""
    reservation = _reservation(call, state, history)
    if reservation and reservation.get("status") == "cancelled":
        return deny("This reservation is already cancelled.")
    return None


@gate(CERTIFICATE)
def compensation(call: Call, state: State, history: History) -> Ruling | None:
    """Compensation needs an eligible traveller, a disrupted flight, and the set amount."""
    if not (user := record_in(state, "users", call.arguments.get("user_id"))):
        return None
    changed = history.fold(_changed_reservations, set)
    due: Counter[float | None] = Counter()
    for reservation in (state["reservations"][key] for key in user["reservations"]):
        is_valued = reservation["insurance"] == "yes" or reservation["cabin"] == "business"
        if is_valued or user["membership"] != "regular":
            statuses, travellers = _statuses(reservation, state), len(reservation["passengers"])
            if "cancelled" in statuses:
                due[100 * travellers] += 1
            if "delayed" in statuses and reservation["reservation_id"] in changed:
                due[50 * travellers] += 1
    due -= history.fold(_certificates_sent, dict).get(call.arguments["user_id"], Counter())
    if _number(call.arguments.get("amount")) not in due:
        amounts = " or ".join(f"${amount}" for amount in due)
        owed = f"can still get {amounts}" if amounts else "is owed nothing more"
        return deny(
            "Compensation is for silver, gold, insured or business travellers: $100 a passenger "
            "for a cancelled flight, or $50 for a delayed one once the reservation is changed or "
            f"cancelled. This user {owed}."
        )
    return None


def _certificates_sent(sent: dict[str, Counter[Any]], past: PastCall) -> dict[str, Counter[Any]]:
    if past.tool == CERTIFICATE and not past.failed:
        amounts = sent.setdefault(past.arguments["user_id"], Counter())
        amounts[_number(past.arguments["amount"])] += 1
    return sent


def _changed_reservations(changed: set[str], past: PastCall) -> set[str]:
    if past.tool in (CANCEL, FLIGHTS) and not past.failed:
        changed.add(past.arguments["reservation_id"])
    return changed


@gate(BOOK, CERTIFICATE, *_CHANGES, warn_only=True)
def owner(call: Call, state: State, history: History) -> Ruling | None:
    """The user must have given the id of the record's owner."""
    reservation = _reservation(call, state, history)
    user_id = reservation["user_id"] if reservation else call.arguments.get("user_id")
    if record_in(state, "users", user_id) and not history.user_said(str(user_id)):
        return deny("The user has not given the id of this record's owner. Ask for their user id.")
    return None


_READ = read_before_write(
    (BOOK, CERTIFICATE, *_CHANGES), "reservation_id", "get_reservation_details"
)
_PAPER = (
    cancel_flown,
    cancel_no_ground,
    bags_underpaid,
    bags_overcharged,
    bags_removed,
    passenger_count,
)

PACKS = {
    "paper": (*_PAPER, replace(_READ, warn_only=False)),
    "full": (
        *_PAPER,
        _READ,
        basic_economy,
        cabin_after_flown,
        route_kept,
        itinerary,
        payment_mix,
        max_passengers,
        already_cancelled,
        compensation,
        cancel_reason,
        basic_economy_with_upgrade,
        owner,
        confirm_yes((BOOK, *_CHANGES)),
    ),
}
