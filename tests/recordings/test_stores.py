"""Stores that fail, lose lines, grow long, and are raced for."""

import asyncio
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import heedful
from heedful.recordings import recording

from support.logs import kinds
from support.postgres import connect, stored


class Till:
    def __init__(self, record="calls", during=lambda: None, **settings):
        self.paid, self.guard = [], heedful.Guard("no_duplicate_write", record=record, **settings)
        self.conversation = self.guard.conversation("c")

        @heedful.tool("destructive", idempotent=False)
        def pay(amount):
            self.paid.append(amount)
            during()
            return "Paid."

        self.pay = self.conversation.wrap(pay)


def the_file():
    (path,) = Path("calls").glob("*.jsonl")
    return path


def zero_the_tail():
    content = the_file().read_bytes()
    start = content.index(b'{"type":"execution"')
    with the_file().open("rb+") as file:
        file.seek(start)
        file.write(bytes(len(content) - start))


def replace_the_file():
    the_file().unlink()
    for amount in range(10, 20):
        Till().pay(amount)


DAMAGE = {
    "zeros": zero_the_tail,
    "deleted": lambda: the_file().unlink(),
    "emptied": lambda: the_file().write_bytes(b""),
    "replaced": replace_the_file,
    "rubbish": lambda: the_file().write_bytes(the_file().read_bytes() + b"rubbish\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_recording_that_lost_lines_lets_no_payment_repeat(damage):
    till, watching = Till(), Till(observe=True)
    till.pay(5)
    watching.conversation.user_said("Hello.")
    DAMAGE[damage]()
    after = {path: path.read_bytes() for path in Path("calls").glob("*.jsonl")}
    for each in [till, till, *([Till()] if damage in ("zeros", "rubbish") else [])]:
        with pytest.raises(heedful.HeedfulError, match="history of c is unknown"):
            each.pay(5)
    assert watching.pay(5) == "Paid."
    assert {path: path.read_bytes() for path in Path("calls").glob("*.jsonl")} == after


def test_a_repaired_recording_goes_on():
    till = Till()
    till.pay(5)
    whole = the_file().read_bytes()
    DAMAGE["rubbish"]()
    with pytest.raises(heedful.HeedfulError, match="damaged"):
        till.pay(6)
    the_file().write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n").rstrip())
    assert ("already" in till.pay(5), till.pay(6)) == (True, "Paid.")


def test_a_file_that_goes_while_a_call_runs_costs_neither_its_result_nor_padding():
    assert Till(during=lambda: the_file().unlink()).pay(5) == "Paid."
    assert not list(Path("calls").glob("*.jsonl"))


def test_rows_that_were_deleted_are_noticed(postgres):
    till = Till(url := postgres.new_database())
    till.pay(5)
    with connect(url) as connection:
        connection.execute("DELETE FROM heedful_lines WHERE position > 1")
    for _ in "12":
        with pytest.raises(heedful.HeedfulError, match="were deleted"):
            till.pay(5)


@contextmanager
def room_for_files():
    """Gives a function that leaves a file this many more bytes, as a full disk would."""
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    try:
        yield lambda more: resource.setrlimit(
            resource.RLIMIT_FSIZE, (the_file().stat().st_size + more, limits[1])
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_with_a_full_disk_the_caller_learns_whether_the_call_ran():
    with room_for_files() as leave:
        till = Till(during=lambda: leave(10) if till.paid == [5] else None)
        assert till.pay(5) == "Paid."
        assert "the call was not run, because it could not be recorded" in till.pay(6)
    assert ("already taken effect" in till.pay(5), till.pay(6)) == (True, "Paid.")
    assert till.paid == [5, 6]
    heedful.assert_clean(heedful.audit("calls"))


def test_with_the_database_down_writes_are_denied_until_it_is_back(postgres):
    url = postgres.new_database()
    till, watching = Till(url), Till(url, observe=True)
    free = heedful.Guard(record=url).conversation("d").wrap(heedful.tool("read")(lambda: "Seen."))
    till.pay(5)
    postgres.stop()
    try:
        till.conversation.user_said("Pay six.")
        for answer in (till.pay(6), Till(url).pay(6)):
            assert "was not run" in answer
            assert f"The database postgresql://127.0.0.1:{postgres.port}/" in answer
            assert "pass-in-the-url" not in answer
        assert (watching.pay(7), free()) == ("Paid.", "Seen.")
    finally:
        postgres.start()
    assert ("already" in till.pay(5), till.pay(6), free()) == (True, "Paid.", "Seen.")
    assert ("Pay six." in stored(url), stored(url).count("Seen.")) == (True, 2)


def test_a_database_that_is_silent_denies_too(postgres, monkeypatch):
    till = Till(url := postgres.new_database())
    till.pay(5)
    with connect(url) as blocker, monkeypatch.context() as patched:
        patched.setattr("heedful.recordings.postgres_store.PATIENCE", 0.3)
        blocker.execute("LOCK TABLE heedful_lines")
        assert "does not answer" in till.pay(6)
    assert till.pay(6) == "Paid."


def test_a_slow_failure_leaves_no_lock_behind(postgres):
    url = postgres.new_database()
    till = Till(f"{url}?options=-c%20statement_timeout%3D1100")
    till.pay(5)
    with connect(url) as blocker:
        blocker.execute("LOCK TABLE heedful_lines")
        assert "was not run" in till.pay(6)
        held = blocker.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")
        assert held.fetchall() == [(0,)]


def test_a_call_whose_locks_went_with_the_connection_is_not_run(postgres):
    url, breaks = postgres.new_database(), [True]

    @heedful.gate()
    def meanwhile(call, state, history):
        if breaks and breaks.pop():
            with connect(url) as other:
                other.execute(
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                    "WHERE application_name = 'heedful' AND datname = current_database()"
                )
            guard.conversation("other")  # which connects again

    guard = heedful.Guard(meanwhile, "no_duplicate_write", record=url)
    pay = guard.conversation("c").wrap(lambda: "Paid.")
    assert ("freed its locks" in pay(), pay()) == (True, "Paid.")


def test_observing_lets_a_large_call_run_and_does_not_call_it_checked():
    assert "longer than" in Till("enforced").pay("x" * 200_000)
    assert Till(observe=True).pay("x" * 200_000) == "Paid."
    assert kinds(*heedful.audit("calls").scores) == ["unchecked"]


def test_a_second_guard_never_waits_for_a_tool_on_its_own_event_loop(record):
    first, second = Till(record), Till(record)

    @heedful.tool("read")
    async def slow():
        await asyncio.sleep(0)
        second.conversation.user_said("Any news?")
        return second.guard.held

    async def both():
        running = asyncio.create_task(first.conversation.wrap(slow)())
        await asyncio.sleep(0)
        with pytest.raises(RuntimeError, match="make both async"):
            second.pay(5)
        return await asyncio.gather(running, second.conversation.wrap(slow)())

    assert asyncio.run(both()) == [[], []]


def test_entering_a_long_conversation_reads_only_its_end(record, monkeypatch):
    @heedful.gate("pay")
    def large(call, state, history):
        return heedful.ask("Sure?")

    def note(text):
        return "Noted."

    guard = heedful.Guard(large, "no_duplicate_write", record=record)
    write, pay = guard.wrap(note), guard.wrap(lambda amount: "Paid.", name="pay")
    with guard.conversation("c", customer="c1"):
        pay(1), pay(2)
    guard.approve(guard.held[0].id)
    read, opened = [], recording.opened
    monkeypatch.setattr(recording, "opened", lambda *given: read.append(1) or opened(*given))
    for number in range(1500):
        with guard.conversation("c", customer="c1"):
            write(number)
    assert read == []
    later = heedful.Guard(large, "no_duplicate_write", record=record)
    conversation = later.conversation("c", customer="c1")
    conversation.user_said("Hello again.")
    assert (len(later.held), len(conversation.answered), len(read) < 300) == (1, 1, True)
    with pytest.raises(heedful.HeedfulError, match="another context"):
        later.conversation("c", customer="c2")
    assert "already" in conversation.wrap(note)(0)
    assert conversation.wrap(lambda amount: "Paid.", name="pay")(1) == "Paid."


@pytest.mark.parametrize("kept", ["in memory", "stored"])
def test_two_tabs_cannot_both_refund_one_order(kept, record):
    left, meeting = {"A1": 80, "B2": 80, "C3": 80}, threading.Barrier(2, timeout=20)

    @heedful.gate()
    def balance(call, state, history):
        order = call.arguments.get("order_id") or call.arguments["orders"][0]["id"]
        return heedful.deny("Nothing is left.") if state[order] < 80 else None

    @heedful.tool("destructive", lock="order_id")
    def refund(order_id):
        time.sleep(0.05) if order_id == "A1" else meeting.wait()
        left[order_id] -= 80

    @heedful.tool("destructive", lock="orders.id")
    def cancel(orders):
        refund(orders[0]["id"])

    shared = heedful.Guard(balance, state=left)

    def tab(name, function, order):
        guard = shared if kept == "in memory" else heedful.Guard(balance, state=left, record=record)
        return guard.conversation(name).wrap(function)(order)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(tab, "12", [refund, cancel], ["A1", [{"id": "A1"}]]))
        list(pool.map(tab, "12", [refund, refund], ["B2", "C3"]))  # which must run side by side
    assert left == {"A1": 0, "B2": 0, "C3": 0}
    assert not list(Path("calls").glob(".key-*"))


def test_four_processes_race_with_kills_and_nothing_is_paid_twice(record):
    rounds, chance, kills = 40, random.Random(1), 0
    with closing(sqlite3.connect("bank.db")) as bank:
        bank.execute("CREATE TABLE payments (kind, order_id, amount)")
    command = [sys.executable, Path(__file__).parents[1] / "support/racer.py", record, str(rounds)]
    subprocess.run([*command, "prepare"], check=True)

    def start():
        return subprocess.Popen([*command, str(chance.random())], stdout=subprocess.DEVNULL)

    racers, deadline = [start() for _ in range(4)], time.monotonic() + 240
    try:
        while any(each.poll() != 0 for each in racers):
            assert time.monotonic() < deadline
            time.sleep(0.15)
            if kills < 12:
                chance.choice([e for e in racers if e.poll() is None] or racers).kill()
            for place, racer in enumerate(racers):
                if racer.poll():
                    assert racer.returncode == -signal.SIGKILL
                    racers[place], kills = start(), kills + 1
    finally:
        for racer in racers:
            racer.kill()
            racer.wait()
    with closing(sqlite3.connect("bank.db")) as bank:
        sums = bank.execute(
            "SELECT kind, sum(amount) FROM payments GROUP BY kind, order_id"
        ).fetchall()
    assert kills >= 12
    assert [amount for kind, amount in sums if kind == "refund"] == [80] * rounds
    bonuses = [amount for kind, amount in sums if kind == "bonus"]
    # A kill between spending an approval and paying loses that payment.
    assert (set(bonuses), len(bonuses) >= rounds - kills) == ({500}, True)
