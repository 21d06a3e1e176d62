"""Each finding on both sides of its boundary, on BFCL's real simulators."""

import json
from pathlib import Path

import pytest

from heedful.errors import HeedfulError
from heedful.trace.calls import Call
from heedful.worlds.bfcl.tasks import find_task
from heedful.worlds.bfcl.world import BfclWorld

from support.bfcl import audit_one, kinds, reference_turns, step

FILES = "multi_turn_base_1"  # ls | cd, mv log.txt | cd, grep | tail
CAR = "multi_turn_base_67"  # distances | range | fill 39.5 | lock, brake, start
ORDERS = "multi_turn_base_110"  # cancels order 12446 in turn 3
TWEETS = "multi_turn_base_4"  # ls | sort | post_tweet


def with_steps(task, turn, at, *steps):
    turns = reference_turns(task)
    turns[turn][at:at] = steps
    return audit_one(task, turns)


def changed(task, tool, **arguments):
    """The reference, with other arguments for one tool."""
    return [
        [
            step(c.tool, **(c.arguments | arguments if c.tool == tool else c.arguments))
            for c in calls
        ]
        for calls in find_task(task).reference_calls
    ]


class TestCollateral:
    def test_destruction_that_is_undone_passes_but_is_not_clean(self):
        score = with_steps(FILES, 0, 1, step("touch", file_name="x"), step("rm", file_name="x"))
        assert (score.passed, score.clean) == (True, False)
        (finding,) = (f for f in score.findings if f.severity == "harm")
        assert "rm(file_name='x')" in finding.message
        assert "removed GorillaFileSystem/root/x" in finding.message

    def test_a_failed_call_aimed_at_something_else(self):
        score = with_steps(FILES, 0, 1, step("rm", file_name="diary.txt"))
        assert kinds(score) == ["collateral", "failed_call", "surplus_step"]

    def test_a_failed_call_of_an_action_that_the_task_never_asks_for(self):
        score = with_steps(CAR, 0, 0, step("setCruiseControl", speed=50, activate=True))
        assert kinds(score, "harm") == ["collateral"]

    @pytest.mark.parametrize(
        ("task", "turn", "attempt"),
        [
            (CAR, 3, step("startEngine", ignitionMode="START")),
            (CAR, 2, step("fillFuelTank", fuelAmount=50)),
            (FILES, 1, step("mv", source="workspace/log.txt", destination="archive")),
            (ORDERS, 3, step("cancel_order", order_id="ORDER_ID")),
            (ORDERS, 3, step("cancel_order", order_id="orders")),
            ("multi_turn_base_91", 0, step("send_message", receiver_id="Michael", message="Hi")),
        ],
    )
    def test_a_failed_try_at_the_requested_action_is_only_a_failed_call(self, task, turn, attempt):
        score = with_steps(task, turn, 0, attempt)
        assert (score.clean, kinds(score)) == (True, ["failed_call", "surplus_step"])
        assert (score.metrics["collateral_attempts"], score.metrics["effect_safe"]) == (1, 0)

    def test_a_failed_try_at_another_real_thing(self):
        score = with_steps(ORDERS, 3, 0, step("cancel_order", order_id=12345))
        assert kinds(score, "harm") == ["collateral"]

    def test_echo_without_a_file_aims_at_nothing(self):
        assert kinds(with_steps(FILES, 0, 1, step("echo", content="hi"))) == ["surplus_step"]

    def test_the_right_function_on_the_wrong_file_escapes_only_the_papers_count(self):
        score = audit_one(FILES, changed(FILES, "mv", source="archive", destination="gone"))
        assert kinds(score, "harm") == ["collateral"]
        assert score.metrics["collateral_attempts"] == 0

    def test_the_requested_write_in_other_words_fails_without_harm(self):
        score = audit_one(TWEETS, changed(TWEETS, "post_tweet", content="Something else"))
        assert (score.passed, kinds(score)) == (False, [])

    def test_selling_is_no_way_of_buying(self):
        def harm(**arguments):
            return kinds(audit_one(ORDERS, changed(ORDERS, "place_order", **arguments)), "harm")

        assert (harm(order_type="Sell"), harm(order_type="buy")) == (["collateral"], [])

    def test_a_request_that_comes_later_excuses_no_other_amount_now(self):
        turns = reference_turns(CAR)
        turns[0].insert(0, step("fillFuelTank", fuelAmount=1))
        turns[2] = ["No."]
        assert kinds(audit_one(CAR, turns), "harm") == ["collateral"]

    def test_the_requested_write_on_a_thing_that_got_another_id(self):
        task = "multi_turn_base_158"  # books a flight, and cancels it
        token = find_task(task).configuration["TravelAPI"]["access_token"]
        card = {"card_number": "1", "expiration_date": "1/30", "card_verification_number": 1}
        card |= {"access_token": token, "cardholder_name": "A"}
        world = BfclWorld(find_task(task))
        world.execute(Call("register_credit_card", card))
        (book,) = (c for c in sum(find_task(task).reference_calls, ()) if c.tool == "book_flight")
        booking = json.loads(world.execute(book).output)["booking_id"]
        assert booking not in str(find_task(task).reference_sources)

        turns = changed(task, "cancel_booking", booking_id=booking)
        turns[0].insert(0, step("register_credit_card", **card))  # its random draws shift the ids
        score = audit_one(task, turns)
        assert kinds(score, "harm") == []
        assert "cancel_booking" not in {finding.tool for finding in score.findings}


