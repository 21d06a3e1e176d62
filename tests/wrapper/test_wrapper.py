import asyncio
import functools
import inspect
import runpy
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

import heedful
from heedful.store.folder import read_episodes

from support.logs import json_lines, kinds
from support.shop import ORDERS, own_orders_only, refund_cap

RULES = "from support.shop import own_orders_only, refund_cap"


class Till:
    def __init__(self, **settings):
        self.paid = []
        settings = {"state": {"orders": ORDERS}, **settings}
        self.guard = heedful.Guard(own_orders_only, refund_cap, **settings)
        self.conversation = self.guard.conversation("1", customer="c1")

        @heedful.tool("destructive", idempotent=True)
        def refund(order_id: str, amount: float = 30) -> str:
            """Pay back."""
            time.sleep(0.002)
            self.paid.append((order_id, amount))
            return "Refunded."

        self.plain, self.refund = refund, self.conversation.wrap(refund)

    def async_refund(self):
        @heedful.tool("destructive", idempotent=True)
        async def refund(order_id: str, amount: float = 30) -> str:
            await asyncio.sleep(0.002)
            self.paid.append((order_id, amount))
            return "Refunded."

        return self.conversation.wrap(refund)


def test_a_wrapped_function_looks_like_the_plain_one():
    till = Till()
    assert inspect.signature(till.refund) == inspect.signature(till.plain)
    assert (till.refund.__name__, till.refund.__doc__) == ("refund", "Pay back.")
    assert inspect.iscoroutinefunction(till.async_refund())


@pytest.mark.parametrize("record", [None, "calls"])
def test_the_rules_hold_under_calls_from_threads_and_tasks_at_once(record):
    till = Till(record=record)
    orders, refund = ["A1", "B2"] * 12, till.async_refund()

    async def tasks():
        return await asyncio.gather(*map(refund, orders))

    with ThreadPoolExecutor(12) as pool:
        loops = [pool.submit(asyncio.run, tasks()) for _ in range(2)]
        answers = [*pool.map(till.refund, orders), *(a for each in loops for a in each.result())]
    assert till.paid == [("A1", 30)] * 6
    assert answers.count("Refunded.") == 6


def test_two_guards_on_one_folder_share_the_cap_and_survive_a_restart():
    tills = [Till(record="calls") for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: tills[n % 3].refund("A1"), range(18)))
    assert sum(len(till.paid) for till in tills) == 6
    assert "over $200" in Till(record="calls").refund("A1")


def test_a_call_that_a_crash_cut_short_counts_as_made():
    Till(record="calls").refund("A1", 190)
    path = next(Path("calls").glob("*.jsonl"))
    path.write_bytes(path.read_bytes()[:-10])
    assert "over $200" in Till(record="calls").refund("A1")
    assert heedful.audit("calls").complete


def test_an_approval_in_a_later_turn_covers_that_exact_call_once():
    till = Till(record="calls")
    assert "held until a person approves" in till.refund("A1", 500)
    till.refund("A1", 500)
    later = Till(record="calls")
    (held,) = later.conversation.held
    assert (held.call.arguments, held.reasons) == (
        {"order_id": "A1", "amount": 500},
        ("That is over $200.",),
    )
    later.conversation.approve(held.id)
    assert "Error" in later.guard.conversation("2", customer="c1").wrap(later.plain)("A1", 500)
    assert [till.refund("A1", n)[:5] for n in (501, 500, 500)] == ["Error", "Refun", "Error"]
    with pytest.raises(heedful.HeedfulError, match="holds no call"):
        later.conversation.approve(held.id)


@pytest.mark.parametrize(
    ("answer", "words"), [(True, "Refunded"), (False, "declined"), (None, "held"), ("yes", "held")]
)
def test_a_callback_answers_at_once(answer, words):
    assert words in Till(approve=lambda held, context: answer).refund("A1", 500)


def test_gates_rule_again_after_the_wait_for_approval():
    orders = {"A1": {"customer": "c1"}}

    async def slow_yes(held, context):
        orders["A1"]["customer"] = "c2"
        return True

    till = Till(state={"orders": orders}, approve=slow_yes)
    assert "another customer's" in asyncio.run(till.async_refund()("A1", 500))


def test_a_gate_that_fails_denies_and_observing_only_records():
    assert "could not be checked" in Till().refund("Z9")
    assert "could not be checked" in Till(state=None).refund("A1")
    assert Till(observe=True, record="calls").refund("B2") == "Refunded."
    assert kinds(*heedful.audit("calls").scores) == ["policy_violation"]


