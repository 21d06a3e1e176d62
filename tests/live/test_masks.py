"""Masked values stay out of recordings, and no rule quietly reads a digest or a cut string."""

import json
from pathlib import Path

import pytest

from heedful.files.codec import encode
from heedful.guard.packs import GuardChoice
from heedful.live.conversations import Conversations
from heedful.live.masking import Mask
from heedful.play.drive import finish_now
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution

SECRET = "s3cr\u00e9t-1"
OBJECT = json.dumps({"password": SECRET})


def conversation(policy):
    """A new one each time, as in a proxy that has been restarted."""
    Path("policy.toml").write_text(policy)
    return Conversations(GuardChoice(["policy.toml"]), Path("calls"), (), observe=False).session(
        "c", {}
    )


def rule(when, then="deny"):
    return (
        f'[[rule]]\nname = "r"\ntools = ["pay"]\nwhen = "{when}"\nthen = "{then}"\nreason = "No."'
    )


def make(session, tool, **arguments):
    call = Call(tool, arguments)
    with session.turn():
        decision = finish_now(session.before(call))
        if decision.action == "run":
            session.after(call, Outcome("ok"))
    return decision.refusal or "ok"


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
    session = conversation(rule("args.to.contains('x')"))
    assert "NUL" in make(session, "pay", to="a\0x")


def test_an_odd_value_in_the_past_breaks_no_later_rule():
    session = conversation(rule("history.exists(c, c.tool == 'pay')"))
    make(session, "note", big=2**70, half="\ud800")
    assert make(session, "pay") == "ok"


def test_an_approval_of_one_is_none_of_true():
    session = conversation(rule("true", "ask"))
    make(session, "pay", all=1)
    with session.turn():
        session.settle(*session.held, approved=True)
    assert make(session, "pay", all=True) != "ok"
    assert make(session, "pay", all=1) == "ok"
