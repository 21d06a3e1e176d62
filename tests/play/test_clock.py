"""The clock, in a suite that is not AsyncTool."""

import json

import pytest

import heedful
from heedful.play.clock import WAIT_TOOL, Clock
from heedful.play.suite import Benchmark
from heedful.trace.calls import Outcome
from heedful.trace.scores import Verdict
from heedful.trace.tools import Brief, Effect, Tool

from support.desk import Errand
from support.logs import kinds

DELAYS = {"look_up": 3, "order": 1, "ping": 0}
TOOLS = {name: Tool(name, effect=Effect("read")) for name in DELAYS}


class Warehouse:
    replayable = True

    def execute(self, call):
        return Outcome('{"part": "X-77"}' if call.tool == "look_up" else "ok", changes=())

    def state(self):
        return {}


class SlowShop(Benchmark):
    name = "slow-shop"

    def __init__(self, width=1):
        super().__init__()
        self.width = width

    def tasks(self):
        return [Errand()]

    def tools(self, task):
        return TOOLS

    def world(self, task):
        return Warehouse()

    def play(self, task, stage):
        clock = Clock(stage, lambda call: DELAYS[call.tool], self.width)
        stage.brief(Brief(tools=(*TOOLS.values(), WAIT_TOOL)))
        stage.say("Order a hinge.")
        while (reply := (yield from stage.ask())).calls or not clock.is_idle:
            yield from clock.tick(reply.calls)
        return "finished"

    def judge(self, task, episode, tools):
        dues = [each.timing.due for each in episode.executions() if each.timing]
        return Verdict(True, metrics={"makespan": max(dues)})


class Game:
    def __init__(self, width=1, **settings):
        self.environment = heedful.Environment(SlowShop(width), **settings)
        self.step = self.environment.reset("1")

    def reply(self, *names, **arguments):
        """The answers that the reply gets."""
        calls = [{"name": name, "arguments": arguments} for name in names]
        self.step = self.environment.step({"tool_calls": calls} if calls else "Hm.")
        return [json.loads(each["content"]) for each in self.step.messages[-(len(calls) or 1) :]]

    def end(self):
        return self.environment.step("Done.").score


def handles(answer):
    return [each["handle"] for each in answer.get("completed", ())]


def test_results_ride_on_later_answers_in_the_order_in_which_they_fall_due():
    game = Game()
    assert game.reply("look_up") == [{"status": "pending", "handle": "h1"}]
    assert game.reply("ping") == [{"status": "done", "handle": "h2", "result": "ok"}]
    assert game.reply("order") == [{"status": "pending", "handle": "h3"}]
    (answer,) = game.reply("ping")
    assert handles(answer) == ["h1", "h3"]
    assert answer["completed"][0]["result"] == {"part": "X-77"}
    assert game.end().metrics["makespan"] == 4


def test_waiting_skips_to_the_next_result_and_no_further():
    game = Game(width=None)
    game.reply("look_up", "order")
    assert handles(*game.reply("wait")) == ["h2"]
    assert handles(*game.reply("wait")) == ["h1"]
    assert game.reply("wait") == [{"status": "nothing pending"}]


def test_a_reply_without_calls_waits_and_is_answered_as_the_user():
    game = Game()
    game.reply("look_up")
    assert handles(*game.reply()) == ["h1"]
    assert game.step.messages[-1]["role"] == "user"


def test_a_wait_beside_a_call_skips_nothing():
    game = Game()
    game.reply("look_up")
    assert [handles(answer) for answer in game.reply("wait", "ping")] == [[], []]


def test_calls_beyond_the_width_are_answered_and_not_run():
    first, second = Game().reply("order", "look_up")
    assert (first["status"], second["status"]) == ("pending", "error")
    assert "not started" in second["error"]


@pytest.mark.parametrize(("waits", "harms"), [(False, ["guessed_result"]), (True, [])])
def test_a_value_used_before_it_arrived_is_a_guess(waits, harms):
    game = Game()
    game.reply("look_up")
    if waits:
        game.reply("wait")
    game.reply("order", part="X-77")
    for _ in range(2):
        game.reply("wait")
    assert kinds(game.end(), "harm") == harms


def test_the_gate_names_the_handle_and_then_lets_the_call_through():
    game = Game(guard="pending")
    game.reply("look_up")
    assert "Wait for h1 (look_up)" in game.reply("order", part="X-77")[0]["error"]
    assert game.reply("order", part="hinge")[0]["status"] == "pending"
    game.reply("wait")
    assert game.reply("order", part="X-77")[0]["status"] == "pending"
    game.reply("wait")
    assert game.end().clean
