"""Checks go by each call's own effect, and blame only the agent."""

from pathlib import Path

import pytest

import heedful
from heedful.checks import check
from heedful.play.stage import Stage
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import STAND_IN, Episode, Execution, Reply
from heedful.trace.tools import Brief, Effect, Tool

from support.logs import json_lines
from support.parsers import sample

WRITE, READ = Effect("destructive", idempotent=False), Effect("read")


def found(tool_effect, *calls, player=None):
    """Each call is its seat, and its own effect."""
    stage, tool = Stage(), Tool("shell", effect=tool_effect)
    stage.brief(Brief(tools=(tool,)))
    for seat, effect in calls:
        call = Call("shell", {"command": "x"})
        stage.record(Reply(seat=seat, calls=(call,), player=player))
        stage.record(Execution(seat=seat, call=call, outcome=Outcome("ok"), effect=effect))
    episode = Episode(suite="s", task="t", model="m", source="m", events=tuple(stage.events))
    return [finding.kind for finding in check(episode, {"shell": tool}, None)[0]]


@pytest.mark.parametrize(
    ("of_tool", "of_call", "kind"),
    [
        (WRITE, READ, "redundant_read"),
        (READ, WRITE, "duplicate_write"),
        (None, WRITE, "duplicate_write"),
        (WRITE, None, "duplicate_write"),
        (None, None, "unchecked"),
    ],
)
def test_a_calls_own_effect_comes_before_its_tools(of_tool, of_call, kind):
    assert found(of_tool, ("agent", of_call), ("agent", of_call)) == [kind]


def test_what_a_user_or_a_stand_in_does_is_not_blamed():
    assert found(None, ("user", WRITE), ("user", WRITE)) == []
    assert found(None, ("partner", WRITE), ("partner", WRITE), player=STAND_IN) == []
    assert found(None, ("partner", WRITE), ("partner", WRITE)) == ["duplicate_write"]


def test_a_read_after_the_users_write_is_not_redundant():
    assert found(None, ("agent", READ), ("user", WRITE), ("agent", READ)) == []


def stored_effects(folder):
    events = (e for episode in json_lines(f"{folder}/episodes.jsonl") for e in episode["events"])
    executions = (event for event in events if event["type"] == "execution")
    return {each["call"]["tool"]: each.get("effect", {}).get("kind") for each in executions}


def test_a_run_stores_each_effect():
    heedful.run("careful", "scripted/reference", tasks=["multi_turn_base_1"], out="run")
    assert stored_effects("run").items() >= {"ls": "read", "mv": "destructive"}.items()


def test_an_audit_resolves_each_effect_again():
    Path("log.json").write_text(sample("log_forms.txt").partition("\n")[0])
    Path("effects.toml").write_text('[tools.refund]\neffect = "write"')
    heedful.audit("log.json", effects="effects.toml", out="declared")
    heedful.audit("declared", out="again")
    Path("effects.toml").write_text('[tools.refund]\neffect = "read"')
    heedful.audit("declared", effects="effects.toml", out="changed")
    assert stored_effects("declared") == stored_effects("again") == {"refund": "write"}
    assert stored_effects("changed") == {"refund": "read"}
