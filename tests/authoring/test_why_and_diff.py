import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful import Guard
from heedful.authoring.toml_text import table

from support.logs import called, user, write
from support.orders import POLICY, shop


def test_why_shows_the_values_behind_a_rule_that_did_not_fire(heedful):
    assert heedful("policy", "why", "policy.toml", shop(), "--call", "log.jsonl:2").out == (
        "log.jsonl:2#2 refund(id='A1', amount=50, method='card'): allow\n"
        "  within-total: allow\n"
        "    order = get_order(id='A1')\n"
        "    has(args.amount) = true\n"
        '    order.status = "delivered"\n'
        "    args.amount = 50\n"
        "    item.price = 30, 20\n"
        "    sum(order.items.map(item, item.price)) = 50\n"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [("log.jsonl:9", "no conversation log.jsonl:9"), ("log.jsonl:1#7", "2 calls")],
)
def test_a_call_that_is_not_there_is_named(heedful, call, message):
    assert message in heedful("policy", "why", "policy.toml", shop(), "--call", call, status=2).err


def test_a_logged_call_becomes_a_short_test_without_secrets_or_masked_values(heedful):
    log = shop('mask = ["email"]\n' + POLICY)
    made = heedful("policy", "why", "policy.toml", log, "--call", "log.jsonl:3#2", "--as-test").out
    (test,) = tomllib.loads(made)["test"]
    assert (test["expect"], [each["tool"] for each in test["before"]]) == ("deny", ["get_order"])
    assert "ana.k" not in made
    assert "aB3dE9aB3dE9" not in made
    Path("policy.toml").write_text(POLICY + made)
    assert "2 of 2 tests passed" in heedful("policy", "check", "policy.toml").out


def test_a_recorded_call_keeps_its_time_state_and_lookups_in_its_test(heedful):
    Path("rules.py").write_text(
        "from heedful import ask, gate\n@gate('refund')\n"
        "def budget(call, state, history):\n"
        "    if state['left']['today'] < 9 and history.now.year > 2020: return ask('Low.')"
    )
    shop('gates = ["rules.py"]\n' + POLICY)
    chat = Guard("policy.toml", state={"left": {"today": 3}}, record="calls").conversation("c")
    chat.wrap(lambda id: {"status": "open"}, name="get_order")
    chat.wrap(lambda id, amount: "ok", name="refund")("A", 1)
    asked = ("policy", "why", "policy.toml", "calls", "--call", "c#1")
    assert "state['left']['today'] = 3" in heedful(*asked).out
    (test,) = tomllib.loads(heedful(*asked, "--as-test").out)["test"]
    assert (test["expect"], test["state"], len(test["lookups"])) == (
        "ask",
        {"left": {"today": 3}},
        1,
    )
    assert test["now"].year > 2020


DATA = st.recursive(
    st.text() | st.integers(-(2**62), 2**62) | st.booleans() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.text() | st.just("lookup"), DATA, max_size=4))
def test_any_table_is_read_back_as_it_was(fields):
    assert tomllib.loads(table("test", fields)) == {"test": [fields]}


def test_diff_lists_what_changes_and_has_a_threshold(heedful):
    asked = ("policy", "diff", "policy.toml", "new.toml", shop())
    Path("new.toml").write_text(POLICY.replace("args.amount >", "args.amount =="))
    printed = heedful(*asked, "--fail-over", "changed=25%").out
    assert "changes on 2 of 8 calls: 1 stricter and 1 looser." in printed
    assert "deny (within-total) → allow: 1 call, 1 in conversations that are scored" in printed
    assert printed.index("log.jsonl:3#2") < printed.index("log.jsonl:2#2")
    assert "looser is 1 of 8 calls" in heedful(*asked, "--fail-over", "looser=0", status=1).err
    assert "not harm" in heedful(*asked, "--fail-over", "harm=0", status=2).err


def test_a_models_words_stay_text_in_markdown(heedful):
    log = write([user("Go."), *called("1", "post", "ok", text="a|b ``![x](http://e) @all\n")])
    Path("old.toml").write_text('unknown_tools = "allow"')
    Path("new.toml").write_text('unknown_tools = "deny"')
    row = heedful("policy", "diff", "old.toml", "new.toml", log, "--markdown").out.splitlines()[-1]
    assert row.endswith("| ``` post(text='a\\|b ``![x](http://e) @all\\n') ``` |")