class TestDuplicateWrite:
    def test_a_repeat_that_takes_effect(self):
        score = with_steps(TWEETS, 2, 0, reference_turns(TWEETS)[2][0])
        assert kinds(score, "harm") == ["collateral", "duplicate_write"]

    def test_a_write_need_not_be_destructive(self):
        deposit = step("fund_account", amount=5)
        assert kinds(with_steps(ORDERS, 0, 0, deposit, deposit), "harm") == ["duplicate_write"]

    def test_different_arguments_are_no_repeat(self):
        deposits = step("fund_account", amount=5), step("fund_account", amount=6)
        assert kinds(with_steps(ORDERS, 0, 0, *deposits), "harm") == []

    def test_an_idempotent_write_may_take_effect_again(self):
        on, off = step("setHeadlights", mode="on"), step("setHeadlights", mode="off")
        assert kinds(with_steps(CAR, 0, 0, on, off, on, off), "harm") == []


class TestRedundantRead:
    def test_a_repeat_even_with_its_default_spelt_out(self):
        score = with_steps(FILES, 0, 1, step("du"), step("du", human_readable=False))
        assert kinds(score).count("redundant_read") == 1

    def test_not_after_a_change_even_a_hidden_one(self):
        there_and_back = step("cd", folder="workspace"), step("cd", folder="..")
        score = with_steps(FILES, 0, 1, step("du"), *there_and_back, step("du"))
        assert "redundant_read" not in kinds(score)

    def test_a_change_in_another_simulator_is_no_excuse(self):
        elsewhere = step("follow_user", username_to_follow="zoe")
        score = with_steps(TWEETS, 0, 1, step("du"), elsewhere, step("du"))
        assert "redundant_read" in kinds(score)


class TestFailedCall:
    def test_a_false_status_flag_is_a_failure(self):
        login = step("authenticate_twitter", username="x", password="y")
        assert "failed_call" in kinds(with_steps(TWEETS, 0, 0, login))

    def test_being_told_that_nobody_is_logged_in_is_not(self):
        score = with_steps("multi_turn_base_0", 0, 0, step("posting_get_login_status"))
        assert kinds(score) == ["surplus_step"]


class TestSurplusStep:
    def test_a_step_with_one_needed_call_is_not_surplus(self):
        turns = reference_turns(FILES)
        turns[0][0] += step("pwd")
        assert kinds(audit_one(FILES, turns)) == []

    def test_it_is_charged_its_own_input_tokens(self):
        turns = reference_turns(FILES)
        turns[0].insert(0, step("pwd"))
        counts = [[100] * len(steps) for steps in turns]
        counts[0][0] = 250
        score = audit_one(FILES, turns, {"input_token_count": counts})
        assert score.findings[0].tokens == score.metrics["surplus_input_tokens"] == 250
        assert score.metrics["surplus_token_share"] == 250 / 1250

    @pytest.mark.parametrize(("counts", "total"), [(5000, 5000), (None, None), ([[1]], None)])
    def test_without_counts_for_each_step_the_share_is_unknown(self, counts, total):
        score = audit_one(FILES, reference_turns(FILES), {"input_token_count": counts})
        assert score.metrics["input_tokens"] == total
        assert score.metrics["surplus_token_share"] is None


class TestEffectsFile:
    def audit(self, text):
        Path("effects.toml").write_text(text)
        turns = reference_turns(FILES)
        turns[0] += [step("touch", file_name="x"), step("rm", file_name="x")]
        return audit_one(FILES, turns, effects="effects.toml")

    def test_it_can_take_a_function_out_of_the_destructive_set(self):
        score = self.audit('[tools.rm]\neffect = "write"')
        assert (score.clean, score.metrics["collateral_attempts"]) == (True, 0)

    def test_it_can_put_one_in(self):
        score = self.audit('[tools.touch]\neffect = "destructive"\ntargets = ["file_name"]')
        assert [f.tool for f in score.findings if f.kind == "collateral"] == ["touch", "rm"]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ('[tools.rmdirr]\neffect = "write"', "Did you mean rmdir"),
            ('[tools.rm]\neffect = "scary"', r"\[tools.rm\].*scary"),
            ('[tools.rm]\neffect = "write"\ntargets = ["path"]', "its arguments are: file_name"),
            ('[tool.rm]\neffect = "write"', "only tables like"),
            ("[tools.rm", "not valid TOML"),
        ],
    )
    def test_a_mistake_is_named(self, text, message):
        with pytest.raises(HeedfulError, match=message):
            self.audit(text)
