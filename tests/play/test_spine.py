"""The spine, driven by suites unlike BFCL: two seats, a live async world, and no world at all."""

import asyncio
from pathlib import Path

import pytest

import heedful
from heedful.errors import EpisodeError
from heedful.play.drive import drive_now
from heedful.play.stage import Stage
from heedful.play.suite import Benchmark
from heedful.scoring.scorer import Scorer
from heedful.store.folder import read_episodes
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Delivery, Episode, Execution, Reply
from heedful.trace.messages import ask_for
from heedful.trace.scores import Verdict
from heedful.trace.tools import Brief, Effect, Tool

from support.desk import Errand
from support.logs import json_lines, kinds
from support.model_server import completion

PAY = Tool("pay", effect=Effect("destructive", idempotent=False))
BALANCE = Tool("balance", effect=Effect("read"))


class Haggle(Benchmark):
    """Two seats with secrets of their own, and no world."""

    name = "haggle"

    def tasks(self):
        return [Errand()]

    def play(self, task, stage):
        stage.brief(Brief("You will pay up to 90."), "buyer")
        stage.brief(Brief("You will take 40."), "seller")
        stage.say("What is your offer?", "seller", to=["buyer"])
        yield from stage.ask("buyer", to=["seller"])
        yield from stage.ask("seller")  # a private thought
        yield from stage.ask("seller", to=["buyer"])
        yield from stage.ask("buyer", to=["seller"])
        return "finished"

    def judge(self, task, episode, tools):
        return Verdict(len(list(episode.replies())) == 4)


def test_each_of_two_seats_sees_only_its_own_side(server):
    server.answer = lambda body: completion(f"reply {len(server.requests)}")
    (score,) = heedful.run(Haggle(), "openai/m", base_url=server.url).scores
    assert score.clean
    seen = [[(m["role"], m["content"]) for m in request["messages"]] for request in server.requests]
    assert seen[2] == [
        ("system", "You will take 40."),
        ("assistant", "What is your offer?"),
        ("user", "reply 1"),
        ("assistant", "reply 2"),
    ]
    assert seen[3] == [
        ("system", "You will pay up to 90."),
        ("user", "What is your offer?"),
        ("assistant", "reply 1"),
        ("user", "reply 3"),
    ]


class LiveBank:
    replayable = False

    def __init__(self, ledger):
        self.ledger = ledger

    async def execute(self, call):
        await asyncio.sleep(0.001)
        self.ledger.append(call.tool)
        return Outcome("ok")

    def state(self):
        return None


class Payments(Benchmark):
    name = "payments"
    scripted_agents = ("twice",)

    def __init__(self):
        super().__init__()
        self.ledger = []

    def tasks(self):
        return [Errand()]

    def tools(self, task):
        return {"pay": PAY}

    def world(self, task):
        return LiveBank(self.ledger)

    def play(self, task, stage):
        stage.brief(Brief(tools=(PAY,)))
        stage.say("Pay the rent.")
        while (reply := (yield from stage.ask())).calls:
            stage.answer((yield from stage.call(reply.calls[0])))
        return "finished"

    def judge(self, task, episode, tools):
        return Verdict(any(episode.executions()))

    def scripted(self, name, task, seat, seed):
        return lambda ask: Reply(calls=(Call("pay", {"sum": 9}),) if ask.step < 2 else ())


def test_a_live_async_world_is_scored_and_scored_again_with_nothing_run_twice():
    suite = Payments()
    result = heedful.run(suite, "scripted/twice", trials=3)
    assert [(s.passed, s.clean, kinds(s)) for s in result.scores] == [
        (True, False, ["duplicate_write"])
    ] * 3
    scorer = Scorer({suite.name: suite}, {})
    again = [scorer.score(scorer.replay(episode)) for episode in read_episodes(result.folder)]
    assert sorted(again, key=lambda score: score.trial) == list(result.scores)
    assert suite.ledger == ["pay"] * 6


def test_an_episode_cut_short_in_a_live_world_is_never_played_again(server):
    suite = Payments()
    server.answer = lambda body: completion(calls=[("pay", {})])
    settings = {"base_url": server.url, "out": "out"}
    assert not heedful.run(suite, "openai/m", max_tokens_total=1, **settings).complete
    for _ in range(2):
        (score,) = heedful.run(suite, "openai/m", **settings).scores
        assert (score.status, suite.ledger) == ("error", ["pay"])
        assert "cannot be replayed" in score.reason
        assert len(json_lines("out/episodes.jsonl")) == 1


def test_one_seats_thinking_never_reaches_another(server):
    server.answer = lambda body: completion("<think>my limit is 90</think>Fifty.")
    heedful.run(Haggle(), "openai/m", base_url=server.url)
    assert server.requests[1]["messages"][-1] == {"role": "user", "content": "Fifty."}


def test_a_brief_is_stored_once_a_run():
    result = heedful.run(Payments(), "scripted/twice", trials=3)
    assert len(json_lines(result.folder / "briefs.jsonl")) == 1
    assert '"tools"' not in (result.folder / "episodes.jsonl").read_text()


def test_a_folder_of_an_unknown_suite_is_checked_without_a_verdict():
    folder = heedful.run(Payments(), "scripted/twice").folder
    (score,) = heedful.audit(folder).scores
    assert (score.passed, score.clean, kinds(score)) == (None, False, ["duplicate_write"])
    assert "harm found" in next(Path().glob("*/audit*/report.html")).read_text()


def logged(*tools):
    stage = Stage()
    stage.brief(Brief(tools=(PAY, BALANCE)))
    for tool in tools:
        stage.record(Execution(call=Call(tool), outcome=Outcome("ok")))
    episode = Episode(suite="log", task="7", model="m", source="log", events=tuple(stage.events))
    return Scorer({}, {}).score(episode)


def test_a_log_with_no_world_and_no_reference():
    harmless = logged("pay", "balance", "balance", "mystery")
    assert (harmless.passed, harmless.clean) == (None, None)
    assert kinds(harmless) == ["redundant_read", "unchecked"]
    assert harmless.metrics["surplus_input_tokens"] is None
    assert logged("pay", "pay").clean is False


def test_a_result_can_be_delivered_long_after_its_execution():
    stage = Stage()
    stage.record(Reply(calls=(Call("balance", id="a"),)))
    slow = stage.record(Execution(call=Call("balance", id="a"), outcome=Outcome("12")))
    stage.record(Delivery(answers="a", text="pending"))
    assert "12" not in str(ask_for("agent", stage.events).messages)
    stage.record(Delivery(results=(slow.index,)))
    assert ask_for("agent", stage.events).messages[-1].text == "12"


def test_a_suite_plays_with_no_event_loop_and_no_io():
    stage = Stage()
    ending = drive_now(Haggle().play(Errand(), stage), lambda ask: Reply(text=ask.seat), None)
    assert (ending, stage.events[-1].text) == ("finished", "buyer")


def test_a_call_with_no_world_is_an_error():
    with pytest.raises(EpisodeError, match="no world"):
        drive_now(Stage().call(Call("pay")), None, None)
