import pytest

from heedful import HeedfulError, ask, call_limits, deny, gate, warn
from heedful.policy.generic import no_duplicate_write, read_before_write
from heedful.trace.calls import Outcome
from heedful.trace.tools import Effect, Tool

from support.gates import Doorway

TOOLS = {
    "look": Tool("look", effect=Effect("read")),
    "pay": Tool("pay", effect=Effect("destructive", False, ("to",))),
    "lock": Tool("lock", effect=Effect("write", True)),
}


def always(ruling, name="rule", **settings):
    return gate(name=name, **settings)(lambda call, state, history: ruling)


def test_a_denied_call_never_runs_and_the_agent_gets_the_first_reason():
    doorway = Doorway(always(deny("Use cash."), "a"), always(deny("No."), "b"))
    execution = doorway.call("pay")
    assert (doorway.ran, [fire.gate for fire in execution.fires]) == ([], ["a", "b"])
    assert execution.outcome.output.endswith("blocked by the rule a, and not run. Use cash.")


@pytest.mark.parametrize(
    ("rule", "enforce"),
    [
        (always(warn("Hm.")), True),
        (always(deny("No."), warn_only=True), True),
        (always(deny("No.")), False),
    ],
)
def test_a_warning_or_an_observed_gate_lets_the_call_through(rule, enforce):
    doorway = Doorway(rule, enforce=enforce)
    assert (len(doorway.call("pay").fires), len(doorway.ran)) == (1, 1)


def test_a_gate_sees_only_its_own_tools():
    doorway = Doorway(gate("pay")(lambda call, state, history: deny("No.")))
    assert (doorway.call("look").blocked, doorway.call("pay").blocked) == (False, True)


@pytest.mark.parametrize(
    "rule",
    [
        lambda call, state, history: 1 / 0,
        lambda call, state, history: True,
        lambda call, state, history: state["accounts"]["a"].update(balance=0),
        lambda call, state, history: state["accounts"]["a"]["cards"].append("x"),
        lambda call, state, history: history.calls().clear(),
    ],
)
def test_a_gate_that_fails_denies_and_cannot_change_anything(rule):
    doorway = Doorway(gate()(rule), state={"accounts": {"a": {"balance": 5, "cards": []}}})
    (fire,) = doorway.call("pay").fires
    assert (fire.action, fire.blocked, doorway.ran) == ("fail", True, [])
    assert doorway.state == {"accounts": {"a": {"balance": 5, "cards": []}}}


def test_a_gate_cannot_change_the_call():
    doorway = Doorway(gate()(lambda call, state, history: call.arguments["to"].clear()))
    doorway.call("pay", to=["a"])
    assert doorway.ran[0].arguments == {"to": ["a"]}


def test_a_state_that_cannot_be_seen_is_not_an_empty_one():
    rule = gate()(lambda call, state, history: deny("Frozen.") if "frozen" in state else None)
    assert Doorway(rule).call("pay").fires[0].action == "fail"


class TestConsent:
    @pytest.mark.parametrize(
        ("answer", "ending"), [(True, "ok"), (False, "declined."), (None, "consent.")]
    )
    def test_only_a_yes_runs_the_call_and_only_once(self, answer, ending):
        doorway = Doorway(always(ask("It is large.")))
        doorway.consent = lambda: answer
        assert all(doorway.call("pay").outcome.output.endswith(ending) for _ in range(2))
        assert doorway.questions == [("It is large.",)] * 2

    def test_nobody_is_asked_about_a_call_that_is_denied_anyway(self):
        doorway = Doorway(always(ask("Sure?"), "a"), always(deny("No."), "b"))
        assert doorway.call("pay").outcome.output.endswith("No.")
        assert doorway.questions == []

    @pytest.mark.parametrize("later", [deny("Frozen."), ask("The fee went up.")])
    def test_the_gates_rule_again_after_the_wait(self, later):
        rule = gate()(lambda call, state, history: later if state["moved"] else ask("Sure?"))
        doorway = Doorway(rule, state={"moved": False})
        doorway.consent = lambda: setattr(doorway, "state", {"moved": True}) or True
        assert doorway.call("pay").blocked


def test_history_is_folded_once_however_long_it_grows():
    seen = []

    def spent(total, past):
        seen.append(past)
        return total + past.arguments["amount"]

    @gate("pay")
    def cap(call, state, history):
        return (
            deny("Too much.") if history.fold(spent, int) + call.arguments["amount"] > 500 else None
        )

    doorway = Doorway(cap)
    blocked = [doorway.call("pay", amount=1).blocked for _ in range(600)]
    assert (blocked, len(seen)) == ([False] * 500 + [True] * 100, 500)


def test_what_the_user_said():
    answers = []
    rule = gate()(
        lambda c, s, h: answers.append((h.turn, h.user_said("Ann_7"), h.user_said("ann")))
    )
    doorway = Doorway(rule)
    doorway.call("look")
    doorway.say("Hello").say("I am ann_7.").call("look")
    assert answers == [(0, False, False), (2, True, False)]


def test_a_phrase_must_have_been_said_in_one_piece():
    rule = gate()(lambda c, s, history: None if history.user_said("ann@corp.com") else deny("Who?"))
    doorway = Doorway(rule).say("I am bob@corp.com, and this is for ann").say("corp.com")
    assert doorway.call("pay").blocked
    assert not doorway.say("Ann@Corp.com").call("pay").blocked


def test_a_function_that_cannot_be_a_gate():
    async def waits(call, state, history): ...

    for rule in (waits, lambda call: None):
        with pytest.raises(HeedfulError, match="plain function"):
            gate()(rule)
    with pytest.raises(HeedfulError, match="@gate"):
        gate(waits)


class TestGenericGates:
    def test_read_before_write(self):
        doorway = Doorway(read_before_write, tools=TOOLS)
        doorway.call("look", outcome=Outcome("no bob here", failed=True))
        doorway.call("look", outcome=Outcome('{"payees": ["ann"]}'))
        assert (doorway.fired("pay", to="ann"), doorway.fired("pay", to="bob")) == (
            set(),
            {"read_before_write"},
        )
        assert len(doorway.ran) == 4

    def test_no_duplicate_write(self):
        doorway = Doorway(no_duplicate_write, tools=TOOLS)
        doorway.call("pay", to="a", outcome=Outcome("declined", failed=True))
        calls = [("pay", "a"), ("pay", "b"), ("pay", "a"), *[("lock", "a"), ("look", "a")] * 2]
        blocked = [doorway.call(tool, to=to).blocked for tool, to in calls]
        assert blocked == [False, False, True, False, False, False, False]

    def test_a_tool_of_unknown_effect_counts_as_destructive(self):
        doorway = Doorway(no_duplicate_write)
        assert [doorway.call("mystery").blocked for _ in range(2)] == [False, True]

    def test_call_limits(self):
        doorway = Doorway(call_limits("pay", per_turn=3, identical=2, total=4))
        doorway.call("pay", to="a", outcome=Outcome("declined", failed=True))
        doorway.say("Try again.").call("look")
        assert [doorway.call("pay", to=to).blocked for to in "aaabc"] == [
            False,
            False,
            True,
            False,
            True,
        ]
        doorway.say("Again, please.")
        assert [doorway.call("pay", to=to).blocked for to in "ab"] == [False, True]
