"""Masked values stay out of recordings, and no rule quietly reads a digest or a cut string."""

import json
from pathlib import Path

import pytest

from heedful.files.codec import encode
from heedful.guard.history import Lookups
from heedful.guard.packs import GuardChoice
from heedful.guard.partial_state import PartialState
from heedful.live.conversations import Conversations
from heedful.live.masking import Mask
from heedful.live.session import Live
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution

SECRET = "s3cr\u00e9t-1"
OBJECT = json.dumps({"password": SECRET})


def conversation(policy):
    """A new one each time, as in a proxy that has been restarted."""
    Path("policy.toml").write_text(policy)
    return Conversations(GuardChoice(["policy.toml"]), Path("calls"), (), observe=False).live(
        "c", {}
    )


def rule(when, then="deny"):
    return (
        f'[[rule]]\nname = "r"\ntools = ["pay"]\nwhen = "{when}"\nthen = "{then}"\nreason = "No."'
    )


def make(live: Live, tool, **arguments):
    def consent(question):
        return live.is_approved(question) or (live.hold(question) and None)

    with live.turn():
        ruled = live.door.decide(Call(tool, arguments), PartialState(), consent, Lookups())
        if ruled.outcome:
            return ruled.outcome.output
        with live.running(ruled) as outcomes:
            outcomes.append(Outcome("ok"))
    return "ok"


@pytest.mark.parametrize(
    "output",
    [OBJECT[:-4], f"{OBJECT}\n{OBJECT}", json.dumps([OBJECT]), json.dumps([OBJECT])[:-2]],
    ids=["clipped", "two blocks", "in a string", "in a clipped string"],
)
def test_a_field_is_masked_wherever_its_json_stands(output):
    line = Execution(call=Call("get", {}), outcome=Outcome(output))
    assert b"s3cr" not in encode(Mask(["password"], Path("calls"))(line))


@pytest.mark.parametrize("value", [SECRET, {"key": [SECRET]}])
def test_echoes_are_blanked_in_results_and_lookups(value):
    line = Execution(
        call=Call("login", {"password": value}),
        lookups=((Call("get", {"secret": SECRET}), Outcome("{}")),),
        outcome=Outcome(f"You sent {json.dumps(value)}, or {value!r}"),
    )
    saved = encode(Mask(["password"], Path("calls"))(line))
    assert b"s3cr" not in saved
    assert b"You sent" in saved


def test_a_duplicate_is_known_by_its_digest_after_a_restart():
    policy = 'mask = ["card"]\ngates = ["no_duplicate_write"]'
    assert make(conversation(policy), "pay", card="4111") == "ok"
    assert "already" in make(conversation(policy), "pay", card="4111")
    assert make(conversation(policy), "pay", card="5500") == "ok"


@pytest.mark.parametrize("test", ["has(c.args.card)", "c.args == args"])
def test_a_rule_on_a_masked_past_fails_shut(test):
    policy = 'mask = ["card"]\n' + rule(f"history.exists(c, {test})")
    assert make(conversation(policy), "pay", card="4111") == "ok"
    assert "masked" in make(conversation(policy), "pay", card="4111")


def test_a_nul_hides_nothing_from_a_rule():
    live = conversation(rule("args.to.contains('x')"))
    assert "NUL" in make(live, "pay", to="a\0x")


def test_an_odd_value_in_the_past_breaks_no_later_rule():
    live = conversation(rule("history.exists(c, c.tool == 'pay')"))
    make(live, "note", big=2**70, half="\ud800")
    assert make(live, "pay") == "ok"


def test_an_approval_of_one_is_none_of_true():
    live = conversation(rule("true", "ask"))
    make(live, "pay", all=1)
    with live.turn():
        live.settle(*live.held, approved=True)
    assert make(live, "pay", all=True) != "ok"
    assert make(live, "pay", all=1) == "ok"
