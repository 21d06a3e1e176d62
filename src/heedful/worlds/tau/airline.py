"""The airline's tools. Checks come in upstream's order, since the first error is what shows."""

from collections.abc import Callable, Iterator
from typing import Any

from heedful.trace.changes import State
from heedful.worlds.tau.common import (
    Domain,
    Edition,
    Record,
    RefusedError,
    Tools,
    as_floats,
    one_of,
    text,
    whole,
)

NOW = "2024-05-15T15:00:00"
CABINS = ("business", "economy", "basic_economy")
BAG_PRICE, INSURANCE_PRICE = 50, 30

_LEG_FIELDS = ("flight_number", "origin", "destination", "date", "price")
_LONGEST_HISTORY = 4_096
"""Ours. Each cancellation doubles a payment history."""
_NEW_RESERVATIONS = ("HATHAT", "HATHAU", "HATHAV")
_NEW_CERTIFICATES = ("certificate_3221322", "certificate_3221323", "certificate_3221324")
_AIRPORTS = {
    "SFO": "San Francisco",
    "JFK": "New York",
    "LAX": "Los Angeles",
    "ORD": "Chicago",
    "DFW": "Dallas",
    "DEN": "Denver",
    "SEA": "Seattle",
    "ATL": "Atlanta",
    "MIA": "Miami",
    "BOS": "Boston",
    "PHX": "Phoenix",
    "IAH": "Houston",
    "LAS": "Las Vegas",
    "MCO": "Orlando",
    "EWR": "Newark",
    "CLT": "Charlotte",
    "MSP": "Minneapolis",
    "DTW": "Detroit",
    "PHL": "Philadelphia",
    "LGA": "LaGuardia",
}

Shape = dict[str, Callable[[Any, str], Any]]
_LEG: Shape = {"flight_number": text, "date": text}
_PASSENGER: Shape = {"first_name": text, "last_name": text, "dob": text}
_PAYMENT: Shape = {"payment_id": text, "amount": whole}