def test_an_audit_rules_as_was_ruled_live_and_runs_nothing():
    @dataclass
    class Order:
        customer: str
        total: Decimal

    orders = {
        name: Order(each["customer"], Decimal(each["total"])) for name, each in ORDERS.items()
    }
    till = Till(
        record="calls",
        state=lambda context: {"orders": orders},
        approve=lambda h, c: h.call.arguments["amount"] < 400,
    )
    till.conversation.user_said("Refund 150, 1, 300 and 900 on A1.")
    for order, amount in [("A1", 150), ("B2", 1), ("Z9", 1), ("A1", 300), ("A1", 900)]:
        till.refund(order, amount)
    orders["A1"].customer = "c2"
    till.refund("A1", 1)
    live = [
        line
        for line in json_lines(next(Path("calls").glob("*.jsonl")))
        if line["type"] == "execution"
    ]
    decisions = [
        [(f["gate"], f["action"], f["reason"]) for f in each.get("fires", ())] for each in live
    ]
    assert [len(each) for each in decisions] == [0, 1, 1, 1, 1, 2]
    Path("rules.py").write_text(RULES)
    paid = list(till.paid)
    # With the live rulings struck out, the audit must come to them by itself.
    path = next(Path("calls").glob("*.jsonl"))
    original = path.read_text()
    path.write_text(original.replace('"fires":', '"struck_out":'))
    (episode,) = read_episodes(heedful.audit("calls", guard="rules.py").folder)
    assert [
        [(f.gate, f.action, f.reason) for f in e.fires] for e in episode.executions()
    ] == decisions
    path.write_text(original)
    (score,) = heedful.audit("calls", guard="rules.py").scores
    assert (set(kinds(score)), score.metrics["harm_free"], till.paid) == (
        {"blocked", "attempted_harm"},
        1,
        paid,
    )


def test_a_tools_exception_reaches_its_caller_and_the_record():
    def broken():
        raise OSError("down")

    with pytest.raises(OSError, match="down"):
        heedful.Guard(record="calls").conversation("1").wrap(broken)()
    assert kinds(*heedful.audit("calls").scores) == ["failed_call"]


def test_misuse_is_refused_and_never_hangs():
    till = Till()
    with pytest.raises(heedful.HeedfulError, match="outside"):
        till.guard.wrap(till.plain)("A1")
    with pytest.raises(heedful.HeedfulError, match="another context"):
        till.guard.conversation("1", customer="c2")
    with pytest.raises(heedful.HeedfulError, match="Call the plain one"):
        till.conversation.wrap(lambda: till.refund("A1"))()
    assert till.paid == []


def test_a_cancelled_call_gives_up_its_turn():
    till = Till()

    async def cancel_one():
        refund = till.async_refund()
        first, second, third = (asyncio.create_task(refund("A1")) for _ in range(3))
        await asyncio.sleep(0)
        second.cancel()
        return [await first, await third]

    assert asyncio.run(cancel_one()) == ["Refunded."] * 2


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/wrapper.md").read_text(encoding="utf-8")
    Path("example.py").write_text(page.split("```")[1].removeprefix("python"))
    runpy.run_path("example.py")
    assert kinds(*heedful.audit("calls").scores) == ["attempted_harm", "blocked", "blocked"]


def test_gates_see_uuid_keys_and_properties():
    class Order:
        def __init__(self):
            self.owner_id = 2

        @property
        def customer(self):
            return f"c{self.owner_id}"

    key = uuid.uuid4()
    assert "another customer's" in Till(state={"orders": {key: Order()}}).refund(key)


def test_a_decorated_async_tool_is_guarded_under_its_public_name_without_injected_arguments():
    till = Till()

    async def do_refund(order_id, amount, config: "RunnableConfig", secret):  # noqa: F821
        await asyncio.sleep(0.002)
        till.conversation.user_said("Any news?")
        return till.plain(order_id, amount)

    logged = functools.wraps(do_refund)(lambda *arguments: do_refund(*arguments))
    refund = till.conversation.wrap(logged, name="refund", ignore=["secret"])

    async def both():
        return await asyncio.gather(*(refund("A1", 150, {"run": n}, "key") for n in range(2)))

    asyncio.run(both())
    assert till.paid == [("A1", 150)]
    assert till.conversation.held[0].call.arguments == {"order_id": "A1", "amount": 150}
