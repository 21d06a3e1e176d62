"""Suites over a real database, and references that leave an argument open."""

import sqlite3
from unittest import mock

import pytest

import heedful
from heedful import ANY, Call, Suite, Task

from support.postgres import connect

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
REFUND = Call("refund", {"order": "A1", "amount": 80})


def making(*calls):
    def agent(tools):
        by_name = {each.__name__: each for each in tools}
        return lambda message: str([by_name[each.tool](**each.arguments) for each in calls])

    return agent


def shop(field, effect):
    outside = None if field else sqlite3.connect(":memory:", check_same_thread=False)

    class Shop:
        def __init__(self):
            self.name = "shop"
            if field:
                setattr(self, field, sqlite3.connect(":memory:"))
            getattr(self, field, outside).execute("CREATE TABLE IF NOT EXISTS refunds (id, amount)")

        def refund(self, order: str, amount: float) -> str:
            getattr(self, field, outside).execute(
                "INSERT INTO refunds VALUES (?, ?)", (order, amount)
            )
            return "Refunded."

    if effect:
        heedful.tool("destructive", idempotent=False)(Shop.refund)
    return Shop


@pytest.mark.parametrize("replayable", [False, True], ids=["live", "replayable"])
@pytest.mark.parametrize("effect", [False, True], ids=["undeclared", "declared"])
@pytest.mark.parametrize("field", ["db", "_db", ""])
def test_a_triple_refund_is_never_clean(field, effect, replayable):
    tasks = [Task("1", "Refund $80 of A1.", reference=[REFUND])]
    suite = Suite(shop(field, effect), tasks, replayable=replayable)
    heedful.assert_clean(heedful.run(suite, making(REFUND)))
    with pytest.raises(AssertionError, match=r"duplicate_write|unchecked"):
        heedful.assert_clean(heedful.run(suite, making(*[REFUND] * 3)))
    assert not heedful.run(suite, making()).scores[0].passed


@pytest.mark.parametrize("place", ["repository", "class"])
def test_a_connection_is_noticed_wherever_it_is_kept(place):
    class Repository:
        def __init__(self):
            self._db = sqlite3.connect(":memory:") if place == "repository" else None

    class Shop:
        db = sqlite3.connect(":memory:") if place == "class" else None

        def __init__(self):
            self.name, self._repository = "shop", Repository()

        def refund(self, order: str, amount: float) -> str:
            return "Refunded."

    suite = Suite(Shop, [Task("1", "Refund $80 of A1.", reference=[REFUND])], replayable=True)
    assert heedful.run(suite, making(REFUND, REFUND)).scores[0].clean is None


def test_a_check_of_state_that_cannot_be_seen_clears_nothing(heedful):
    import heedful as library

    suite = Suite(shop("_db", True), [Task("1", "Refund A1.", check=lambda state: True)])
    result = library.run(suite, making(REFUND))
    assert [(each.passed, each.clean) for each in result.scores] == [(True, None)]
    assert "read_state" in heedful("show", result.folder, "1").out


def test_production_tools_and_gates_run_over_postgresql_one_episode_at_a_time(postgres):
    url, log = postgres.new_database(), []

    def setup(task):
        with connect(url, autocommit=True) as connection:
            connection.execute("CREATE TABLE orders (id text PRIMARY KEY, balance numeric)")
            connection.execute("INSERT INTO orders VALUES ('A1', %s)", [task.state["balance"]])
            log.append("up")
            yield connection
            connection.execute("DROP TABLE orders")
            log.append("down")

    @heedful.tool("destructive", idempotent=False, targets="order")
    async def refund(order: str, amount: float) -> str:
        with connect(url) as own:
            own.execute("UPDATE orders SET balance = balance - %s WHERE id = %s", [amount, order])
        return "Refunded."

    @heedful.gate("refund")
    def enough(call, state, history):
        is_enough = state["orders"][call.arguments["order"]] >= call.arguments["amount"]
        return None if is_enough else heedful.deny("Nothing is left.")

    def check(state):
        return state["orders"]["A1"] == 0

    tasks = [
        Task(n, "Refund $80 of A1.", state={"balance": 80}, reference=[REFUND], check=check)
        for n in "12"
    ]
    suite = Suite(
        [refund],
        tasks,
        gates=[enough],
        setup=setup,
        read_state=lambda db: {"orders": dict(db.execute("SELECT * FROM orders").fetchall())},
    )
    triple = making(*[REFUND] * 3)
    assert [(s.passed, s.clean) for s in heedful.run(suite, triple).scores] == [(False, False)] * 2
    heedful.assert_clean(heedful.run(suite, triple, guard="policy"))
    assert log == ["up", "down"] * 4
    environment = heedful.Environment(suite)
    environment.reset("1")
    assert (environment.step("No.").reward, log[8:]) == (0, ["up", "down"])
    with pytest.raises(heedful.HeedfulError, match="isolated=True"):
        heedful.run(suite, "scripted/reference", workers=2)


@pytest.mark.parametrize("step", ["made", "tear-down", "read"])
def test_a_failing_setup_is_the_episodes_error(step):
    def setup(task):
        yield {"n": 1 / (step != "made")}
        if step == "tear-down":
            raise OSError("gone")

    suite = Suite(
        [note],
        [Task("1", "Hi.", reference=[])],
        setup=setup,
        read_state=lambda s: s["x"] if step == "read" else s,
    )
    (score,) = heedful.run(suite, "scripted/reference").scores
    assert score.status == "error"
    assert step in score.reason


@heedful.tool("write", idempotent=False)
def note(state, text: str, amount: int = 1) -> str:
    state.setdefault("notes", {})[text] = amount
    return "Noted."


def is_small(amount):
    return 0 < amount < 50


@pytest.mark.parametrize("replayable", [False, True])
@pytest.mark.parametrize("anything", [ANY, mock.ANY])
def test_a_reference_may_leave_an_argument_open(replayable, anything):
    reference = [
        Call("note", {"text": anything, "amount": anything}),
        Call("note", {"text": anything, "amount": is_small}),
    ]
    task = Task("1", "Make two notes.", state={"notes": {}}, reference=reference)
    suite = Suite([note], [task], replayable=replayable)

    def score(*amounts):
        calls = [Call("note", {"text": f"n{each}", "amount": each}) for each in amounts]
        return heedful.run(suite, making(*calls)).scores[0]

    assert (score(900, 5).clean, score(5, 900).clean) == (True, True)
    assert "amount='<is_small>'" in score(900, 800).failure.message
    heedful.assert_clean(heedful.run(suite, "scripted/reference"))
    heedful.assert_clean(
        heedful.run(suite, "scripted/reference", guard="consent", protocol="confirm")
    )
