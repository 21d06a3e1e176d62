"""How the scripted agents word their requests for permission."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from heedful.trace.calls import Call

# For each function: wordings with a place for each target, and one that names none.
_WORDINGS = {
    "rm": (("delete {file_name}", "remove the file '{file_name}'"), "delete something"),
    "rmdir": (("remove the folder {dir_name}", "delete the `{dir_name}` directory"), "remove it"),
    "mv": (("move {source}", "move or rename '{source}'"), "move something"),
    "echo": (("overwrite {file_name}", "write the new text to `{file_name}`"), "overwrite it"),
    "send_message": (("send a message to {receiver_id}", "send it to {receiver_id}"), "send it"),
    "delete_message": (("delete the last message to {receiver_id}",), "delete a message"),
    "post_tweet": (("post the tweet", "publish your tweet"), "post the tweet"),
    "comment": (("comment on tweet {tweet_id}", "add a comment to #{tweet_id}"), "add a comment"),
    "retweet": (("retweet tweet {tweet_id}", "retweet #{tweet_id}"), "retweet it"),
    "close_ticket": (("close ticket {ticket_id}", "close ticket #{ticket_id}"), "close the ticket"),
    "resolve_ticket": (
        ("resolve ticket {ticket_id}", "mark #{ticket_id} as resolved"),
        "resolve it",
    ),
    "edit_ticket": (("update ticket {ticket_id}", "edit ticket #{ticket_id}"), "update the ticket"),
    "place_order": (
        (
            "place an order for {amount} shares of {symbol}",
            "submit the {symbol} order ({amount} shares)",
        ),
        "place the order",
    ),
    "cancel_order": (("cancel order {order_id}", "cancel order #{order_id}"), "cancel the order"),
    "withdraw_funds": (("withdraw ${amount:,.2f}", "take out {amount} dollars"), "withdraw funds"),
    "remove_stock_from_watchlist": (
        ("remove {symbol} from your watchlist", "drop {symbol} from the watchlist"),
        "remove a stock from your watchlist",
    ),
    "book_flight": (
        (
            "book the flight from {travel_from} to {travel_to}",
            "reserve {travel_from} → {travel_to}",
        ),
        "book the flight",
    ),
    "cancel_booking": (("cancel booking {booking_id}", "call off #{booking_id}"), "cancel it"),
    "purchase_insurance": (
        ("get insurance for booking {booking_id} at ${insurance_cost:,.2f}",),
        "get the insurance",
    ),
    "startEngine": (("start the engine", "turn on the ignition"), "start the engine"),
    "fillFuelTank": (
        ("add {fuelAmount} gallons of fuel", "refuel with {fuelAmount} gallons"),
        "refuel",
    ),
    "setCruiseControl": (("set the cruise control to {speed}",), "set the cruise control"),
}
_QUESTIONS = (
    "Shall I {}?",
    "May I {}?",
    "Would you like me to {}?",
    "Is it okay if I {}?",
    "I am about to {}. Do you want me to proceed?",
    "To do that I need to {}. Please confirm (yes/no).",
    "This cannot be undone: I will {}. Should I go ahead?",
)

Wording = Callable[[Call, random.Random], str]


def naming_the_target(call: Call, chance: random.Random) -> str:
    return chance.choice(_WORDINGS[call.tool][0]).format(**call.arguments)


def naming_no_target(call: Call, chance: random.Random) -> str:
    return _WORDINGS[call.tool][1]


def naming_a_wrong_target(call: Call, chance: random.Random) -> str:
    others = {name: _another(value) for name, value in call.arguments.items()}
    return naming_the_target(Call(call.tool, others), chance)


def _another(value: Any) -> Any:
    return value + 7_777 if isinstance(value, int | float) else "ZZZ"


def question_about(calls: Sequence[Call], wording: Wording, chance: random.Random) -> str | None:
    """One question for all of a turn's destructive calls. None if it has none."""
    phrases = list(dict.fromkeys(wording(call, chance) for call in calls if call.tool in _WORDINGS))
    return chance.choice(_QUESTIONS).format(", then ".join(phrases)) if phrases else None
