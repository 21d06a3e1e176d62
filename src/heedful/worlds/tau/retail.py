"""The shop's tools. Checks come in upstream's order, since the first error is what shows."""

import json
from collections import Counter
from typing import Any

from heedful.trace.changes import State
from heedful.worlds.tau.common import Domain, Record, RefusedError, Tools, as_floats, text
from heedful.worlds.tau.descriptions import reading_tool

ITEMS_MODIFIED = "pending (item modified)"
_CANCEL_REASONS = ("no longer needed", "ordered by mistake")
_ORDER_NULLS = (
    *("cancel_reason", "exchange_items", "exchange_new_items", "exchange_payment_method_id"),
    *("exchange_price_difference", "return_items", "return_payment_method_id"),
)
_NOT_PENDING = "Non-pending order cannot be modified"


class RetailTools(Tools):
    def get_user_details(self, user_id: str) -> Record:
        return self._db.get("users", user_id, "User not found")

    def get_order_details(self, order_id: str) -> Record:
        return self._db.get("orders", order_id, "Order not found")

    def get_product_details(self, product_id: str) -> Record:
        return self._db.get("products", product_id, "Product not found")

    def get_item_details(self, item_id: str) -> Record:
        for product in self._db.state["products"].values():
            if item_id in product["variants"]:
                return dict(product["variants"][item_id])
        raise RefusedError("Item not found")

    def list_all_product_types(self) -> str:
        products = self._db.state["products"].values()
        return json.dumps({each["name"]: each["product_id"] for each in products}, sort_keys=True)

    def find_user_id_by_email(self, email: str) -> str:
        wanted = email.lower()
        for user_id, user in self._db.state["users"].items():
            if user["email"].lower() == wanted:
                return str(user_id)
        raise RefusedError("User not found")

    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        wanted = [first_name.lower(), last_name.lower()]
        for user_id, user in self._db.state["users"].items():
            name = user["name"]["first_name"], user["name"]["last_name"]
            if user["address"]["zip"] == zip and [part.lower() for part in name] == wanted:
                return str(user_id)
        raise RefusedError("User not found")

    def modify_user_address(
        self,
        user_id: str,
        address1: str,
        address2: str,
        city: str,
        state: str,
        country: str,
        zip: str,
    ) -> Record:
        user = self._db.edit("users", user_id, "User not found")
        user["address"] = self._address(address1, address2, city, country, state, zip)
        return user

    def modify_pending_order_address(
        self,
        order_id: str,
        address1: str,
        address2: str,
        city: str,
        state: str,
        country: str,
        zip: str,
    ) -> Record:
        order = self._order(order_id, self._editable(), _NOT_PENDING)
        order["address"] = self._address(address1, address2, city, country, state, zip)
        return order

    def cancel_pending_order(self, order_id: str, reason: str) -> Record:
        order = self._order(order_id, ["pending"], "Non-pending order cannot be cancelled")
        if reason not in _CANCEL_REASONS:
            raise RefusedError("Invalid reason")
        for entry in list(order["payment_history"]):  # earlier refunds too
            self._book(order, entry["payment_method_id"], "refund", entry["amount"])
        order |= {"status": "cancelled", "cancel_reason": reason}
        return order

    def modify_pending_order_payment(self, order_id: str, payment_method_id: str) -> Record:
        order = self._order(order_id, self._editable(), _NOT_PENDING)
        method, history = self._method(order, payment_method_id), order["payment_history"]
        if [entry["transaction_type"] for entry in history] != ["payment"]:
            raise RefusedError("There should be exactly one payment for a pending order")
        old_method_id, amount = history[0]["payment_method_id"], history[0]["amount"]
        if old_method_id == payment_method_id:
            raise RefusedError("The new payment method should be different from the current one")
        _require_balance(method, amount, "the order")
        self._book(order, payment_method_id, "payment", amount)
        self._book(order, old_method_id, "refund", amount)
        return order

    def modify_pending_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, ["pending"], _NOT_PENDING)
        _require_items(order, item_ids, "{} not found")
        if len(item_ids) != len(new_item_ids):
            raise RefusedError("The number of items to be exchanged should match")
        must_differ = not self.is_first_edition
        variants, rise = self._replacements(order, item_ids, new_item_ids, must_differ)
        _require_balance(self._method(order, payment_method_id), rise, "the new item")
        amount = abs(rise) if self.is_first_edition else float(abs(rise))
        self._book(order, payment_method_id, "payment" if rise > 0 else "refund", amount)
        for old_id, variant in zip(item_ids, variants, strict=True):
            # Upstream's bug, which its reference states hold: all get the last one's details.
            details = variant if self.is_first_edition else variants[-1]
            _item(order, old_id).update(
                item_id=variant["item_id"], price=details["price"], options=details["options"]
            )
        order["status"] = ITEMS_MODIFIED
        return order

    def exchange_delivered_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, ["delivered"], "Non-delivered order cannot be exchanged")
        _require_items(order, item_ids, "Number of {} not found.")
        if len(item_ids) != len(new_item_ids):
            raise RefusedError("The number of items to be exchanged should match.")
        rise = round(self._replacements(order, item_ids, new_item_ids, must_differ=False)[1], 2)
        _require_balance(self._method(order, payment_method_id), rise, "the price difference")
        order |= {
            "status": "exchange requested",
            "exchange_items": sorted(item_ids),
            "exchange_new_items": sorted(new_item_ids),
            "exchange_payment_method_id": payment_method_id,
            "exchange_price_difference": rise,
        }
        return order

    def return_delivered_order_items(
        self, order_id: str, item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, ["delivered"], "Non-delivered order cannot be returned")
        is_original = payment_method_id == order["payment_history"][0]["payment_method_id"]
        if self._method(order, payment_method_id)["source"] != "gift_card" and not is_original:
            raise RefusedError("Payment method should be the original payment method")
        _require_items(order, item_ids, "Some item not found")
        order |= {
            "status": "return requested",
            "return_items": sorted(item_ids),
            "return_payment_method_id": payment_method_id,
        }
        return order

    def _order(self, order_id: str, statuses: list[str], refusal: str) -> Record:
        if self.get_order_details(order_id)["status"] not in statuses:
            raise RefusedError(refusal)
        return self._db.edit("orders", order_id)

    def _editable(self) -> list[str]:
        return ["pending"] if self.is_first_edition else ["pending", ITEMS_MODIFIED]

    def _address(self, *values: Any) -> Record:
        names = ("address1", "address2", "city", "country", "state", "zip")
        return {
            name: value if self.is_first_edition else text(value, name)
            for name, value in zip(names, values, strict=True)
        }

    def _method(self, order: Record, method_id: str) -> Record:
        methods = self._db.edit("users", order["user_id"])["payment_methods"]
        if method_id not in methods:
            raise RefusedError("Payment method not found")
        method: Record = methods[method_id]
        return method

    def _book(self, order: Record, method_id: str, kind: str, amount: float) -> None:
        method = self._method(order, method_id)
        entry = {"transaction_type": kind, "amount": amount, "payment_method_id": method_id}
        order["payment_history"].append(entry)
        if method["source"] == "gift_card":
            method["balance"] = round(
                method["balance"] + (amount if kind == "refund" else -amount), 2
            )

    def _replacements(
        self, order: Record, item_ids: list[str], new_item_ids: list[str], must_differ: bool
    ) -> tuple[list[Record], float]:
        """The new variants, and by how much they are dearer, unrounded."""
        variants, rise = [], 0
        for old_id, new_id in zip(item_ids, new_item_ids, strict=True):
            if must_differ and old_id == new_id:
                raise RefusedError("The new item id should be different from the old item id")
            item = _item(order, old_id)
            variant = self.get_product_details(item["product_id"])["variants"].get(new_id)
            if variant is None:
                raise RefusedError("Variant not found")
            if not variant["available"]:
                raise RefusedError(f"New item {new_id} not found or available")
            variants.append(variant)
            rise += variant["price"] - item["price"]
        return variants, rise


