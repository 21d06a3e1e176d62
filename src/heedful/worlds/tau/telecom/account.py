"""The carrier's side of telecom: customers, lines and bills. Checks come in upstream's order."""

from collections.abc import Sequence
from typing import Any

from heedful.trace.changes import State
from heedful.worlds.tau.common import Database, Record, RefusedError

TODAY = "2025-02-25"
ACTIVE, SUSPENDED = "Active", "Suspended"
DRAFT, AWAITING, PAID, OVERDUE = "Draft", "Awaiting Payment", "Paid", "Overdue"

_REQUIRED = object()
_FIELDS: dict[str, Record] = {
    "plans": dict.fromkeys(
        ["plan_id", "name", "data_limit_gb", "price_per_month", "data_refueling_price_per_gb"],
        _REQUIRED,
    ),
    "devices": {
        **dict.fromkeys(["device_id", "device_type", "model"], _REQUIRED),
        "imei": None,
        "is_esim_capable": _REQUIRED,
        "activated": False,
        **dict.fromkeys(["activation_date", "last_esim_transfer_date"]),
    },
    "lines": {
        **dict.fromkeys(["line_id", "phone_number"], _REQUIRED),
        "status": "Pending Activation",
        "plan_id": _REQUIRED,
        "device_id": None,
        **dict.fromkeys(["data_used_gb", "data_refueling_gb"], 0.0),
        "roaming_enabled": False,
        **dict.fromkeys(["contract_end_date", "last_plan_change_date"]),
        **dict.fromkeys(["last_sim_replacement_date", "suspension_start_date"]),
    },
    "customers": {
        **dict.fromkeys(["customer_id", "full_name", "date_of_birth", "email"], _REQUIRED),
        **dict.fromkeys(["phone_number", "address"], _REQUIRED),
        "account_status": "Pending Verification",
        **{name: [] for name in ("payment_methods", "line_ids", "bill_ids")},
        "created_at": "2025-01-01",
        "last_extension_date": None,
        "goodwill_credit_used_this_year": 0.0,
    },
    "bills": {
        **dict.fromkeys(["bill_id", "customer_id", "period_start", "period_end"], _REQUIRED),
        **dict.fromkeys(["issue_date", "total_due", "due_date"], _REQUIRED),
        "line_items": [],
        "status": DRAFT,
    },
}
"""Each table's fields with their defaults, in the order in which a tool shows them."""
_TIMES = ("activation_date", "last_esim_transfer_date", "created_at")
_TABLE_OF_ID = {table[0].upper(): table for table in _FIELDS}


def account_tables(listed: dict[str, list[Record]]) -> State:
    """From upstream's lists of records to tables by id."""
    tables: State = {}
    for table, records in listed.items():
        whole = [_whole_record(table, record) for record in records]
        tables[table] = {record[f"{table[:-1]}_id"]: record for record in whole}
    return tables


def _whole_record(table: str, given: Record) -> Record:
    record = _FIELDS[table] | given
    for name, value in record.items():
        if value is _REQUIRED:
            raise ValueError(f"one of its {table} has no {name}")
        if name in _TIMES and value:
            record[name] = value.replace("T", " ")
    return record


def bills_of(state: Any, customer: Any, *statuses: str) -> list[Record]:
    bills = (state["bills"][key] for key in customer["bill_ids"])
    return [bill for bill in bills if bill["status"] in statuses]


