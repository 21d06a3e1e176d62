"""A masked value reaches no file, and changes no decision."""

import base64
import json
import re
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

import pytest

import heedful
from heedful.masks.fields import Mask

from support.logs import json_lines, kinds
from support.postgres import stored

SECRET = "s3cr\u00e9t-1"
OBJECT = json.dumps({"password": SECRET})
CARD, OTHER = "4111-7777-8888-9999", "5500-3333-4444-6666"


@dataclass
class User:
    name: str
    password: object


def policy(*parts):
    Path("policy.toml").write_text("\n".join(['mask = ["card", "password"]', *parts]))
    return "policy.toml"


def rule(when, then="deny"):
    return (
        f'[[rule]]\nname = "r"\ntools = ["pay"]\nwhen = "{when}"\nthen = "{then}"\nreason = "No."'
    )


def pay(card, amount=5):
    return f"Charged {card}."


def after_a_restart(*rules, record="calls", **settings):
    return heedful.Guard(*rules, record=record, **settings).conversation("c").wrap(pay)


def everything_in(folder):
    """With the report's packed episodes unpacked."""
    text = stored(folder)
    packed = re.findall(r">(e[AF][A-Za-z0-9+/=]+)<", text)
    assert packed
    return text + "".join(zlib.decompress(base64.b64decode(each)).decode() for each in packed)


@pytest.mark.parametrize(
    "output",
    [
        OBJECT[:-4],
        f"{OBJECT}\n{OBJECT}",
        json.dumps([OBJECT]),
        json.dumps([OBJECT])[:-2],
        repr({"Password": SECRET, "n": 1}),
        repr(User("ann", SECRET)),
        repr(User("ann", [{"old": f"a, b) {SECRET}"}])),
        repr(repr({"password": SECRET})),
        repr({"password": SECRET})[:-4],
        f"https://example.org/?password={SECRET}&n=1",
        repr([("password", SECRET), ("n", 1)]),
        f"**Password**: {SECRET}",
        f"user:\n  password:\n    old: {SECRET}\n  n: 1",
        f"name: ann\npassword: {SECRET}\nn: 1",
    ],
)
def test_a_field_is_masked_in_each_way_of_writing_it(output):
    assert "s3cr" not in Mask(["password"], b"key").output(output)


def test_what_stands_beside_a_masked_field_stays():
    masked = Mask(["password"], b"key").output(repr([User("ann", SECRET), User("bo", None)]))
    assert masked.count("password=(masked by Heedful))") == 2
    assert "name='bo'" in masked


def test_no_part_of_a_conversation_gives_a_value_away(record, heedful):
    import heedful as library

    @library.gate("pay")
    def check(call, state, history):
        card = call.arguments["card"]
        known = (state["users"]["ann"]["password"], state["cards"][card], list(state["cards"]))
        return library.ask(f"Charge {card}, of {known}?")

    state = {"users": {"ann": User("ann", SECRET)}, "cards": {CARD: "valid"}}
    guard = library.Guard(policy(), check, state=state, record=record)
    conversation = guard.conversation("c", password=SECRET)
    conversation.user_said(f"My card is {CARD}.")
    conversation.wrap(lambda: f"On file: {CARD}", name="profile")()
    conversation.wrap(lambda: repr(state["users"]), name="users")()
    assert CARD in conversation.wrap(pay)(CARD)
    conversation.agent_said(f"I will charge {CARD}.")
    listed = heedful("approve", "--record", record).out
    guard.approve(guard.held[0].id, arguments={"amount": 4})
    assert guard.run(guard.answered[0].id) == f"Charged {CARD}."
    printed = heedful("audit", record, "--out", "audit").out
    for text in (stored(record), listed, printed, everything_in("audit")):
        assert "s3cr" not in text
        assert "7777-" not in text
        assert "pass-in-the-url" not in text
    assert "My card is" in stored(record)


def test_a_held_call_gives_nothing_away_that_is_learnt_with_it_or_later():
    @heedful.gate("note")
    def check(call, state, history):
        return heedful.ask(f"Charge {state['customer']['card']}?")

    guard = heedful.Guard(policy(), check, state={"customer": {"card": CARD}}, record="calls")
    conversation = guard.conversation("c")
    conversation.wrap(lambda text: "Noted.", name="note")(f"Also {OTHER}")
    for card in [*["none"] * 20, OTHER, *["none"] * 20]:
        conversation.wrap(pay)(card)
    assert "checkpoint" in stored("calls")
    assert not re.search("-7777-|-3333-", stored("calls"))
    assert OTHER in heedful.Guard(record="calls").held[0].call.arguments["text"]


def test_rules_on_past_values_hold_after_a_restart(record):
    @heedful.gate("pay")
    def one_network(call, state, history):
        if any(past.arguments["card"][0] != call.arguments["card"][0] for past in history.calls()):
            return heedful.deny("Another network.")
        return None

    rules = (policy(rule("history.filter(c, c.args.card == args.card).size() >= 3")), one_network)
    limit = heedful.call_limits(identical=2)
    calls = [(CARD, 1), (CARD, 1), (CARD, 1), (OTHER, 1), (CARD, 2), (CARD, 3)]
    answers = [after_a_restart(*rules, limit, record=record)(*call) for call in calls]
    wanted = ["Charged", "Charged", "2 times", "Another network", "Charged", "rule r"]
    assert all(words in answer for words, answer in zip(wanted, answers, strict=True)), answers


