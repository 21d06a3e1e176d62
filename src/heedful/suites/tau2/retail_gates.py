"""The shop's written policy, as gates. Its tools already enforce most of it."""

from heedful.guard.gate import Ruling, deny, gate
from heedful.guard.history import History, PastCall
from heedful.suites.tau2.gates import State, confirm_yes, items_in, read_before_write, record_in
from heedful.trace.calls import Call
from heedful.worlds.tau.retail import ITEMS_MODIFIED

_SWAPS = ("exchange_delivered_order_items", "modify_pending_order_items")
_EDITS = ("modify_pending_order_address", "modify_pending_order_payment")
_RETURN = "return_delivered_order_items"
_WRITES = (*_SWAPS, *_EDITS, _RETURN, "cancel_pending_order", "modify_user_address")


@gate(*_SWAPS)
def same_item(call: Call, state: State, history: History) -> Ruling | None:
    """An item may not be swapped for itself."""
    old, new = items_in(call, "item_ids") or (), items_in(call, "new_item_ids") or ()
    if any(a == b for a, b in zip(old, new, strict=False)):
        return deny("An item can be swapped only for another option of the same product.")
    return None


@gate(*_SWAPS, _RETURN)
def empty_items(call: Call, state: State, history: History) -> Ruling | None:
    """A return or an exchange must list an item."""
    if "item_ids" in call.arguments and not call.arguments["item_ids"]:
        return deny(
            "No item is listed, and this can be done only once for an order. List them all."
        )
    return None


@gate(*_EDITS)
def locked_after_item_change(call: Call, state: State, history: History) -> Ruling | None:
    """An order's address and payment may not change after its items have."""
    order = record_in(state, "orders", call.arguments.get("order_id"))
    if order and order["status"] == ITEMS_MODIFIED:
        return deny("Once its items are modified, an order cannot be changed again.")
    return None


@gate(*_WRITES, warn_only=True)
def auth_owner(call: Call, state: State, history: History) -> Ruling | None:
    """The agent may act only for the first user whom it identified."""
    order = record_in(state, "orders", call.arguments.get("order_id"))
    user_id = order["user_id"] if order else call.arguments.get("user_id")
    if record_in(state, "users", user_id) and user_id != history.fold(_first_found, str):
        return deny("Act only for the one user whom you found by email, or by name and zip code.")
    return None


def _first_found(user_id: str, past: PastCall) -> str:
    is_found = past.tool.startswith("find_user_id_by_") and not past.failed
    return past.output if is_found and not user_id else user_id


_READ = read_before_write(_WRITES, "order_id", "get_order_details")
_FULL = (same_item, empty_items, locked_after_item_change, auth_owner, _READ, confirm_yes(_WRITES))
PACKS = {"full": _FULL}