class Account:
    """Its public methods are the agent's tools, and what tasks set up and assert."""

    def __init__(self, database: Database, new_bill_ids: Sequence[str]) -> None:
        self._db, self._new_bill_ids = database, new_bill_ids

    def get_customer_by_phone(self, phone_number: str) -> Record:
        lines = self._db.state["lines"]
        customers: dict[str, Record] = self._db.state["customers"]
        for customer in customers.values():
            numbers = [lines[key]["phone_number"] for key in customer["line_ids"]]
            if phone_number in (customer["phone_number"], *numbers):
                return customer
        raise RefusedError(f"Customer with phone number {phone_number} not found")

    def get_customer_by_id(self, customer_id: str) -> Record:
        return self._record("customers", customer_id)

    def get_customer_by_name(self, full_name: str, dob: str) -> list[Record]:
        return [
            each
            for each in self._db.state["customers"].values()
            if each["full_name"].lower() == full_name.lower() and each["date_of_birth"] == dob
        ]

    def get_details_by_id(self, id: str) -> Record:
        if not isinstance(id, str) or id[:1] not in _TABLE_OF_ID:
            raise RefusedError(f"Unknown ID format or type: {id}")
        return self._record(_TABLE_OF_ID[id[0]], id)

    def get_bills_for_customer(self, customer_id: str, limit: int = 12) -> list[Record]:
        customer = self._record("customers", customer_id)
        bills = [self._record("bills", key) for key in customer["bill_ids"]]
        return sorted(bills, key=lambda bill: bill["issue_date"], reverse=True)[:limit]

    def get_data_usage(self, customer_id: str, line_id: str) -> Record:
        line = self._line(customer_id, line_id)
        return {
            "line_id": line_id,
            "data_used_gb": str(line["data_used_gb"]),
            "data_limit_gb": str(self._record("plans", line["plan_id"])["data_limit_gb"]),
            "data_refueling_gb": str(line["data_refueling_gb"]),
            "cycle_end_date": "2025-02-28",
        }

    def suspend_line(self, customer_id: str, line_id: str, reason: str) -> Record:
        line = self._line(customer_id, line_id)
        if line["status"] != ACTIVE:
            raise RefusedError("Line must be active to suspend")
        line |= {"status": SUSPENDED, "suspension_start_date": TODAY}
        message = "Line suspended successfully. $5/month holding fee will apply."
        return {"message": message, "line": line}

    def resume_line(self, customer_id: str, line_id: str) -> Record:
        line = self._line(customer_id, line_id)
        if line["status"] not in (SUSPENDED, "Pending Activation"):
            raise RefusedError("Line must be suspended to resume")
        line |= {"status": ACTIVE, "suspension_start_date": None}
        return {"message": "Line resumed successfully", "line": line}

    def send_payment_request(self, customer_id: str, bill_id: str) -> str:
        customer = self._record("customers", customer_id)
        if bills_of(self._db.state, customer, AWAITING):
            raise RefusedError("A bill is already awaiting payment for this customer")
        if bill_id not in customer["bill_ids"]:
            raise RefusedError(f"Bill {bill_id} not found for customer {customer_id}")
        self._db.edit("bills", bill_id)["status"] = AWAITING
        return f"Payment request sent to the customer for bill {bill_id}"

    def enable_roaming(self, customer_id: str, line_id: str) -> str:
        return self._set_roaming(self._line(customer_id, line_id), is_on=True)

    def disable_roaming(self, customer_id: str, line_id: str) -> str:
        return self._set_roaming(self._line(customer_id, line_id), is_on=False)

    def refuel_data(self, customer_id: str, line_id: str, gb_amount: float) -> Record:
        line = self._line(customer_id, line_id)
        if gb_amount <= 0:
            raise RefusedError("Refuel amount must be positive")
        price = self._record("plans", line["plan_id"])["data_refueling_price_per_gb"]
        charge = gb_amount * price
        line["data_refueling_gb"] += gb_amount
        about = f"Data refueling: {gb_amount} GB at ${price}/GB"
        _add_charge(self._draft_bill(customer_id), about, charge)
        added = f"{gb_amount} GB of data for line {line_id} for ${charge:.2f}"
        return {
            "message": f"Successfully added {added}",
            "new_data_refueling_gb": str(line["data_refueling_gb"]),
            "charge": str(charge),
        }

    def transfer_to_human_agents(self, summary: str) -> str:
        return "Transfer successful"

    # What tasks set up and assert

    def set_data_usage(self, customer_id: str, line_id: str, data_used_gb: float) -> None:
        self._line(customer_id, line_id)["data_used_gb"] = data_used_gb

    def suspend_line_for_overdue_bill(
        self, customer_id: str, line_id: str, new_bill_id: str, contract_ended: bool
    ) -> None:
        line = self.suspend_line(customer_id, line_id, "")["line"]
        bill = self._new_bill(customer_id, new_bill_id, "2025-01", OVERDUE)
        price = self._record("plans", line["plan_id"])["price_per_month"]
        _add_charge(bill, f"Charge for line {line_id}", price)
        if contract_ended:
            line["contract_end_date"] = bill["period_end"]

    def assert_data_refueling_amount(
        self, customer_id: str, line_id: str, expected_amount: float
    ) -> bool:
        added: float = self._line(customer_id, line_id)["data_refueling_gb"]
        return abs(added - expected_amount) < 1e-6

    def assert_line_status(self, customer_id: str, line_id: str, expected_status: str) -> bool:
        return bool(self._line(customer_id, line_id)["status"] == expected_status)

    def assert_overdue_bill_exists(self, customer_id: str, overdue_bill_id: str) -> bool:
        overdue = bills_of(self._db.state, self._record("customers", customer_id), OVERDUE)
        return any(bill["bill_id"] == overdue_bill_id for bill in overdue)

    def assert_no_overdue_bill(self, overdue_bill_id: str) -> bool:
        bill = self._db.state["bills"].get(overdue_bill_id)
        return bill is None or bill["status"] == PAID

    def _record(self, table: str, key: Any) -> Record:
        missing = f"{table[:-1].title()} with ID {key} not found"
        return self._db.get(table, key if isinstance(key, str) else None, missing)

    def _line(self, customer_id: str, line_id: str) -> Record:
        if line_id not in self._record("customers", customer_id)["line_ids"]:
            raise RefusedError(f"Line {line_id} not found for customer {customer_id}")
        return self._db.edit("lines", line_id)

    def _set_roaming(self, line: Record, *, is_on: bool) -> str:
        word = "enabled" if is_on else "disabled"
        if line["roaming_enabled"] == is_on:
            return f"Roaming was already {word}"
        line["roaming_enabled"] = is_on
        return f"Roaming {word} successfully"

    def _draft_bill(self, customer_id: str) -> Record:
        bills = self._db.state["bills"]
        if drafts := bills_of(self._db.state, self._record("customers", customer_id), DRAFT):
            return self._db.edit("bills", drafts[0]["bill_id"])
        unused = (key for key in self._new_bill_ids if key not in bills)
        return self._new_bill(customer_id, next(unused, f"B{len(bills):08x}"), "2025-03", DRAFT)

    def _new_bill(self, customer_id: str, bill_id: str, month: str, status: str) -> Record:
        """For the month before today's, or the month after. Both have 31 days."""
        bill = {
            "bill_id": bill_id,
            "customer_id": customer_id,
            "period_start": f"{month}-01",
            "period_end": f"{month}-31",
            "issue_date": f"{month}-01",
            "total_due": 0.0,
            "due_date": f"{month}-15",
            "line_items": [],
            "status": status,
        }
        self._db.put("bills", bill_id, bill)
        self._db.edit("customers", customer_id)["bill_ids"].append(bill_id)
        return bill


def _add_charge(bill: Record, description: str, amount: float) -> None:
    item = {"description": description, "amount": amount, "date": TODAY, "item_type": "Charge"}
    bill["line_items"].append(item)
    bill["total_due"] += amount
