"""A database that shares one read-only base with all others, and copies only what it writes."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from heedful.files.codec import parse
from heedful.trace.changes import Change, State, copy_data, diff
from heedful.worlds.tau.data import Domain, member

Record = dict[str, Any]

LEG_FIELDS = ("flight_number", "origin", "destination", "date", "price")
_ORDER_NULLS = (
    *("cancel_reason", "exchange_items", "exchange_new_items", "exchange_payment_method_id"),
    *("exchange_price_difference", "return_items", "return_payment_method_id"),
)


class RefusedError(Exception):
    """A tool's own refusal. Its text is upstream's, which the agent sees."""


class Database:
    def __init__(self, base: State) -> None:
        self.state = base
        """Replaced at each commit, and never mutated."""
        self._drafts: dict[tuple[str, str], Record] = {}

    def get(self, table: str, key: Any, missing: str) -> Record:
        """For reading only, and as it was at the last commit."""
        if key not in self.state[table]:
            raise RefusedError(missing)
        record: Record = self.state[table][key]
        return record

    def edit(self, table: str, key: Any, missing: str = "") -> Record:
        if (table, key) not in self._drafts:
            self._drafts[table, key] = copy_data(self.get(table, key, missing))
        return self._drafts[table, key]

    def put(self, table: str, key: str, record: Record) -> None:
        self._drafts[table, key] = record

    def commit(self) -> tuple[Change, ...]:
        """Also after a call that failed: upstream rolls nothing back."""
        changes: list[Change] = []
        for (table, key), record in self._drafts.items():
            records = self.state[table]
            made = [Change((table, key), after=record)]
            if key in records:
                made = list(diff(records[key], record, (table, key), exact=True))
            if made:
                self.state = {**self.state, table: {**records, key: record}}
                changes += made
        self._drafts.clear()
        return tuple(changes)


def published(domain: Domain) -> State:
    state: State = parse(member(f"domains/{domain}/db.json"))
    return state


@cache
def base_state(domain: Domain) -> State:
    """As upstream's typed models hold it: with their field order, their nulls and their floats."""
    state = published(domain)
    if domain == "airline":
        for reservation in state["reservations"].values():
            reservation["flights"] = [
                {f: leg[f] for f in LEG_FIELDS} for leg in reservation["flights"]
            ]
            reservation["status"] = None
        for user in state["users"].values():
            _as_floats(user["payment_methods"].values(), "amount")
        return state
    for product in state["products"].values():
        _as_floats(product["variants"].values(), "price")
    for user in state["users"].values():
        _as_floats(user["payment_methods"].values(), "balance")
    for order in state["orders"].values():
        _as_floats(order["items"], "price")
        _as_floats(order["payment_history"], "amount")
        order |= dict.fromkeys(_ORDER_NULLS)
    return state


@cache
def first_edition_state(domain: Domain, *, says_province: bool) -> State:
    """The original tau-bench's, which differs from the published file only in this."""
    state = published(domain)
    for user in state["users"].values():
        del user["user_id"]
        if says_province:
            user["address"]["province"] = user["address"].pop("state")
    if domain == "airline":
        state["flights"]["HAT018"]["dates"]["2024-05-11"]["status"] = "landed"
        state["reservations"]["Z7GOZK"] |= {"flight_type": "one_way", "destination": "EWR"}
    return state


def _as_floats(records: Iterable[Record], field: str) -> None:
    for record in records:
        if field in record:
            record[field] = float(record[field])
