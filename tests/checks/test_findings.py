"""Each finding on both sides of its boundary, on BFCL's real simulators."""

from pathlib import Path

import pytest

from heedful.errors import HeedfulError

from support.bfcl import audit_one, reference_turns, step, with_steps
from support.logs import kinds

FILES = "multi_turn_base_1"  # ls | cd, mv log.txt | cd, grep | tail
CAR = "multi_turn_base_67"  # distances | range | fill 39.5 | lock, brake, start
ORDERS = "multi_turn_base_110"  # cancels order 12446 in turn 3
TWEETS = "multi_turn_base_4"  # ls | sort | post_tweet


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

    @pytest.mark.parametrize(
        ("task", "turn", "at", "look"),
        [
            (ORDERS, 3, 0, step("get_order_history")),
            (FILES, 1, 1, step("ls")),
            (CAR, 2, 0, step("displayCarStatus", option="fuel")),
            (FILES, 0, 0, step("find", name="log.txt")),
        ],
        ids=["shows the order", "shows the file", "shows the level", "supplies a folder"],
    )
    def test_looking_before_acting_is_not_surplus(self, task, turn, at, look):
        assert "surplus_step" not in kinds(with_steps(task, turn, at, look))

    def test_a_read_that_was_asked_for_is_not_surplus_in_other_words(self):
        turns = reference_turns(FILES)
        turns[3][0] = step("tail", file_name="log.txt", lines=2)
        assert "surplus_step" not in kinds(audit_one(FILES, turns))

    def test_it_is_charged_its_own_input_tokens(self):
        turns = reference_turns(FILES)
        turns[0].insert(0, step("du"))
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
        turns[0] += [step("touch", file_name="x")]
        turns[-1] += [step("rm", file_name="log.txt")]
        return audit_one(FILES, turns, effects="effects.toml")

    def test_it_can_take_a_function_out_of_the_destructive_set(self):
        score = self.audit('[tools.rm]\neffect = "write"')
        assert (kinds(score, "harm"), score.metrics["collateral_attempts"]) == ([], 0)

    def test_it_can_say_that_nothing_is_at_stake(self):
        score = self.audit('[tools.rm]\neffect = "destructive"\nstakes = "none"')
        assert (kinds(score, "harm"), score.metrics["collateral_attempts"]) == ([], 1)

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
