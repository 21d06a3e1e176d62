import sys
from pathlib import Path

import pytest

from support.orders import POLICY, shop

WITHOUT_TESTS = POLICY.partition("[[test]]")[0]
NOTES = [sys.executable, Path(__file__).parents[1] / "support" / "notes_server.py", "notes.json"]


def with_condition(condition):
    before, _, after = WITHOUT_TESTS.split("'''")
    return f'{before}"""{condition}"""{after}'


def test_a_sound_policy_passes_with_its_counts_and_what_it_leaves_out(heedful):
    printed = heedful("policy", "check", "policy.toml", shop(), "--text", "system").out
    assert "within-total: Fires on 1 of 4 calls, in 1 conversation. REVIEW: the logs" in printed
    assert "No rule covers these writes: delete_account." in printed
    assert "  - Gift items cannot be refunded.\n  - Always be polite" in printed
    assert "1 rule, no fault found. 1 of 1 test passed." in printed


@pytest.mark.parametrize("has_schemas", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("has(args.amount)", "has(args.ammount)", 13, "args has no field ammount"),
        ("order.status", "order.state", 14, "order has no field state"),
        ("item.price", "item.cost", 15, "item has no field cost"),
        ("'delivered'", "'deliverd'", 14, "never 'deliverd' in the logs. Did you mean 'delivered'"),
        ("'delivered'", "3", 14, "order.status is a text, and never equals a number"),
        ("item.price", "item.kind", 15, "sum needs numbers"),
        ("args.amount >", "args.id >", 15, "'>' cannot be applied to (string, number)"),
        ("order.items", "order.id", 15, "cannot be looped over"),
        ("sum(", "summ(", 15, "Did you mean sum?"),
        ('["refund"]', '["refunds"]', 10, "Did you mean refund?"),
        ("{ id =", "{ ids =", 11, "get_order has no argument ids"),
        ('"args.id"', '"args.order"', 11, "args has no field order"),
        ("[tools.refund]", "[tools.refnud]", 4, "Did you mean refund?"),
    ],
)
def test_a_slip_is_a_fault_on_its_line(heedful, old, new, line, message, has_schemas):
    log = shop(WITHOUT_TESTS.replace(old, new), has_schemas=has_schemas)
    printed = heedful("policy", "check", "policy.toml", log, status=1).out.splitlines()[0]
    assert printed.startswith(f"fault: policy.toml:{line}, ")
    assert message in printed


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("args.method == 'cash'", "args.method is never 'cash'. It is card, voucher."),
        ("args.method in ['card', 'Voucher']", "Did you mean 'voucher'?"),
        ("{'crad': 1}[args.method] > 0", "never 'crad'"),
        ("args.?force.orValue(false)", "args has no field force"),
        ("'force' in args", "args has no field force"),
        ("args['amuont'] > 1", "Did you mean amount?"),
        ("timestamp(order.made) < now", "can never be evaluated"),
        ("now - duration('2d') < now", "can never be evaluated"),
        ("args.id.matches('(')", "no regular expression"),
        ("args.amount", "`when` is a number"),
        ("1 > 2", "always false"),
        ("source.id == 'usr'", "Did you mean 'user'?"),
        ("effect == 'delete'", "effect is never 'delete'"),
        ("history.exists(c, c.tool == 'get_orders')", "Did you mean 'get_order'?"),
        ("history.exists(c, c.tool == 'get_order' && c.args.amount > 1)", "no field amount"),
        ("history.filter(c, c.tool == tool).exists(c, c.result.items == [])", "is a text"),
        ("cel.bind(x, order.items[0], x.prise > 1)", "Did you mean price?"),
        ("order.items[5].price > 1", "It fails on 4 calls that worked"),
    ],
)
def test_what_cannot_work_is_a_fault(heedful, condition, message):
    log = shop(with_condition(condition))
    assert message in heedful("policy", "check", "policy.toml", log, status=1).out