class AirlineTools(Tools):
    def get_user_details(self, user_id: str) -> Record:
        return self._db.get("users", user_id, f"User {user_id} not found")

    def get_reservation_details(self, reservation_id: str) -> Record:
        return self._db.get(
            "reservations", reservation_id, f"Reservation {reservation_id} not found"
        )

    def list_all_airports(self) -> Any:
        return [{"iata": code, "city": city} for code, city in _AIRPORTS.items()]

    def get_flight_status(self, flight_number: str, date: str) -> str:
        return str(self._flight_on(flight_number, date)[1]["status"])

    def search_direct_flight(self, origin: str, destination: str, date: str) -> list[Record]:
        return [self._offer(f, date, None) for f in self._available(origin, destination, date)]

    def search_onestop_flight(self, origin: str, destination: str, date: str) -> list[list[Record]]:
        pairs = []
        onward: dict[str, list[Record]] = {}
        for first in self._available(origin, None, date):
            arrival = first["scheduled_arrival_time_est"]
            day = f"2024-05-{int(date[-2:]) + 1}" if "+1" in arrival else date
            priced_on = date if self.is_first_edition else day  # its bug
            if day not in onward:
                onward[day] = list(self._available(None, destination, day))
            pairs += [
                [self._offer(first, date, date), self._offer(second, priced_on, day)]
                for second in onward[day]
                if second["origin"] == first["destination"]
                and second["scheduled_departure_time_est"] >= arrival
            ]
        return pairs

    def book_reservation(
        self,
        user_id: str,
        origin: str,
        destination: str,
        flight_type: str,
        cabin: str,
        flights: list[Any],
        passengers: list[Any],
        payment_methods: list[Any],
        total_baggages: int,
        nonfree_baggages: int,
        insurance: str,
    ) -> Record:
        flights = self._shaped(flights, _LEG, "flights")
        passengers = self._shaped(passengers, _PASSENGER, "passengers")
        payments = self._shaped(payment_methods, _PAYMENT, "payment_methods")
        self.get_user_details(user_id)
        reservation = self._checked(
            {
                "reservation_id": self._new_reservation_id(),
                "user_id": user_id,
                "origin": origin,
                "destination": destination,
                "flight_type": flight_type,
                "cabin": cabin,
                "flights": [],
                "passengers": passengers,
                "payment_history": payments,
                "created_at": NOW,
                "total_baggages": total_baggages,
                "nonfree_baggages": nonfree_baggages,
                "insurance": insurance,
            }
        )
        legs = [self._fared(leg, cabin, len(passengers)) for leg in flights]
        reservation["flights"] = legs
        each = sum(leg["price"] for leg in legs) + (INSURANCE_PRICE if insurance == "yes" else 0)
        user = self._db.edit("users", user_id)
        _pay(
            user["payment_methods"], payments, each * len(passengers) + BAG_PRICE * nonfree_baggages
        )
        self._take_seats(legs, cabin, len(passengers))
        self._db.put("reservations", reservation["reservation_id"], reservation)
        user["reservations"].append(reservation["reservation_id"])
        return reservation

    def cancel_reservation(self, reservation_id: str) -> Record:
        reservation = self._edit(reservation_id)
        if len(reservation["payment_history"]) > _LONGEST_HISTORY:
            raise ValueError("the reservation has been cancelled too many times")
        reservation["payment_history"] += [
            {"payment_id": paid["payment_id"], "amount": -paid["amount"]}
            for paid in reservation["payment_history"]
        ]
        reservation["status"] = "cancelled"
        return reservation

    def update_reservation_flights(
        self, reservation_id: str, cabin: str, flights: list[Any], payment_id: str
    ) -> Record:
        flights = self._shaped(flights, _LEG, "flights")
        reservation = self._edit(reservation_id)
        travellers, old_legs = len(reservation["passengers"]), reservation["flights"]
        keepable = old_legs[::-1] if cabin == reservation["cabin"] else []
        kept = {(leg["flight_number"], leg["date"]): leg for leg in keepable}
        legs = []
        for leg in flights:
            old = kept.get((leg["flight_number"], leg["date"]))
            legs.append(self._merged(leg, old) if old else self._fared(leg, cabin, travellers))
        rise = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in old_legs)
        self._charge(reservation, payment_id, rise * travellers)
        reservation["flights"] = legs
        self._store_cabin(reservation, cabin)
        return reservation

    def update_reservation_baggages(
        self, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
    ) -> Record:
        reservation = self._edit(reservation_id)
        added = max(0, nonfree_baggages - reservation["nonfree_baggages"])
        self._charge(reservation, payment_id, BAG_PRICE * added)
        reservation |= {"total_baggages": total_baggages, "nonfree_baggages": nonfree_baggages}
        return reservation

    def update_reservation_passengers(self, reservation_id: str, passengers: list[Any]) -> Record:
        if all(isinstance(passenger, dict) for passenger in passengers):
            passengers = self._shaped(passengers, _PASSENGER, "passengers")
        reservation = self._edit(reservation_id)
        if len(passengers) != len(reservation["passengers"]):
            raise RefusedError("Number of passengers does not match")
        reservation["passengers"] = passengers
        return reservation

    def send_certificate(self, user_id: str, amount: int) -> str:
        methods = self._db.edit("users", user_id, f"User {user_id} not found")["payment_methods"]
        if (new_id := next((one for one in _NEW_CERTIFICATES if one not in methods), None)) is None:
            raise RefusedError("Too many certificates")
        value = amount if self.is_first_edition else float(amount)
        methods[new_id] = {"source": "certificate", "id": new_id, "amount": value}
        return f"Certificate {new_id} added to user {user_id} with amount {amount}."

    def _edit(self, reservation_id: str) -> Record:
        self.get_reservation_details(reservation_id)
        return self._db.edit("reservations", reservation_id)

    def _flight_on(self, number: str, date: str) -> tuple[Record, Record]:
        flight = self._db.get("flights", number, f"Flight {number} not found")
        if date not in flight["dates"]:
            raise RefusedError(f"Flight {number} not found on date {date}")
        return flight, flight["dates"][date]

    def _available(
        self, origin: str | None, destination: str | None, date: str
    ) -> Iterator[Record]:
        for flight in self._db.state["flights"].values():
            if (
                origin in (None, flight["origin"])
                and destination in (None, flight["destination"])
                and flight["dates"].get(date, {}).get("status") == "available"
            ):
                yield flight

    def _fared(self, leg: Record, cabin: str, travellers: int) -> Record:
        number, date = leg["flight_number"], leg["date"]
        flight, day = self._flight_on(number, date)
        if day["status"] != "available":
            raise RefusedError(f"Flight {number} not available on date {date}")
        if day["available_seats"][cabin] < travellers:
            raise RefusedError(f"Not enough seats on flight {number}")
        route = {"origin": flight["origin"], "destination": flight["destination"]}
        booked = {"flight_number": number, **route, "date": date, "price": day["prices"][cabin]}
        return self._merged(leg, booked)

    def _charge(self, reservation: Record, payment_id: str, amount: int) -> None:
        method = self._db.edit("users", reservation["user_id"])["payment_methods"].get(payment_id)
        if method is None:
            raise RefusedError("Payment method not found")
        if method["source"] == "certificate":
            raise RefusedError("Certificate cannot be used to update reservation")
        if method["source"] == "gift_card":
            if method["amount"] < amount:
                raise RefusedError("Gift card balance is not enough")
            method["amount"] -= amount
        if amount != 0:
            entry = {"payment_id": payment_id, "amount": amount}
            reservation["payment_history"] += self._shaped([entry], _PAYMENT, "the charge")

    # The rest is what the first edition does differently.

    def _shaped(self, items: Any, shape: Shape, name: str) -> list[Record]:
        """Other keys are dropped."""
        if not all(isinstance(item, dict) and item.keys() >= shape.keys() for item in items):
            raise ValueError(f"each of {name} must be an object with {', '.join(shape)}")
        return [
            {field: check(item[field], field) for field, check in shape.items()} for item in items
        ]

    def _checked(self, reservation: Record) -> Record:
        one_of(reservation["flight_type"], "flight_type", ("round_trip", "one_way"))
        one_of(reservation["cabin"], "cabin", CABINS)
        one_of(reservation["insurance"], "insurance", ("yes", "no"))
        places = {name: text(reservation[name], name) for name in ("origin", "destination")}
        bags = {n: whole(reservation[n], n) for n in ("total_baggages", "nonfree_baggages")}
        return {**reservation, **places, **bags, "status": None}

    def _new_reservation_id(self) -> str:
        for new_id in _NEW_RESERVATIONS:
            if new_id not in self._db.state["reservations"]:
                return new_id
        if self.is_first_edition:
            return _NEW_RESERVATIONS[-1]
        raise RefusedError("Too many reservations")

    def _offer(self, flight: Record, date: str, shown_date: str | None) -> Record:
        day = flight["dates"][date]
        return {
            **{name: flight[name] for name in ("flight_number", "origin", "destination")},
            "status": "available",
            **{name: value for name, value in flight.items() if name.startswith("scheduled")},
            "date": shown_date,
            "available_seats": day.get("available_seats"),
            "prices": day.get("prices"),
        }

    def _merged(self, given: Record, booked: Record) -> Record:
        return dict(booked)

    def _take_seats(self, legs: list[Record], cabin: str, travellers: int) -> None:
        for leg in legs:
            day = self._db.edit("flights", leg["flight_number"])["dates"][leg["date"]]
            day["available_seats"][cabin] -= travellers

    def _store_cabin(self, reservation: Record, cabin: str) -> None:
        reservation["cabin"] = cabin


