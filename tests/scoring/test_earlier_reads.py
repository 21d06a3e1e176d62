"""Gates that rule after the fact, on what the agent's own reads had shown."""

import json
from pathlib import Path

import pytest

import heedful

from support.logs import called, kinds, user, write

RULES = """
from heedful import deny, gate

@gate("ship")
def paid_only(call, state, history):
    if state["orders"][call.arguments["id"]]["status"] != "paid":
        return deny("Not paid.")
"""
POLICY = """
tools.get_order.effect = "read"
[[rule]]
name = "paid-only"
tools = ["ship"]
lookup.order = { tool = "get_order", args = { id = "args.id" } }
when = "order.status != 'paid'"
then = "deny"
reason = "Not paid."
"""
OPEN, PAID = (json.dumps({"id": "A1", "status": status}) for status in ("open", "paid"))


def ruling(score):
    return [each.kind for each in score.findings if each.gate]


@pytest.mark.parametrize(
    ("between", "by_state", "by_lookup"),
    [
        ([], ["policy_violation"], ["policy_violation"]),
        (called("2", "pay", "Paid.", id="A1"), ["unchecked"], ["unchecked"]),
        (called("2", "pay", "", id="A1")[:1], ["unchecked"], ["unchecked"]),
        (called("2", "pay", PAID, id="A1"), [], []),
        (
            called("2", "pay", "Error: no card.", id="A1"),
            ["policy_violation"],
            ["policy_violation"],
        ),
        (called("2", "mark_ready", "ok", id="A1"), ["unchecked"], ["unchecked"]),
        (called("2", "pay", "Paid.", id="B2"), ["policy_violation"], ["policy_violation"]),
    ],
)
def test_a_record_that_was_written_since_its_read_is_stale(between, by_state, by_lookup):
    read, ship = called("1", "get_order", OPEN, id="A1"), called("3", "ship", "ok", id="A1")
    log = write([user("Ship A1."), *read, *between, *ship])
    for name, text, found in (("rules.py", RULES, by_state), ("policy.toml", POLICY, by_lookup)):
        Path(name).write_text(text)
        assert ruling(heedful.audit(log, guard=name).scores[0]) == found


def test_a_recording_uses_its_own_reads_for_a_new_rule():
    @heedful.tool("read")
    def get_order(id: str):
        return json.loads(OPEN)

    @heedful.tool("write")
    def ship(id: str):
        return "ok"

    guard = heedful.Guard(record="recordings")
    get_order, ship = map(guard.wrap, (get_order, ship))
    with guard.conversation("c"):
        get_order("A1")
        ship("A1")
        ship("B2")
    Path("rules.py").write_text(RULES)
    (score,) = heedful.audit("recordings", guard="rules.py").scores
    assert kinds(score) == ["policy_violation", "unchecked"]
    assert "may be stale" in score.findings[0].message


def test_a_value_that_no_read_could_show_is_unknown_and_not_unequal():
    Path("rules.py").write_text(
        RULES.replace("""state["orders"][call.arguments["id"]]["status"]""", 'state["mode"]')
    )
    log = write([user("Ship A1."), *called("1", "ship", "ok", id="A1")])
    assert ruling(heedful.audit(log, guard="rules.py").scores[0]) == ["unchecked"]