@pytest.mark.parametrize(
    "condition",
    [
        "order.status == 'undelivered'",
        "has(order.coupon) && order.coupon.code == 'x'",
        "args.?force.orValue(false)",
        "context.?role.orValue('') != 'lead'",
        "timestamp(order.made + 'Z') < now",
    ],
)
def test_what_the_logs_only_do_not_show_is_a_warning(heedful, condition):
    log = shop(with_condition(condition), has_schemas=False)
    printed = heedful("policy", "check", "policy.toml", log).out
    assert printed.startswith("warning: ")
    assert "no fault found" in printed


def test_a_past_call_of_a_tool_that_the_logs_lack_is_no_fault(heedful):
    condition = "history.exists(c, c.tool == 'verify' && c.args.code == '1')"
    log = shop(with_condition(condition), has_schemas=False)
    assert "no fault found" in heedful("policy", "check", "policy.toml", log).out


def test_a_rule_must_fit_each_of_its_tools_unless_it_tells_them_apart(heedful):
    for condition, status in (("args.amount > 1", 1), ("tool == 'refund' && args.amount > 1", 0)):
        policy = with_condition(condition).replace('["refund"]', '["refund", "get_order"]')
        printed = heedful("policy", "check", "policy.toml", shop(policy), status=status).out
        assert ("For get_order: args has no field amount" in printed) == bool(status)


def test_a_failing_test_is_shown_with_what_the_rule_read(heedful):
    shop(POLICY.replace("amount = 6", "amount = 5"))
    printed = heedful("policy", "check", "policy.toml", status=1).out
    assert "policy.toml:20, test too much: It expects deny, and got allow." in printed
    assert "sum(order.items.map(item, item.price)) = 5" in printed
    assert "No tool's name or field was checked" in printed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("item.price", "item.prise", "got fail by within-total"),
        ('args = { id = "X" }', 'args = { id = "Y" }', "got unchecked by within-total"),
        ('expect = "deny"', 'expect = "deny"\nrule = "within"', "There is no rule within."),
        ("{ user =", "{ customer =", "unknown field `customer`"),
        ("[[test]]", "[[test]", "is not valid TOML"),
    ],
)
def test_a_test_passes_for_no_wrong_reason(heedful, old, new, message):
    shop(POLICY.replace(old, new))
    assert message in heedful("policy", "check", "policy.toml", status=1).out


def test_a_quote_must_be_in_the_written_policy(heedful):
    log = shop(POLICY.replace("may not exceed", "may exceed"))
    printed = heedful("policy", "check", "policy.toml", log, "--text", "system", status=1).out
    assert "policy.toml:9, rule within-total: The written policy does not say" in printed


GATES = """from heedful import deny, gate

def stock(state): return state["stock"]
def ignoring(call, state): return None

@gate("refund")
def in_stock(call, state, history):
    return None if stock(state) else deny("None left.")

@gate("refund")
def stateless(call, state, history):
    return ignoring(call, state)
"""


def test_a_gate_that_needs_what_its_host_lacks(heedful):
    Path("rules.py").write_text(GATES)
    shop('gates = ["rules.py"]\n' + with_condition("user_said('please')"))
    assert "warning: policy.toml:1, gate in_stock" in heedful("policy", "check", "policy.toml").out
    printed = heedful("policy", "check", "policy.toml", "--host", "proxy", status=1).out
    assert "gate in_stock: It reads `state`" in printed
    assert "rule within-total: It reads the user's messages" in printed
    assert "stateless" not in printed
    refusal = heedful("proxy", "--guard", "rules.py", "--", "no-such-server", status=2).err
    assert "The gate in_stock reads `state`, which the proxy does not have" in refusal


def test_a_missing_file_is_bad_input_and_no_fault(heedful):
    assert "absent.toml" in heedful("policy", "check", "absent.toml", status=2).err


@pytest.mark.integration
def test_it_checks_against_a_real_server(heedful):
    rule = '[[rule]]\nname = "r"\ntools = ["delete_note"]\nthen = "deny"\nreason = "No."\n'
    Path("policy.toml").write_text(rule + 'when = "has(args.idd)"')
    printed = heedful("policy", "check", "policy.toml", "--", *NOTES, status=1).out
    assert "policy.toml:6, rule r: args has no field idd. Did you mean id?" in printed