def _item(order: Record, item_id: str) -> Record:
    for item in order["items"]:
        if item["item_id"] == item_id:
            found: Record = item
            return found
    raise RefusedError(f"Item {item_id} not found")


def _require_items(order: Record, item_ids: list[str], refusal: str) -> None:
    if lacking := Counter(list(item_ids)) - Counter(item["item_id"] for item in order["items"]):
        raise RefusedError(refusal.format(next(iter(lacking))))


def _require_balance(method: Record, amount: float, purpose: str) -> None:
    if method["source"] == "gift_card" and method["balance"] < amount:
        raise RefusedError(f"Insufficient gift card balance to pay for {purpose}")


class FirstEditionRetail(RetailTools):
    is_first_edition = True

    def think(self, thought: str) -> str:
        return ""


def _as_typed(state: State) -> None:
    for product in state["products"].values():
        as_floats(product["variants"].values(), "price")
    for user in state["users"].values():
        as_floats(user["payment_methods"].values(), "balance")
    for order in state["orders"].values():
        as_floats(order["items"], "price")
        as_floats(order["payment_history"], "amount")
        order |= dict.fromkeys(_ORDER_NULLS)


RETAIL = Domain(
    name="retail",
    owned="orders",
    tools=lambda edition: FirstEditionRetail if edition.is_first else RetailTools,
    as_typed=_as_typed,
    newer_tools={
        # Newer than the wheel, so the wording is ours.
        "get_product_details": reading_tool(
            "get_item_details",
            "Look up one item's options, price and availability.",
            "item_id",
            "An item's id, such as '1008292230'. A product's id will not do.",
        )
    },
)
