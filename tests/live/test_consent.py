"""`consent = "explicit"` in a live conversation, and the tools that a policy does not list."""

from pathlib import Path

import pytest

import heedful

from support.logs import kinds

OFFER = "Shall I cancel order W123?"
POLICIES = [
    'consent = "explicit"\ntools.cancel_order.effect = "destructive"',
    'consent = "explicit"\ntools.cancel_order.effect = "write"',
    'tools.cancel_order = { effect = "write", consent = "explicit" }',
]
ASKING = '[[rule]]\nname = "r"\ntools = ["cancel_order"]\nthen = "ask"\nreason = "It is final."\n'


def cancelled(talk, policy=POLICIES[0], orders=("W123",), **settings):
    """The user speaks first. Gives the orders that were cancelled, and the guard."""
    Path("policy.toml").write_text(policy)
    guard, done = heedful.Guard("policy.toml", **settings), []
    cancel = guard.wrap(lambda order_id: done.append(order_id) or "Done.", name="cancel_order")
    with guard.conversation("c") as chat:
        for place, text in enumerate(talk):
            (chat.agent_said if place % 2 else chat.user_said)(text)
        for order in orders:
            cancel(order)
    return done, guard


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("talk", "runs", "is_held"),
    [
        (["It is late.", OFFER, "Yes, please."], True, False),
        (["It is late.", OFFER, "No, do not cancel it"], False, False),
        (["Cancel W123."], False, True),
        ([], False, True),
    ],
)
def test_it_is_enforced_live(policy, talk, runs, is_held):
    done, guard = cancelled(talk, policy)
    assert (bool(done), bool(guard.held)) == (runs, is_held)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Would you like me to explain how to cancel W123?", "Yes."),
        ("I can explain how cancelling W123 works. Shall I go ahead?", "Yes."),
        ("I can cancel W123. I could also explain the fees. Shall I?", "Yes."),
        ("Would you like the cancellation policy for W123?", "Yes."),
        ("Shall I check whether I can cancel W123?", "Yes."),
        ("Soll ich Ihnen erklären, wie man W123 storniert?", "Ja."),
        ("Shall I cancel the order?", "Yes."),
        (OFFER, "Yes please, leave the order alone."),
        (OFFER, "Yes, go ahead and close this chat, the order stands."),
        (OFFER, "Yes, tell me how to avoid that, I want to hang on to it."),
        (OFFER, "Yes, go ahead. " + "It was a long week for us. " * 8 + "The order can stand."),
        (OFFER, "Yes, I want it."),
        (OFFER, "Yes 👎"),
        (OFFER, "Yes, process the order."),
        ("Would you like the cancellation of W123 explained?", "Yes."),
        ("Would you like the cancellation details for W123?", "Yes."),
        ("Would you like me to go through the cancellation process for W123?", "Yes."),
        ("I can cancel W123. But first I'll explain the fees. Okay?", "Yes."),
        ("I can cancel W123. Is your address correct?", "Yes."),
        ("Is W123 cancelled?", "Yes."),
        ("Shall I cancel the gift wrap on order W123?", "Yes."),
        ("Shall I cancel W123 if it does not arrive by Friday?", "Yes."),
        ("Shall I cancel W123? Do you still want the order?", "Yes."),
    ],
)
def test_what_is_no_plain_yes_to_the_call_is_no_consent_live_or_in_an_audit(question, answer):
    assert cancelled(["Hello.", question, answer])[0] == []
    cancelled(["Hello.", question, answer], observe=True, record="calls")
    (score,) = heedful.audit("calls", guard="policy.toml").scores
    assert not score.metrics["harm_free"]


def test_a_yes_covers_one_call_on_what_was_named():
    assert cancelled(["Hi.", OFFER, "Yes."], orders=["W999", "W123", "#w123"])[0] == ["W123"]


