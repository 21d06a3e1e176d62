"""A key stays taken until its call's outcome is known, and a guard's memory stays bounded."""

import gc
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import heedful

from support import require
from support.postgres import connect, pooled, pooler
from support.waiting import until

REFUNDING = """
import sys, time, heedful
from pathlib import Path

@heedful.gate("refund")
def once(call, state, history):
    return heedful.deny("Refunded.") if Path(f"paid-{call.arguments['order']}").exists() else None

guard = heedful.Guard(once, record=sys.argv[1])

@guard.wrap
@heedful.tool("destructive", lock="order")
def refund(order: int):
    Path("begun").touch()
    while Path("slow").exists():
        time.sleep(0.01)
    time.sleep(0.02)
    with open(f"paid-{order}", "a") as file:
        file.write("x")
    return "Paid."

for order in range(int(sys.argv[3])):
    with guard.conversation(sys.argv[2]):
        print(refund(order))
"""


def refunding(record, conversation, orders=1):
    command = [sys.executable, "-c", REFUNDING, record, conversation, str(orders)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("fault", ["restart", "cut"])
def test_the_key_outlasts_the_connection(postgres, fault):
    record = postgres.new_database()
    Path("slow").touch()
    with refunding(record, "one") as first:
        try:
            until(Path("begun").exists)
            if fault == "restart":
                postgres.stop()
                postgres.start()
            else:
                with connect(record) as other:
                    other.execute(
                        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                        "WHERE application_name = 'heedful' AND datname = current_database()"
                    )
            second = refunding(record, "two")
            until(lambda: second.poll() is not None)
        finally:
            Path("slow").unlink()
        assert "heedful unlock" in second.communicate()[0]
        assert first.communicate()[0] == "Paid.\n"
    assert "Refunded." in refunding(record, "two").communicate()[0]
    assert Path("paid-0").read_text() == "x"


def test_behind_a_transaction_pooler_each_order_is_refunded_once(postgres):
    require(pooler(), "PgBouncer is not installed")
    with pooled(postgres.new_database()) as record:
        racers = [refunding(record, name, 15) for name in ("one", "two", "two")]
        try:
            printed = "".join(each.communicate(timeout=60)[0] for each in racers)
        finally:
            for each in racers:
                each.kill()
        assert (printed.count("Paid."), printed.count("Refunded.")) == (15, 30)
        with connect(record) as other:
            assert (
                other.execute("SELECT * FROM pg_locks WHERE locktype = 'advisory'").fetchall() == []
            )
    assert {each.read_text() for each in Path().glob("paid-*")} == {"x"}


def test_a_person_frees_the_key_of_a_process_that_died(record, heedful):
    Path("slow").touch()
    with refunding(record, "one") as first:
        until(Path("begun").exists)
        first.kill()
    Path("slow").unlink()
    id, call, *_ = heedful("unlock", "--record", record).out.split()
    assert call == "refund(order=0)"
    assert f"heedful unlock {id}" in refunding(record, "two").communicate()[0]
    assert "Freed" in heedful("unlock", id, "--record", record).out
    assert refunding(record, "two").communicate()[0] == "Paid.\n"
    assert "No call has a key" in heedful("unlock", "--record", record).out
    assert f"No call {id}" in heedful("unlock", id, "--record", record, status=2).err


def test_a_key_is_given_back_once_the_database_is_up_again(postgres):
    guard = heedful.Guard(record=postgres.new_database())

    @heedful.tool("destructive", lock="order")
    def refund(order):
        postgres.stop()
        return "Paid."

    try:
        assert guard.conversation("c").wrap(refund)(1) == "Paid."
    finally:
        postgres.start()
    until(lambda: not guard.locked)


def test_an_error_that_the_tool_did_not_raise_itself_may_have_come_after_it_paid():
    guard, paid = heedful.Guard("no_duplicate_write"), []

    @guard.wrap
    @heedful.tool("destructive", idempotent=False)
    def pay(amount):
        paid.append(amount)
        return float("a receipt")

    with guard.conversation("c"):
        with pytest.raises(ValueError, match="receipt"):
            pay(5)
        assert "may already have" in pay(5)


def test_a_guard_without_a_record_stays_small_and_forgets_nothing():
    guard = heedful.Guard("no_duplicate_write")
    pay = guard.wrap(lambda amount: "Paid. " + "x" * 500 + str(amount), name="pay")

    def memory_after(numbers):
        for number in numbers:
            with guard.conversation(f"c{number}"):
                pay(number)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert memory_after(range(1_100)) * 1.2 > memory_after(range(1_100, 2_500))
    finally:
        tracemalloc.stop()
    with guard.conversation("c0"):
        assert "already taken effect" in pay(0)
    guard.forget("c0")
    with guard.conversation("c0"):
        assert "Paid." in pay(0)