def _pay(methods: dict[str, Record], payments: list[Record], price: int) -> None:
    for payment in payments:
        method_id = payment["payment_id"]
        if method_id not in methods:
            raise RefusedError(f"Payment method {method_id} not found")
        if "amount" in methods[method_id] and methods[method_id]["amount"] < payment["amount"]:
            raise RefusedError(f"Not enough balance in payment method {method_id}")
    if (paid := sum(payment["amount"] for payment in payments)) != price:
        raise RefusedError(
            f"Payment amount does not add up, total price is {price}, but paid {paid}"
        )
    for payment in payments:
        method = methods[payment["payment_id"]]  # a certificate listed twice is gone by now
        if method["source"] == "gift_card":
            method["amount"] -= payment["amount"]
        elif method["source"] == "certificate":
            del methods[payment["payment_id"]]


class FirstEditionAirline(AirlineTools):
    is_first_edition = True

    def think(self, thought: str) -> str:
        return ""

    def list_all_airports(self) -> Any:
        return _AIRPORTS

    def _shaped(self, items: Any, shape: Shape, name: str) -> list[Record]:
        unchecked: list[Record] = items
        return unchecked

    def _checked(self, reservation: Record) -> Record:
        return reservation

    def _offer(self, flight: Record, date: str, shown_date: str | None) -> Record:
        offer = super()._offer(flight, date, shown_date)
        return {name: value for name, value in offer.items() if value is not None}

    def _merged(self, given: Record, booked: Record) -> Record:
        return given | {name: booked[name] for name in ("price", "origin", "destination")}

    def _take_seats(self, legs: list[Record], cabin: str, travellers: int) -> None:
        pass


class EarliestAirline(FirstEditionAirline):
    """Charges for a change of cabin, and does not store it."""

    def _store_cabin(self, reservation: Record, cabin: str) -> None:
        pass


def _tools(edition: Edition) -> type[Tools]:
    if not edition.is_first:
        return AirlineTools
    return EarliestAirline if edition.drops_cabin else FirstEditionAirline


def _as_typed(state: State) -> None:
    for reservation in state["reservations"].values():
        legs = reservation["flights"]
        reservation["flights"] = [{name: leg[name] for name in _LEG_FIELDS} for leg in legs]
        reservation["status"] = None
    for user in state["users"].values():
        as_floats(user["payment_methods"].values(), "amount")


def _as_first_edition(state: State) -> None:
    state["flights"]["HAT018"]["dates"]["2024-05-11"]["status"] = "landed"
    state["reservations"]["Z7GOZK"] |= {"flight_type": "one_way", "destination": "EWR"}


AIRLINE = Domain(
    name="airline",
    owned="reservations",
    tools=_tools,
    as_typed=_as_typed,
    as_first_edition=_as_first_edition,
)