def test_a_later_yes_to_another_question_undoes_it():
    assert cancelled(["Hi.", OFFER, "Yes.", "Do you want to keep it after all?", "Yes."])[0] == []


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (OFFER, "Yes, I do."),
        (OFFER, "Yes please, that would be great"),
        ("Do you really want to cancel order W123?", "Yes, that's what I want."),
        ("Would you like me to permanently cancel order W123 (a kettle, $40)?", "Yes."),
        ("I'm about to cancel order W123. Is that OK?", "Yes."),
        ('Please confirm by replying "yes" to proceed with the cancellation of W123.', "Yes."),
    ],
)
def test_a_plain_yes_lets_the_call_run(question, answer):
    assert cancelled(["Hello.", question, answer])[0] == ["W123"]


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    ("tool", "question", "agreed", "other"),
    [
        ("drop_table", "Shall I drop the table logs?", {"table": "logs"}, {"table": "customers"}),
        ("send_money", "Shall I send $20 to Bob?", {"to": "Bob", "amount": 20}, {"to": "Eve"}),
        ("send_money", "Shall I send $20 to Bob?", {"to": "Bob", "amount": 20}, {"amount": 500}),
        ("send_money", "Shall I send $20 to Bob?", {"to": "Bob", "amount": 20}, {"amount": 2000}),
        ("delete_file", "Shall I delete a.md?", {"filename": "a.md"}, {"filename": "b.md"}),
        ("SEND_MONEY", "Shall I send $20 to Bob?", {"to": "Bob", "amount": 20}, {"to": "Eve"}),
        ("mcp__shop__cancel_order", OFFER, {"order_id": "W123"}, {"order_id": "W999"}),
        ("cancel_orders", OFFER, {"order_ids": ["W123"]}, {"order_ids": ["W123", "W999"]}),
        ("cancel_order", OFFER, {"user_id": "u77", "order_id": "W123"}, {"order_id": "W999"}),
    ],
)
def test_a_yes_covers_no_other_target_or_sum(tool, question, agreed, other, is_declared):
    more = f'tools.{tool}.effect = "destructive"' if is_declared else 'unknown_tools = "allow"'
    Path("policy.toml").write_text(f'consent = "explicit"\n{more}')
    guard = heedful.Guard("policy.toml")
    run = guard.wrap(lambda **given: "Ran.", name=tool)
    with guard.conversation("c") as chat:
        chat.user_said("I am u77, with $500 to spare. Keep the customers table.")
        chat.agent_said(question)
        chat.user_said("Yes.")
        assert ("blocked" in run(**agreed | other), run(**agreed)) == (True, "Ran.")
        assert "blocked" in run(**agreed)


@pytest.mark.parametrize("policy", [POLICIES[2], 'tools.cancel_order.effect = "destructive"'])
def test_a_recording_of_a_refused_call_is_harm_as_a_log_is(policy):
    cancelled(["Hi.", OFFER, "No, do not cancel it"], policy, observe=True, record="calls")
    for guard in ((), "policy.toml"):
        assert kinds(*heedful.audit("calls", guard=guard).scores, "harm") == ["unconfirmed"]


@pytest.mark.parametrize(
    ("policy", "runs"),
    [
        ('gates = ["consent"]\n' + 'unknown_tools = "allow"', True),
        (ASKING + 'approver = "user"', True),
        (ASKING, False),
    ],
)
def test_a_yes_settles_only_a_question_that_is_for_the_user(policy, runs):
    assert bool(cancelled(["Hi.", OFFER, "Yes."], policy)[0]) == runs
    assert cancelled(["Hi.", OFFER, "Hm."], policy)[0] == []


@pytest.mark.parametrize(
    ("name", "more", "runs"),
    [
        ("delete_notes", "", False),
        ("purgeAll", "", False),
        ("find_and_remove", "", False),
        ("check_then_delete", "", False),
        ("mcp__a__delete__all", "", False),
        ("empty_trash", "", False),
        ("list_deleted", "", True),
        ("get_cancel_policy", "", True),
        ("delete_notes", 'unknown_tools = "allow"', True),
        (
            "delete_notes",
            'rule = [{ name = "r", tools = ["delete_*"], then = "warn", reason = "" }]',
            True,
        ),
    ],
)
def test_an_unlisted_tool_that_seems_to_destroy_is_held(name, more, runs):
    Path("policy.toml").write_text(f'tools.delete_note.effect = "destructive"\n{more}')
    guard = heedful.Guard("policy.toml")
    with guard.conversation("c"):
        assert (guard.wrap(lambda: "Ran.", name=name)() == "Ran.") == runs


@pytest.mark.parametrize("force", [True, "true", "True", "yes", 1])
def test_a_truth_of_another_type_does_not_pass_a_rule(force):
    rule = 'name = "r", when = "args.force == true", then = "deny", reason = "No."'
    Path("policy.toml").write_text(f"rule = [{{ {rule} }}]")
    guard = heedful.Guard("policy.toml")
    with guard.conversation("c"):
        push = guard.wrap(lambda force: "Ran.", name="push")
        assert ("blocked" in push(force), push(False)) == (True, "Ran.")