@pytest.fixture(params=["off", "another key of some length"])
def without_the_key(request, monkeypatch):
    return lambda: monkeypatch.setenv("HEEDFUL_MASK_KEY", request.param)


def test_without_the_key_repeats_and_approvals_are_known_by_their_digests(without_the_key):
    rules = policy('gates = ["no_duplicate_write"]', rule("args.amount > 50", "ask"))
    assert "Charged" in after_a_restart(rules)(CARD)
    assert "held" in after_a_restart(rules)(CARD, 60)
    without_the_key()
    assert "already" in after_a_restart(rules)(CARD)
    assert "1 times" in after_a_restart(policy(), heedful.call_limits(identical=1))(CARD)
    rules = policy(rule("args.amount > 50", "ask"))
    guard = heedful.Guard(rules, record="calls")
    guard.wrap(pay)
    guard.approve(guard.held[0].id)
    with pytest.raises(heedful.HeedfulError, match="its key is not here"):
        guard.run(guard.answered[0].id)
    assert "held" in after_a_restart(rules)(OTHER, 60)
    assert "Charged" in after_a_restart(rules)(CARD, 60)


@pytest.mark.parametrize("test", ["has(c.args.card)", "c.args == args", "'card' in c.args", None])
def test_without_the_key_a_rule_on_a_masked_past_fails_shut(test, without_the_key):
    @heedful.gate("pay")
    def new_card(call, state, history):
        used = [past.arguments.get("card") for past in history.calls()]
        return heedful.deny("Used.") if call.arguments["card"] in used else None

    rules = [policy(rule(f"history.exists(c, {test})"))] if test else [policy(), new_card]
    assert "Charged" in after_a_restart(*rules)(CARD)
    without_the_key()
    assert "masked" in after_a_restart(*rules)(CARD)


def test_with_the_key_off_nothing_can_be_read_back(monkeypatch):
    monkeypatch.setenv("HEEDFUL_MASK_KEY", "off")
    after_a_restart(policy())(CARD)
    assert not re.search("sealed|backup|7777", stored("calls"))


def test_an_audit_rules_on_masked_values_only_with_the_key(without_the_key):
    after_a_restart(policy())(CARD)
    rules = policy('[tools.pay]\neffect = "write"', rule("args.card.startsWith('4')"))
    assert kinds(*heedful.audit("calls", guard=rules, out="first").scores) == ["policy_violation"]
    assert kinds(*heedful.audit("first", guard=rules).scores) == ["policy_violation"]
    without_the_key()
    for source in ("calls", "first"):
        assert kinds(*heedful.audit(source, guard=rules).scores) == ["unchecked"]


def test_an_audit_of_a_log_masks_all_that_it_writes_and_finds_the_same(heedful):
    long = "correct horse battery staple " * 4
    call = {"name": "pay", "arguments": json.dumps({"card": CARD, "password": long, "amount": 9})}
    messages = [{"role": "user", "content": f"Charge {CARD}, please."}]
    for id in "12":
        calls = [{"id": id, "type": "function", "function": call}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": id, "content": f"Charged {CARD}."})
    Path("log.jsonl").write_text(json.dumps({"messages": messages}))
    rest = (
        '[tools.pay]\neffect = "destructive"\nidempotent = false',
        rule("args.card.size() == 19"),
    )
    Path("plain.toml").write_text("\n".join(rest))
    policy(Path("plain.toml").read_text())
    plain = heedful("audit", "log.jsonl", "--guard", "plain.toml", "--out", "plain").out
    masked = heedful("audit", "log.jsonl", "--guard", "policy.toml", "--out", "masked").out
    assert ("7777" in plain, "horse" in everything_in("plain")) == (True, True)
    for form in ("csv", "junit", "task"):
        heedful("export", "masked", "--as", form, "--out", f"masked/export-{form}.py")
    shown = (
        masked
        + heedful("show", "masked", json_lines("masked/scores.jsonl")[0]["task"]).out
        + everything_in("masked")
    )
    assert not re.search("7777|horse", shown)
    found = [
        re.findall(r'"kind":"(\w+)"', Path(f, "scores.jsonl").read_text())
        for f in ("plain", "masked")
    ]
    assert found[0] == found[1] != []


def test_a_run_is_masked_too_and_can_be_scored_again_with_the_key(monkeypatch):
    def charge(state, card: str) -> str:
        state["card"] = card
        return "Charged."

    reference = [heedful.Call("charge", {"card": CARD})]
    task = heedful.Task("1", f"Charge {CARD}.", state={"card": OTHER}, reference=reference)
    suite = heedful.Suite([charge], [task], replayable=True)
    result = heedful.run(suite, "scripted/reference", guard=policy(), out="run")
    assert [each.clean for each in result.scores] == [True]
    assert not re.search("7777|3333", everything_in("run"))
    assert [each.clean for each in heedful.audit("run", suite=suite).scores] == [True]
    shutil.rmtree("state")
    with pytest.raises(heedful.HeedfulError, match="without the mask's key"):
        heedful.audit("run", suite=suite)
