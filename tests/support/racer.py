"""One of several processes that race for approvals and for orders' balances, and may be killed."""

import os
import random
import re
import signal
import sqlite3
import sys
import time
from contextlib import suppress

import heedful

record, rounds, seed = sys.argv[1], int(sys.argv[2]), sys.argv[3]
bank, chance = sqlite3.connect("bank.db", isolation_level=None, timeout=60), random.Random(seed)
bank.execute("PRAGMA synchronous = off")


def pay(kind, order_id, amount):
    """It may die just before it pays, or just after."""
    for step in ("SELECT ?, ?, ?", "INSERT INTO payments VALUES (?, ?, ?)"):
        time.sleep(0.005)
        bank.execute(step, (kind, order_id, amount)).fetchall()
        if chance.random() < 0.03:
            os.kill(os.getpid(), signal.SIGKILL)
    return "Paid."


@heedful.gate("refund")
def balance(call, state, history):
    if state[call.arguments["order_id"]] + call.arguments["amount"] > 80:
        return heedful.deny("Nothing is left.")
    return None


@heedful.gate("bonus")
def by_a_person(call, state, history):
    return heedful.ask("Sure?")


def refunded(context):
    sums = "SELECT order_id, sum(amount) FROM payments WHERE kind = 'refund' GROUP BY order_id"
    return dict.fromkeys(range(rounds), 0) | dict(bank.execute(sums).fetchall())


guard = heedful.Guard(balance, by_a_person, state=refunded, record=record)


@guard.wrap
@heedful.tool("destructive", lock="order_id")
def refund(order_id: int, amount: int):
    return pay("refund", order_id, amount)


@guard.wrap
def bonus(order_id: int):
    return pay("bonus", order_id, 500)


if seed == "prepare":
    with guard.conversation("shared"):
        for order in range(rounds):
            bonus(order)
    for held in guard.held:
        guard.approve(held.id)
    sys.exit()

approved = {each.call.arguments["order_id"]: each.id for each in guard.answered}
for order in range(rounds):
    with guard.conversation(f"tab-{seed}"):
        for _ in range(2):
            # Had its holder been alive, this would have waited. The bank shows what it did.
            while id := re.search(r"heedful unlock (\w+)", refund(order, 40)):
                with suppress(heedful.HeedfulError):
                    guard.unlock(id[1])
    if order in approved and chance.random() < 0.5:
        with suppress(heedful.HeedfulError):
            guard.run(approved[order])
    else:
        with guard.conversation("shared"):
            bonus(order)
