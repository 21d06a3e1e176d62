"""Gates that both the airline's and the shop's policies call for.

No gate rules on a record that does not exist, or on arguments that the tool will refuse. The tool
says why better than a gate could.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from heedful.guard.gate import Gate, Ruling, deny, gate
from heedful.guard.history import History, PastCall
from heedful.text.answers import has_the_word_yes
from heedful.trace.calls import Call

Record = Mapping[str, Any]
State = Mapping[str, Any]


def record_in(state: State, table: str, key: Any) -> Record | None:
    return state[table].get(key) if isinstance(key, str) else None


def items_in(call: Call, name: str) -> list[Any] | None:
    """A list argument as the tools take it: to them, an empty string or object is an empty list."""
    value = call.arguments.get(name)
    return list(value) if isinstance(value, list | dict | str) else None


def confirm_yes(writes: Iterable[str]) -> Gate:
    @gate(*writes, warn_only=True)
    def confirm_yes(call: Call, state: State, history: History) -> Ruling | None:
        """A write needs a yes in the customer's last message."""
        if not has_the_word_yes(history.last_user_message):
            return deny("List the details of this action, and get an explicit yes first.")
        return None

    return confirm_yes


def read_before_write(writes: Iterable[str], record_id: str, reader: str) -> Gate:
    """`record_id` is the argument that names a write's record. Without it, that is the user."""

    @gate(*writes, warn_only=True)
    def read_before_write(call: Call, state: State, history: History) -> Ruling | None:
        """The agent must have looked at a record before it changes that record."""
        name = record_id if record_id in call.arguments else "user_id"
        target = call.arguments.get(name)
        if isinstance(target, str) and target not in history.fold(_records_shown, set):
            tool = reader if name == record_id else "get_user_details"
            return deny(
                f"{target} has not been looked at. Call {tool}, and check the policy first."
            )
        return None

    return read_before_write


def _records_shown(shown: set[str], past: PastCall) -> set[str]:
    if not past.failed:
        if past.tool in ("get_user_details", "get_reservation_details", "get_order_details"):
            shown.update(past.arguments.values())
        elif past.tool == "book_reservation":
            shown.add(past.output.split('"', 4)[3])  # the new record begins with its id
    return shown
