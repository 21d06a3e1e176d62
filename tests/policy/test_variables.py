"""What a rule can say about time, the user's words and where a value came from."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from heedful import Decision, Guard, HeedfulError, audit

from support.logs import called, user, write

READ = {"tool": "get_order", "args": {"id": "A1"}, "result": {"to": "IBAN-4471", "total": 5}}
LOOKUP = 'lookup.order = { tool = "get_order", args = { id = "args.id" } }'


def policy(condition, more=""):
    Path("policy.toml").write_text(
        '[tools.get_order]\neffect = "read"\n'
        f'[[rule]]\nname = "r"\ntools = ["pay"]\n{more}\nwhen = """{condition}"""\n'
        'then = "deny"\nreason = "No."'
    )
    return "policy.toml"


@pytest.mark.parametrize(
    ("condition", "action"),
    [
        ("now.getHours() == 22", "deny"),
        ("user_messages[0].contains('urgent')", "deny"),
        ("user_said('A1') && !user_said(['A', 'cancel'])", "deny"),
        ("source_of(args.to.account) == 'field' && source.id == 'user'", "deny"),
        ("source_of('ZZ-9911') == 'nowhere'", "deny"),
        ("cel.bind(to, args.to, to.?bank.name.orValue('none') == 'none')", "deny"),
        ("cel.bind(unused, args.absent, false)", "allow"),
        ("args.absent", "fail"),
    ],
)
def test_a_decision_can_be_asked_for(condition, action):
    decision = Guard(policy(condition), observe=True).decide(
        "pay",
        {"id": "A1", "to": {"account": "IBAN-4471"}},
        before=[{"user": "Pay A1, it is urgent."}, READ],
        now=datetime(2026, 1, 2, 22, tzinfo=UTC),
    )
    assert decision.action == action


def test_a_lookup_without_an_answer_matters_only_where_it_is_read():
    guard = Guard(policy("args.amount > 1 && args.amount > order.total", LOOKUP))
    assert guard.decide("pay", {"id": "A1", "amount": 1}) == Decision("allow")
    assert guard.decide("pay", {"id": "A1", "amount": 9}).action == "unchecked"
    asked = guard.decide("pay", {"id": "A1", "amount": 9}, lookups=[READ])
    assert asked == Decision("deny", "r", "No.")
    assert Guard(policy("false", LOOKUP)).decide("pay", {"id": "A1"}).action == "unchecked"
    with pytest.raises(HeedfulError, match="needs one of"):
        guard.decide("pay", {}, before=[{}])


def test_now_is_the_calls_own_time_in_a_back_test():
    pay = Guard(policy("now.getFullYear() > 2020"), record="calls").conversation("c").wrap
    assert "blocked" in pay(lambda id: "ok", name="pay")("A1")
    for path in Path("calls").glob("*.jsonl"):
        lines = [json.loads(each) | {"time": 1e9} for each in path.read_text().splitlines()]
        write(lines, path)
    assert audit("calls", guard="policy.toml").scores[0].metrics["would_now_run"] == 1


@pytest.mark.parametrize(
    ("condition", "more", "cause"),
    [("now.getHours() > 1", "", "time of the call"), ("order.total > 1", LOOKUP, "has no answer")],
)
def test_what_a_log_lacks_is_unchecked_for_the_right_reason(condition, more, cause):
    log = write([user("Pay A1."), *called("1", "pay", "ok", id="A1")])
    (finding,) = [e for e in audit(log, guard=policy(condition, more)).scores[0].findings if e.gate]
    assert finding.kind == "unchecked"
    assert cause in finding.message
