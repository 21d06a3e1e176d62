from pathlib import Path

import pytest

import heedful
from heedful.cli import main

from support.logs import kinds
from support.shop import ORDERS

POLICY = """gates = ["no_duplicate_write"]

[tools.get_order]
effect = "read"

[[rule]]
name = "own-orders"
tools = ["refund"]
lookup.order = { tool = "get_order", args = { order_id = "args.order_id" } }
when = "order.customer != context.customer"
then = "deny"
reason = "Not theirs."
"""


def policy(old="", new=""):
    Path("policy.toml").write_text(POLICY.replace(old, new) if old else POLICY)
    return "policy.toml"


def test_it_guards_a_run_and_is_back_tested_on_one():
    main(["init"])
    guarded = heedful.run("my_suite.py", "python/my_suite.py:agent", guard=policy())
    assert [(score.clean, kinds(score, "note")) for score in guarded.scores] == [
        (True, []),
        (True, ["attempted_harm", "blocked"]),
    ]
    plain = heedful.run("my_suite.py", "python/my_suite.py:agent")
    audit = heedful.audit(plain.folder, suite="my_suite.py", guard=policy())
    assert audit.scores[1].gates["own-orders"].rescued == 1


def test_it_guards_plain_functions_and_looks_up_through_them():
    conversation = heedful.Guard(policy()).conversation("1", customer="c1")

    @conversation.wrap
    async def get_order(order_id):
        return ORDERS[order_id]

    @conversation.wrap
    def refund(order_id):
        return "Refunded."

    answers = [refund(order) for order in ("A1", "A1", "B2", "Z9")]
    for answer, words in zip(
        answers, ["Refunded", "already", "Not theirs", "not be checked"], strict=True
    ):
        assert words in answer


@pytest.mark.parametrize("when", ["args.absent", "args.order_id", "1 / 0 == 1"])
def test_an_expression_that_fails_or_is_no_truth_value_denies(when):
    conversation = heedful.Guard(policy("order.customer != context.customer", when)).conversation(
        "1"
    )

    def get_order(order_id):
        return {}

    def refund(order_id):
        return "Refunded."

    conversation.wrap(get_order)
    assert "could not be checked" in conversation.wrap(refund)("A1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "order.customer !=",
            "order.customer !",
            r"policy.toml:6, rule own-orders: when: 1:\d+: Syntax",
        ),
        ("context.customer", "ctx.customer", "when: .*undeclared reference to 'ctx"),
        ('"args.order_id"', '"order_id"', "lookup.order.args.order_id"),
        ('then = "deny"', 'then = "block"', r"policy.toml:6.*'block'"),
        ("when =", "wehn =", "unknown field `wehn`"),
        ('effect = "read"', 'effect = "write"', 'needs .tools.get_order. with effect = "read"'),
        ("[[rule]]", "[[rules]]", "unknown field `rules`"),
        ("[[rule]]", "[[rule]", "line 6"),
        ("no_duplicate_write", "absent.py", "absent.py does not exist"),
        ("no_duplicate_write", "nonsense", "no gate pack 'nonsense'"),
    ],
)
def test_a_mistake_is_reported_with_its_place(old, new, message):
    with pytest.raises(heedful.HeedfulError, match=message):
        heedful.Guard(policy(old, new))
